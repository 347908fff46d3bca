"""Removes secrets and `<private>` passages. Everything that is written to the home passes through here first."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from afterword.text import encoding
from afterword.text.secrets import (
    ACCESS_WORDS,
    ACCOUNT_WORDS,
    BLANK,
    NAME_HINTS,
    NAME_WORDS,
    POSITION_HINTS,
    REDACTED,
    Span,
)

__all__ = ["REDACTED", "Removal", "redact", "redact_value", "removals"]

_SEPARATORS = {ord(mark): " " for mark in "_-.:=\"'`*<>()[]{}?&;,|/\\"}
_AROUND_VALUES = {ord(mark): " " for mark in ".:\"'`,/"}
_DIGITS, _SYMBOLS = frozenset("0123456789"), frozenset("!@#$%^&*")
_SHORTEST_TOKEN = 18
_PASSES = 4
_SHORT = 500


class Removal(NamedTuple):
    kind: str  # a short phrase that is safe to show
    text: str


def redact(text: str) -> str:
    return _redact_text(text, [])


def redact_value(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value. A secret under a name such as `password` goes whole."""
    return _redact_value(value, name, [])


def removals(value: Any, name: str = "") -> list[Removal]:
    """List what `redact_value` would take out."""
    removed: list[Removal] = []
    _redact_value(value, name, removed)
    return removed


def without_private(text: str) -> str:
    """Take out the private passages alone. That is quick, so it can come before a long text is cut."""
    return _without_private(text, [])


def _redact_text(text: str, removed: list[Removal]) -> str:
    text = _without_private(encoding.storable(text), removed)
    if len(text) <= _SHORT and _is_clean(text):
        return text
    # Taking out a long secret can bring another within reach of a name, and a second call must find nothing.
    for _ in range(_PASSES):
        spans = _merged(span for span in _find(text) if BLANK not in text[span[0] : span[1]])
        if not spans:
            break
        removed += [Removal(kind, text[start:end]) for start, end, kind in spans]
        text = REDACTED.join(_outside(text, spans))
    return text


@lru_cache(maxsize=256)
def _is_clean(text: str) -> bool:
    """Say whether a short text holds no secret. One save meets each of its texts and field names several times."""
    return not _find(text)


def _find(text: str) -> list[Span]:
    """Find the secrets in a text. A finder is imported only if the text has one of its hints, to spare most hooks."""
    lowered = text.replace("İ", "I").lower()  # the one letter that would change the length
    found = list[Span]()
    is_long = any(len(word) >= _SHORTEST_TOKEN and _may_hold_token(word) for word in text.split())
    if is_long:
        from afterword.text.secrets import tokens

        found += tokens.find(text)
    if any(hint in lowered for hint in POSITION_HINTS):
        from afterword.text.secrets import positions

        found += positions.find(text, lowered)
    if hints := _name_hints(lowered):
        from afterword.text.secrets import named

        found += named.find(text, lowered, hints)
    rest = " ".join(_outside(text, _merged(found))).replace(REDACTED, " ")
    if _may_hold_a_value(rest, is_long or bool(hints) or _speaks_of_access(lowered)):
        from afterword.text.secrets import nearby

        found += list(nearby.find(text, found))
    return found


def _outside(text: str, spans: list[Span]) -> list[str]:
    starts, ends = [0, *(span[1] for span in spans)], [*(span[0] for span in spans), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _speaks_of_access(lowered: str) -> bool:
    return any(
        hint in lowered
        for hint in (" -p", "/p", "p:", "@", "log in", "logging in", "p/w", *ACCESS_WORDS, *ACCOUNT_WORDS)
    )


def _may_hold_a_value(text: str, is_suspect: bool) -> bool:
    """Say whether some word mixes its characters enough for `nearby` to weigh it."""
    return any(
        not _DIGITS.isdisjoint(word) or (not word.isupper() and sum(map(str.isupper, word)) > 2)
        for word in text.translate(_AROUND_VALUES).split()
        if len(word) >= 7 and (is_suspect or not _SYMBOLS.isdisjoint(word))
    )


def _may_hold_token(word: str) -> bool:
    """Say whether a long word is worth a closer look. Most long words are paths or names, whose parts are short."""
    return not word.islower() or max(map(len, word.translate(_SEPARATORS).split())) >= 10 or "sk-" in word


def _name_hints(lowered: str) -> list[str]:
    hints = [hint for hint in NAME_HINTS if hint in lowered]
    return hints + list(NAME_WORDS.intersection(lowered.translate(_SEPARATORS).split()))


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Join spans that overlap. Each is named by the one that starts first, or else was found first."""
    merged: list[Span] = []
    for start, end, kind in sorted(spans, key=lambda span: span[0]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, kind))
    return merged


def _redact_value(value: Any, name: str, removed: list[Removal]) -> Any:
    if isinstance(value, dict):
        return {
            _redact_text(str(key), removed): _redact_value(item, _name_of(str(key), value, name), removed)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_redact_value(item, _name_in_list(value, place, name), removed) for place, item in enumerate(value)]
    if isinstance(value, str):
        value = _without_private(encoding.storable(value), removed)
    elif isinstance(value, bool) or not isinstance(value, int) or value.bit_length() > 256:
        return value
    if _name_hints(name.lower()):
        from afterword.text.secrets import named

        if (span := named.in_field(name, str(value))) and BLANK not in str(value):
            start, end, kind = span
            removed.append(Removal(kind, str(value)[start:end]))
            value = str(value)[:start] + REDACTED + str(value)[end:]
    return _redact_text(value, removed) if isinstance(value, str) else value


def _name_of(key: str, fields: dict[Any, Any], outer: str) -> str:
    """Return the name to judge a field by.

    A field called `value` is named by the field beside it, as in {"name": "DB_PASS", "value": ...}, or above it.
    """
    if key.lower() in ("value", "default", "parametervalue"):
        labels = (fields.get(label) for label in ("name", "Name", "key", "Key", "ParameterKey"))
        return next((label for label in labels if isinstance(label, str)), outer)
    is_group = outer.lower().endswith(("passwords", "secrets", "tokens", "keys", "credentials", "cookies"))
    return "key" if is_group and not _name_hints(key.lower()) and not key.lower().endswith("id") else key


def _name_in_list(items: list[Any] | tuple[Any, ...], place: int, outer: str) -> str:
    """Return the name to judge an item by: the flag before it, the header it is paired with, or the list's own."""
    before = items[place - 1] if place else None
    if isinstance(before, str) and (before.startswith("--") or (len(items) == 2 and before.lower() == "authorization")):
        return before
    return outer


def _without_private(text: str, removed: list[Removal]) -> str:
    """Take out private passages. Passages may nest. One that is never closed runs to the end."""
    if "<" not in text:
        return text
    kept, passages, depth, position, opened = [], [], 0, 0, 0
    for tag in re.finditer(r"(?i)<(/?)private\s{0,8}>", text):
        if depth == 0:
            kept.append(text[position : tag.start()])
            opened = tag.end()
        elif depth == 1 and tag[1]:
            passages.append(text[opened : tag.start()])
        depth = max(0, depth + (-1 if tag[1] else 1))
        position = tag.end()
    passages.append(text[opened:] if depth else "")
    removed += [Removal("a private passage", passage) for passage in passages if passage]
    return "".join(kept) + ("" if depth else text[position:])
