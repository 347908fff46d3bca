"""Copilot CLI's hooks, under the names that give payloads in snake case."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword import clock
from afterword.hooks.events import SKILLS, Answer, Event, Kind, Tool
from afterword.hosts import names
from afterword.hosts.base import tokens
from afterword.hosts.late_start import LateStartingHost, was_attended
from afterword.limits import Row, dig
from afterword.sessions import state, texts
from afterword.sessions.guard import Role, role_of_ours
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.transcripts import Turn, Usage, read, rows_since
from afterword.transcripts.codex import patched

SERVER = "afterword"
TOOL_PREFIX = f"{SERVER}-"
FOLDER_VARIABLE = "AFTERWORD_COPILOT_HOME"  # our hook commands set it, because few payloads name the transcript
_KINDS: dict[str, Kind] = {
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "stop",
    "SessionEnd": "end",
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("Read", "Grep", "Glob"), "look"),
    **dict.fromkeys(("Write", "Edit"), "edit"),
    **dict.fromkeys(("tool_search_tool", "report_intent", "task_complete"), "entry"),
    "Bash": "shell",
}
_INVOKED = re.compile(r'The user explicitly invoked the "(/[\w:.-]+)" skill')
_OFFER = re.compile(r"\(capture (\w{8})\)")
_SECONDS_SINCE_TYPED = 60
_COMPACTED = b'{"type":"session.compaction_complete","data":{"success":true'
_TAIL_BYTES = 1 << 18
_PAUSES = (0.02, 0.04, 0.08, 0.16, 0.2)


class Copilot(LateStartingHost):
    name = "copilot"
    asks_about_acts = True

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        kind, subagent = _KINDS.get(dig(payload, "hook_event_name")), dig(payload, "agent_id")
        if kind is None or (subagent and kind in ("stop", "end")):
            return None
        session = dig(payload, "parent_agent_id") or dig(payload, "session_id")
        event = Event(
            kind,
            session=session,
            folder=dig(payload, "cwd"),
            transcript=str(Path(environment.get(FOLDER_VARIABLE, ""), "session-state", session, "events.jsonl")),
            tool=_tool(dig(payload, "tool_name"), payload.get("tool_input")),
            subagent=subagent,
            can_ask=False,
        )
        match kind:
            case "prompt" if subagent:
                return event._replace(kind="subagent_start")
            case "prompt":
                return _prompt(event, dig(payload, "prompt"))
            case "after_tool" if event.tool.role == "shell":  # only a failure is sent this far
                return event._replace(kind="tool_failed", text=dig(payload, "tool_result", "text_result_for_llm"))
            case "after_tool" if event.tool.name == "skill" and event.tool.role == "entry":
                return event._replace(kind="command", name=event.tool.arguments["skill"].removeprefix("afterword:"))
            case "stop":
                rows = _tail_until(event.transcript, dig(payload, "timestamp"))
                modes = [dig(row, "data", "agentMode") for row in rows if row.get("type") == "user.message"]
                replies = [turn.text for turn in _turns(rows)]
                return event._replace(text="".join(replies[-1:]), planning=modes[-1:] == ["plan"])
        return event

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        if event.kind == "prompt" and (found := _OFFER.search(event.text)) and names.capturing() in event.text:
            if event.text.strip() == _offer(found[1]):  # the person sees that line, and not what is added to it
                return Answer(context=self.capture_prompt(db, event, environment, found[1]))
            self.yield_turn(db, event, environment)
            return Answer()
        return _with_notice_deferred(db, event, super().handle(db, event, environment))

    def as_typed(self, event: Event, session: Session | None) -> Event:
        line, history = _typed_lines(Path(event.transcript).parents[2])
        name = event.name if event.kind == "command" else event.text.removeprefix("/").partition(" ")[0]
        is_typed = bool(line) and (event.text.startswith(line) or (line.startswith("/") and name in line))
        return event._replace(
            headless=not (is_typed or was_attended(event, session)),
            # A queued prompt may be an older line. One that is in no line is another hook's continuation.
            automatic=was_attended(event, session) and not is_typed and event.text.strip() not in history,
            can_ask=event.kind == "command" and names.spells(line, event),
        )

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        if answer.reply or answer.reminder:
            return {"decision": "block", "reason": answer.reply or answer.reminder}
        if answer.offer:
            return {"decision": "block", "reason": _offer(answer.offer)}
        if answer.verdict in ("deny", "ask"):
            return {"permissionDecision": answer.verdict, "permissionDecisionReason": answer.reason}
        if answer.arguments is not None:
            return {"permissionDecision": "allow", "modifiedArgs": answer.arguments}
        if answer.context:
            return {"additionalContext": names.respell(answer.context, "/")}
        return {"type": "progress", "message": answer.notice} if answer.notice else None

    def compactions(self, event: Event) -> int:
        return _compactions(event.transcript)

    def turns(self, rows: Iterable[Row]) -> Iterator[Turn]:
        return _turns(rows)

    def usage(self, session: Session, span: Span) -> Usage:
        return _usage(rows_since(session, span), span.token)


def _with_notice_deferred(db: Database, event: Event, answer: Answer) -> Answer:
    """Keep a notice for a stop that has nothing else to say, since an answer cannot hold it beside anything else."""
    if not answer.notice and event.kind not in ("stop", "end"):
        return answer
    session, waiting = state.get(db, event.session), texts.take(db, event.session, "notice")
    notice = "\n".join(dict.fromkeys(filter(None, [waiting, answer.notice])))
    if not session or session.headless or event.kind == "end":  # `copilot -p` would print it with the answer
        return answer._replace(notice="")
    if notice and (event.kind != "stop" or answer.offer or answer.reminder):
        texts.put(db, event.session, "notice", notice)
        return answer._replace(notice="")
    return answer._replace(notice=notice)


def _offer(span: str) -> str:
    return f"{names.capturing()} (capture {span})"


def _prompt(event: Event, text: str) -> Event | None:
    """Make the event for a prompt. A command or a skill arrives expanded, and is turned back into what was typed."""
    if text.startswith("<system_notification>"):
        return None
    if invoked := _INVOKED.match(text):
        ours = names.announced_in(text)
        if ours and invoked[1].startswith("/afterword:"):
            text = ours
        elif given := re.search(r"^ARGUMENTS: (.*)", text, re.MULTILINE):
            text = f"{invoked[1]} {given[1]}".strip()
        else:
            text = invoked[1]
    return names.prompt(event, text, "/")


def _typed_lines(folder: Path) -> tuple[str, list[str]]:
    """Read the history that only the terminal UI writes. Return its latest line if that is fresh, and all its lines."""
    file = folder / "command-history-state.json"
    with suppress(OSError, ValueError, IndexError):
        lines = [str(line).strip() for line in dig(json.loads(file.read_bytes()), "commandHistory", kind=list)]
        if clock.now() - file.stat().st_mtime < _SECONDS_SINCE_TYPED:
            return lines[0], lines
        return "", lines
    return "", []


def _tool(name: str, given: object) -> Tool:
    arguments = given if isinstance(given, dict) else {"input": given}  # a patch is bare text
    if name.startswith(f"{TOOL_PREFIX}memory_"):
        name = name.removeprefix(TOOL_PREFIX)
        return Tool(role_of_ours(name, arguments), name, arguments)
    if name == "skill" and dig(arguments, "skill").removeprefix("afterword:") in SKILLS:
        return Tool("entry", name, arguments)
    files = filter(None, [dig(arguments, "path"), *patched(dig(arguments, "input"))])
    return Tool(_ROLES.get(name, "other"), name, arguments, tuple(files), dig(arguments, "command"))


def _tail_until(transcript: str, timestamp: str) -> list[Row]:
    """Read the latest rows. They are written in batches, so wait a moment for those up to a hook's own time."""
    for pause in _PAUSES:
        rows = list(read(transcript, last=_TAIL_BYTES))
        if not rows or dig(rows[-1], "timestamp") >= timestamp:  # both are ISO 8601, in UTC
            break
        time.sleep(pause)
    return rows


def _turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Yield the main agent's replies. A user's message may be a hook's, and the prompt hook has the person's words."""
    for row in rows:
        if row.get("type") == "assistant.message" and "agentId" not in row and (text := dig(row, "data", "content")):
            yield Turn("assistant", text)


def _usage(rows: Iterable[Row], token: str) -> Usage:
    """Return the cost of the turn that the message with this span's token began. Its input includes the cached part."""
    counts, is_inside = [], False
    for row in rows:
        if row.get("type") == "user.message":
            is_inside = token in dig(row, "data", "content")
        elif is_inside and row.get("type") == "session.usage_record":
            counts.append(dig(row, "data", "usage", kind=dict))
    cached = tokens(counts, "cacheReadTokens")
    return Usage(tokens(counts, "inputTokens") - cached, cached, tokens(counts, "outputTokens"))


def _compactions(transcript: str) -> int:
    with suppress(OSError), open(transcript, "rb") as file:
        return sum(line.startswith(_COMPACTED) and b',"agentId":' not in line for line in file)
    return 0


HOST = Copilot()
