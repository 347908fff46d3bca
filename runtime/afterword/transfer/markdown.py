"""Markdown files that people and agents keep notes in: their headers, and their statements one by one."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from afterword import limits
from afterword.errors import InvalidInput, require
from afterword.text.redaction import redact

_HEADER = re.compile(r"\s*---[ \t]*\n((?:[\w-]+:.*\n(?:.*\n)*?)?)---[ \t]*(?:\n|$)")
# Cursor's `globs: *.ts` is not YAML, and neither is a description with a colon in it.
_BARE_VALUE = re.compile(r"(?m)^(globs|paths|description|name):[ \t]+([^\s\"'\[|>].*?)[ \t]*$(?!\n[ \t]+\S)")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.DOTALL)
_NEGATIVE = re.compile(
    r"(?i)\b(?:not|no|never|don['’]?ts?|avoid|forbidden|prohibited|bad|anti-?patterns?|deprecated)\b"
)
_FEW_WORDS = 3


class Statement(NamedTuple):
    line: int
    heading: str
    text: str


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
    try:
        header = yaml.load(quoted, yaml.BaseLoader) or {}  # every value stays text
    except yaml.YAMLError as error:
        raise InvalidInput(f"its header is not valid YAML: {getattr(error, 'problem', error)}") from None
    require(isinstance(header, dict), "its header is not a list of names and values")
    return Document(
        {str(name).lower(): value for name, value in header.items()},
        redact(text[found.end() :]),
        found[0].count("\n") + 1,
    )


def statements(document: Document) -> Iterator[Statement]:
    """Paragraphs and list items. One keeps what it cannot be read without: its lead-in, its code, a telling heading."""
    lines = document.body.split("\n")
    heading, found = "", list[Statement]()
    is_lead_in = takes_code = False

    def source(node: SyntaxTreeNode) -> str:
        assert node.map
        return textwrap.dedent(_COMMENT.sub("", "\n".join(lines[node.map[0] : node.map[1]]))).strip()

    def add(node: SyntaxTreeNode, text: str) -> None:
        assert node.map
        found.append(Statement(document.first_line + node.map[0], heading, text))

    for node in SyntaxTreeNode(MarkdownIt().enable("table").parse(document.body)).children:
        text = source(node)
        if node.type == "heading":
            heading = node.children[0].content.strip(" :*")
        elif node.type == "hr" or not text:
            continue
        elif is_lead_in or (takes_code and node.type in ("fence", "code_block")):
            found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{text}")
        elif node.type in ("bullet_list", "ordered_list"):
            for item in node.children:
                add(item, _MARKER.sub("", source(item) + " ", count=1).strip())
        else:
            add(node, " ".join(text.split()) if node.type == "paragraph" else text)
        takes_code = node.type == "paragraph"
        is_lead_in = takes_code and text.rstrip("*_").endswith(":")

    for statement in found:
        is_terse = len(statement.text.split()) <= _FEW_WORDS and not statement.text.startswith(("@", "["))
        needs_heading = is_terse or statement.text.startswith("```") or _NEGATIVE.search(statement.heading)
        if statement.text and statement.heading and needs_heading:
            yield statement._replace(text=f"{statement.heading}: {statement.text}")
        elif statement.text:
            yield statement
