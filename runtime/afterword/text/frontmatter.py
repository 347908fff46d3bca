"""The YAML header at the top of a Markdown file, between two lines of three hyphens."""

import json
import re
from collections.abc import Collection
from typing import Any

from afterword.errors import InvalidInput, require

_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# People write `paths: *.ts`, and reasons with a colon or a hash in them. YAML would refuse those, or cut them short.
_BARE_FIELD = re.compile(r"(?m)^(\w+)[ \t]*:[ \t]+([^\s\"'\[|>].*?)[ \t]*$(?!\n[ \t]+\S)")
_BARE_ITEM = re.compile(r"(?m)^([ \t]*-[ \t]+)(\*.*?)[ \t]*$")


def split(text: str) -> tuple[str | None, str]:
    """Return a file's header, or None if it has none, and the body below it."""
    found = _HEADER.match(text)
    if not found:
        return None, text
    return found[1], text[found.end() :]


def body(text: str) -> str:
    return split(text)[1].strip()


def fields(header: str, as_written: Collection[str] | None = None) -> dict[str, Any]:
    """Parse a header, leaving every value as text. It raises `InvalidInput` with the cause.

    A value on one line with no quotes is taken as it is written, for all fields or only those named in `as_written`.
    """
    import yaml  # a hook splits files, and parses none

    def quote_field(line: re.Match[str]) -> str:
        if as_written is not None and line[1] not in as_written:
            return line[0]
        return f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}"

    header = _BARE_FIELD.sub(quote_field, header)
    header = _BARE_ITEM.sub(lambda line: line[1] + json.dumps(line[2], ensure_ascii=False), header)
    try:
        found = yaml.load(header, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"its header is not valid YAML: {getattr(error, 'problem', 'it cannot be read')}") from None
    require(isinstance(found, dict), "its header is not a list of names and values")
    return dict(found)


def split_commas(value: str) -> list[str]:
    """Split a list that is written on one line. A comma in a glob's braces does not count."""
    return re.findall(r"(?:\{[^{}]*\}|[^,])+", value)
