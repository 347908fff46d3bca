"""The sleep cycle with no server around it, for `afterword engine`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing

from afterword.home import Home
from afterword.sleep import cycle, scheduler
from afterword.sleep.cycle import Pass
from afterword.store import projects
from afterword.store.database import Database
from afterword.workspace import Workspace


class Engine:
    """Runs for one folder's project, or for all if `folder` is None. `on_pass` gets a project's name and its pass."""

    def __init__(self, home: Home, folder: str | None, on_pass: Callable[[str, Pass], None]) -> None:
        self._home, self._folder, self._on_pass = home, folder, on_pass

    def check(self) -> None:
        """Raise for a bad setting or a broken store, which the running cycle would only report."""
        for _ in self._checked():
            pass

    def run_once(self) -> bool:
        """Do the upkeep alone, and return whether all of it went well."""
        went_well = True
        for workspace in self._checked():
            done = cycle.run(workspace, distill=False)
            self._tell(workspace, done)
            went_well = went_well and not done.problems
        return went_well

    def run(self, *, idle: float | None, every: float | None, distill: bool, on_problem: Callable[[str], None]) -> None:
        """Run until interrupted. `idle` and `every` are seconds, and go before each project's settings."""
        scheduler.Scheduler(
            self._home,
            self._workspaces,
            idle=idle,
            every=every,
            distill=distill,
            on_pass=self._tell,
            on_problem=on_problem,
        ).run(threading.Event())

    def _checked(self) -> Iterator[Workspace]:
        with closing(self._open()) as db:
            for workspace in self._workspaces(db):
                _ = workspace.settings
                yield workspace

    def _open(self) -> Database:
        if self._folder is None:
            return Database(self._home)
        return Workspace.open(self._folder, self._home).db  # this registers the project, if it is new

    def _workspaces(self, db: Database) -> list[Workspace]:
        return scheduler.of_every_project(db) if self._folder is None else scheduler.of_folders(db, [self._folder])

    def _tell(self, workspace: Workspace, done: Pass) -> None:
        self._on_pass(projects.get(workspace.db, workspace.project).name, done)
