"""Markdown files that people and agents keep notes in: their headers, bodies and includes."""

import json
import re
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt

from afterword import limits
from afterword.errors import require
from afterword.text.redaction import redact

_HEADER = re.compile(r"\s*---[ \t]*\n((?:[\w-]+:.*\n(?:.*\n)*?)?)---[ \t]*(?:\n|$)")
# Cursor's `globs: *.ts` is not YAML, and neither is a description with a colon in it.
_BARE_VALUE = re.compile(r"(?m)^(globs|paths|description|name):[ \t]+([^\s\"'\[|>].*?)[ \t]*$(?!\n[ \t]+\S)")
_INCLUDE = re.compile(r"(?:^|\s)@((?:[^\s\\]|\\ )+)")


class Document(NamedTuple):
    header: dict[str, Any]
    body: str
    first_line: int


def load(file: Path) -> Document:
    require(file.is_file(), "it is not an ordinary file")
    require(file.stat().st_size <= limits.TEXT_BYTES, "it is over the limit of 1 MiB")
    return parse(file.read_text(encoding="utf-8-sig"))


def parse(text: str) -> Document:
    """The body is redacted whole, because a private passage or a key may span several statements."""
    require("\0" not in text, "it is not UTF-8 text. Save it again as UTF-8")
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    found = _HEADER.match(text)
    if not found:
        return Document({}, redact(text), 1)
    quoted = _BARE_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", found[1])
    return Document(
        {str(name).lower(): value for name, value in _fields(quoted).items()},
        redact(text[found.end() :]),
        found[0].count("\n") + 1,
    )


def _fields(header: str, depth: int = 0) -> dict[str, Any]:
    """Agents write headers that are nearly YAML. An entry that is not costs only its structure: it is taken as text."""
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(fields := yaml.load(header, yaml.BaseLoader), dict):  # every value stays text
            return fields
    entries = re.split(r"\n(?=[\w-]+:)", header.strip("\n"))
    if len(entries) > 1:
        return {name: value for entry in entries[:100] for name, value in _fields(entry, depth).items()}
    name, _, value = entries[0].partition(":")
    inner = textwrap.dedent(value).strip()
    if value.startswith("\n") and inner.startswith("- "):
        return {name: [line.strip().removeprefix("- ") for line in inner.split("\n")]}
    return {name: _fields(inner, 1) if value.startswith("\n") and not depth else " ".join(value.split())}


def includes(body: str) -> list[str]:
    """The paths that follow an `@`, outside code and comments."""
    blocks = (token.children or () for token in MarkdownIt().parse(body)) if "@" in body else ()
    found = (
        name for block in blocks for token in block if token.type == "text" for name in _INCLUDE.findall(token.content)
    )
    return [name.partition("#")[0].replace("\\ ", " ") for name in found]
