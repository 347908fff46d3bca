"""Gemini CLI's session files, and the history of what was typed that it keeps beside them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from afterword.sessions.transcripts import Row, Turn, Usage, dig

_AFTER_A_SUMMARY = b'"content":[{"text":"Got it. Thanks for the additional context!"}]'


class Typed(NamedTuple):
    session: str  # the first of its process: `/clear` does not change it
    text: str
    at: float


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Only the replies. A row in the user's role may be a hook's, and the prompt hook has the person's words."""
    return (Turn("assistant", text) for row in rows if row.get("type") == "gemini" and (text := dig(row, "content")))


def usage(rows: Iterable[Row], token: str) -> Usage:
    """The cost of the turn that the capture prompt with this span's token began. A changed row is written again."""
    counts, is_inside = {}, False
    for row in rows:
        said = "".join(dig(part, "text") for part in dig(row, "content", kind=list))
        if row.get("type") == "user" and said:
            is_inside = token in said
        elif is_inside and (tokens := dig(row, "tokens", kind=dict)):
            counts[dig(row, "id")] = tokens
    given, cached, output, thoughts = (
        sum(dig(count, name, kind=int) for count in counts.values())
        for name in ("input", "cached", "output", "thoughts")
    )
    return Usage(given - cached, cached, output + thoughts)


def compressions(transcript: str) -> int:
    """How often the conversation has been replaced by a summary."""
    with suppress(OSError), open(transcript, "rb") as file:
        return sum(_AFTER_A_SUMMARY in line for line in file if len(line) < 400)
    return 0


def typed_since(transcript: str, timestamp: float) -> list[Typed]:
    """What people typed in this project. Only the terminal UI writes this file, and it does so before any hook runs."""
    with suppress(OSError, ValueError, TypeError, IndexError):
        entries = json.loads((Path(transcript).parents[1] / "logs.json").read_bytes())[-20:]
        lines = (
            Typed(dig(one, "sessionId"), dig(one, "message"), datetime.fromisoformat(dig(one, "timestamp")).timestamp())
            for one in entries
        )
        return [line for line in lines if line.at >= timestamp]
    return []
