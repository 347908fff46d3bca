"""Codex's transcripts, which it calls rollouts."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from afterword.limits import Row, dig
from afterword.sessions import prompts
from afterword.transcripts import Author, Turn, Usage, is_from_a_program, last_with
from afterword.transcripts.claude_code import timestamp

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Yield what was said and edited. In a subagent's transcript the user is an agent, so it has no turns."""
    session = folder = branch = ""
    asker: Author = "user"
    templates, questions = prompts.templates_of("codex"), dict[str, Row]()
    held: list[Turn] = []  # a compaction's summary is written as a reply, and only a later row shows what it was
    for row in rows:
        payload = dig(row, "payload", kind=dict)
        if row.get("type") == "session_meta" and not session:
            if "subagent" in dig(payload, "source", kind=dict):
                return
            session, folder, branch = dig(payload, "id"), dig(payload, "cwd"), dig(payload, "git", "branch")
            asker = "program" if is_from_a_program(row) else "user"
        elif row.get("type") == "turn_context":
            folder = dig(payload, "cwd") or folder
        elif row.get("type") == "compacted":
            held = [turn for turn in held if not dig(payload, "message").rstrip().endswith(turn.text)]
        place = (timestamp(row), dig(payload, "id"), session, folder, branch)
        found = [Turn("edit", path, *place) for path in _edited(payload)]
        if row.get("type") == "response_item" and (text := _said(payload, templates)):
            found.append(Turn(asker if payload["role"] == "user" else "assistant", text, *place))
        elif payload.get("type") == "function_call" and payload.get("name") == "request_user_input":
            questions[dig(payload, "call_id")] = _parsed(dig(payload, "arguments"))
        elif payload.get("type") == "function_call_output" and (asked := questions.pop(dig(payload, "call_id"), None)):
            for question, answer in _answers(asked, _parsed(dig(payload, "output"))):
                found += [Turn("assistant", question, *place), Turn(asker, answer, *place, question=question)]
        if found:
            yield from held
            held = found
    yield from held


def patched(patch: str) -> list[str]:
    """List the files that an `apply_patch` call names."""
    return _PATCHED.findall(patch)


def usage(rows: Iterable[Row], token: str) -> Usage:
    """Add up the token counts from an offer to the end of its turn. Codex's input count includes the cached part."""
    fresh = cached = output = 0
    offered = False
    for row in rows:
        if offered and dig(row, "payload", "type") in ("task_complete", "turn_aborted"):
            break
        offered = offered or any(token in text for text in _hook_prompts(row))
        if offered and row.get("type") == "token_usage_record":
            counted = dig(row, "payload", "usage", kind=dict)
            cached += dig(counted, "cached_input_tokens", kind=int)
            fresh += dig(counted, "input_tokens", kind=int)
            output += dig(counted, "output_tokens", kind=int)
    return Usage(fresh - cached, cached, output)


def continued_by_another(rows: Iterable[Row], token: str) -> bool:
    """Say whether another Stop hook continued the turn. All their reasons arrive in one message."""
    return any(len(prompts) > 1 and token in "".join(prompts) for prompts in map(_hook_prompts, rows))


def ancestors(rows: Iterable[Row]) -> tuple[list[str], float | None]:
    """Return a fork's parent, which its first row names, and when it began."""
    first = next(iter(rows), {})
    parent = dig(first, "payload", "forked_from_id")
    return [parent] if parent else [], timestamp(first)


def latest_turn(path: str) -> Row:
    """Return how the latest turn began."""
    started: Row = dig(last_with(path, b'"type":"task_started"'), "payload", kind=dict)
    return started


def _said(message: Row, templates: Mapping[str, str]) -> str:
    if message.get("role") not in ("user", "assistant"):
        return ""
    texts = [dig(block, "text") for block in dig(message, "content", kind=list)]
    if message["role"] == "user":
        # Codex sends much of its own text in the user's role. Older versions do not label it.
        kinds = dig(message, "internal_chat_message_metadata_passthrough", "content_item_kinds", kind=list)
        if len(kinds) == len(texts):
            texts = [text for text, kind in zip(texts, kinds, strict=True) if kind in ("user.text", "unknown")]
        texts = [prompts.own_words(text, templates) for text in texts]
    return "\n".join(filter(None, texts)).strip()


def _answers(asked: Row, answered: Row) -> Iterator[tuple[str, str]]:
    for question in dig(asked, "questions", kind=list):
        given = dig(answered, "answers", dig(question, "id"), "answers", kind=list)
        said = [one.removeprefix("user_note: ") for one in given if isinstance(one, str) and one != "None of the above"]
        if any(said) and not dig(question, "isSecret", kind=bool):
            yield dig(question, "question"), "; ".join(said)


def _parsed(text: str) -> Row:
    try:
        parsed: Row = dig(json.loads(text), kind=dict)
    except (ValueError, RecursionError):
        return {}
    return parsed


def _edited(payload: Row) -> list[str]:
    item = dig(payload, "item", kind=dict)
    if item.get("type") == "FileChange" and item.get("status") == "completed":
        return list(dig(item, "changes", kind=dict))
    if payload.get("type") == "custom_tool_call" and payload.get("name") == "apply_patch":
        return patched(dig(payload, "input"))
    return []


def _hook_prompts(row: Row) -> list[str]:
    blocks = dig(row, "payload", "content", kind=list) if row.get("type") == "response_item" else []
    return [text for block in blocks if (text := dig(block, "text")).startswith("<hook_prompt")]
