"""What the adapters share for hosts that load a small plugin of ours, which talks to `bridge.py`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from afterword.errors import Refused, StoreError
from afterword.home import Home
from afterword.hooks import runner
from afterword.hooks.events import Answer, Event, Kind, Tool
from afterword.hosts import names
from afterword.hosts.base import Adapter
from afterword.limits import dig
from afterword.recall import briefing as delivery
from afterword.sessions import state, texts
from afterword.sessions.state import Session

if TYPE_CHECKING:
    from afterword.server.toolbox import Toolbox

Message = dict[str, Any]


class BridgedHost(Adapter):
    """Our own plugin writes the payloads, so they name our events, and tell what a transcript would have to."""

    def __init__(self, payload: Mapping[str, Any] | None = None) -> None:
        self.payload = payload or {}

    def describe(self, home: Home) -> Message:
        """Return what the plugin registers with its host, besides the tools."""
        return {}

    def exchange(self, toolbox: "Toolbox", payload: Message) -> Message:
        """Answer one of the plugin's events."""
        answer = self.respond(toolbox.home, payload)
        if payload["event"] == "start":
            answer |= self._briefing_apart(toolbox, payload, answer)
        return self.completed(toolbox.home, payload, answer)

    def completed(self, home: Home, payload: Message, answer: Message) -> Message:
        """Add whether the session is guarded, and the prompt of any capture that the answer offers."""
        if token := answer.get("offer"):
            # The continuation is hidden, so it can carry the prompt that elsewhere takes a call of our skill.
            asked = {"event": "command", "name": "capture", "text": names.quiet_capture(token), "unasked": True}
            answer["brief"] = self.respond(home, payload | asked).get("context", "")
        return answer | {"guarded": home.live(payload["session"], "guard").exists()}

    def respond(self, home: Home, payload: Message) -> Message:
        return runner.respond(home, type(self)(payload), payload, os.environ, os.getppid()) or {}

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        kind: Kind = payload["event"]
        return Event(
            kind,
            session=dig(payload, "session"),
            folder=dig(payload, "folder"),
            name=dig(payload, "name"),
            text=dig(payload, "text"),
            typed=kind in ("prompt", "command") and not payload.get("unasked"),
            can_ask=False,
        )

    def render(self, payload: Mapping[str, Any], answer: Answer) -> Message:
        return {name: value for name, value in answer._asdict().items() if value != Answer._field_defaults[name]}

    def ancestors(self, session: Session) -> tuple[list[str], float | None]:
        return [dig(self.payload, "parent")], session.began_at

    def _briefing_apart(self, toolbox: "Toolbox", payload: Message, answer: Message) -> Message:
        """Split the briefing from the rest of a start's context.

        It goes in the system prompt, which a resume or a fork needs again and the clock must stay out of.
        """
        try:
            workspace = toolbox.workspace(payload["session"], payload["folder"])
        except (Refused, StoreError):  # memory is off, or the answer already says what is wrong
            return {}
        briefing: str | None = texts.get(workspace.db, payload["session"], "briefing")
        if briefing is None and (session := state.get(workspace.db, payload["session"])):
            briefing = delivery.deliver(workspace, session, cap=self.context_cap)  # a fork of a session that we missed
        return {"briefing": briefing or "", "context": answer.get("context", "").removeprefix(briefing or "").strip()}


class ExtensionHost(BridgedHost):
    """A host whose plugin of ours has native tools and commands, through `hooks/bridge.ts`."""

    checks_typing = True
    reports_clears = False

    def tool(self, payload: Mapping[str, Any]) -> Tool:
        raise NotImplementedError

    def describe(self, home: Home) -> Message:
        return {"commands": [command._asdict() for command in names.commands()]}

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        is_attended = payload.get("mode") == "tui"
        event = super().parse(payload, environment)
        return event._replace(
            transcript=dig(payload, "transcript"),
            headless=not is_attended,
            tool=self.tool(payload)._replace(call=dig(payload, "call")),
            subagent=dig(payload, "subagent"),
            planning=bool(payload.get("planning")),
            can_ask=is_attended and not payload.get("subagent"),
            continued=bool(payload.get("continued")),
            busy=bool(payload.get("busy")),
        )
