"""What a name says about the value that it is given."""

from functools import lru_cache
from itertools import pairwise
from typing import Literal

from afterword.text.secrets import FOREIGN_KEYS, FOREIGN_PASSWORDS, FOREIGN_TOKENS, word_set, words
from afterword.text.secrets.randomness import is_random

# From the name that says most to the one that says least. `values.is_secret` asks more of the value at each step.
Sort = Literal["password", "pin", "secret", "token", "key", "maybe"]


_PASSWORDS = (
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pasword",
    "passowrd",
    "masterauth",
    "mnemonic",
    *FOREIGN_PASSWORDS,
)
_SHORT = ("pass", "pwd", "pw", "psk", "pswd", "psw", "mdp")
_PINS = word_set("pin pincode otp cvv cvc")
_TOKENS = word_set("auth authorization bearer jwt credential credentials cred creds sessionid jsessionid phpsessid")
_MAYBES = word_set("seed signature sig salt pepper totp cookie license licence tokens keys secrets passwords")
# Before "key", "token" or "secret", these leave no doubt.
_GRANTS = word_set(
    """api access secret private priv signing sign encryption encrypt enc master account auth client app application
    consumer shared license licence subscription service admin jwt hmac aes webhook session cookie refresh bearer oauth
    bot deploy role preshared crypto cipher unseal recovery write ingest functions"""
)
# These run into the noun that follows them, as in `rootpw`.
_JOINED = _GRANTS | word_set(
    "db root bind user ssh require store key src dest smtp mysql ftp redis new sql mail wifi pg"
)
# Before a noun, these make it something else.
_OTHER = {
    "key": word_set(
        """cache public pub publishable primary foreign partition sort range hash idempotency object s3 row lookup
        unique index routing dedup dedupe map gpg pgp host kms site translation issue project storage lock shard
        websocket redis memcached dict dictionary composite natural surrogate business message config flag tag socket"""
    ),
    "token": word_set("page next continuation pagination cursor sync resume cancellation idempotency design lock key"),
    "secret": word_set("existing pull tls"),
    "pass": word_set(
        """first second third last next one two single multi render proxy fastcgi uwsgi grpc ask no tests test will to
        should must"""
    ),
    "password": word_set("no ask hashed"),
    "pin": word_set("gpio led version to"),
}
# In an environment variable's name, these are as often the service that it opens.
_SERVICES = word_set("redis memcached config storage project message sync test proxy")
# After a noun, these say which one is meant.
_WHICH = word_set(
    """prod production dev development stage staging stg test testing qa uat local live sandbox old new current
    previous primary secondary backup admin root ro rw readonly replica value val str string text plain plaintext raw b
    material base hex data v default header eu us confirm confirmation code"""
)
# After a noun, these name something about it.
_ABOUT = word_set(
    """id ids name names file path dir url uri endpoint type kind ref arn hash digest sha checksum fingerprint length
    len size count limit ttl expiry expires expiration timeout field label prompt hint policy regex pattern format
    encoding algorithm alg version env var stdin prefix method mode provider address commit rev branch sock socket
    manager store py js ts tsx jsx go rs rb java json yaml yml toml txt md pem sh c h cpp php cs html css lock"""
)
# These mostly do, but may say what it is for, as in `SECRET_KEY_BACKEND`.
_MAY_BE_ABOUT = word_set(
    """domain host hostname port region issuer audience scope scopes backend strategy scheme class handler hasher
    encoder validator generator service server table column bucket location source tenant realm rotation reset hashing
    strength rules form page flow link email check validation change expired age rounds cost salt authentication auth
    login sync usage budget middleware module library support logic bug error test tests handling storage vault ring
    pair exchange fix refresh failed"""
)
# What these name is no secret, however random it is.
_IDS = word_set(
    """id ids uuid guid ulid cuid hash hashes digest checksum sha md etag integrity fingerprint thumbprint public pub
    pubkey publishable cursor continuation nonce cache idempotency trace span commit rev revision kid name named
    called serial sku slug ref reference deployed sum head merged reverted reverting ssid username"""
)
# These have ids, and secrets too: "the project X", but "the key for the project X".
_THINGS = word_set(
    """host hostname page request address object partition site branch tag version release build job run container
    image pod node cluster instance tenant project org workspace subscription order invoice transaction tx txn event
    message correlation ticket file folder document doc sheet spreadsheet drive video bucket table database db schema
    namespace profile role group user customer device deployment blob blobs artifact snapshot volume certificate cert
    challenge state wallet contract mint model dataset record row parent tree channel queue topic pool"""
)


@lru_cache(maxsize=1024)
def weigh(name: str) -> Sort | None:
    """Return the sort of secret that a name stands for, if any.

    The last noun decides: `DB_PASSWORD_PROD` is a password, and `password_file` is nothing.
    """
    if name.lower().endswith(FOREIGN_PASSWORDS):
        return "password"
    parts = words(name)
    for place in reversed(range(len(parts))):
        before = parts[place - 1] if place else ""
        noun = _noun(parts[place])
        is_other = before in _OTHER.get(noun, ()) and not (name.isupper() and before in _SERVICES)
        if is_other or parts[place] == "signingkey":  # git's, which is a public id
            return None
        if sort := _sort(noun, parts[place].removesuffix(noun) or before, name):
            after = {word for word in parts[place + 1 :] if not word.isdigit()} - _WHICH
            if after == {"salt"}:
                return "token"
            if after & _ABOUT or (after and sort in ("pin", "maybe")):
                return None
            if after & _MAY_BE_ABOUT and sort != "password":
                return "key" if name.isupper() and noun not in _TOKENS else None
            if after:  # the rest is some customer, or host, or else the name is about another thing
                return "token" if sort == "password" or (sort == "secret" and name.isupper()) else "maybe"
            return sort
    return None


def is_about(word: str) -> bool:
    """Say whether a word after a secret's name changes the subject, as in "password policy"."""
    return word.lower() in _ABOUT or word.lower() in _MAY_BE_ABOUT


def is_another_kind(name: str) -> bool:
    """Say whether this names a key or token that is no secret, such as a cache key or a page token."""
    return any(before in _OTHER.get(noun, ()) for before, noun in pairwise(words(name)))


@lru_cache(maxsize=1024)
def names_an_id(name: str, or_a_thing: bool = True) -> bool:
    said = [word for word in words(name) if not word.isdigit()]
    is_public = any(word in ("public", "publishable", "cache", "sha", "md") for word in said)
    return bool(said) and (said[-1] in _IDS or (or_a_thing and said[-1] in _THINGS) or (is_public and not weigh(name)))


@lru_cache(maxsize=1024)
def describe(name: str) -> str:
    is_safe = 0 < len(name) <= 40 and name.isprintable() and not is_random(name)
    return f"the value of {name}" if is_safe else "a named secret"


@lru_cache(maxsize=1024)
def _noun(word: str) -> str:
    for noun in (*_PASSWORDS, "secret", "token"):
        if word.endswith(noun):
            return noun
    for noun in (*_SHORT, "key", "auth"):
        if word.endswith(noun) and word.removesuffix(noun) in _JOINED:
            return noun
    return word


def _sort(noun: str, before: str, name: str) -> Sort | None:
    if noun in _PASSWORDS or noun in _SHORT or (noun == "phrase" and before in ("pass", "seed", "recovery", "secret")):
        return "password"
    if noun in _PINS:
        return "pin"
    if noun in ("secret", "token", "key") and before in _GRANTS:
        return "secret"
    if noun in ("secret", "token", *FOREIGN_TOKENS):
        return "secret" if noun == "secret" and name.isupper() else "token"
    if noun in _TOKENS or (noun, before) == ("sid", "connect"):
        return "token"
    if noun in ("salt", "pepper") and before and name.isupper():
        return "token"
    if noun == "pat" or (noun == "key" and before and " " not in name):
        return "key"
    if noun in ("clave", "chave"):  # also the everyday word for a password
        return "token"
    return "maybe" if noun == "key" or noun in _MAYBES or noun in FOREIGN_KEYS else None
