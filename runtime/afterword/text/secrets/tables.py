"""Finds values in the column that a secret's name heads: in Markdown, CSV and SQL's INSERT."""

import re
from collections.abc import Iterator

from afterword.text.secrets import Span
from afterword.text.secrets.names import Sort, describe, weigh
from afterword.text.secrets.values import JUDGED, is_secret

_WRAPPING = " \t\r\n`'\""


def find(text: str, lowered: str) -> Iterator[Span]:
    for separator in "|,\t":
        if separator in text:
            yield from _in_rows(text, separator)
    if "values" in lowered:
        yield from _in_inserts(text)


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
        while columns and (row := re.compile(r"[\s,]{0,80}+\(").match(text, at)):
            cells = re.compile(rf"{cell}(?>(?:,{cell})*)").match(text, row.end(), row.end() + 4000)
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
