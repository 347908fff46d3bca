"""Edits to a JSON settings file that leave its comments, trailing commas and layout as the person wrote them."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"


class _Member(NamedTuple):
    name: str | None
    start: int
    value_start: int
    value_end: int
    value: Any


class Document:
    """A JSON object's text. Any other text, or a path through a value of another type, raises `ValueError`."""

    def __init__(self, text: str) -> None:
        self.text = text if text.strip("\ufeff \t\r\n") else "{}\n"
        if not isinstance(self.value, dict):
            raise ValueError("it does not hold a JSON object")

    @property
    def value(self) -> Any:
        return json.loads(self._plain())

    def add(self, path: list[str], name: str | None, value: Any) -> None:
        """Put a member first in the object at `path` or, with no name, an item first in the list there."""
        if (start := self._find(path)) is None:
            self.add(path[:-1], path[-1], [value] if name is None else {name: value})
            return
        if name is None and self.text[start] != "[":
            raise ValueError(f"{'.'.join(path)} is not a list")
        if name is not None and self.text[start] != "{":
            raise ValueError(f"{'.'.join(path)} is not an object")
        newline = "\r\n" if "\r\n" in self.text else "\n"
        margin = newline + "  " * len(path)
        member = ("" if name is None else f"{json.dumps(name)}: ") + json.dumps(value, indent=2, ensure_ascii=False)
        member = f"\n{member}".replace("\n", f"{margin}  ")
        if any(self._members(start)):
            member += ","
        elif self.text[start + 1] in "]}":
            member += margin
        self.text = self.text[: start + 1] + member + self.text[start + 1 :]

    def remove(self, path: list[str], is_unwanted: Callable[[str | None, Any], bool]) -> bool:
        """Take members or items out of the container at `path`. Returns whether there were any."""
        start = self._find(path)
        members = list(self._members(start)) if start is not None else []
        found = next((member for member in members if is_unwanted(member.name, member.value)), None)
        if start is None or found is None:
            return False
        bare, text = _without_comments(self.text), self.text
        before, after = text[: found.start].rstrip(), text[found.value_end :]
        if not bare[: len(before)].endswith(before[-1]):  # the line break after a comment must stay
            before = text[: found.start]
        if comma := re.match(r"\s*,", bare[found.value_end :]):
            after = after[: comma.end() - 1] + after[comma.end() :]
        elif len(members) > 1:
            at = bare.rindex(",", 0, found.start)
            before = before[:at] + before[at + 1 :]
        if len(before) == start + 1 and after.lstrip()[0] in "]}":
            after = after.lstrip()
        self.text = before + after
        self.remove(path, is_unwanted)
        return True

    def remove_named(self, path: list[str], name: str) -> bool:
        """Take one member out of the object at `path`. Returns whether it was there."""
        return self.remove(path, lambda found, _: found == name)

    def _plain(self) -> str:
        """Return strict JSON, with every value where it is in the text."""
        return re.sub(rf"({_STRING})|,(?=\s*[\]}}])", lambda found: found[1] or " ", _without_comments(self.text))

    def _find(self, path: list[str]) -> int | None:
        start = self._plain().index("{")
        for name in path:
            if self.text[start] != "{":
                raise ValueError(f"{path[0]} is not an object")
            named = [member for member in self._members(start) if member.name == name]
            if not named:
                return None
            start = named[-1].value_start
        return start

    def _members(self, start: int) -> Iterator[_Member]:
        plain, decoder = self._plain(), json.JSONDecoder()

        def skip(at: int) -> int:
            return len(plain) - len(plain[at:].lstrip(" \t\r\n,:"))

        at = skip(start + 1)
        while plain[start] in "[{" and plain[at] not in "]}":
            name, end = decoder.raw_decode(plain, at) if plain[start] == "{" else (None, at)
            value, value_end = decoder.raw_decode(plain, skip(end))
            yield _Member(name, at, skip(end), value_end, value)
            at = skip(value_end)


def peek(file: Path) -> Any:
    """Read a settings file's values. One that is missing or broken has none, and its host reports that."""
    try:
        return Document(file.read_bytes().decode()).value
    except (OSError, ValueError):
        return {}


def edited(change: Callable[[Document], None], text: str) -> str:
    """Return the text after a change. A blank text that the change does not touch stays blank."""
    document = Document(text)
    before = document.text
    change(document)
    return text if document.text == before else document.text


def _without_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"[^\n]", " ", found[0])

    return re.sub(rf"({_STRING})|{_COMMENT}|^\ufeff", blank, text, flags=re.DOTALL)
