"""What the adapters share for hosts that load a small plugin of ours, which talks to `bridge.py`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from afterword.home import Home
from afterword.hooks import runner
from afterword.hooks.events import Answer, Event, Host, Kind
from afterword.sessions.state import Session
from afterword.sessions.transcripts import dig
from afterword.store import notes

if TYPE_CHECKING:
    from afterword.server.toolbox import Toolbox

Message = dict[str, Any]


class BridgedHost(Host):
    """Our own plugin writes the payloads, so they name our events, and tell what a transcript would have to."""

    def __init__(self, payload: Mapping[str, Any] | None = None) -> None:
        self.payload = payload or {}

    def describe(self, home: Home) -> Message:
        """What the plugin registers with its host, besides the tools."""
        return {}

    def exchange(self, toolbox: "Toolbox", payload: Message) -> Message:
        """Answer one of the plugin's events."""
        answer = self.respond(toolbox.home, payload)
        return answer | self._briefing_apart(toolbox, payload, answer) if payload["event"] == "start" else answer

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
            typed=kind in ("prompt", "command"),
            can_ask=False,
        )

    def render(self, payload: Mapping[str, Any], answer: Answer) -> Message:
        return {name: value for name, value in answer._asdict().items() if value != Answer._field_defaults[name]}

    def ancestors(self, session: Session) -> tuple[list[str], float | None]:
        return [dig(self.payload, "parent")], session.began_at

    def _briefing_apart(self, toolbox: "Toolbox", payload: Message, answer: Message) -> Message:
        """It goes in the system prompt, which a resume or a fork needs again and the clock must stay out of."""
        from afterword.errors import Refused, StoreError
        from afterword.recall import briefing as delivery
        from afterword.sessions import state

        try:
            workspace = toolbox.workspace(payload["session"], payload["folder"])
        except (Refused, StoreError):  # memory is off, or the answer already says what is wrong
            return {}
        briefing: str | None = notes.get(workspace.db, f"briefing:{payload['session']}")
        if briefing is None and (session := state.get(workspace.db, payload["session"])):
            briefing = delivery.deliver(workspace, session, cap=self.context_cap)  # a fork of a session that we missed
        return {"briefing": briefing or "", "context": answer.get("context", "").removeprefix(briefing or "").strip()}
