"""Codex's hooks."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from afterword import transcripts
from afterword.home import Home
from afterword.hooks.events import Answer, Event, Kind, Tool
from afterword.hosts import names
from afterword.hosts.base import Adapter
from afterword.limits import Row, dig
from afterword.sessions.state import Session, Span
from afterword.switch import opted_out
from afterword.transcripts import Turn, Usage, rows_since
from afterword.transcripts import codex as transcript

TOOL_PREFIX = "mcp__memory__"
_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PermissionRequest": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "stop",
    "Interrupt": "stop_failed",
    "SubagentStart": "subagent_start",
    "SessionEnd": "end",
}


class Codex(Adapter):
    name = "codex"
    counts_in_shell = True

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        kind = _KINDS.get(dig(payload, "hook_event_name"))
        if kind is None:
            return None
        path = dig(payload, "transcript_path")
        turn = transcript.latest_turn(path)  # no payload tells of `codex exec` or of plan mode
        event = Event(
            kind,
            session=dig(payload, "session_id"),
            folder=dig(payload, "cwd"),
            transcript=path,
            headless=not path or dig(turn, "turn_attribution", "turn_trigger") == "exec",
            tool=_tool(dig(payload, "tool_name"), dig(payload, "tool_input", kind=dict)),
            subagent=dig(payload, "agent_id"),
            planning=turn.get("collaboration_mode_kind") == "plan",
            can_ask=False,
            continued=bool(payload.get("stop_hook_active")),
        )
        if event.subagent:  # whose transcript is its own
            event = event._replace(transcript="")
        match kind:
            case "start":
                return event._replace(name=dig(payload, "source"))
            case "prompt" if event.subagent:
                return None
            case "prompt":
                event = names.prompt(event, dig(payload, "prompt"), "$")
            case "stop":
                event = event._replace(text=dig(payload, "last_assistant_message"))
        # Under Codex's daemon a hook does not have the terminal's AFTERWORD_DISABLE, only the mark that its start left.
        is_off = event.kind != "command" and opted_out(Home(environment.get("AFTERWORD_HOME")), event.session)
        return None if is_off else event

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        if answer.reply:
            return {"continue": False, "stopReason": names.respell(answer.reply, "$")}
        event = payload["hook_event_name"]
        output: dict[str, Any] = {"systemMessage": names.respell(answer.notice, "$")} if answer.notice else {}
        specific: dict[str, Any] = {}
        if answer.offer:
            output |= {"decision": "block", "reason": names.offer(answer.offer)}
        elif answer.reminder:
            output |= {"decision": "block", "reason": answer.reminder}
        elif answer.context:
            specific = {"additionalContext": names.respell(answer.context, "$")}
        elif event == "PermissionRequest" and answer.verdict == "allow":
            specific = {"decision": {"behavior": "allow"}}
        elif event == "PreToolUse" and answer.verdict == "deny":
            specific = {"permissionDecision": "deny", "permissionDecisionReason": names.respell(answer.reason, "$")}
        elif event == "PreToolUse" and answer.arguments is not None:
            specific = {"permissionDecision": "allow", "updatedInput": answer.arguments}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": event, **specific}
        return output or None

    def turns(self, rows: Iterable[Row]) -> Iterator[Turn]:
        return transcript.turns(rows)

    def usage(self, session: Session, span: Span) -> Usage:
        return transcript.usage(rows_since(session, span), span.token)

    def continued_by_another(self, session: Session, span: Span) -> bool:
        return transcript.continued_by_another(rows_since(session, span), span.token)

    def ancestors(self, session: Session) -> tuple[list[str], float | None]:
        return transcript.ancestors(transcripts.read(session.transcript))


def _tool(name: str, arguments: dict[str, Any]) -> Tool:
    if name.startswith(TOOL_PREFIX) and (ours := names.our_tool(name.removeprefix(TOOL_PREFIX), arguments)):
        return ours
    match name:
        case "apply_patch":
            return Tool("edit", name, arguments, tuple(transcript.patched(dig(arguments, "command"))))
        case "Bash":
            return Tool("shell", name, arguments, command=dig(arguments, "command"))
    return Tool("entry" if name == "tool_search" else "other", name, arguments)


HOST = Codex()
