"""What our mod in Claude Code relays. It runs `hook.sh` as a hook does, so no tool and no command leads here."""

import os
from collections.abc import Mapping
from typing import Any

from afterword.environment import is_agents, of_hook
from afterword.hooks.events import Answer, Event
from afterword.hosts.claude_code import TOOL_PREFIX, ClaudeCode
from afterword.sessions import state
from afterword.sessions.opting_out import is_still_off
from afterword.sessions.transcripts import dig, total
from afterword.store.database import Database

# These never need the model. The others are left to their ordinary hook.
_ANSWERED = ("pause", "resume", "last", "rules", "widen", "preferences", "allow")


class Mod(ClaudeCode):
    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        return Event(
            "relay",
            session=dig(payload, "session"),
            folder=dig(payload, "folder"),
            project_folder=dig(payload, "project_folder"),
            name=dig(payload, "event"),
            subagent=dig(payload, "subagent"),
            relayed=payload,
        )

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        """Answer for a session that the ordinary hooks know to have a person in it."""
        session = state.get(db, event.session)
        if session is None or session.headless or session.ended_at or is_still_off(db.home, session.id):
            return Answer()
        # An agent could run the same script, but from a shell of its own, which the host marks.
        is_persons = event.host_pid == session.host_pid and not is_agents(environment)
        if event.name == "command":
            return self._command(db, event, environment) if is_persons else Answer()
        outer = of_hook.set(environment)
        try:
            return Answer(relayed=self._orders(db, event, environment, is_persons=is_persons))
        finally:
            of_hook.reset(outer)

    def _command(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        name = dig(event.relayed, "command").removeprefix("afterword:")
        if name not in _ANSWERED:
            return Answer()
        typed = event._replace(kind="command", name=name, text=dig(event.relayed, "arguments"), typed=True)
        return Answer(relayed={"line": super().handle(db, typed, environment).reply})

    def _orders(self, db: Database, event: Event, environment: Mapping[str, str], *, is_persons: bool) -> Any:
        from afterword.hooks import background
        from afterword.hooks.context import HookContext

        hook, told = HookContext(db, self, event, environment), event.relayed
        usage, warm_seconds = total([dig(told, "usage", kind=dict)]), dig(told, "warm_seconds", kind=int)
        match event.name:
            case "turn_over":
                return background.turn_over(hook, usage, warm_seconds)
            case "idle":
                return background.idle(hook, told["ticket"], warm_seconds)
            case "forked":
                return background.forked(hook, told["ticket"], _plan(told), usage, dig(told, "failure"))
        return None

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        return dict(answer.relayed) if answer.relayed else None


def _plan(told: Mapping[str, Any]) -> dict[str, Any] | None:
    for block in dig(told, "content", kind=list):
        if dig(block, "name") == TOOL_PREFIX + "memory_save":
            plan: dict[str, Any] = dig(block, "input", kind=dict)
            return plan
    return None


HOST = Mod()
