"""Claude Code's transcripts."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from datetime import datetime

from afterword.host_specs import CLAUDE_CODE_EDIT_TOOLS
from afterword.limits import Row, dig
from afterword.sessions import prompts
from afterword.sessions.state import Session, Span
from afterword.transcripts import Author, Turn, Usage, is_from_a_program, last_with, rows_since, skim, total

_NOT_SAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_REJECTED = (
    r"(?s)(?:The user doesn't want to proceed with this tool use|Permission for this tool use was denied)[^\n]*?"
    r"(?:the user said|reason for the rejection):\s*(?!\s|The user wants to clarify these questions)"
    r"(.+?)(?:\n\nNote: The user's next message.*)?$"
)


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    command = None
    for row in rows:
        # Some versions flag nothing on a command's template. It is the row that hangs from the command's.
        is_template = command and row.get("parentUuid") == command and "origin" not in row
        if is_template and row.get("type") == "user" and not dig(row, "message", "content"):
            continue
        if dig(row, "message", "content").startswith("<command-message>"):
            command = row.get("uuid")
        if any(row.get(flag) for flag in _NOT_SAID):
            continue
        place = (timestamp(row), dig(row, "uuid"), dig(row, "sessionId"), dig(row, "cwd"), dig(row, "gitBranch"))
        if row.get("type") in ("user", "attachment"):
            author: Author = "program" if is_from_a_program(row) else "user"
            for question, answer in _answers(row):
                yield Turn("assistant", question, *place)
                yield Turn(author, answer, *place, question=question)
            if text := "\n".join(filter(None, [_reason(row), _typed(row)])):
                yield Turn(author, text, *place)
        elif row.get("type") == "assistant":
            if text := _text(dig(row, "message", kind=dict).get("content")):
                yield Turn("assistant", text, *place)
            for block in dig(row, "message", "content", kind=list):
                path = dig(block, "input", "file_path") or dig(block, "input", "notebook_path")
                if path and dig(block, "name") in CLAUDE_CODE_EDIT_TOOLS:
                    yield Turn("edit", path, *place)


def timestamp(row: Row) -> float | None:
    try:
        return datetime.fromisoformat(dig(row, "timestamp")).timestamp()
    except (ValueError, OverflowError):
        return None


def usage(session: Session, span: Span) -> Usage:
    """Add up the token counts from an offer to the end of its turn. A message's rows each repeat its counts."""
    by_message: dict[str, Row] = {}
    offered = False
    for row in rows_since(session, span):
        if offered and (row.get("subtype") == "turn_duration" or (row.get("type") == "user" and _begins_a_turn(row))):
            break
        offered = offered or _holds_offer(row, span.token)
        if offered and row.get("type") == "assistant":
            by_message[dig(row, "message", "id")] = dig(row, "message", "usage", kind=dict)
    return total(by_message.values())


def continued_by_another(session: Session, span: Span) -> bool:
    """Say whether another Stop hook continued the turn of our offer. The host writes that stop a little late."""
    deadline = time.monotonic() + 0.5
    while True:
        for row in rows_since(session, span):
            if _holds_offer(row, span.token):
                return len(row["hookAdditionalContext"]) > 1 or bool(row.get("hookErrors"))
        if time.monotonic() > deadline or not os.path.exists(session.transcript):
            return False
        time.sleep(0.03)


def automatic_prompt(path: str) -> str:
    """Return the latest turn's prompt if the host sent it by itself. Its row is written only after the prompt hook."""
    row = last_with(path, b'"promptSource":')
    return _text(dig(row, "message", kind=dict).get("content")) if row.get("promptSource") == "system" else ""


def _begins_a_turn(row: Row) -> bool:
    return "toolUseResult" not in row and bool(_typed(row))


def _holds_offer(row: Row, token: str) -> bool:
    return row.get("subtype") == "stop_hook_summary" and token in str(dig(row, "hookAdditionalContext", kind=list))


def _typed(row: Row) -> str:
    """Return the person's own words in a row, if it has any."""
    if dig(row, "attachment", "type") == "queued_command":
        source, content = row["attachment"], row["attachment"].get("prompt")
    elif row.get("type") == "user":
        source, content = row, dig(row, "message", kind=dict).get("content")
    else:
        return ""
    if source.get("promptSource") == "system":
        return ""
    # Older versions write no origin.
    if dig(source, "origin", "kind") not in ("human", "") or source.get("isMeta") or row.get("isMeta"):
        return ""
    texts = [dig(block, "text") for block in content] if isinstance(content, list) else [_text(content)]
    return "" if row.get("planContent") else "\n".join(filter(None, map(prompts.own_words, texts)))


def _answers(row: Row) -> Iterator[tuple[str, str]]:
    """Yield each question of an AskUserQuestion call, with what was chosen or typed, and any note."""
    result = dig(row, "toolUseResult", kind=dict)
    for question in (dig(asked, "question") for asked in dig(result, "questions", kind=list)):
        chosen = [dig(result, "answers", question), *dig(result, "answers", question, kind=list)]
        said = [*chosen, dig(result, "annotations", question, "notes")]
        if answer := "; ".join(part.strip() for part in said if isinstance(part, str) and part.strip()):
            yield question, answer


def _reason(row: Row) -> str:
    """Return what the person typed when they rejected a tool call or a plan."""
    if row.get("feedbackTyped") and (typed := dig(row, "userFeedback").strip()):
        return str(typed)
    failed = [block for block in dig(row, "message", "content", kind=list) if dig(block, "is_error", kind=bool)]
    found = (re.match(_REJECTED, _text(block.get("content"))) for block in failed)
    return "\n".join(reason[1] for reason in found if reason)


def _text(content: object) -> str:
    if isinstance(content, list):
        content = "\n".join(dig(block, "text") for block in content if dig(block, "type") == "text")
    return content.strip() if isinstance(content, str) else ""


def ancestors(rows: Iterable[Row], session: str) -> tuple[list[str], float | None]:
    """Return the sessions that a fork came from, and when its conversation began.

    Its transcript starts as a copy, whose rows keep their times and name the sessions that wrote them.
    """
    writers: dict[str, None] = {}
    began = None
    for row in rows:
        if row.get("uuid") and (at := timestamp(row)):
            began = min(at, began or at)
        for writer in _writers(row):
            if writer not in ("", session):
                writers.pop(writer, None)
                writers[writer] = None
    return list(writers)[::-1], began


def lineage(path: str, session: str) -> tuple[list[str], float | None]:
    """Return what `ancestors` makes of a whole file. Each session's rows stand together, so few need reading."""

    def named(rows: list[Row]) -> set[tuple[int, str]]:
        # A copied row may have been given the fork's own `sessionId`.
        return {(field, id) for row in rows for field, id in enumerate(_writers(row)) if id} - {(0, session)}

    return ancestors(skim(path, named), session)


def _writers(row: Row) -> tuple[str, str, str]:
    return dig(row, "sessionId"), dig(row, "forkedFrom", "sessionId"), dig(row, "session_id")
