"""Keeping, at each write on a branch, what will later show whether its work has landed."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from afterword.branches import proof, watched
from afterword.repo.history import Unknown
from afterword.repo.sighting import Sighting
from afterword.scope import branch_records, location
from afterword.scope.branch_records import Branch
from afterword.sessions import activity
from afterword.store import records
from afterword.workspace import Workspace


def note_branch(workspace: Workspace, files: Iterable[str] = (), *, dry_run: bool = False) -> dict[str, Any]:
    """Note the branch as it is now, and return the fields that put a record on it. The write names `files`."""
    name = location.branch(workspace)
    if not name:
        return {}
    known = branch_records.living(workspace.db, workspace.project, name) or Branch(records.new_id(), name)
    is_uncommitted = False
    if not dry_run:
        with suppress(Unknown):
            known, is_uncommitted = _as_checked_out(workspace, known, files)
        branch_records.put(workspace.db, workspace.project, watched.as_this_clones(workspace, known))
    if is_uncommitted or known.landed_on:
        return {"branch": name, "uncommitted": True}
    return {"branch": name}


def _as_checked_out(workspace: Workspace, branch: Branch, files: Iterable[str]) -> tuple[Branch, bool]:
    """Return the branch with a fresh sighting, and whether any of the session's work on it is uncommitted."""
    git, session = location.history(workspace), workspace.origin.get("session", "")
    if not git.tips(branch.name):  # it has no commit yet
        return branch, False
    is_ours = branch.repository == workspace.checkout.disk_mark()
    seen = git.sight(branch.name, branch.seen if is_ours else Sighting())
    landed_on = branch.landed_on
    if not branch.checked:
        landed_on = proof.seek(git, branch.name, seen, [], is_gone=False).trunk
    edited = activity.since(workspace.db, session, "edit", 0, 200)
    seen, is_uncommitted = git.with_working_tree(seen, edited, [workspace.checkout.relative(file) for file in files])
    return branch._replace(seen=seen, landed_on=landed_on), is_uncommitted
