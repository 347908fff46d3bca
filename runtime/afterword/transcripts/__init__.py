"""Transcripts as JSON rows, and what any host's rows come down to. Importers and adapters share these readers."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, Literal, NamedTuple

from afterword.limits import Row, dig
from afterword.sessions.state import Session, Span

ROW_LIMIT = 16 << 20
_SAMPLED_ROWS = 32
_PROGRAMS = ("sdk-", "mcp", "claude-code-github-action")
Author = Literal["user", "program", "assistant", "edit"]


class Turn(NamedTuple):
    """Something said, or a file changed. `user` is only ever the person's own words.

    A `program` is one that runs the host and writes its prompts.
    """

    author: Author
    text: str
    at: float | None = None
    id: str = ""
    session: str = ""
    folder: str = ""
    branch: str = ""
    question: str = ""  # the agent's, if this is the answer to one


class Usage(NamedTuple):
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0


def read(
    path: str | os.PathLike[str],
    start: int = 0,
    *,
    last: int | None = None,
    on_bad: Callable[[int, str], None] | None = None,
) -> Iterator[Row]:
    """Stream the rows from a byte offset, or only those in the `last` bytes. A missing file has none.

    A torn or oversized row is skipped, and `on_bad` gets its line number and the cause.
    """
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        if last is not None:
            start = max(start, os.fstat(file.fileno()).st_size - last)
        file.seek(start)
        yield from parse(file, on_bad)


def skim(path: str | os.PathLike[str], marks: Callable[[list[Row]], object]) -> Iterator[Row]:
    """Yield the rows at both ends, and wherever their `marks` change, in order. The cost hardly grows with the file.

    It is for marks that never return once they have changed: what lies between two samples with the same ones is not
    read. Empty marks tell nothing, so nothing is skipped because of them.
    """
    import mmap

    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def between(start: int, end: int, before: object, after: object) -> Iterator[Row]:
            if start >= end or (before and before == after):
                return
            middle = max(start, data.rfind(b"\n", start, (start + end) // 2) + 1)
            file.seek(middle)
            sample = []
            for row in islice(parse(file), _SAMPLED_ROWS):
                sample.append(row)
                if file.tell() >= end:
                    break
            here, rest = marks(sample), file.tell()
            yield from between(start, middle, before, here)
            yield from sample
            yield from between(rest, end, here, after)

        yield from between(0, len(data), None, None)


def last_with(path: str, mark: bytes) -> Row:
    """Return the last row that holds these bytes. It may be megabytes from either end, so no other is parsed."""
    import mmap

    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if (at := data.rfind(mark)) < 0:
                return {}
            data.seek(data.rfind(b"\n", 0, at) + 1)
            row: Row = dig(json.loads(data.readline()), kind=dict)
            return row
    except (OSError, ValueError):
        return {}


def parse(file: IO[bytes], on_bad: Callable[[int, str], None] | None = None) -> Iterator[Row]:
    for number, line in enumerate(iter(lambda: file.readline(ROW_LIMIT), b""), 1):
        try:
            if len(line) == ROW_LIMIT and not line.endswith(b"\n"):
                while (rest := file.readline(ROW_LIMIT)) and not rest.endswith(b"\n"):
                    pass
                raise ValueError(f"it is over the limit of {ROW_LIMIT >> 20} MiB")
            if not line.strip():
                continue
            if not isinstance(row := json.loads(line), dict):
                raise ValueError("it is not a JSON object")
        except (ValueError, RecursionError) as error:
            if on_bad:
                on_bad(number, str(error))
            continue
        yield row


def is_from_a_program(row: Row) -> bool:
    """Say whether a program, and not a person, writes the prompts. Editors and desktop apps have their own names.

    Claude Code says so on each row: `claude -p`, the Agent SDK, its GitHub action, or as a server. Codex says so on its
    first: its SDK, or as a server.
    """
    if row.get("type") == "session_meta":
        return bool(dig(row, "payload", "originator").startswith("codex_sdk") or dig(row, "payload", "source") == "mcp")
    return bool(dig(row, "entrypoint").startswith(_PROGRAMS) and dig(row, "origin", "kind") != "human")


def total(usages: Iterable[Row]) -> Usage:
    """Add up `usage` objects, as Anthropic's API gives them."""
    fresh = cached = output = 0
    for usage in usages:
        fresh += dig(usage, "input_tokens", kind=int) + dig(usage, "cache_creation_input_tokens", kind=int)
        cached += dig(usage, "cache_read_input_tokens", kind=int)
        output += dig(usage, "output_tokens", kind=int)
    return Usage(fresh, cached, output)


def rows_since(session: Session, span: Span) -> Iterator[Row]:
    """Read the transcript from an offer on, as far as a capture could reach."""
    return islice(read(session.transcript, span.transcript_offset), 400)
