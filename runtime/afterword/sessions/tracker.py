"""Keeps a session's row, and the files that the shell handlers look at, in step with what happens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from afterword import clock
from afterword.home import Home
from afterword.sessions import spans, state
from afterword.sessions.state import Session, Span, transcript_size
from afterword.text import encoding
from afterword.workspace import Workspace


class Tracker:
    """Changes to one session, made inside one transaction. `tracking` gives one."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        self.workspace, self.db, self.session = workspace, workspace.db, session
        self.now = clock.now()
        self.moved_from = ""  # the session's earlier folder, if it has just come from another project

    def set(self, **fields: Any) -> None:
        self.session = self.session._replace(**fields)

    def count(self, kind: str, times: int = 1) -> None:
        """Add to the session's activity, unless it is paused."""
        if not self.session.is_paused:
            self.set(activity=self.session.activity + spans.WEIGHTS[kind] * times)

    def log(self, kind: str, text: str) -> None:
        """Add to the activity log, unless the session is paused."""
        from afterword.sessions import activity  # a stop logs nothing, and is spared the loading of redaction

        if not self.session.is_paused:
            activity.note(self.db, self.session, kind, text)

    def lower_guard(self) -> None:
        """End whatever capture or preview was holding the session's tool calls back."""
        self.set(guard="", previewing=False)

    def pause(self) -> None:
        self.lapse(excused=True)
        self.lapse_fork(excused=True)
        self.set(paused_at=self.session.paused_at or self.now)

    def resume(self) -> None:
        """End a pause. No digest or trace reads the transcript up to here: the activity log has what came before."""
        if (start := self.session.paused_at) is not None:
            pauses = [*self.session.pauses, (start, self.now)]
            self.set(paused_at=None, pauses=pauses, saved_offset=transcript_size(self.session))

    def keep_out_all_so_far(self) -> None:
        """Treat everything until now as a pause, for a conversation that ran with Afterword off."""
        self.set(pauses=[(0.0, self.now)], saved_offset=transcript_size(self.session))

    def read_tally(self) -> None:
        """Count the tool calls that the shell has tallied. It appends a byte for each, which is `e` for an edit."""
        try:
            with self.workspace.home.live(self.session.id, "tally").open("rb") as file:
                start = self.session.tally_read if self.session.tally_read <= os.fstat(file.fileno()).st_size else 0
                file.seek(start)
                new = file.read()
        except FileNotFoundError:
            start, new = 0, b""
        edits = new.count(b"e")
        self.count("edit", edits)
        self.count("other", len(new) - edits)
        self.set(tally_read=start + len(new))

    @property
    def span(self) -> Span | None:
        return state.latest_offer(self.db, self.session)

    def offer(self, kind: str, guard: str = "") -> Span:
        """Put everything so far up for saving, under a fresh token. A fork that is still running then saves nothing."""
        self.lapse(excused=True)
        self.lapse_fork(excused=True)
        span = self._put_up(os.urandom(4).hex(), kind)
        self.set(span=span.token, guard=guard, guard_at=self.now)
        return span

    def _put_up(self, token: str, kind: str) -> Span:
        session = self.session
        span = Span(
            token=token,
            session=session.id,
            project=session.project,
            kind=kind,
            status="offered",
            upto=session.activity,
            offered_at=self.now,
            transcript_offset=transcript_size(session),
        )
        state.put_span(self.db, span)
        return span

    def lapse(self, *, excused: bool) -> None:
        """Close the latest offer if no save has. One that a process took over at exit is that process's to close."""
        span = self.span
        if span and span.status == "offered" and span.kind not in ("exit", "trace"):
            self.session, span = spans.lapse(self.session, span, excused=excused)
            state.put_span(self.db, span)

    def consider(self, *, continued: bool, planning: bool, waiting: bool, can_fork: bool = False) -> Span | None:
        """Return the span for a quiet turn, if one is due at this stop. One for a fork waits for `claim_fork`."""
        limits = self.workspace.settings.capture
        if continued and (fork := self.fork) and fork.token != self.session.forked:
            self._put_up(fork.token, fork.kind)  # another hook kept the turn going, and the fork will see that too
        if self._is_forking():
            return None
        will_fork = can_fork and limits.background and not self.session.retry
        if will_fork and not self._can_afford_fork():
            return None
        stop = self._stop()._replace(continued=continued, planning=planning, waiting=waiting)
        due = self._decide(*spans.consider(self.session, stop, limits))
        if due and will_fork:
            self._put_up(os.urandom(4).hex(), "background")
        elif due:
            return self.offer("auto", guard="capture")
        return None

    def consider_idle(self) -> None:
        """Put a span up for a fork, if one is due now that the person has gone quiet."""
        limits = self.workspace.settings.capture
        if self._is_forking() or not self._can_afford_fork():
            return
        if self._decide(*spans.consider_idle(self.session, self._stop(), limits)):
            self._put_up(os.urandom(4).hex(), "idle")

    def _can_afford_fork(self) -> bool:
        earlier = state.spans_of(self.db, self.session.id)
        return spans.can_afford_fork(self.session, earlier, self.workspace.settings.capture)

    def _decide(self, session: Session, is_due: bool) -> bool:
        """Go by a decision, unless it is to ask a model that has no tool to save with."""
        if is_due and session.host == "claude-code":
            from afterword.sessions.claude_code_settings import Settings  # most stops are spared this

            environment = self.workspace.environment
            project = environment.get("CLAUDE_PROJECT_DIR") or str(self.workspace.checkout.root)
            if any(Settings(project, environment).against_tools()):
                return False
        self.session = session
        return is_due

    def _stop(self) -> spans.Stop:
        offers = state.quiet_captures_today(self.db)
        return spans.Stop(
            self.now,
            offers_today=len(offers),
            latest_offer_at=max(offers, default=None),
            seconds_left_today=clock.start_of_day(self.now) + clock.DAY - self.now,
            rate_limited_at=state.rate_limited_at(self.db, self.session.host),
        )

    @property
    def fork(self) -> Span | None:
        """The span that is up for a fork. It outlasts its turn, so it is never the session's `span`."""
        return state.open_fork(self.db, self.session.id)

    def claim_fork(self) -> Span | None:
        """Return the span that is up for a fork, to the first who asks."""
        span = self.fork
        if span is None or span.token == self.session.forked:
            return None
        self.set(forked=span.token)
        return span

    def lapse_fork(self, *, excused: bool) -> None:
        if span := self.fork:
            self.session, span = spans.lapse(self.session, span, excused=excused)
            state.put_span(self.db, span)

    def _is_forking(self) -> bool:
        """Say whether a fork may still answer, having given up one that is lost."""
        fork = self.fork
        if fork and spans.is_lost(self.session, fork, self.now):
            self.lapse_fork(excused=False)
            return False
        return fork is not None

    def end(self) -> Span | None:
        """Close the session, and claim and return its uncaptured work if that is enough for a capture or a trace."""
        self.lapse(excused=False)
        self.lapse_fork(excused=True)
        for name in ("tally", "hush", "asking", "subagents"):
            set_flag(self.workspace.home, self.session.id, name, False)
        self.set(ended_at=self.now, guard="", tally_read=0)
        session, limits = self.session, self.workspace.settings.capture
        enough = session.activity - session.saved_upto >= min(limits.threshold, limits.after_exit_threshold)
        if not enough or not limits.enabled or session.is_paused:
            return None
        span = self.offer("trace")._replace(transcript_offset=session.saved_offset)
        state.put_span(self.db, span)
        # Claimed now, so that a resume does not offer it again. `saved_at` moves when it has been written.
        self.session = spans.saved(self.session, span.upto, 0.0, transcript_size(session))
        return span


@contextmanager
def tracking(workspace: Workspace, id: str, host: str, *, move: bool = True) -> Iterator[Tracker]:
    """Open a session for changes, and store them at the end of the block.

    A session is created at its first event of any kind, because the plugin may be turned on in mid-session.
    """
    db, now = workspace.db, clock.now()
    folder = encoding.storable(workspace.checkout.folder)
    state.store_logged_pauses(db)
    with db.transaction():
        session = state.get(db, id) or Session(
            id, host, workspace.project, folder, now, now, began_at=now, package=workspace.checkout.package
        )
        tracker = Tracker(workspace, session._replace(seen_at=now))
        if move:  # a subagent may be in a worktree of its own
            tracker.set(folder=folder, project=workspace.project)
        if move and session.project != workspace.project:
            tracker.moved_from = session.folder
            tracker.set(package=workspace.checkout.package)
        tracker.read_tally()
        if session.guard and not spans.within(session.guard_at, workspace.settings.capture.guard_seconds, clock.now()):
            tracker.set(guard="")
        yield tracker
        state.put(db, tracker.session)
        if (tracker.session.paused_at, tracker.session.pauses) != (session.paused_at, session.pauses):
            state.log_pauses(db, tracker.session)
        set_flag(workspace.home, id, "guard", bool(tracker.session.guard))


def set_flag(home: Home, session: str, name: str, on: bool) -> None:
    """Make or remove one of a session's flag files, which the shell can test and which need no write lock.

    `guard` sends every tool call to Python, and `hush` every displayed message.
    """
    if on:
        home.folder("live")
        home.live(session, name).touch()
    else:
        home.live(session, name).unlink(missing_ok=True)
