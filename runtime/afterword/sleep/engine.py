"""The sleep cycle with no server around it, and how far a project is from needing distillation."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from afterword.home import Home
from afterword.sleep import cycle, queries, scheduler
from afterword.sleep.cycle import Pass
from afterword.sleep.steps import Step
from afterword.store import projects, records
from afterword.store.database import Database
from afterword.workspace import Workspace

__all__ = ["Backlog", "Engine", "Pass", "Step", "backlog"]


class Backlog(NamedTuple):
    """Distillation has work once a count is over its budget."""

    facts: int
    fact_budget: int
    entries: int  # of the journal, that no digest covers
    entry_budget: int


def backlog(workspace: Workspace) -> Backlog | None:
    """None while distillation is off."""
    db, settings = workspace.db, workspace.settings.sleep
    if not settings.distill:
        return None
    facts, entries = records.count(db, workspace.project, "fact"), queries.undigested(db, workspace.project)
    return Backlog(facts, settings.warm_budget, entries, settings.journal_budget)


class Engine:
    """For one folder's project, or for all if `folder` is None. `on_pass` is given a project's name and its pass."""

    def __init__(self, home: Home, folder: str | None, on_pass: Callable[[str, Pass], None]) -> None:
        self._home, self._folder, self._on_pass = home, folder, on_pass

    def check(self) -> None:
        """Raises for a bad setting or a broken store, which the running cycle would only report."""
        for _ in self._checked():
            pass

    def run_once(self) -> bool:
        """Upkeep alone. Returns whether all of it went well."""
        went_well = True
        for workspace in self._checked():
            self._tell(workspace, done := cycle.run(workspace, distill=False))
            went_well = went_well and not done.problems
        return went_well

    def run(self, *, idle: float | None, every: float | None, distill: bool, on_problem: Callable[[str], None]) -> None:
        """Until it is interrupted. `idle` and `every` are seconds, and go before each project's settings."""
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
        # Opening a folder registers its project, if that is new.
        with closing(
            Database(self._home) if self._folder is None else Workspace.open(self._folder, self._home).db
        ) as db:
            for workspace in self._workspaces(db):
                _ = workspace.settings
                yield workspace

    def _workspaces(self, db: Database) -> list[Workspace]:
        return scheduler.of_every_project(db) if self._folder is None else scheduler.of_folders(db, [self._folder])

    def _tell(self, workspace: Workspace, done: Pass) -> None:
        self._on_pass(projects.get(workspace.db, workspace.project).name, done)
