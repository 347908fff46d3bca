"""What every handler of an event needs: the store, the host, the project and the session."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from afterword.hooks.events import Event, Host
from afterword.repo.checkout import Checkout
from afterword.sessions import tracker
from afterword.sessions.opting_out import is_still_off, mark_opted_out
from afterword.sessions.tracker import Tracker
from afterword.store.database import Database
from afterword.workspace import Workspace


class HookContext:
    """An event, with its host and its project's workspace."""

    def __init__(self, db: Database, host: Host, event: Event, environment: Mapping[str, str]) -> None:
        self.db, self.host, self.event = db, host, event
        origin = {"host": host.name, "session": event.session}
        self.workspace = Workspace(
            db, _checkout(event), learn=event.kind == "start", origin=origin, environment=environment
        )

    @property
    def is_persons_word(self) -> bool:
        """An agent can start a headless run, and give it any prompt."""
        event = self.event
        is_seen = event.can_ask or not self.host.checks_typing
        return event.typed and is_seen and not (event.headless or event.subagent)

    @contextmanager
    def tracking(self) -> Iterator[Tracker]:
        event = self.event
        was_off = is_still_off(self.db.home, event.session)
        with tracker.tracking(self.workspace, event.session, self.host.name, move=not event.subagent) as tracked:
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

    def notice_merges(self) -> None:
        from afterword.branches import noticing

        noticing.notice_if_moved(self.workspace)

    def say(self, template: str, **values: object) -> str:
        from afterword import rendering

        return rendering.render(self.workspace.home, template, **{"host": self.host.name, **values})


def _checkout(event: Event) -> Checkout:
    """The agent's current folder, unless it has wandered out of the project that the session belongs to."""
    folders = [folder for folder in (event.folder, event.project_folder) if os.path.isdir(folder)] or [event.folder]
    here = Checkout(folders[0])
    start = here if folders[-1] == folders[0] else Checkout(folders[-1])
    return here if here.common_dir and here.common_dir == start.common_dir else start
