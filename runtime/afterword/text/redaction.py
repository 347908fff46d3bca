"""Removes secrets and `<private>` passages. Everything that is written to the home passes through here first.

Each pattern starts at a literal, and its repeats are bounded or possessive, so the time is linear in the input.
A pattern is compiled only when its hint occurs in the text, which spares most hooks the cost.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

REDACTED = "[redacted]"


class Removal(NamedTuple):
    kind: str  # a short phrase that is safe to show
    text: str


_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credentials?"
    r"|(?:api|access|private|secret|account|signing|encryption|master)[ _-]?key(?:[_-]base)?)"
)
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")
_TOKEN_PREFIXES = {
    "sk-": r"sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{20,}+",
    "k_live_": r"[sr]k_live_\w{10,}+",
    "k_test_": r"[sr]k_test_\w{10,}+",
    "whsec_": r"whsec_[\w+/=]{16,}+",
    "gh": r"gh[pousr]_\w{20,}+",
    "github_pat_": r"github_pat_\w{20,}+",
    "glpat-": r"glpat-[\w-]{16,}+",
    "xox": r"xox[a-z]-[\w-]{10,}+",
    "xapp-": r"xapp-\d-[\w-]{10,}+",
    "AKIA": r"AKIA[A-Z0-9]{16,}+",
    "ASIA": r"ASIA[A-Z0-9]{16,}+",
    "AIza": r"AIza[\w-]{30,}+",
    "ya29.": r"ya29\.[\w-]{20,}+",
    "npm_": r"npm_[A-Za-z0-9]{30,}+",
    "pypi-": r"pypi-Ag[\w-]{30,}+",
    "hf_": r"hf_[A-Za-z0-9]{30,}+",
    "SG.": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "eyJ": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
    "hooks.slack.com": r"hooks\.slack\.com/services/[\w/]{20,}+",
}
_PEM = (
    r"-----BEGIN [A-Z0-9 ]{1,40}-----"
    r"(?:(?:(?!-----).)*+-----END [A-Z0-9 ]{1,40}-----|(?:(?:\s|\\n){0,20}+[A-Za-z0-9+/=]{16,}+)++)"
)
_VALUE = r"""(?P<value>"[^"\n]{1,2000}+"|'[^'\n]{1,2000}+'|[^\s"'`,;&]{1,2000}+)"""
# What stands where a secret would, without being one: a variable, a call, a path or a placeholder.
_REFERENCE = (
    r"(?:[$%]\{?\(?[A-Za-z_]\w*(?:[})%:].*)?|[<{\[*].*|\$\{\{.*|(?:~|\.\.?)/.*|(?:/[a-z0-9._-]+){2,}|\w+://.*"
    r"|[A-Za-z_][A-Za-z_.]*\d{0,3}[(\[].*|[A-Za-z_]+(?:\??\.[A-Za-z_][A-Za-z_]*\d{0,3}[A-Za-z_]*)+[!)}\]]*"
    r"|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|(?i:none|null|true|false|str|string|required|optional))"
)


def _is_secret(name: str, value: str, *, assigned: bool) -> bool:
    """`assigned` means quoted or after `=`, where the value is no part of a sentence."""
    if len(value) < 4 or re.fullmatch(_REFERENCE, value, re.DOTALL):
        return False
    mixed = any(c.isdigit() for c in value) and any(c.isalpha() for c in value)
    if re.search("passw|passphrase|pwd", name, re.IGNORECASE):
        return assigned or (mixed and len(value) >= 6)
    return " " not in value and ((mixed and len(value) >= 8) or (assigned and len(value) >= 16))


def _named(match: re.Match[str]) -> str:
    raw = match["value"]
    quoted = raw[0] in "\"'"
    value = raw[1:-1] if quoted else raw.rstrip(".)")
    if not _is_secret(match["name"], value, assigned=quoted or "=" in match["link"]):
        return match[0]
    return match["name"] + match["link"] + raw.replace(value, REDACTED, 1)


def _after_lead(match: re.Match[str]) -> str:
    return match[0] if re.match(r"[$<{*%\[]", match["value"]) else match["lead"] + REDACTED


def _in_url(match: re.Match[str]) -> str:
    """People put any character in a password, so it runs to the last @."""
    password, at, host = match["rest"].rpartition("@")
    is_variable = re.fullmatch(r"\$\{?\w+\}?|<[\w -]+>|\{+\w+\}+|\*+", password)
    return match["lead"] + REDACTED + at + host if password and not is_variable else match[0]


_RULES: tuple[tuple[tuple[str, ...], str, str | Callable[[re.Match[str]], str]], ...] = (
    (("-----begin",), "(?s)" + _PEM, REDACTED),
    (("://",), r"(?P<lead>://[^\s:/@]{0,200}+:)(?!\d{1,5}(?:[/?#,]|\s|$))(?P<rest>\S++)", _in_url),
    (("bearer",), r"(?i)(?P<lead>\bbearer {1,4})(?P<value>(?=[\w.~+/-]{0,60}\d)[\w.~+/=-]{12,}+)", _after_lead),
    (("authorization",), r"(?i)(?P<lead>authorization\W{1,5}(?:basic|token|bearer) )(?P<value>[\w.+/=-]{8,}+)",
     _after_lead),
    (("curl",), r"""(?P<lead> (?:-u|--user) ["']?[\w.@-]{1,100}+:)(?P<value>[^\s"']++)""", _after_lead),
    (("mysql",), r"(?P<lead>\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p)(?P<value>\S++)", _after_lead),
    (("--",), rf"(?i)(?P<lead>--(?:\w{{1,20}}-)?{_NAME} )(?P<value>(?=\S{{0,60}}\d)[^\s-]\S{{3,}}+)", _after_lead),
    (_NAME_HINTS, rf"""(?i)(?P<name>{_NAME})(?P<link>\\?["']?[ \t]{{0,8}}(?::=|=>|[:=]| is | was )[ \t]{{0,8}}[`\\]?)"""
     + _VALUE, _named),
)  # fmt: skip


def redact(text: str) -> str:
    text = _without_private(text.encode("utf-8", "replace").decode())
    for hint, pattern in _TOKEN_PREFIXES.items():
        if hint in text:
            text = re.sub(rf"(?:(?<![A-Za-z0-9-])|(?<=\\n)){pattern}", REDACTED, text, flags=re.ASCII)
    lowered = text.lower()
    for hints, pattern, replacement in _RULES:
        if any(hint in lowered for hint in hints):
            text = re.sub(pattern, replacement, text)
    return text


def redact_value(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value. A string under a name such as `password` goes whole."""
    if isinstance(value, dict):
        return {redact(str(key)): redact_value(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item, name) for item in value]
    if not isinstance(value, str):
        return value
    named = any(hint in name.lower() for hint in _NAME_HINTS) and re.search(f"(?i){_NAME}$", name[-40:])
    return REDACTED if named and _is_secret(name, value[:2000], assigned=True) else redact(value)


def _without_private(text: str) -> str:
    """Passages may nest. One that is never closed runs to the end."""
    if "<" not in text:
        return text
    kept, depth, position = [], 0, 0
    for tag in re.finditer(r"(?i)<(/?)private\s{0,8}>", text):
        if depth == 0:
            kept.append(text[position : tag.start()])
        depth = max(0, depth + (-1 if tag[1] else 1))
        position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def removals(value: Any, name: str = "") -> list[Removal]:
    """What `redact_value` would take out."""
    if isinstance(value, dict):
        return [found for key, item in value.items() for found in removals(str(key)) + removals(item, str(key))]
    if isinstance(value, list | tuple):
        return [found for item in value for found in removals(item, name)]
    if not isinstance(value, str):
        return []
    found = [Removal("a private passage", text) for text in re.findall(r"(?is)<private>(.+?)(?:</private>|$)", value)]
    before, after = _without_private(value), redact_value(value, name)
    if before != after and (match := re.fullmatch("(.+?)".join(map(re.escape, after.split(REDACTED))), before, re.S)):
        found += [Removal("a secret", text) for text in match.groups() if text != REDACTED]
    return found
