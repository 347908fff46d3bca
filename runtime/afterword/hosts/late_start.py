"""What the adapters share for hosts whose hooks cannot brief a session as it starts, or after a compaction.

The briefing comes with the first event that can carry it. These hosts continue a turn with a prompt of our choice, so
that holds the capture's prompt itself.
"""

import re
from collections.abc import Mapping

from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, Event, Host
from afterword.hosts import names
from afterword.sessions import tracker
from afterword.store import notes, sessions
from afterword.store.database import Database
from afterword.store.sessions import Session

_CONTINUATION = re.compile(r'<afterword-capture span="\w{8}">\n.*\n</afterword-capture>', re.DOTALL)
_ANSWERED_BY_US = ("pause", "last", "rules")  # the model sees nothing of these


class LateStartingHost(Host):
    def compactions(self, event: Event) -> int:
        """How often the session has been compacted, by its transcript."""
        raise NotImplementedError

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        session = sessions.get(db, event.session)
        if event.kind == "end" and not session:
            return Answer()
        started = Answer()
        if source := self._start_that_is_due(db, event, session):
            tracker.set_flag(db.home, event.session, "unbriefed", False)
            started = super().handle(db, event._replace(kind="start", name=source), environment)
            with HookContext(db, self, event, environment).tracking() as tracked:
                tracked.set(compactions=self.compactions(event))
        if event.kind == "stop":
            event = event._replace(continued=self.is_continued(db, session))
        answer = super().handle(db, event, environment)
        if answer.offer:
            asked = event._replace(kind="command", name="capture", text=names.quiet_capture(answer.offer))
            return answer._replace(context=super().handle(db, asked, environment).context)
        return answer._replace(
            context="\n\n".join(filter(None, [started.context, answer.context])),
            notice="\n".join(filter(None, [started.notice, answer.notice])),
        )

    def continuation(self, answer: Answer) -> str:
        """The prompt for an offer. It comes back to us as if the person had typed it."""
        return f'<afterword-capture span="{answer.offer}">\n{answer.context}\n</afterword-capture>'

    def resumes_capture(self, db: Database, event: Event, environment: Mapping[str, str]) -> bool:
        """Whether a prompt holds our continuation. If another hook's is joined to it, the turn is left to that one."""
        if not (found := _CONTINUATION.search(event.text)) or not self.is_continued(db, sessions.get(db, event.session)):
            return False
        if found[0] != event.text.strip():
            with HookContext(db, self, event, environment).tracking() as tracked:
                tracked.lapse(excused=True)
                tracked.set(guard="")
        return True

    def is_continued(self, db: Database, session: Session | None) -> bool:
        """Whether we have continued this turn. A host may forget that at the continuation's first tool call."""
        return session is not None and db.home.live(session.id, "hush").exists()

    def _start_that_is_due(self, db: Database, event: Event, session: Session | None) -> str:
        is_paused = bool(session and session.is_paused)
        if event.kind == "command" and event.typed and (event.name in _ANSWERED_BY_US or is_paused):
            return ""
        if event.typed and (not session or notes.get(db, f"briefing:{session.id}") is None):
            return "startup"
        if not session or event.kind not in ("prompt", "command", "after_tool", "tool_failed"):
            return ""
        if self.compactions(event) > session.compactions:
            return "compact"
        return "resume" if event.typed and (session.ended_at or session.host_pid != event.host_pid) else ""
