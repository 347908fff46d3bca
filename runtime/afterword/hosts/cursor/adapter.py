"""Cursor's hooks, written from its documentation."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from afterword.home import Home
from afterword.hooks.events import Answer, Event, Host, Kind, Tool
from afterword.hosts import names
from afterword.sessions import transcripts
from afterword.sessions.guard import Role
from afterword.sessions.transcripts import Row, Turn, dig
from afterword.store.sessions import Session, Span

_KINDS: dict[str, Kind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "afterFileEdit": "after_tool",
    "postToolUseFailure": "tool_failed",
    "preCompact": "before_compact",
    "stop": "stop",
    "sessionEnd": "end",
}
_ROLES: dict[str, Role] = {
    "Shell": "shell",
    "Write": "edit",
    "Delete": "edit",
    "Read": "look",
    "Grep": "look",
    "Glob": "look",
}
_OFFER = re.compile(r'"brief:\w{8}"')
_TAIL = 1 << 18


class Cursor(Host):
    name = "cursor"
    counts_in_shell = True

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        kind = _KINDS.get(dig(payload, "hook_event_name"))
        roots = [root for root in dig(payload, "workspace_roots", kind=list) if isinstance(root, str)]
        if kind is None or not roots:  # a window with no folder open has no project
            return None
        event = Event(
            kind,
            session=dig(payload, "conversation_id") or dig(payload, "session_id"),
            folder=roots[0],
            transcript=dig(payload, "transcript_path"),
            tool=_tool(payload),
            can_ask=False,
        )
        match kind:
            case "start":
                return event._replace(name="startup")
            case "prompt":
                text = dig(payload, "prompt")
                return None if _OFFER.search(text) else names.prompt(event, text, "/")
            case "tool_failed":
                return None if payload.get("is_interrupt") else event._replace(text=dig(payload, "error_message"))
            case "stop" if payload.get("status") != "completed":
                return event._replace(kind="stop_failed")
            case "stop":
                # `loop_count` may run on through a conversation, so it does not show that this turn is ours.
                offered = Home(environment.get("AFTERWORD_HOME")).live(event.session, "hush").exists()
                return event._replace(continued=offered, text=self._latest(event.transcript, "assistant"))
        return event

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        """No event can show the person a notice."""
        if answer.reply:
            return {"continue": False, "user_message": names.respell(answer.reply, "/")}
        if answer.offer:
            return {"followup_message": names.offer(answer.offer)}
        if answer.verdict == "deny":
            return {"permission": "deny", "user_message": answer.reason, "agent_message": answer.reason}
        if answer.arguments is not None:
            return {"permission": "allow", "updated_input": answer.arguments}
        output: dict[str, Any] = {"continue": True} if payload["hook_event_name"] == "beforeSubmitPrompt" else {}
        if answer.context:
            output["additional_context"] = names.respell(answer.context, "/")
        return output or None

    def turns(self, rows: Iterable[Row]) -> Iterator[Turn]:
        """Only the replies. A row in the user's role may be a hook's, and the prompt hook has the person's words."""
        return (Turn("assistant", text) for row in rows if (text := _text(row, "assistant")))

    def continued_by_another(self, session: Session, span: Span) -> bool:
        """Of several hooks' follow-ups, only one is sent."""
        sent = [
            text for row in transcripts.read(session.transcript, span.transcript_offset) if (text := _text(row, "user"))
        ]
        return bool(sent) and not any(span.token in text for text in sent)

    def _latest(self, transcript: str, role: str) -> str:
        return "".join([text for row in transcripts.read(transcript, last=_TAIL) if (text := _text(row, role))][-1:])


def _tool(payload: Mapping[str, Any]) -> Tool:
    if payload["hook_event_name"] == "afterFileEdit":
        return Tool("edit", "Write", files=(dig(payload, "file_path"),))
    name, arguments = dig(payload, "tool_name"), dig(payload, "tool_input", kind=dict)
    if name.startswith("MCP:") and (ours := names.our_tool(name.removeprefix("MCP:"), arguments)):
        return ours
    file = dig(arguments, "file_path") or dig(arguments, "path")
    files = (file,) if file and name in ("Read", "Write", "Delete") and not os.path.isdir(file) else ()
    return Tool(_ROLES.get(name, "other"), name, arguments, files, dig(arguments, "command"))


def _text(row: Row, role: str) -> str:
    blocks = dig(row, "message", "content", kind=list) if row.get("role") == role else []
    return "\n".join(dig(block, "text") for block in blocks).strip()


HOST = Cursor()
