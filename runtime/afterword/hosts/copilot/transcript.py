"""Copilot CLI's session events."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from afterword.sessions.transcripts import Row, Turn, Usage, dig, read

_COMPACTED = b'{"type":"session.compaction_complete","data":{"success":true'
_TAIL = 1 << 18
_PAUSES = (0.02, 0.04, 0.08, 0.16, 0.2)


def tail_until(transcript: str, timestamp: str) -> list[Row]:
    """The latest rows. They are written in batches, so wait a moment for those up to a hook's own time."""
    for pause in _PAUSES:
        rows = list(read(transcript, last=_TAIL))
        if not rows or dig(rows[-1], "timestamp") >= timestamp:  # both are ISO 8601, in UTC
            break
        time.sleep(pause)
    return rows


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Only the main agent's replies. A user's message may be a hook's, and the prompt hook has the person's words."""
    for row in rows:
        if row.get("type") == "assistant.message" and "agentId" not in row and (text := dig(row, "data", "content")):
            yield Turn("assistant", text)


def usage(rows: Iterable[Row], token: str) -> Usage:
    """The cost of the turn that the message with this span's token began. The input count includes the cached part."""
    counts, is_inside = [], False
    for row in rows:
        if row.get("type") == "user.message":
            is_inside = token in dig(row, "data", "content")
        elif is_inside and row.get("type") == "session.usage_record":
            counts.append(dig(row, "data", "usage", kind=dict))
    given, cached, output = (
        sum(dig(count, name, kind=int) for count in counts)
        for name in ("inputTokens", "cacheReadTokens", "outputTokens")
    )
    return Usage(given - cached, cached, output)


def compactions(transcript: str) -> int:
    with suppress(OSError), open(transcript, "rb") as file:
        return sum(line.startswith(_COMPACTED) and b',"agentId":' not in line for line in file)
    return 0
