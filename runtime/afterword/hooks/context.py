"""What every handler of an event needs: the store, the host, the project and the session."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from afterword.hooks.events import Event, Host
from afterword.repo.checkout import Checkout
from afterword.sessions import state, tracker
from afterword.sessions.state import Session
from afterword.sessions.tracker import Tracker
from afterword.store.database import Database
from afterword.switch import is_still_off, mark_opted_out
from afterword.workspace import Workspace


class HookContext:
    """An event, with its host and its project's workspace."""

    def __init__(self, db: Database, host: Host, event: Event, environment: Mapping[str, str]) -> None:
        self.db, self.host, self.event = db, host, event
        origin = {"host": host.name, "session": event.session}
        is_start = event.kind == "start"
        self.workspace = Workspace(db, _checkout(db, event), learn=is_start, origin=origin, environment=environment)
        if is_start:
            self.refresh("open")

    def refresh(self, occasion: Literal["open", "search"], other: Workspace | None = None) -> None:
        from afterword.refresh import refresh  # which a stop does without

        refresh(other or self.workspace, occasion)

    @property
    def can_write(self) -> bool:
        """Say whether bookkeeping is stored. It is skipped while another process's long write holds the store."""
        return not self.db.is_only_reading

    @property
    def is_persons_word(self) -> bool:
        """Say whether a person typed this. An agent can start a headless run, and give it any prompt."""
        event = self.event
        is_seen = event.can_ask or not self.host.checks_typing
        return event.typed and is_seen and not (event.headless or event.subagent)

    @contextmanager
    def tracking(self) -> Iterator[Tracker]:
        """Open the event's session for changes, with what the event itself says about it."""
        event = self.event
        was_off = is_still_off(self.db.home, event.session)
        with tracker.tracking(self.workspace, event.session, self.host.name, move=not event.subagent) as tracked:
            if tracked.moved_from and self.can_write:
                from afterword.scope import neighbours

                neighbours.note_visit(self.workspace, tracked.moved_from)
                self.set_flag("unbriefed", True)
            tracked.set(headless=event.headless, transcript=event.transcript or tracked.session.transcript)
            if event.kind in ("start", "prompt") or not tracked.session.host_pid:
                tracked.set(host_pid=event.host_pid)
            if event.kind in ("start", "prompt"):
                tracked.set(ended_at=None)
            if was_off:
                tracked.keep_out_all_so_far()
            yield tracked
        if was_off and event.kind != "command":  # Codex sends the commands of a session that is off, for its resume
            mark_opted_out(self.db.home, event.session, still_off=False)

    def track(self) -> Session:
        """Note that the session was seen, and return it."""
        with self.tracking() as tracked:
            return tracked.session

    def has_flag(self, name: str) -> bool:
        return self.db.home.live(self.event.session, name).exists()

    def set_flag(self, name: str, on: bool) -> None:
        tracker.set_flag(self.db.home, self.event.session, name, on)

    def say(self, template: str, **values: object) -> str:
        """Render a template for this host."""
        from afterword import rendering  # most stops say nothing

        return rendering.render(self.workspace.home, template, **{"host": self.host.name, **values})


def _checkout(db: Database, event: Event) -> Checkout:
    """Choose the agent's current folder, unless it has wandered out of the project that the session belongs to."""
    session = state.get(db, event.session) if event.is_away else None
    folder = session.folder if session and os.path.isdir(session.folder) else event.project_folder
    if folder == event.folder or not os.path.isdir(folder):
        return Checkout(event.folder)
    start = Checkout(folder)
    if not os.path.isdir(event.folder):
        return start
    here = Checkout(event.folder)
    return here if here.common_dir and here.common_dir == start.common_dir else start
