"""Finds values that are given to a secret's name: in code, configuration, headers, flags, sentences and tables."""

import re
from collections.abc import Iterable, Iterator

from afterword.text.secrets import FOREIGN_KEYS, FOREIGN_PASSWORDS, FOREIGN_TOKENS, REDACTED, Span, compiled, word_set
from afterword.text.secrets.names import Sort, describe, weigh
from afterword.text.secrets.randomness import is_hex, is_random
from afterword.text.secrets.values import JUDGED, SMALL_WORDS, Syntax, Value, is_plain_password, is_secret, secret_at

_IN_NAMES = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_LONGEST_NAME = 64
_FOREIGN = frozenset((*FOREIGN_PASSWORDS, *FOREIGN_TOKENS, *FOREIGN_KEYS))
_Q = r"""\\{0,7}["']"""
_BREAK = r"(?>(?:\s|\\n){0,80})"
_ASSIGNMENT = (
    r"[ \t]{0,40}+(?:\([^()\n]{1,30}\) ?)?(?P<sign>===?|!==?|:[=-](?! )|:=|(?:[?+]|\|\||\?\?)?=>?"
    r"|[:：]|->|<-|→|%3[Dd]|[是为為は는은]:?)"
    r"(?:\*{1,2}(?= )|</\w{1,6}>)?[ \t]{0,40}+"
)
_TAKEN_OUT = rf"""["']? ?[:=] ?["']?{re.escape(REDACTED)}(?! ?:?=)"""
# Other ways from a name to its value: a hint that must follow the name closely, the way, and how a quoted value counts.
_LINKS: tuple[tuple[str, str, Syntax], ...] = (
    # key: str = "X"    var key string = "X"    char key[32] = "X"
    (
        "=",
        r"(?:\?? ?: ?[\w&\[\]<>|.'? ]{1,40}| {1,8}(?:As )?[\w()]{3,16} |\[\w{0,12}\] ?):?= ?(?=\w?\\*[\"'`])",
        "literal",
    ),
    # name: KEY, value: X    <add key="KEY" value="X"/>    variable "key" { default = "X"
    ("alue", rf",?{_BREAK}(?:{_Q})?(?:Parameter|\w{{1,10}}:)?[vV]alue(?:{_Q})? {{0,20}}[:=] ?", "literal"),
    ("default", r" ?\{[^{}]{0,200}?\bdefault {0,20}= ?|, ?default ?= ?", "literal"),
    # secret set KEY --body X
    (" -", r"(?: --type[ =]\w{1,20})? (?:--(?:value|body|secret-string|data)|-b)[ =]", "literal"),
    # <key>password</key><string>X</string>
    ("</", rf"</\w{{1,12}}>{_BREAK}<(?:string|value|td|dd|code)>", "literal"),
    # env.KEY || "X"
    (" ", rf"\)? (?:\|\||\?\?|\?:|or) (?={_Q})", "config"),
    # setPassword("X")    password = SecretStr("X")
    ("(", rf"(?:(?: ?: ?\w{{1,20}})? ?:?[=:] ?(?:new )?[\w.:\[\]]{{1,30}})?\((?=b?{_Q})", "loose"),
    # | password | X |
    ("|", r" {0,60}\| {0,60}(?=[^\s|]++ *+(?:\||$|\n))", "config"),
)
_SCHEME = r"(?i)(?:bearer|basic|bot|digest|negotiate|ntlm|oauth|ssws|splunk|[\w-]{0,20}(?:key|token))(?: |%20)"
_VERBS = word_set(
    """is was are be as to now = - – — -> => → ist lautet war est es era é è är er on jest to je это это: adalah là"""
)
_ADVERBS = word_set(
    """has have been will should must set changed reset rotated updated still just currently simply actually here
    value i we use used got s jetzt nun ahora maintenant agora теперь api"""
)
_PREPOSITIONS = word_set(
    "for of on to in at from für von vom zum zur de du des pour del para da do per di della voor van dla для от untuk"
)


def find(text: str, lowered: str, hints: Iterable[str]) -> Iterator[Span]:
    done = 0
    for at, hint in sorted(_places(lowered, hints)):
        if at < done:
            continue
        start, end = (at, at + len(hint)) if hint in _FOREIGN else _name_around(text, at)
        name = text[start:end]
        for _ in range(3):  # a foreign word's ending
            end += hint in _FOREIGN and "a" <= text[end : end + 1] < "\u0500" and text[end].islower()
        done = max(end, at + 1)
        if REDACTED in text[end : end + 16] and compiled(_TAKEN_OUT).match(text, end):
            continue
        lead = text[max(0, start - 80) : start]
        # In a sentence the word before belongs to the name: "API key", "cache key".
        previous = lead[:-1].rpartition(" ")[2].rpartition("\n")[2] if lead.endswith(" ") and name.isalpha() else ""
        previous = previous.lstrip("*_`\"'(")
        is_qualified = previous.isalpha() and (weigh(name) or name.lower() == "phrase")
        sort = weigh(f"{previous} {name}" if is_qualified else name)
        if sort and (value := _value_of(text, lead, name, end, sort)):
            yield value.start, value.end, describe(name)
            done = value.end
    for separator in "|,\t":
        if separator in text and "\n" in text:
            yield from _in_rows(text, separator)
    if "values" in lowered:
        yield from _in_inserts(text)


def in_field(name: str, value: str) -> Span | None:
    """Find the secret in a field of a JSON value, which is judged as if it stood in quotes after its name."""
    if name.lower() in ("cookie", "set-cookie") and "=" in value:
        from afterword.text.secrets.positions import in_cookies

        lead = "Cookie: "
        cookies = list(in_cookies(lead + value))
        return (cookies[0][0] - len(lead), cookies[-1][1] - len(lead), "a cookie") if cookies else None
    sort = weigh(name[-_LONGEST_NAME:])
    if not sort:
        return None
    is_header = name.lower().endswith("authorization")
    if sort != "password" and (found := _after_scheme(value, 0, sort, is_header)):
        return found.start, found.end, describe(name)
    first_line = value.strip()[:JUDGED].partition("\n")[0]
    return (0, len(value), describe(name)) if is_secret(first_line, sort, "literal", True) else None


def _places(lowered: str, hints: Iterable[str]) -> Iterator[tuple[int, str]]:
    for hint in hints:
        at = lowered.find(hint)
        while at >= 0:
            yield at, hint
            at = lowered.find(hint, at + 1)


def _name_around(text: str, at: int) -> tuple[int, int]:
    left, right = text[max(0, at - _LONGEST_NAME) : at], text[at : at + _LONGEST_NAME]
    start = at - len(left) + len(left.rstrip(_IN_NAMES))
    end = at + len(right) - len(right.lstrip(_IN_NAMES))
    if start < at and text[start - 1 : start + 1] in ("\\n", "\\t"):
        start += 1
    return start, start + len(text[start:end].rstrip(".-"))


def _value_of(text: str, lead: str, name: str, end: int, sort: Sort) -> Value | None:
    if lead.endswith("</") or (lead.endswith(":") and lead[-2:-1].isdigit() and text.startswith(":", end)):  # an ARN
        return None
    closer = text[end : end + 1] != " " and compiled(r"""(?:\\{0,7}["'`])?(?:\](?!\())?\*{0,2}""").match(text, end)
    at = closer.end() if closer else end
    ahead = text[at : at + JUDGED]
    if not ahead:
        return None
    # Most names are followed by a plain word, which rules out the patterns before they are compiled.
    is_punctuated = not ahead.lstrip(" ")[:1].isalnum() or not ahead.lstrip(" ")[0].isascii()
    if sign := is_punctuated and ahead[0] != "," and compiled(_ASSIGNMENT).match(text, at):
        if value := _assigned(text, lead, name, sign, sort):
            return value
    elif value := _tagged(text, lead, at, sort) or _argument(text, lead, name, end, at, sort):
        return value
    for hint, link, quoted in _LINKS:
        if hint in ahead and (hint != " " or "'" in ahead or '"' in ahead):
            found = compiled(link).match(text, at, at + 400)
            bare: Syntax = "config" if quoted == "literal" else "loose"
            if found and (value := _secret_after(text, found.end(), sort, bare, quoted)):
                return value
    is_prose = (
        not sign
        and not lead.endswith("| ")
        and text[end] != '"'
        and not lead.endswith(("$", "/", "{"))
        and (ahead[0] in " \t," or text.startswith("'s ", end))
    )
    is_verb = name.lower() in ("pass", "passwd") and "user" not in lead.lower() and not ahead.startswith(" is ")
    return _in_sentence(text, at, sort) if is_prose and not is_verb else None


def _assigned(text: str, lead: str, name: str, link: re.Match[str], sort: Sort) -> Value | None:
    at, sign = link.end(), link["sign"]
    line = text[at : at + JUDGED].partition("\n")[0].rstrip()
    starts_line = not lead.rpartition("\n")[2].strip(" \t-*\"'")
    if line in ("", "|", "|-", ">", ">-", "\\"):
        return _on_next_line(text, at + len(line), sort)
    if sign in ("==", "===", "!=", "!=="):
        return secret_at(text, at, sort, "loose", "loose")
    if name == "PASS" and sign == ":" and line.lower().startswith("test"):
        return None
    if name.lower() == "pass" and sign != "=" and (not starts_line or line[0].isdigit()):  # "pass: 1204"
        return secret_at(text, at, sort, "loose")
    word, _, rest = line.partition(" ")
    is_tight = link[0] in ("=", ":-", "%3D")
    in_call = lead.endswith(("(", ", ")) or word.endswith((",", ")"))
    syntax: Syntax = "loose"
    if is_tight and (name.isupper() or name[0] == "-" or lead.endswith(("?", "&", ";"))) and not in_call:
        syntax = "literal"
    elif is_tight and not in_call:
        syntax = "config"
    elif starts_line and (not rest or rest.lstrip().startswith("#")) and not word.endswith((",", ";", ".")):
        syntax = "config" if sign == ":" or "]\n" in lead.replace("\r", "") else "loose"
    if sort == "password" and (unquoted := _phrase_at(text, at)):
        return unquoted
    # A connection string's password runs to the semicolon, and a passphrase on a line of its own to the line's end.
    if sort == "password" and rest and word[0].isalnum():
        phrase = line.partition(";")[0] if is_tight and lead.endswith(";") and ";" in line else ""
        if not phrase and starts_line and re.fullmatch(r"[a-z]{2,12}(?: [a-z]{2,12}){3,}", line):
            phrase = line
        if " " in phrase and is_secret(phrase, sort, "literal"):
            return Value(at, at + len(phrase), "")
    return _secret_after(text, at, sort, syntax, "literal", is_header=name.lower().endswith("authorization"))


def _phrase_at(text: str, at: int) -> Value | None:
    """Find an app password's four groups of four, or a wallet's twelve or more words."""
    if text.count(" ", at, at + 20) < 2:
        return None
    found = compiled(r"(?:[a-z]{3,8} ){11,23}[a-z]{3,8}\b|(?:[a-z]{4} ){3}[a-z]{4}\b").match(text, at)
    if not found or not (is_random(found[0]) if len(found[0]) < 20 else SMALL_WORDS.isdisjoint(found[0].split())):
        return None
    return Value(*found.span(), "")


def _secret_after(
    text: str, at: int, sort: Sort, bare: Syntax, quoted: Syntax, is_header: bool = False
) -> Value | None:
    at += text.startswith(('["', "['", '[\\"'), at)
    opening = text[at : at + 10]
    inside = at + len(opening) - len(opening.lstrip("\\\"'`"))
    return _after_scheme(text, inside, sort, is_header) or secret_at(text, at, sort, bare, quoted)


def _after_scheme(text: str, at: int, sort: Sort, is_header: bool) -> Value | None:
    """Find what follows `Bearer`. After `Authorization`, any word may be the scheme."""
    if sort not in ("token", "secret"):
        return None
    scheme = compiled(r"[A-Za-z][\w-]{1,24}(?: |%20)" if is_header else _SCHEME).match(text, at)
    if not scheme:
        return None
    login = _basic(text, scheme.end()) if scheme[0].lower() == "basic " else None
    return login or secret_at(text, scheme.end(), "token", "loose")


def _basic(text: str, at: int) -> Value | None:
    """Find a login in base64. A short one can look like a word, so it is decoded."""
    from binascii import a2b_base64

    found = compiled(r"(?:[A-Za-z0-9+/]{4}){2,64}(?:[A-Za-z0-9+/=]{4})?(?![\w=])").match(text, at)
    if found and found[0].count("=") <= 2 and "=" not in found[0].rstrip("="):
        login = a2b_base64(found[0])
        return Value(at, found.end(), "") if b":" in login and login.isascii() else None
    return None


def _on_next_line(text: str, at: int, sort: Sort) -> Value | None:
    """Find a value that has the next line to itself. Otherwise it is the first key of a nested block."""
    line = compiled(r"\s{1,80}+(?:```\w{0,12}\s{1,20}+|- )?(?=\S{4,2000}+(?<!:)[ \t\r]{0,8}(?:\n|$))").match(text, at)
    if not line or compiled(r"[A-Za-z_]{2,40}=[^=\s]|[A-Z\d_]{2,60}=").match(text, line.end()):
        return None
    value = secret_at(text, line.end(), sort, "loose")
    if value and (
        more := compiled(r"(?>(?:\r?\n[ \t]{1,40}[\w+/]{16,}+={0,2}(?=\s*?$))+)", re.M).match(text, value.end)
    ):
        return value._replace(end=more.end())
    return value


def _tagged(text: str, lead: str, at: int, sort: Sort) -> Value | None:
    """Find the value in <password>X</password> or <entry key="password">X</entry>."""
    if "<" not in lead:
        return None
    element = r"(?: [^<>]{1,120})?>\s{0,80}+(?:<!\[CDATA\[(.{1,2000}?)\]\]>|([^<\n]{1,8000}+))\s{0,80}</"
    if found := compiled(element).match(text, at):
        start, value = found.start(found.lastindex or 0), found[found.lastindex or 0].rstrip()
        is_data = lead.endswith(("<", ":", 'key="', 'name="'))
        if is_secret(value[:JUDGED], sort, "literal" if is_data else "loose", True):
            return Value(start, start + len(value), "")
    return None


def _argument(text: str, lead: str, name: str, end: int, at: int, sort: Sort) -> Value | None:
    """Find a value that is the next argument: of a call, a flag, or a directive such as `ENV` or `requirepass`."""
    if at > end and (comma := compiled(rf", ?(?=b?{_Q})").match(text, at)):
        is_first = lead.rstrip("\\\"'").endswith("(") and (name.isupper() or "." in name)
        is_first = is_first or name.startswith("--")
        return _secret_after(text, comma.end(), sort, "loose", "literal" if is_first else "loose")
    gap = compiled(r"[ \t]{1,40}+(?:\\\n\s{0,40}+)?").match(text, end)
    if not gap:
        return None
    line = lead.rpartition("\n")[2].lstrip()
    if line.endswith(("ENV ", "setenv ", "setx ", "set -x ", "set -gx ")):
        return secret_at(text, gap.end(), sort, "literal")
    is_alone = not line and " " not in text[gap.end() : gap.end() + JUDGED].partition("\n")[0].strip()
    if name.startswith("-") or (is_alone and name.lower() not in ("password", "pass", "passwd", *FOREIGN_PASSWORDS)):
        return secret_at(text, gap.end(), sort, "config")
    if not name.isalpha() and sort in ("secret", "token") and not lead.endswith(("$", "/")):  # config set api.token X
        return secret_at(text, gap.end(), "key", "loose", "loose")
    if name.upper() == "PASSWORD" and (name.isupper() or not line or lead.lower().endswith(("with ", "encrypted "))):
        return secret_at(text, gap.end(), sort, "loose")
    return None


def _in_sentence(text: str, at: int, sort: Sort) -> Value | None:
    """Find the value in "The password for staging is X", in any language whose verbs are listed."""
    linked, about, previous, is_after_colon = True, False, "", False
    for count, found in enumerate(compiled(r"\S+").finditer(text[at : at + 160].partition("\n")[0])):
        word, plain = found[0], found[0].strip(",.;:!?'").lower()
        if not plain.isalpha() or word[0] == "'" or not (word[1:].islower() and len(word) < 16):
            is_stated = previous in ("is", "was", "ist", "est", "es", "to") and word[0] != "`"
            quoted: Syntax = "literal" if is_stated else "loose"
            if linked and (count or not is_hex(plain) or len(plain) not in (7, 8, 40)):
                value = secret_at(text, at + found.start(), sort, "loose", quoted)
                if value:
                    return value
        elif linked and (previous in ("is", "was") or is_after_colon) and sort == "password":
            start = at + found.start()
            if phrase := _phrase_at(text, start):
                return phrase
            ends = compiled(r"[.,;!)]| {0,8}(?:\r?\n|$)").match(text, start + len(plain))
            is_subject = not re.search(r"\b(?:with|for|of|about) (?:the )?\w+$", text[max(0, at - 30) : at])
            if ends and is_subject and not is_after_colon and is_plain_password(plain):
                return Value(start, start + len(plain), "")
        if count == 9 or word.endswith((".", "?", "!", ";")):
            break
        about = about or (plain in _PREPOSITIONS and previous not in _VERBS)
        if not (about or plain in _VERBS or plain in _ADVERBS or not plain):  # the sentence has gone on to other things
            break
        linked = plain in _VERBS or (linked and plain in _ADVERBS) or word[-1] == ":"
        previous, is_after_colon = plain, word[-1] == ":"
    return None


_WRAPPING = " \t\r\n`'\""


def _in_rows(text: str, separator: str) -> Iterator[Span]:
    columns: list[tuple[int, str, Sort]] = []
    width = at = 0
    for line in text.split("\n"):
        cells = line.split(separator)
        if len(cells) != width:
            is_code = separator != "|" and not all(cell[:1].strip() for cell in cells)
            width, columns = len(cells), [] if is_code else _secret_columns(cells)
        elif columns:
            yield from _in_cells(cells, at, columns)
        at += len(line) + 1


def _in_inserts(text: str) -> Iterator[Span]:
    cell = r"(?>(?:'[^']{0,2000}+'|\([^()']{0,200}+\)|[^,'()])+)"
    for insert in re.finditer(r"(?i)\(([^()]{1,500}+)\)\s{0,40}values", text):
        columns, at = _secret_columns(insert[1].split(",")), insert.end()
        while columns and (row := compiled(r"[\s,]{0,80}+\(").match(text, at)):
            cells = compiled(rf"{cell}(?>(?:,{cell})*)").match(text, row.end(), row.end() + 4000)
            if not cells:
                break
            yield from _in_cells(re.findall(cell, cells[0]), row.end(), columns)
            at = cells.end() + 1


def _secret_columns(cells: list[str]) -> list[tuple[int, str, Sort]]:
    names = [cell.strip(_WRAPPING + "*") for cell in cells]
    is_header = 1 < len(names) <= 40 and all(re.fullmatch(r"[\w /#-]{0,40}", name) for name in names)
    return [(place, name, sort) for place, name in enumerate(names) if (sort := weigh(name))] if is_header else []


def _in_cells(cells: list[str], at: int, columns: list[tuple[int, str, Sort]]) -> Iterator[Span]:
    for place, name, sort in columns:
        value = cells[place].strip(_WRAPPING) if place < len(cells) else ""
        is_quoted = bool(value) and cells[place].strip().startswith(("'", '"'))
        if is_secret(value[:JUDGED], sort, "literal" if is_quoted else "loose", is_quoted):
            start = at + sum(len(cell) + 1 for cell in cells[:place]) + cells[place].index(value)
            yield start, start + len(value), describe(name)
