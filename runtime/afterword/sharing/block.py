"""The marked block of approved rules in a file such as AGENTS.md, for teammates without Afterword."""

import os
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from afterword import limits, rendering
from afterword.errors import Refused
from afterword.sharing import folder
from afterword.sharing.noticing import FOLDER
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import review

BEGIN, END = "<!-- afterword:rules:begin -->", "<!-- afterword:rules:end -->"
_MARKER = re.compile(r"(?im)(?:^|(?<=\ufeff))[ \t]*<!--[ \t]*afterword:rules:(begin|end)[ \t]*-->(?=[ \t]*\r?$)")


class Block(NamedTuple):
    path: Path
    rules: list[Record]
    changed: bool

    def to_dict(self) -> dict[str, Any]:
        return {"path": str(self.path), "rules": [rule.id for rule in self.rules], "changed": self.changed}


def write(workspace: Workspace, path: str | os.PathLike[str]) -> Block:
    """Write the approved rules that are not private. Every byte outside the block stays as it is."""
    file = folder.target(workspace.checkout, path)
    if file.is_relative_to(workspace.checkout.root / FOLDER):
        raise Refused(f"Each file in {FOLDER} is one fact or rule. Name another, such as AGENTS.md.")
    before = _read(file)
    markers = list(_MARKER.finditer(before))
    if [marker[1].lower() for marker in markers] not in ([], ["begin", "end"]):
        raise Refused(f"{file} must have one line {BEGIN} and then one line {END}, or neither. Nothing was written.")
    rules = [rule for rule in review.listed(workspace, "rule", "active") if rule.audience]
    newline = "\r\n" if before.count("\r\n") * 2 > before.count("\n") else "\n"
    lines = [{"text": _inert(rule.text), "paths": list(map(_inert, rule.data.get("paths", ())))} for rule in rules]
    body = f"\n{rendering.render(workspace.home, 'shared-rules.md', rules=lines)}\n".replace("\n", newline)
    if markers:
        after = before[: markers[0].end()] + body + before[markers[1].start() :]
    elif rules:
        gap = "" if not before.strip("\ufeff") else newline if before.endswith("\n") else newline * 2
        after = before + gap + BEGIN + body + END + newline
    else:
        after = before
    if after != before:
        folder.write(file, after)
    return Block(file, rules, after != before)


def without(text: str) -> str:
    """With the block's lines left blank, so that the others keep their numbers."""
    markers = list(_MARKER.finditer(text))
    for opening, closing in reversed(list(pairwise(markers))):
        if (opening[1].lower(), closing[1].lower()) == ("begin", "end"):
            blank = "\n" * text.count("\n", opening.start(), closing.end())
            text = text[: opening.start()] + blank + text[closing.end() :]
    return text


def _read(file: Path) -> str:
    if not file.exists():
        return ""
    if file.stat().st_size > limits.TEXT_BYTES:
        raise Refused(f"{file} is over the limit of 1 MiB, so nothing was written.")
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := file.read_bytes().decode()):
            return text
    raise Refused(f"{file} is not UTF-8 text, so nothing was written.")


def _inert(text: str) -> str:
    """One line, in which no comment opens."""
    return rendering.line(text, 4000).replace("&lt;/", "</").replace("<!--", "&lt;!--")
