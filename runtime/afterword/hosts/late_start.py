"""What the adapters share for hosts whose hooks cannot brief a session after a compaction, or ask a person anything.

The briefing comes with the first event that can carry it. A continued turn comes back as if the person had typed it.
"""

from collections.abc import Mapping

from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, Event
from afterword.hosts import names
from afterword.hosts.base import Adapter
from afterword.sessions import state, texts, tracker
from afterword.sessions.state import Session
from afterword.store.database import Database

_ANSWERED_BY_US = ("pause", "last", "rules", "widen", "preferences", "allow")  # the model sees nothing of these


class LateStartingHost(Adapter):
    checks_typing = counts_in_shell = True
    reports_clears = False

    def compactions(self, event: Event) -> int:
        """Count how often the session has been compacted, by its transcript."""
        raise NotImplementedError

    def as_typed(self, event: Event, session: Session | None) -> Event:
        """Mark a prompt or a command with whether a person is there and wrote it. No payload says so."""
        raise NotImplementedError

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        session = state.get(db, event.session)
        if not session and (event.kind == "end" or event.subagent):
            return Answer()
        if event.typed:
            event = self.as_typed(event, session)
        else:
            # A host may forget that it was continued, at the continuation's first tool call.
            was_offered = db.home.live(event.session, "hush").exists()
            event = event._replace(headless=not session or session.headless, continued=was_offered)
        started = Answer()
        if source := self._start_that_is_due(db, event, session):
            tracker.set_flag(db.home, event.session, "unbriefed", False)
            started = super().handle(db, event._replace(kind="start", name=source), environment)
            with HookContext(db, self, event, environment).tracking() as tracked:
                tracked.set(compactions=self.compactions(event))
        answer = super().handle(db, event, environment)
        return answer._replace(
            context="\n\n".join(filter(None, [started.context, answer.context])),
            notice="\n".join(filter(None, [started.notice, answer.notice])),
        )

    def capture_prompt(self, db: Database, event: Event, environment: Mapping[str, str], span: str) -> str:
        asked = event._replace(kind="command", name="capture", text=names.quiet_capture(span), typed=False)
        return super().handle(db, asked._replace(headless=False), environment).context

    def yield_turn(self, db: Database, event: Event, environment: Mapping[str, str]) -> None:
        """Give way to another hook's continuation. Its work is not guarded, and is no missed capture."""
        with HookContext(db, self, event, environment).tracking() as tracked:
            tracked.lapse(excused=True)
            tracked.set(guard="")

    def _start_that_is_due(self, db: Database, event: Event, session: Session | None) -> str:
        """Name the kind of start that this event must also stand for, if any."""
        is_paused = bool(session and session.is_paused)
        if event.subagent or (event.kind == "command" and (event.name in _ANSWERED_BY_US or is_paused)):
            return ""
        if event.typed and (not session or texts.get(db, session.id, "briefing") is None):
            return "startup"
        if not session or event.kind not in ("prompt", "command", "after_tool", "tool_failed"):
            return ""
        if self.compactions(event) > session.compactions:
            return "compact"
        if event.typed and (session.ended_at or session.host_pid != event.host_pid):
            return "resume"
        return ""


def was_attended(event: Event, session: Session | None) -> bool:
    """Say whether a person has already typed into this session, in this run of the host."""
    return session is not None and not session.headless and session.host_pid == event.host_pid
