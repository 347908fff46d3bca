"""Where a value ends, and whether it is a secret, given its name and how it is written."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from afterword.text.secrets import FOREIGN_PASSWORDS, REDACTED, compiled, word_set, words
from afterword.text.secrets.names import Sort
from afterword.text.secrets.randomness import is_hex, is_random, without_terms

# literal: it can only be data, as in quotes, a URL or an environment variable.
# config:  it is probably data, as on a line of YAML or after a flag.
# loose:   it may be a variable, or the next word of a sentence.
Syntax = Literal["literal", "config", "loose"]

JUDGED = 200  # a value is judged by this many characters, and read to its end only if it is a secret

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“", "«": "»", "「": "」"}
SMALL_WORDS = word_set(
    """a an the is are was were be been not no must should can cannot will may has have do does of to in on at by for
    from with and or if as it its this that your you our my please enter see use per de la le du est der die das ist
    el es ein eingeben"""
)
# What programs and people say of a secret, in its place.
_ORDINARY = word_set(
    """none null nil true false yes off undefined empty blank unset unknown missing required optional hidden masked
    string str text bytes bool boolean int integer number varchar object any value input prompt default example same
    invalid valid wrong incorrect correct weak strong short long secure insecure mandatory necessary sensitive present
    absent plain plaintext cleartext bcrypt scrypt argon random auto manual always never include omit origin
    flag option options
    argument parameter field column env environment vault keychain keyring bitwarden lastpass keepass ask reset tbd
    forgotten available unavailable unique below above here there again instead only directly stdin basic digest oauth
    overkill nonsense garbage standard readonly nullable arbitrary redundant outdated obvious
    success failure error unchanged encrypted expired disabled enabled removed filtered protected unused ignored"""
)
_PLACEHOLDERS = word_set(
    """your yours example placeholder changeme changeit change replace replaceme insert here todo fixme dummy fake
    sample redacted xxx generate paste"""
)
_GENERIC = word_set(
    """password passwd pass pwd pw passphrase secret token key api apikey access auth db database user admin my the a
    new old current client app jwt test some mock value name id credentials bearer refresh hashed raw plain"""
)
_REFERENCE = (
    r"[$%#]?[{(]{1,3} ?[$.]?[A-Za-z_][\w.-]*+(?<!\d\d)(?:[ :|})(\[!=].*)?|\$?\{[{}].*|\$\(.*|<[%?=].*"  # templates
    r"|<[^\W\d][^<>]*+>?|\[[^\W\d][^\[\]]*+\]?|%\w++%?|__\w+__|@\w+@"  # placeholders
    r"|(?:[!&*@:]|\$|\$env:|\$\$)[^\W\d]++(?>(?:[.:>-]{1,2}\w++)*)|\$[A-Za-z_]*+\d"  # variables and YAML's tags
    r"|[A-Za-z_][A-Za-z_]*+(?>(?:(?:[?!]?\.|->|::)[^\W\d]\w*+(?<!\d\d))+)!?"  # attributes and file names
    r"|\$?[A-Z][A-Z0-9]*+(?>(?:_[A-Z0-9]++)+)|[\w.+-]++@[a-z-]++(?>(?:\.[a-z]++)+)"  # constants and addresses
    r"|(?:[~.]{0,2}/|[A-Z]:\\|[$@][\w-]++/)[\w.@/\\ -]++|[a-z][a-z0-9._-]*+(?>(?:/[\w.#-]++)+)/?"  # paths
    r"|[~^<>=v]{0,2}\d++(?>(?:\.[\dx*]++)+)[\w.+-]*+|\d{4}-\d\d-\d\d.*|[A-Z]{2,10}-\d{1,6}|#\d++"  # versions and dates
    r"|--?[a-z][a-z-]*+(?:=.*)?|\^.*|.*(?:\$\{|\$\(|\{\{|\{[a-z_]*\}|\\[dws]|\[\^).*"  # flags and patterns
)
# These are references however random the rest is.
_POINTER = (
    r"[a-z+]{2,12}://|(?:arn|vault|sha\d+|secretsmanager|ssm|env|file|urn):|sha\d+-|ENC[\[(]|0x[0-9a-fA-F]{40}$"
    r"|[~.]{0,2}(?:/[a-z._-]{2,}){2}|projects/|\$\{\{|\$\{\w+[}:]|\$\(\w+ |\{\{ |pk_(?:live|test)_"
    r"|/(?:tmp|var|run|etc|home|Users)/|\(?\[#|this\.#|\$\w+->|\*\w+\*\||[a-z_]+(?:\.[a-z_]+)+\("
    r"|\d{1,2}\]|`|.*?(?:\*{3}|(?i:x{5})|\.{3}|…|•)"
)
_DESCRIBES = (
    r"^(?:un|non)|(?:ed|ing|ble|al|ive|[ae]nt|[ao]ry|ous|ic|ly|ful|ate|ion|where|case|ever|ish|ete|en|ar|ty|wise|ile"
    r"|ss|gh)$"
)
_BARE_END = (
    r"""[\s、。，；：！）]|[ぁ-ん]|\\{0,7}["'`](?![\w!@#$%^&*+=~-])|\\[nr]|</"""
    r"""|[;&,](?=(?:amp;)?["']?[A-Za-z_][a-z_]{2}[A-Za-z_ .-]{0,30}["']?[=:]|(?:id|[a-z])=)"""
)
_OPENING = r"""(?:[bruf@NE$](?=["']))?(\\{0,7})("{3}(?!")|'{3}(?!')|["'`“‘„«「])"""
_CODE = r"[$@&*!(\[{]{0,2}[A-Za-z_](?>(?:[\w$]|[?!]?\.|->|::)*)!?[(\[<]"


class Value(NamedTuple):
    start: int
    end: int
    quote: str  # the opening one, if any


def read(text: str, at: int, limit: int) -> Value:
    """Read the value that starts at `at`, looking no further than `limit` characters."""
    stop = min(len(text), at + limit)
    opening = compiled(_OPENING).match(text, at, stop)
    if not opening:
        return Value(at, _bare_end(text, at, stop), "")
    start, escapes, quote = opening.end(), opening[1], opening[2]
    closer = re.escape(escapes + _QUOTES.get(quote, quote))
    # A quote closes the value unless it is escaped, doubled as in SQL, or inside a word.
    inside = rf"(?>(?:\w++|{closer}(?:{closer}|(?=[A-Za-z0-9]))|(?!{closer})(?:\\.|[^\n]))*)"
    found = compiled(inside).match(text, start, stop)
    end = found.end() if found else start
    closed = text.startswith(escapes + _QUOTES.get(quote, quote), end) or end - at >= JUDGED
    return Value(start, end if closed else _bare_end(text, start, stop), quote)


def _bare_end(text: str, at: int, stop: int) -> int:
    """Find the end of a value with no quotes.

    People put any character in a password, so only a space, a closing quote or the next field ends it.
    """
    found = compiled(_BARE_END).search(text, at, stop)
    value = text[at : found.start() if found else stop]
    if value[-1:].isalnum():
        return at + len(value)
    unopened = {closer: value.count(closer) - value.count(opener) for opener, closer in ("()", "[]", "{}", "<>")}
    end = len(value)
    while end and (value[end - 1] in ".,;:" or unopened.get(value[end - 1], 0) > 0):
        end -= 1
        unopened[value[end]] = unopened.get(value[end], 0) - (value[end] in ")]}>")
    return at + end


def secret_at(text: str, at: int, sort: Sort, bare: Syntax, quoted: Syntax = "literal") -> Value | None:
    """Return the value that starts at `at`, if it is a secret."""
    if text.startswith(REDACTED, at):
        return None
    value = read(text, at, JUDGED)
    written = text[value.start : value.end]
    if not value.quote and written[:2] == written[-2:] == "**" and written.strip("*"):
        value = Value(value.start + 2, value.end - 2, "")
    syntax = quoted if value.quote else bare
    if value.quote == "`" and quoted == "literal":  # backticks hold code as often as data
        syntax = "config"
    if not is_secret(text[value.start : value.end], sort, syntax, value.quote not in ("", "`")):
        return None
    return read(text, at, len(text)) if value.end - at > JUDGED - 40 else value


@lru_cache(maxsize=256)
def is_secret(value: str, sort: Sort, syntax: Syntax, quoted: bool = False) -> bool:
    if len(value) < 4 or value.startswith(REDACTED[:-1]):
        return False
    if sort == "pin" or value.isdigit():
        shortest = {"pin": 4, "password": 6 if syntax == "loose" else 4, "secret": 12, "token": 16}.get(sort, JUDGED)
        return value.replace("-", "").isdigit() and len(value) >= shortest and not re.match(r"\d{4}-\d\d-\d\d", value)
    if (syntax == "loose" or sort in ("key", "maybe")) and len(value) < (6 if sort == "password" else 8):
        return False
    if " " in value:
        is_phrase = sort == "password" or (sort == "secret" and value.count(" ") >= 2 and value.islower())
        return is_phrase and syntax == "literal" and _is_passphrase(value)
    if (value[0] == "0" or not value.isalnum()) and compiled(_POINTER).match(value):
        return False
    if (sort in ("key", "maybe") or (syntax != "literal" and sort != "password")) and _names_a_thing(value):
        return False
    if sort == "password":  # most are told without the slower look at randomness
        return (not _stands_in(value, quoted) and _is_password(value, syntax)) or _is_generated(value, quoted)
    if _is_generated(value, quoted):
        if sort == "maybe" and is_hex(value) and len(value) != 32:  # commits, checksums and UUIDs
            return False
        return len(value) >= (8 if sort in ("secret", "token") else 16)
    return sort not in ("key", "maybe") and not _stands_in(value, quoted) and _is_chosen_key(value, sort, syntax)


def _is_generated(value: str, quoted: bool) -> bool:
    if value.isalnum():
        return is_random(value)
    return is_random(value if len(value) > 24 else without_terms(value)) and not _is_code(value, quoted)


def _names_a_thing(value: str) -> bool:
    """Say whether a value is words with an id, as `session:9f2c…` and `default-token-x7k2p` are, or a field."""
    if value.isalnum():
        return False
    return bool(
        re.fullmatch(
            r"(?>(?:[A-Za-z][a-z]{2,}+\d{0,2}[-_.:/]|v?\d{1,4}[-/]){2,})(?:[0-9a-f-]++|[a-z0-9]{5})(?:\.[a-z]{2,8})?"
            r"|[a-z]{3,}+[:/][0-9a-f-]{32,}+|\(?[a-z_]{2,}+\)?=[^=].*|\([0-9a-f-]++\)",
            value,
        )
    )


def _is_code(value: str, quoted: bool) -> bool:
    """Say whether a value that looks random is only a call or a variable, such as `b64decode(x2)`."""
    if re.fullmatch(r"\$[A-Z][A-Z0-9]{0,11}(?>(?:_[A-Z0-9]{1,12})+)|\$[A-Z]++", value):
        return True
    return not quoted and bool(re.match(r"[a-z_][a-z0-9_]++(?:(?>(?:\.\w++)+)[(\[]|[(\[][\w\"' ,.]*+[)\]]?$)", value))


def _stands_in(value: str, quoted: bool) -> bool:
    """Say whether a variable, a path, a placeholder or a description stands where the secret would be."""
    parts, lowered = words(value), value.lower()
    if lowered.strip("()[]<>*_!?") in _ORDINARY or len(set(lowered)) < 3 or not parts or "xxxx" in lowered:
        return True
    if _PLACEHOLDERS.intersection(parts) or (_GENERIC.issuperset(parts) and not _has_symbol(value)):
        return True
    if value.isalnum():
        return False
    if parts[-1] in _GENERIC and "_" in value and value.replace("_", "").isalpha():  # reset_password
        return True
    if parts[0] in _ORDINARY and "|" in value:  # a validator's rules, or a union of types
        return True
    if compiled(_REFERENCE, re.DOTALL).fullmatch(value):
        return True
    call = None if quoted else compiled(_CODE).match(value)
    return call is not None and not re.search(r"\d[^\d)\]>;,:]|[!@#^]", without_terms(value[call.end() :]))


def _has_symbol(value: str) -> bool:
    return any(symbol in value.strip("*").rstrip("!?") for symbol in "!@#$%^&*+=?~;")


def _is_made_up(value: str) -> bool:
    """Say whether a value has digits or symbols among letters, as people make passwords and as words do not."""
    rest = without_terms("_".join(compiled(r"(?<=\d)(?=[A-Z][a-z]{3})").split(value)))
    if value[-1].isdigit() and _GENERIC.issuperset(words(value[:-1])):  # `password2` is a form's field
        return False
    return any(map(str.isalpha, rest)) and (any(map(str.isdigit, rest)) or _has_symbol(rest))


def _is_password(value: str, syntax: Syntax) -> bool:
    if syntax == "literal":
        return value.lower() not in FOREIGN_PASSWORDS
    if syntax == "loose" and "=" in value and re.match(r"[a-z_-]{3,}=", value):  # the next field
        return False
    if _is_made_up(value):
        return True
    parts = words(value)
    if SMALL_WORDS.intersection(parts) or parts[-1].endswith(("ed", "ing", "ion", "ly", "able", "ive", "less")):
        return False
    if len(parts) >= 4 and value.count("-") == len(parts) - 1 and not _GENERIC.intersection(parts):
        return True  # correct-horse-battery-staple
    is_variable = "_" in value or "." in value or (len(parts) > 1 and parts[-1] in _GENERIC | _ORDINARY)
    return syntax == "config" and len(value) >= 6 and value.isascii() and not is_variable and "/" not in value


def _is_chosen_key(value: str, sort: Sort, syntax: Syntax) -> bool:
    """Say whether somebody typed this key. Names of stored secrets, and parsers' tokens, look much the same."""
    if len(value) < 8:
        return False
    if sort == "secret" and syntax == "literal":
        return _is_made_up(value) or len(value) >= 11
    is_name = re.fullmatch(r"[A-Za-z]++\d{0,2}(?>(?:[-_.:](?:[A-Za-z]++\d{0,2}|\d++))+)", value)
    if sort == "secret" and syntax == "config":
        return _is_made_up(value) or (len(value) >= 11 and value.isalpha() and value.islower())
    is_product = syntax == "loose" and re.fullmatch(r"[A-Za-z]++\d{1,2}", value)
    if is_name and syntax == "literal" and re.search(r"\d{3}$", value):
        return not _GENERIC.intersection(words(value)) and value.islower()
    return not is_name and not is_product and _is_made_up(value)


def is_plain_password(word: str) -> bool:
    """Say whether a word that ends "the password is …" is too long and too much like a noun to describe one."""
    is_word = len(word) >= 8 and word.isascii() and word.isalpha() and word.islower()
    return is_word and not re.search(_DESCRIBES, word) and not _stands_in(word, False)


def _is_passphrase(value: str) -> bool:
    """Say whether a value is several words that are not a label, a message or a template."""
    parts = words(value)
    if not parts or re.search(r"\$[{(]|\{[{\w]*\}|\{\{|%[s(]|^[<\[ ,)+]|[ :(]$|\*{3}|\.{3}", value):
        return False
    if any(is_random(word) or (len(word) > 4 and _is_made_up(word)) for word in value.split()):
        return True
    is_label = any(label in value.lower() for label in ("password", "passphrase", *FOREIGN_PASSWORDS))
    is_sentence = SMALL_WORDS.intersection(parts) - {"my"} or value.endswith(".")
    return not is_label and not is_sentence and not _PLACEHOLDERS.intersection(parts) and parts[-1] not in _ORDINARY
