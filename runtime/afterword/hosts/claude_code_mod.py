"""What our mod in Claude Code relays. It runs `hook.sh` as a hook does, so no tool and no command leads here."""

from collections.abc import Mapping
from typing import Any

from afterword.environment import is_agents, of_hook
from afterword.hooks.events import Answer, Event
from afterword.hosts.claude_code import TOOL_PREFIX, ClaudeCode
from afterword.limits import dig
from afterword.sessions import state
from afterword.store.database import Database
from afterword.switch import is_still_off
from afterword.transcripts import total

# These never need the model. The others are left to their ordinary hook.
_ANSWERED = ("pause", "resume", "last", "rules", "widen", "preferences", "allow")


class Mod(ClaudeCode):
    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        event = Event(
            "relay",
            session=dig(payload, "session"),
            folder=dig(payload, "folder"),
            project_folder=dig(payload, "project_folder"),
            name=dig(payload, "event"),
            subagent=dig(payload, "subagent"),
            relayed=payload,
        )
        if event.name != "command":
            return event
        name = dig(payload, "command").removeprefix("afterword:")
        typed = event._replace(kind="command", name=name, text=dig(payload, "arguments"), typed=True)
        return typed if name in _ANSWERED else None

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        """Answer for a session that the ordinary hooks know to have a person in it."""
        session = state.get(db, event.session)
        if session is None or session.headless or session.ended_at or is_still_off(db.home, session.id):
            return Answer()
        # An agent could run the same script, but from a shell of its own, which the host marks.
        is_persons = event.host_pid == session.host_pid and not is_agents(environment)
        if event.kind == "command":
            return super().handle(db, event, environment) if is_persons else Answer()
        outer = of_hook.set(environment)
        try:
            return Answer(relayed=self._orders(db, event, environment, is_persons=is_persons))
        finally:
            of_hook.reset(outer)

    def _orders(self, db: Database, event: Event, environment: Mapping[str, str], *, is_persons: bool) -> Any:
        from afterword.hooks import background, band  # a command does without these
        from afterword.hooks.context import HookContext

        hook, told = HookContext(db, self, event, environment), event.relayed
        usage, warm_seconds = total([dig(told, "usage", kind=dict)]), dig(told, "warm_seconds", kind=int)
        skipped, reply = dig(told, "skipped", kind=list), dig(told, "reply")
        match event.name:
            case "turn_over" if hook.can_write:
                orders = background.turn_over(hook, usage, warm_seconds)
            case "idle" if hook.can_write:
                return background.idle(hook, told["ticket"], warm_seconds)
            case "forked":
                orders = background.forked(hook, told["ticket"], _plan(told), usage, dig(told, "failure"))
            case "press" if is_persons:
                return band.press(hook, dig(told, "pressed", kind=dict), skipped, reply)
            case _:
                return None
        return orders | band.question(hook, skipped, reply) if is_persons and not event.subagent else orders

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        if answer.reply:
            return {"line": answer.reply}
        return dict(answer.relayed) if answer.relayed else None


def _plan(told: Mapping[str, Any]) -> dict[str, Any] | None:
    for block in dig(told, "content", kind=list):
        if dig(block, "name") == TOOL_PREFIX + "memory_save":
            plan: dict[str, Any] = dig(block, "input", kind=dict)
            return plan
    return None


HOST = Mod()
