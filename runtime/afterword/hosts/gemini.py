"""Gemini CLI's hooks."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from afterword import clock
from afterword.hooks.events import SKILLS, Answer, Event, Kind, Tool
from afterword.hosts import names
from afterword.hosts.base import tokens
from afterword.hosts.late_start import LateStartingHost, was_attended
from afterword.limits import Row, dig
from afterword.sessions.guard import Role
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.text import jsonc
from afterword.transcripts import Turn, Usage, rows_since

SERVER = "afterword"
TOOL_PREFIX = f"mcp_{SERVER}_"
# SessionStart is not here. Its context is dropped after `/clear`, and keeps `gemini -p /command` from being expanded.
_KINDS: dict[str, Kind] = {
    "BeforeAgent": "prompt",
    "BeforeTool": "before_tool",
    "AfterTool": "after_tool",
    "AfterAgent": "stop",
    "SessionEnd": "end",
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("read_file", "read_many_files", "list_directory", "glob", "grep_search"), "look"),
    **dict.fromkeys(("write_file", "replace"), "edit"),
    "run_shell_command": "shell",
    "update_topic": "entry",
}
_CONTINUATION = re.compile(r"<afterword-capture>\n.*\n</afterword-capture>", re.DOTALL)
_NOTHING_FAILED = "Nothing went wrong."  # Gemini CLI follows any continued turn with "This request failed"
_NO_REPLY = "[no response text]"
_SECONDS_SINCE_TYPED = 120
_AFTER_A_SUMMARY = b'"content":[{"text":"Got it. Thanks for the additional context!"}]'


class Gemini(LateStartingHost):
    name = "gemini"

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        kind = _KINDS.get(dig(payload, "hook_event_name"))
        if kind is None:
            return None
        event = Event(
            kind,
            session=dig(payload, "session_id"),
            folder=dig(payload, "cwd"),
            transcript=dig(payload, "transcript_path"),
            tool=_tool(dig(payload, "tool_name"), dig(payload, "tool_input", kind=dict)),
            can_ask=False,  # "always allow" silences a hook's `ask`, so that is no proof that anyone was asked
        )
        match kind:
            case "prompt":
                text = dig(payload, "prompt")
                return names.prompt(event, names.announced_in(text.partition("\n")[0]) or text, "/")
            case "after_tool" if event.tool.role == "shell":  # only a failure is sent this far
                return event._replace(kind="tool_failed", text=dig(payload, "tool_response", "llmContent"))
            case "after_tool" if event.tool.name == "activate_skill" and event.tool.role == "entry":
                return event._replace(kind="command", name=event.tool.arguments["name"])
            case "stop":
                return event._replace(text=dig(payload, "prompt_response"), has_tools=_has_tools(event))
        return event

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        was_offered = db.home.live(event.session, "hush").exists()
        if was_offered and event.typed and (found := _CONTINUATION.search(event.text)):
            if found[0] != event.text.strip():
                self.yield_turn(db, event, environment)
            return Answer()
        if event.kind == "stop" and event.text == _NO_REPLY and not was_offered:
            event = event._replace(kind="stop_failed")  # the model's call failed
        answer = super().handle(db, event, environment)
        if not answer.offer:
            return answer
        # The model is told to take no orders from a hook's context or a tool's result, so the prompt itself goes here.
        prompt = self.capture_prompt(db, event, environment, answer.offer)
        return answer._replace(reason=f"<afterword-capture>\n{prompt}\n</afterword-capture>")

    def as_typed(self, event: Event, session: Session | None) -> Event:
        lately = _typed_since(event.transcript, clock.now() - _SECONDS_SINCE_TYPED)
        is_new, is_attended = not (session and session.host_pid), was_attended(event, session)
        is_typed = any(
            event.text.startswith(line.text)
            # A command or a file's name is expanded before we see it.
            or (re.search(r"^/|@", line.text) and (is_attended or (is_new and line.session == event.session)))
            for line in lately
        )
        event = event._replace(headless=not (is_typed or is_attended))
        if event.kind == "command":
            return event._replace(can_ask=any(names.spells(line.text, event) for line in lately))
        # In a terminal, a prompt that nobody typed is another hook's continuation.
        is_fresh = not session or any(line.at > session.seen_at for line in lately)  # a line makes one prompt
        return event._replace(typed=is_typed or not is_attended, automatic=is_attended and not is_fresh)

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        if answer.reply:
            return {"decision": "deny", "reason": answer.reply}
        if answer.offer:  # the person is shown the message in place of the reason
            return {
                "decision": "deny",
                "reason": answer.reason,
                "systemMessage": f"{names.capturing()} {_NOTHING_FAILED}",
            }
        if answer.reminder:
            return {"decision": "deny", "reason": answer.reminder}
        if answer.verdict == "deny":
            return {"decision": "deny", "reason": answer.reason}
        output: dict[str, Any] = {"systemMessage": answer.notice} if answer.notice else {}
        specific: dict[str, Any] = {"additionalContext": answer.context} if answer.context else {}
        if answer.arguments is not None:
            specific["tool_input"] = answer.arguments
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
        return output or None

    def compactions(self, event: Event) -> int:
        return _compressions(event.transcript)

    def turns(self, rows: Iterable[Row]) -> Iterator[Turn]:
        return _turns(rows)

    def usage(self, session: Session, span: Span) -> Usage:
        return _usage(rows_since(session, span), span.token)


def blocks_our_server(settings: Any) -> bool:
    allowed, excluded = (dig(settings, "mcp", name, kind=list) for name in ("allowed", "excluded"))
    return SERVER in excluded or (bool(allowed) and SERVER not in allowed)


def _has_tools(event: Event) -> bool:
    """Say whether our server was started. It is not if a setting blocks it, or the folder is not trusted."""
    own, folder = Path(event.transcript).parents[3:4], Path(event.folder)
    if any(blocks_our_server(jsonc.peek(place / "settings.json")) for place in (*own, folder / ".gemini")):
        return False
    rules = (rule for place in own for rule in jsonc.peek(place / "trustedFolders.json").items())
    levels = {Path(path).parent if level == "TRUST_PARENT" else Path(path): level for path, level in rules}
    nearest = next((levels[place] for place in (folder, *folder.parents) if place in levels), None)
    return nearest != "DO_NOT_TRUST"


def _tool(name: str, arguments: dict[str, Any]) -> Tool:
    if name.startswith(TOOL_PREFIX) and (ours := names.our_tool(name.removeprefix(TOOL_PREFIX), arguments)):
        return ours
    if name == "activate_skill" and dig(arguments, "name") in SKILLS:
        return Tool("entry", name, arguments)
    file = dig(arguments, "file_path")
    return Tool(_ROLES.get(name, "other"), name, arguments, (file,) if file else (), dig(arguments, "command"))


class Typed(NamedTuple):
    session: str  # the first of its process: `/clear` does not change it
    text: str
    at: float


def _turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Yield the replies. A row in the user's role may be a hook's, and the prompt hook has the person's words."""
    return (Turn("assistant", text) for row in rows if row.get("type") == "gemini" and (text := dig(row, "content")))


def _usage(rows: Iterable[Row], token: str) -> Usage:
    """Return the cost of the turn that the prompt with this span's token began. A changed row is written again."""
    by_id, is_inside = {}, False
    for row in rows:
        said = "".join(dig(part, "text") for part in dig(row, "content", kind=list))
        if row.get("type") == "user" and said:
            is_inside = token in said
        elif is_inside and (counted := dig(row, "tokens", kind=dict)):
            by_id[dig(row, "id")] = counted
    counts = by_id.values()
    cached = tokens(counts, "cached")
    return Usage(tokens(counts, "input") - cached, cached, tokens(counts, "output", "thoughts"))


def _compressions(transcript: str) -> int:
    """Count how often the conversation has been replaced by a summary."""
    with suppress(OSError), open(transcript, "rb") as file:
        return sum(_AFTER_A_SUMMARY in line for line in file if len(line) < 400)
    return 0


def _typed_since(transcript: str, timestamp: float) -> list[Typed]:
    """Read what people typed in this project. Only the terminal UI writes this file, before any hook runs."""
    with suppress(OSError, ValueError, TypeError, IndexError):
        entries = json.loads((Path(transcript).parents[1] / "logs.json").read_bytes())[-20:]
        lines = (
            Typed(dig(one, "sessionId"), dig(one, "message"), datetime.fromisoformat(dig(one, "timestamp")).timestamp())
            for one in entries
        )
        return [line for line in lines if line.at >= timestamp]
    return []


HOST = Gemini()
