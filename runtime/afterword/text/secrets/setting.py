"""What stands around a word that may be a secret, and the points that this gives it as a key or as a password."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from afterword.text.secrets import ACCESS_WORDS, ACCOUNT_WORDS, FOREIGN_PASSWORDS, REDACTED, word_set, words
from afterword.text.secrets.looks import Look, look
from afterword.text.secrets.names import is_about, is_another_kind, names_an_id, weigh

_REACH = 160
TERM = r"(?a)(?<!\S)--?[A-Za-z][\w-]*+|[A-Za-z](?:[\w.@-]*\w)?|[^\x00-\x7f]++"
LINKS = word_set("is are was be now its it's s try tried use using used with enter type send or ist est es é è это")
# What follows these is a place, a person or a version.
PLACING = word_set("in at on for by of from into under since via after before than as see near between against to")
USERS = word_set("admin administrator root sa superuser postgres elastic guest demo user username email login")


class Setting(NamedTuple):
    """What stands around a word."""

    lead: str  # its line up to it, less the quote that opens it
    terms: list[str]  # the names and words that lead up to it, from the line above if its own says little
    tail: str  # the rest of its line
    is_quoted: bool
    is_alone: bool  # it has the line to itself
    label: str  # the name that it is given directly, by a sign or as a flag

    @property
    def is_argument(self) -> bool:
        return self.is_quoted and self.lead.rstrip().endswith(("(", ","))


def around(text: str, start: int, end: int) -> Setting:
    above, _, lead = text[max(0, start - 3 * _REACH) : start].replace("\\n", "\n").rpartition("\n")
    tail = text[end : end + _REACH].partition("\n")[0]
    is_quoted = lead.endswith(("'", '"', "`")) and tail.lstrip("\\")[:1] == lead[-1]
    lead = lead[-_REACH:-10] + re.sub(r"""(?:(?<!\w)[brf@N])?\\*['"`]$|\*\*$""", "", lead[-10:])
    is_alone = not any(map(str.isalnum, lead + tail))
    said = re.sub(r"\([^()]*+\)(?=:| is )", "", _heading(above, lead, is_alone) + " " + lead)  # less an aside
    terms = [term for term in re.findall(TERM, said.replace(REDACTED, " ")) if len(term) < 20 or not look(term)]
    return Setting(lead, terms[-16:], tail.lstrip("\\'\"`*"), is_quoted, is_alone, _label(lead))


def _heading(above: str, lead: str, is_alone: bool) -> str:
    """Return the line that introduces this one: the block that it is in, or the command or prompt it answers."""
    indent = len(lead) - len(lead.lstrip())
    for line in reversed(above.split("\n")):
        said = line.strip()
        if not any(map(str.isalpha, said)) or said.startswith("```"):
            continue
        if is_alone and not look(said.strip("-*,'\"` ")) and REDACTED not in said[:14]:
            return said[-_REACH:]
        if not is_alone and len(line) - len(line.lstrip()) < indent:
            return said if len(said) < 60 and said.endswith((":", "{", "[", "(")) else ""
        if not is_alone and not indent:
            return said if said.startswith("expect ") else ""
    return ""


def _label(lead: str) -> str:
    found = re.search(r"""(?<![\w.-])([\w.-]++)\\?["'\]*]{0,2} ?(?:=>?|:=?) {0,20}$|(?<!\S)(--[\w-]++) $""", lead[-80:])
    return (found[1] or found[2]) if found else ""


_CLIENTS = ("client", "api", "sdk", "init", "initialize", "configure", "algoliasearch")
_SIGNING = word_set("hmac jwt sign cipher cipheriv decipheriv encrypt decrypt fernet wallet")
_BEFORE_KEYS = word_set("api sk private access unseal login k encrypt signing")


def points_as_key(seen: Look, setting: Setting) -> int:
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


_CHANGES = word_set("set reset change changed changing rotate rotated update updated default defaults")
_USER_LABELS = word_set("u user username login as account l id")
_PASSWORD_FLAGS = word_set("p w a x k")
_CALLED_ONE = r" (?:as|is|was) (?:\w+ ){0,3}?pass(?:word|phrase)\b(?! [a-z]{5})(?! (?:hash|file|for user))"
_LOGS_IN_WITH = r"(?i)\b(?:log|sign)(?:ging|ged|ing|ed)? ?in (?:with|using) $"
_TYPED_INTO_A_FORM = r"(?i)passw\w*\W{1,6}\)?\.?(?:fill|type|send_?keys|set_?value)\($"


def points_as_password(seen: Look, setting: Setting) -> int:
    """Score the setting of a word that looks like a password: up to 2 for the talk, and 3 for the slot."""
    terms, label = setting.terms, setting.label
    is_piped = bool(re.search(r"(?:echo|printf)\b[^|]{0,12}$", setting.lead)) and setting.tail.lstrip()[:1] in "|>"
    ahead = re.findall(TERM, setting.tail)[: 8 if is_piped else 4]
    follows = re.match(r" ?(?:\(|#|//|(?:as|is|was|for) )", setting.tail)
    topic = max(_topic(terms), _topic(ahead) if follows or is_piped else 0)
    if is_piped and setting.tail.strip():
        return topic + 2 if any(weigh(term) for term in ahead) or topic else 0
    if re.match(_CALLED_ONE, setting.tail) or (setting.is_quoted and re.search(_TYPED_INTO_A_FORM, setting.lead)):
        return 3
    names_an_account = any(map(_names_an_account, terms))
    if (not topic and not names_an_account and seen.strength < 3) or terms[-1:] == ["ssh"]:  # or `user@Host`
        return 0
    slot = _after_user(setting, topic) or _after_flag(setting)
    if not slot and setting.is_argument and _takes_a_password(setting.lead):
        slot = 2
    if slot:
        if names_an_account:
            topic = max(topic, 1)
    else:
        slot = _slot(setting, label, topic == 2 and seen.strength >= 3)
        # In a sentence, only talk of a password tells ResNet50 or Recall@100 from one.
        may_be_a_product = not topic or (topic == 1 and seen.strength == 2 and seen.has_words)
        if slot == 1 and may_be_a_product and not (setting.is_alone or re.search(_LOGS_IN_WITH, setting.lead)):
            slot = 0
    if slot >= 0:
        return topic + slot
    return topic - 2 if seen.strength < 4 else topic - 1


@lru_cache(maxsize=1024)
def _names_an_account(term: str) -> bool:
    return not ACCOUNT_WORDS.isdisjoint(words(term))


def _topic(terms: list[str]) -> int:
    """Return 2 for talk of a password, 1 for talk of access."""
    return max(map(_topic_of, terms, [*terms[1:], ""]), default=0)


@lru_cache(maxsize=1024)
def _topic_of(term: str, following: str) -> int:
    sort = "password" if not term.isascii() and any(word in term for word in FOREIGN_PASSWORDS) else weigh(term)
    is_verb = term.lower() == "pass" and following.lower() in ("the", "a", "it", "in", "on", "show", "insert")
    if (sort == "password" or term.lower() == "passwords") and not is_verb:
        return 1 if is_about(following) or term in ("pass", "Pass", "PASS", "passwd", "pwd") else 2
    return int(sort in ("secret", "token") or not ACCESS_WORDS.isdisjoint((*words(term), (term + following).lower())))


def _after_user(setting: Setting, topic: int) -> int:
    """Give about 2 straight after a user's name, as in `admin/X`, `"ana@example.com", "X"` and `as ana with X`."""
    found = re.search(
        r"""(?<!\w)(?:([A-Za-z]++)\W{1,3})?([\w.@\\-]++)["'`]?(:|%| ?/ ?|, ?| \| | and | with | )$""",
        setting.lead[-90:],
    )
    if not found or (found[3] == ":" and setting.tail.startswith("/")):
        return 0
    if not topic and (found[3] in (" ", " and ", " with ") or (found[3] == ", " and not setting.is_quoted)):
        return 0  # a sentence, about anything
    user, label = found[2].lower(), (found[1] or "").lower()
    is_labelled = label == "as" if found[3] == " with " else label in _USER_LABELS and user not in LINKS
    is_user = is_labelled or user in USERS - _USER_LABELS or bool(re.search(r"\w@[\w-]+\.\w", user))
    is_pair = found[3].strip() in (":", "/") and _topic(setting.terms[-5:-1]) and user not in _USER_LABELS
    if is_pair and not is_user and not names_an_id(user) and setting.lead[found.start(2) - 1 :][:1] != "/":
        return 2 if re.search(r"(?i)log ?in|cred|auth|account", " ".join(setting.terms[-5:-1])) else 1
    if not is_user or user.startswith("-") or user in PLACING:
        return 0
    if found[3] == " ":
        return 1
    return 3 if "@" in user and found[3].strip() in (":", "/") else 2


def _after_flag(setting: Setting) -> int:
    flag = re.search(r"(?:^| )[-/]([A-Za-z])[ :=]?$", setting.lead[-5:])
    if not flag:
        return 0
    if flag[1].lower() == "p" and re.search(r"(?i) [-/][uak]\b|keychain|login", setting.lead):
        return 2
    return 1 if flag[1].lower() in _PASSWORD_FLAGS else -1


def _slot(setting: Setting, label: str, is_likely: bool) -> int:
    """Give 1 where a value is expected, -1 where the word is said to be something else, and 0 if nothing shows."""
    lead, terms = setting.lead.rstrip(), [term.lower() for term in setting.terms]
    last = terms[-1] if terms else ""
    if label:
        is_clause = setting.lead.endswith(": ") and not names_an_id(label) and len(terms) > 1
        if label in ("p", "w") and re.search(r"(?i)\bu(?:ser)?: ?\S+ p:|p/w", lead):
            return 3
        return 1 if is_clause or weigh(label) or label.lower() in ("p", "w", "value", "default") else -1
    if lead.endswith("<<<"):
        return 2
    if setting.is_alone and lead.strip() in ("-", "*"):
        return 0
    if setting.is_alone or lead.endswith(("(", ",", "<<", "->", "→", "=>", ":", " -", "—", "–")):
        return int(setting.is_alone or setting.is_quoted or not lead.endswith(("(", ",")))
    if last in ("to", "from", "as"):
        return 1 if _CHANGES.intersection(terms[-6:]) and (last != "from" or setting.tail.startswith(" to ")) else -1
    if last in ("with", "using") and re.search(r"(?i)(?:encrypt|protect|unlock|decrypt)\w* (?:\w+ ){0,3}\w+$", lead):
        return 2
    if last in LINKS or not lead[-1:].isascii() or (weigh(last) == "password" and last not in ("pass", "passwd")):
        return 1
    if last in PLACING or names_an_id(last, or_a_thing=not is_likely):
        return -1
    if last == "community" or (lead.endswith(("secret", "secret 0")) and setting.terms[0] in ("enable", "username")):
        return 2  # as on a router
    return int(setting.is_quoted or lead.endswith((" 0", "!!str")))


def _takes_a_password(lead: str) -> bool:
    """Say whether the call logs in, signs or hashes, and this is not the first of several arguments."""
    call = re.search(r"([\w.]++)\(([^()]*+)$", lead)
    if not call:
        return False
    said = set(words(call[1]))
    if said & {"bcrypt", "argon", "hashpw", "crypt"}:
        return not call[2]
    gives_access = not said.isdisjoint(ACCESS_WORDS | {"auth", "sign", "jwt"})
    return bool(call[2]) and (gives_access or (call[2].count(",") > 1 and not said.isdisjoint(ACCOUNT_WORDS)))
