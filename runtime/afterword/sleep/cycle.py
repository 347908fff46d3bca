"""One pass: a backup, distillation if the person has opted in, and upkeep."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterword import background_sync, clock, config, refresh, system
from afterword.errors import Refused
from afterword.index import maintenance
from afterword.privacy import backups, purge
from afterword.sessions import consent, state, texts, writing
from afterword.sleep import digests, queries, steps
from afterword.sleep.facts import Distillation
from afterword.sleep.steps import Step
from afterword.store import changes, keywords, projects, records
from afterword.store.changes import Change
from afterword.workspace import Workspace


@dataclass
class Pass:
    """What a pass did, or in a dry run would do. `problems` name the parts that failed; the others still ran."""

    dry_run: bool = False
    steps: list[Step] = field(default_factory=list)
    changeset: str | None = None
    backup: Path | None = None
    pruned: int = 0
    problems: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        shown = {"steps": [step.to_dict() for step in self.steps], "backup": self.backup and str(self.backup)}
        return vars(self) | shown


def run(workspace: Workspace, *, dry_run: bool = False, distill: bool = True) -> Pass:
    """Run a pass now. It waits for a reindex or another pass, in any process, to end."""
    workspace.switch.require_on()
    if dry_run:
        return Pass(dry_run=True, steps=_resolve(workspace)[0] if distill else [])
    if writing.is_previewing(state.get(workspace.db, workspace.origin.get("session", ""))):
        raise Refused("This is a preview, so nothing was written.")
    with system.Lock(workspace.home.maintenance_lock):
        return run_locked(workspace, distill=distill)


def run_locked(workspace: Workspace, *, distill: bool) -> Pass:
    """Run a pass, for a caller that holds the maintenance lock."""
    db, settings, done = workspace.db, workspace.settings.sleep, Pass()
    began = queries.PassStart(clock.now(), queries.activity_mark(db, workspace.project))
    with _reported(workspace, done, "Finishing a purge"):
        maintenance.erase(db, purge.erase(db).docs)
    with _reported(workspace, done, "The daily backup"):
        done.backup = backups.make_daily(db, config.load(workspace.home.config).sleep.backups)
    with _reported(workspace, done, "Following branches and shared files"):
        refresh.refresh(workspace, "briefing", seconds=refresh.AT_LEISURE)
    if distill and settings.distill:
        with _reported(workspace, done, "Distillation"):
            _distill(workspace, done)
    with _reported(workspace, done, "Upkeep of the keyword index"):
        for _ in keywords.merge_segments(db):
            changes.give_way(db)
    with _reported(workspace, done, "Upkeep of the vector index"):
        maintenance.upkeep(workspace)
    with _reported(workspace, done, "Pruning"):
        done.pruned = _prune_records(workspace) + _prune_files(workspace)
    queries.put_last_pass(db, workspace.project, began, is_whole=distill)
    background_sync.start(workspace.home)
    return done


@contextmanager
def _reported(workspace: Workspace, done: Pass, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        done.problems.append(workspace.home.report_problem(doing, error))


def _resolve(workspace: Workspace) -> tuple[list[Step], dict[str, int]]:
    """Return the steps, and the watermarks that will hold once they are written."""
    db, settings = workspace.db, workspace.settings.sleep
    watermarks = queries.watermarks(db, workspace.project)
    if not settings.distill:
        return [], watermarks
    found = []
    if records.count(db, workspace.project, "fact") > settings.warm_budget:
        distillation = Distillation(workspace, watermarks)
        found, watermarks = distillation.steps(), distillation.watermarks
    return found + digests.resolve(workspace), watermarks


def _distill(workspace: Workspace, done: Pass) -> None:
    resolved, watermarks = _resolve(workspace)
    if workspace.settings.sleep.model_digests:
        others = [step for step in resolved if step.action != "digest"]
        resolved = others + digests.reword(workspace, resolved[len(others) :])
    id = steps.stable_id([(step.action, [(row.id, row.seq) for row in step.sources]) for step in resolved])
    change = Change(workspace.db, workspace.project, "sleep", {}, id)

    def write(step: Step) -> None:
        if steps.write(change, step):
            done.steps.append(step)
            done.changeset = change.id

    changes.apply_in_batches(change, resolved, write)
    if len(done.steps) == len(resolved):  # else the next pass looks at the overtaken ones again
        queries.put_watermarks(workspace.db, workspace.project, watermarks)


def _prune_records(workspace: Workspace) -> int:
    """Prune every project, each by its own settings, because one that is never opened again gets no pass."""
    db = workspace.db
    pruned = consent.prune(db)
    for project in projects.every(db):
        is_this = project.id == workspace.project
        folders = map(Path, projects.folders(db, project.id))
        settings = workspace.settings if is_this else config.load(workspace.home.config, *folders)
        before = clock.now() - settings.sleep.activity_days * clock.DAY
        pruned += queries.prune_activity(db, project.id, before) + texts.prune(db, project.id, before)
    return pruned


def _prune_files(workspace: Workspace) -> int:
    """Remove what killed processes leave: a session's small files, and half a backup."""
    home, now = workspace.home.path, clock.now()
    before = now - workspace.settings.sleep.activity_days * clock.DAY

    def is_abandoned(file: Path) -> bool:
        session = state.get(workspace.db, file.stem)
        return max(file.stat().st_mtime, session.seen_at if session else 0) < before

    live, drafts = list(home.glob("live/*.*")), list(home.glob("backups/.*.db.*"))
    return _remove(live, is_abandoned) + _remove(drafts, lambda file: file.stat().st_mtime < now - clock.HOUR)


def _remove(files: list[Path], is_old: Callable[[Path], bool]) -> int:
    removed = 0
    for file in files:
        try:
            if is_old(file):
                file.unlink()
                removed += 1
        except FileNotFoundError:  # its own process has just removed it
            continue
    return removed
