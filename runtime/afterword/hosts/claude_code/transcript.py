"""Claude Code's transcripts."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from afterword.sessions.transcripts import Row, Turn, Usage, dig, total

EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_NOT_TYPED = re.compile(
    r"\s*(<(task-notification|local-command-|command-|bash-|system-reminder)|\[Request interrupted)"
)


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    for row in rows:
        if any(row.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")):
            continue
        place = (timestamp(row), dig(row, "uuid"), dig(row, "sessionId"), dig(row, "cwd"), dig(row, "gitBranch"))
        if text := _typed(row):
            yield Turn("user", text, *place)
        elif row.get("type") == "assistant":
            if text := _text(dig(row, "message", kind=dict).get("content")):
                yield Turn("assistant", text, *place)
            for block in dig(row, "message", "content", kind=list):
                path = dig(block, "input", "file_path") or dig(block, "input", "notebook_path")
                if path and dig(block, "name") in EDIT_TOOLS:
                    yield Turn("edit", path, *place)


def timestamp(row: Row) -> float | None:
    try:
        return datetime.fromisoformat(dig(row, "timestamp")).timestamp()
    except (ValueError, OverflowError):
        return None


def usage(rows: Iterable[Row], token: str) -> Usage:
    """The host's own token counts, from an offer to the end of its turn. A message's rows each repeat its counts."""
    by_message: dict[str, Row] = {}
    offered = False
    for row in rows:
        if offered and (row.get("subtype") == "turn_duration" or (row.get("type") == "user" and _typed(row))):
            break
        offered = offered or _holds_offer(row, token)
        if offered and row.get("type") == "assistant":
            by_message[dig(row, "message", "id")] = dig(row, "message", "usage", kind=dict)
    return total(by_message.values())


def continued_by_another(rows: Iterable[Row], token: str) -> bool | None:
    """Whether another Stop hook continued the turn that holds our offer. None until the host has written that stop."""
    for row in rows:
        if _holds_offer(row, token):
            return len(row["hookAdditionalContext"]) > 1 or bool(row.get("hookErrors"))
    return None


def _holds_offer(row: Row, token: str) -> bool:
    return row.get("subtype") == "stop_hook_summary" and token in str(dig(row, "hookAdditionalContext", kind=list))


def _typed(row: Row) -> str:
    """The person's own words in a row, if it has any."""
    if dig(row, "attachment", "type") == "queued_command":
        source, content = row["attachment"], row["attachment"].get("prompt")
    elif row.get("type") == "user":
        source, content = row, dig(row, "message", kind=dict).get("content")
    else:
        return ""
    text = _text(content)
    # Older versions write no origin.
    is_person = dig(source, "origin", "kind") in ("human", "") and not source.get("isMeta") and not row.get("isMeta")
    return text if is_person and not _NOT_TYPED.match(text) else ""


def _text(content: object) -> str:
    if isinstance(content, list):
        content = "\n".join(dig(block, "text") for block in content if dig(block, "type") == "text")
    return content.strip() if isinstance(content, str) else ""


def ancestors(rows: Iterable[Row], session: str) -> tuple[list[str], float | None]:
    """A fork's transcript starts as a copy, whose rows keep their times and name the sessions that wrote them."""
    writers: dict[str, None] = {}
    began = None
    for row in rows:
        if row.get("uuid") and (at := timestamp(row)):
            began = min(at, began or at)
        for writer in (dig(row, "sessionId"), dig(row, "forkedFrom", "sessionId"), dig(row, "session_id")):
            if writer not in ("", session):
                writers.pop(writer, None)
                writers[writer] = None
    return list(writers)[::-1], began
