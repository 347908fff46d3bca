"""Cursor's hooks, written from its documentation and the hook runner in its SDK."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from afterword import clock, rendering, transcripts
from afterword.environment import is_agents
from afterword.home import Home
from afterword.hooks.events import Answer, Event, Kind, Tool
from afterword.hosts import names
from afterword.hosts.base import Adapter
from afterword.limits import Row, dig
from afterword.sessions import activity, tracker
from afterword.sessions.guard import Role
from afterword.sessions.state import Session, Span
from afterword.store.database import Database

_KINDS: dict[str, Kind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "afterFileEdit": "after_tool",
    "postToolUseFailure": "tool_failed",
    "preCompact": "before_compact",
    "afterAgentResponse": "reply",
    "stop": "stop",
    "sessionEnd": "end",
}
_ROLES: dict[str, Role] = {
    "Shell": "shell",
    "Write": "edit",
    "Delete": "edit",
    **dict.fromkeys(("Read", "Grep", "Glob", "List", "ReadLints"), "look"),
}
_OFFER = re.compile(r'"brief:\w{8}"')


class Cursor(Adapter):
    name = "cursor"
    counts_in_shell = checks_typing = True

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
            follow_ups=dig(payload, "loop_count", kind=int),
        )
        match kind:
            case "start":
                return event._replace(name="startup")
            case "prompt":
                text = dig(payload, "prompt")
                # Cursor does not say whether anyone is there. A run that an agent started has that agent's variables.
                typed = event._replace(can_ask=not is_agents(environment))
                return None if _OFFER.search(text) else names.prompt(typed, text, "/")
            case "tool_failed":
                return None if payload.get("is_interrupt") else event._replace(text=dig(payload, "error_message"))
            case "reply":  # in the transcript, nothing marks where a reply ends and the model's reasoning begins
                return event._replace(text=dig(payload, "text"))
            case "stop" if payload.get("status") != "completed":
                return event._replace(kind="stop_failed", name=dig(payload, "status"))
            case "stop":
                # `loop_count` may run on through a conversation, so it does not show that this turn is ours.
                flag = partial(Home(environment.get("AFTERWORD_HOME")).live, event.session)
                return event._replace(continued=flag("hush").exists(), busy=flag("asking").exists())
        return event

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        """Keep another hook's follow-up from passing as the person's words.

        It looks like a typed prompt, but only comes straight after a stop, and the next stop's count gives it away.
        """
        may_be_follow_up = db.home.live(event.session, "stopped").exists()
        if event.kind in ("stop", "stop_failed"):
            tracker.set_flag(db.home, event.session, "stopped", event.name != "aborted")
            _take_back_follow_up(db, event)
        elif event.typed or event.kind == "end":
            tracker.set_flag(db.home, event.session, "stopped", False)
        if event.kind == "end":
            tracker.set_flag(db.home, event.session, "follow-ups", False)
        if not (may_be_follow_up and event.kind == "command" and event.can_ask):
            return super().handle(db, event, environment)
        answer = super().handle(db, event._replace(can_ask=False), environment)
        if answer.reply == rendering.render(db.home, "notices/cannot-ask.md", host=self.name):
            return Answer(reply=rendering.render(db.home, "notices/type-again.md"))
        return answer

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        """Render an answer, less its notice, which no event can show the person."""
        if answer.reply:
            return {"continue": False, "user_message": names.respell(answer.reply, "/")}
        if answer.offer:
            return {"followup_message": names.offer(answer.offer)}
        if answer.reminder:
            return {"followup_message": answer.reminder}
        if answer.verdict == "deny":
            return {"permission": "deny", "user_message": answer.reason, "agent_message": answer.reason}
        if answer.arguments is not None:
            return {"permission": "allow", "updated_input": answer.arguments}
        output: dict[str, Any] = {"continue": True} if payload["hook_event_name"] == "beforeSubmitPrompt" else {}
        if answer.context:
            output["additional_context"] = names.respell(answer.context, "/")
        return output or None

    def continued_by_another(self, session: Session, span: Span) -> bool:
        """Say whether another hook's follow-up was sent. Of several, only one is."""
        sent = list(filter(None, map(_users_text, transcripts.read(session.transcript, span.transcript_offset))))
        return bool(sent) and not any(span.token in text for text in sent)


def _take_back_follow_up(db: Database, stop: Event) -> None:
    """Remove this turn's prompt from the log if Cursor has counted another follow-up since the last stop."""
    file = db.home.live(stop.session, "follow-ups")
    with suppress(OSError, ValueError):
        count, stopped_at = map(float, file.read_text().split())
        if stop.follow_ups > count:
            activity.take_back(db, stop.session, stopped_at)
    db.home.folder("live")
    file.write_text(f"{stop.follow_ups} {clock.now()}")


def _tool(payload: Mapping[str, Any]) -> Tool:
    if payload["hook_event_name"] == "afterFileEdit":
        return Tool("edit", "Write", files=(dig(payload, "file_path"),))
    name, arguments = dig(payload, "tool_name"), dig(payload, "tool_input", kind=dict)
    if name.startswith("MCP:") and (ours := names.our_tool(name.removeprefix("MCP:"), arguments)):
        return ours
    file = dig(arguments, "file_path") or dig(arguments, "path")
    files = (file,) if file and name in ("Read", "Write", "Delete") and not os.path.isdir(file) else ()
    return Tool(_ROLES.get(name, "other"), name, arguments, files, dig(arguments, "command"))


def _users_text(row: Row) -> str:
    blocks = dig(row, "message", "content", kind=list) if row.get("role") == "user" else []
    return "\n".join(dig(block, "text") for block in blocks).strip()


HOST = Cursor()
