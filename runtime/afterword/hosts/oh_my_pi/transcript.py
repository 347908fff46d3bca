"""Oh-My-Pi's session files."""

from collections.abc import Iterable, Iterator

from afterword.sessions.transcripts import Row, Turn, Usage, dig


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """What was said. Hidden messages, ours included, are rows of another type."""
    for row in rows:
        message = dig(row, "message", kind=dict) if row.get("type") == "message" else {}
        blocks = dig(message, "content", kind=list)
        text = dig(message, "content") or "\n".join(filter(None, (dig(block, "text") for block in blocks)))
        if text and message.get("role") == "assistant":
            yield Turn("assistant", text)
        elif text and message.get("role") == "user" and message.get("attribution") != "agent":
            yield Turn("user", text)


def usage(rows: Iterable[Row], token: str) -> Usage:
    """The cost of the turn that the capture prompt with this span's token began."""
    counts, is_inside = [], False
    for row in rows:
        if row.get("customType") == "session-stop-continuation" or dig(row, "message", "role") == "user":
            is_inside = token in dig(row, "content")
        elif is_inside:
            counts.append(dig(row, "message", "usage", kind=dict))
    fresh, written, read, output = (
        sum(dig(count, name, kind=int) for count in counts) for name in ("input", "cacheWrite", "cacheRead", "output")
    )
    return Usage(fresh + written, read, output)
