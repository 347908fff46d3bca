"""When a pass runs. The MCP server keeps a `Scheduler` on a thread, and `afterword engine` runs one alone."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from afterword import clock, system
from afterword.errors import InvalidInput
from afterword.home import Home
from afterword.repo.checkout import Checkout
from afterword.sleep import queries
from afterword.store import projects
from afterword.store.database import Database
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.sleep.cycle import Pass

Workspaces = Callable[[Database], list[Workspace]]

_FIRST_LOOK_SECONDS = 2.0  # the server's start has the processor to itself
_LONGEST_WAIT = 30.0


class Scheduler:
    """It runs passes when they are due. A project is idle while its activity mark stands still."""

    def __init__(
        self,
        home: Home,
        workspaces: Workspaces,
        *,
        idle: float | None = None,
        every: float | None = None,
        distill: bool = True,
        on_pass: Callable[[Workspace, "Pass"], None] = lambda workspace, done: None,
        on_problem: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._home, self._workspaces, self._on_pass, self._on_problem = home, workspaces, on_pass, on_problem
        self._idle, self._every, self._distill = idle, every, distill
        self._seen: dict[str, tuple[object, float]] = {}
        self._reported: set[str] = set()

    def run(self, stop: threading.Event, first_wait: float = 0.0) -> None:
        wait = first_wait
        while not stop.wait(wait):
            wait = self.tick()

    def tick(self) -> float:
        """Run the passes that are due, and return the seconds until the next look. It never raises."""
        wait = _LONGEST_WAIT
        with self._contained(), closing(Database(self._home)) as db:
            for workspace in self._workspaces(db):
                with self._contained():
                    wait = min(wait, min(self._periods(workspace)) / 4)
                    if self._is_due(workspace):
                        self._pass(workspace)
        return wait

    def _periods(self, workspace: Workspace) -> tuple[float, float]:
        settings = workspace.settings.sleep
        return self._idle or settings.idle_seconds, self._every or settings.every_seconds

    def _is_due(self, workspace: Workspace) -> bool:
        db, project = workspace.db, workspace.project
        idle, every = self._periods(workspace)
        mark = queries.activity_mark(db, project)
        if project not in self._seen or self._seen[project][0] != mark:
            self._seen[project] = mark, time.monotonic()
        last = queries.last_pass(db, project, is_whole=self._distill)
        since = last.at if last else queries.first_written_at(db, project)
        # A pass dated far ahead means that the clock was wrong, and waiting for that date would stop the cycle.
        is_overdue = since is not None and abs(clock.now() - since) >= every
        has_news = last is None or mark != last.activity
        return is_overdue or (has_news and time.monotonic() - self._seen[project][1] >= idle)

    def _pass(self, workspace: Workspace) -> None:
        from afterword.sleep import cycle  # the server's start does not wait for all that a pass needs

        try:
            with system.Lock(self._home.maintenance_lock, seconds=0):
                if self._is_due(workspace):  # unless another process has just run it
                    self._on_pass(workspace, cycle.run_locked(workspace, distill=self._distill))
        except system.LockBusy:
            return

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """Report a lasting fault, such as a bad setting, once and not at every look."""
        try:
            yield
        except Exception as error:
            if repr(error) not in self._reported:
                self._reported.add(repr(error))
                self._on_problem(self._home.report_problem("The sleep cycle", error))


def of_folders(db: Database, folders: Collection[str]) -> list[Workspace]:
    """Return a workspace for each known project that is on. A folder may be gone, or be no project's."""
    found = {}
    for checkout in filter(None, map(_checkout, list(folders))):
        mark = ("disk", checkout.disk_mark()) if checkout.git_dir else ("path", str(checkout.root))
        if project := projects.match(db, [mark]):
            found[project] = Workspace(db, checkout, project=project)
    return [workspace for workspace in found.values() if not workspace.switch.off_by()]


def of_every_project(db: Database) -> list[Workspace]:
    """Return a workspace for every project that is on, also if its folder is gone or on another machine."""
    every = (Workspace(db, _checkout(one.folder) or Checkout("/"), project=one.id) for one in projects.every(db))
    return [workspace for workspace in every if not workspace.switch.off_by()]


def _checkout(folder: str) -> Checkout | None:
    try:
        return Checkout(folder) if folder else None
    except InvalidInput:
        return None


@contextmanager
def running(home: Home, folders: Callable[[], Collection[str]]) -> Iterator[None]:
    """Run the cycle on a thread that nothing waits for. A pass that is cut short leaves only whole steps."""
    stop = threading.Event()
    scheduler = Scheduler(home, lambda db: of_folders(db, folders()))
    try:
        threading.Thread(target=scheduler.run, args=(stop, _FIRST_LOOK_SECONDS), name="sleep", daemon=True).start()
    except RuntimeError as error:  # the system has no thread to give
        home.report_problem("The sleep cycle", error)
    try:
        yield
    finally:
        stop.set()
