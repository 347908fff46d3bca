"""Taking a changeset back: who may, and what has to follow in projects and in sync."""

from collections.abc import Callable

from afterword.merge import merging
from afterword.projects import moves
from afterword.store import USER, changes, projects, records
from afterword.store.changes import Change, Changeset
from afterword.workspace import Workspace
from afterword.write import priorities, review


def take_back(workspace: Workspace, change: Change, target: Changeset, require_person: Callable[[str], None]) -> None:
    """Undo `target` as part of `change`. `require_person` is called with each step that an agent may not take."""
    db = workspace.db
    if changes.touches(db, target, review.REVIEWED, ["active", "rejected"]):
        require_person("undo a decision about a rule or a skill")
    is_anothers = target.origin.get("session", "") != change.origin.get("session", "")
    if is_anothers and changes.touches(db, target, review.REVIEWED, ["pending"]):
        require_person("take back a rule or a skill that someone else proposed")
    if moves.rearranged_projects(db, target):
        require_person("rearrange projects")
    moved = moves.take_back(change, target)
    changes.undo(change, target, (workspace.settings.save.priorities_key, priorities.BACKLOG))
    if _widens_an_audience(change):
        require_person("share what is private, even by an undo")
    if change.counts.get(("changed", "project")):
        workspace.project = projects.identify(db, workspace.checkout, learn=True)
        moves.file_under(change, workspace.project)
        change.text = change.text or f"took back: {target.text}"
    if moved:
        moves.restore_each_side(change, moved)
    merging.after_undo(change, workspace.settings)


def _widens_an_audience(change: Change) -> bool:
    """Say whether an undo has given a record to a team, or to every project, that did not have it just before."""
    taken_back = {row.id: row for row in records.select(change.db, "WHERE retracted_by = ?", [change.id])}
    for restored in records.select(change.db, "WHERE changeset = ?", [change.id]):
        before = taken_back.get(restored.id) or taken_back.get(restored.supersedes or "")
        if before is None:
            continue
        if restored.audience and restored.audience != before.audience:
            return True
        if restored.project == USER and before.project != USER:
            return True
    return False
