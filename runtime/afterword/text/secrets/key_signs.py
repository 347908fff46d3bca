"""The points that its setting gives a word that looks like a key: from -1, where it is called an id, to 3."""

import re
from collections.abc import Iterator

from afterword.text.secrets import word_set, words
from afterword.text.secrets.looks import Look
from afterword.text.secrets.names import is_about, is_another_kind, names_an_id, weigh
from afterword.text.secrets.setting import LINKS, PLACING, TERM, USERS, Setting

_CLIENTS = ("client", "api", "sdk", "init", "initialize", "configure", "algoliasearch")
_SIGNING = word_set("hmac jwt sign cipher cipheriv decipheriv encrypt decrypt fernet wallet")
_BEFORE_KEYS = word_set("api sk private access unseal login k encrypt signing")


def points(seen: Look, setting: Setting) -> int:
    """Score the setting of a word that looks like a key: from -1, where it is called an id, to 3."""
    terms, label = setting.terms, setting.label
    last = terms[-1].lower() if terms else ""
    if _is_named_after(seen, setting):
        return 3
    if seen.strength < 3 and last in PLACING - {"to", "as"} and not setting.is_alone:
        return -1
    is_passed_as_one = setting.is_argument and _takes_a_key(setting.lead)
    if not seen.is_like_an_id and (is_passed_as_one or _grants_access(label.lower(), setting)):
        return 3
    if label.lower() == "session" or (seen.is_like_an_id and (label.lower() == "key" or "commit" in terms)):
        return -1
    is_linked = bool(label) or setting.is_argument or setting.is_alone or last in LINKS | {"to"}
    return _by_the_nearest_name(seen, setting, is_linked)


def _by_the_nearest_name(seen: Look, setting: Setting, is_linked: bool) -> int:
    things_have_ids = seen.strength == 1 or setting.lead.endswith("=") or not any(map(weigh, setting.terms))
    for distance, (before, term, after) in enumerate(_backwards(setting.terms)):
        sort = weigh(f"{before} {term}" if term.isalpha() and before.isalpha() and weigh(term) else term)
        if term in USERS and distance > 0:
            continue
        if names_an_id(term, things_have_ids) or (
            not sort and is_another_kind(f"{before} {term}" if term.isalpha() else term)
        ):
            if distance < 4:
                return -1
            if seen.strength < 4:
                return 0
        elif sort and sort != "pin" and _names_the_value(seen, term, after):
            is_vague = sort == "maybe" and words(term)[-1] not in ("key", "keys", "secrets", "tokens", "passwords")
            is_group = term[-1] in "sS" and not seen.is_like_an_id
            is_for_another = distance and setting.label and not is_group and setting.lead[-2:] != ": "
            is_close = distance < (3 if seen.strength == 1 else 5)  # a commit looks the same as a hexadecimal key
            if is_vague or is_for_another:
                return 1
            return 3 if is_linked or is_close else 2
        elif distance == 0 and _BEFORE_KEYS.intersection(words(term)[-1:]):
            return 3
    return 0


def _names_the_value(seen: Look, name: str, after: str) -> bool:
    """Say whether a name speaks of the value. Commits and requests are about auth all day long."""
    return not is_about(after) and not (seen.is_like_an_id and name.lower() in ("auth", "jwt", "authorization"))


def _grants_access(label: str, setting: Setting) -> bool:
    """Say whether this is a signature or a code in a URL's query, or a session's cookie."""
    if label.endswith(("signature", "session", "appid", "code")) and "?" in setting.lead:
        return True
    return label.endswith("session") and setting.lead[-1] == "=" and ("curl" in setting.terms or "_" in label)


def _is_named_after(seen: Look, setting: Setting) -> bool:
    """Say whether the name follows the value, as in `X  # the API key` and "use X as the token"."""
    is_commit = seen.strength == 1 and (setting.lead.startswith("git ") or any(map(names_an_id, setting.terms[-1:])))
    if is_commit or not re.match(r"[\]),;]* {0,4}(?:\(|#|//|\||>|(?:as|is|was) )", setting.tail):
        return False
    ahead = re.findall(TERM, setting.tail)[:5]
    names = (
        f"{before} {term}"
        for before, term, after in _backwards(ahead)
        if weigh(term) and _names_the_value(seen, term, after)
    )
    return any(map(weigh, names)) and not any(map(names_an_id, ahead))


def _backwards(terms: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each term with its neighbours, from the last."""
    padded = ["", *terms, ""]
    return ((padded[at - 1], padded[at], padded[at + 1]) for at in range(len(terms), 0, -1))


def _takes_a_key(lead: str) -> bool:
    """Say whether the call signs, encrypts or makes a client."""
    call = re.search(r"([\w.]++)\([^()]*+$", lead)
    said = words(call[1]) if call else []
    return bool(said) and (not _SIGNING.isdisjoint(said) or said[-1].endswith(_CLIENTS))
