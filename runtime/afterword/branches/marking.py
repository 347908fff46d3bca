"""Keeping, at each write on a branch, what will later show whether its work has landed."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from afterword.repo.checkout import is_commit
from afterword.repo.history import Unknown
from afterword.repo.sighting import Sighting, Work
from afterword.scope import arrival, branch_records, known_branches, location
from afterword.scope.known_branches import Branch
from afterword.sessions import activity
from afterword.store import new_id
from afterword.workspace import Workspace


def note_branch(
    workspace: Workspace, files: Iterable[str] = (), about: str = "", *, dry_run: bool = False
) -> dict[str, Any]:
    """Note the branch as it is now, and return the fields that put a record on it. The write is `about` a text."""
    name = location.branch(workspace)
    if not name:
        return {}
    known = known_branches.living(workspace.db, workspace.project, name) or Branch(new_id(), name)
    work = Work("", {})
    if not dry_run:
        with suppress(Unknown):
            known, work = _as_checked_out(workspace, known, files, about)
        known_branches.put(workspace.db, workspace.project, known_branches.as_this_clones(workspace, known))
    fields = {"branch": name, "work": work.detail, "uncommitted": work.is_uncommitted or bool(known.landed_on)}
    return {field: value for field, value in fields.items() if value}


def _as_checked_out(workspace: Workspace, branch: Branch, files: Iterable[str], about: str) -> tuple[Branch, Work]:
    """Return the branch with a fresh sighting, and what has been done on it since the last save."""
    git, session = location.history(workspace), workspace.origin.get("session", "")
    if not git.tips(branch.name):  # it has no commit yet
        return branch, Work("", {})
    is_ours = branch.repository == workspace.checkout.disk_mark()
    seen = git.sight(branch.name, branch.seen if is_ours else Sighting())
    if not branch.checked:
        landed_on = arrival.seek(git, branch.name, seen, [], is_gone=False).trunk
        branch = branch._replace(landed_on=landed_on, checked=git.trunks_mark)
    edited = activity.since(workspace.db, session, "edit", 0, 200)
    uncommitted = git.uncommitted(edited, [workspace.checkout.relative(file) for file in files], about)
    held = branch_records.records_by_branch(workspace)[branch.name]
    saved_at = dict.fromkeys(record.origin.get("commit", "") for record in held if record.kind != "handoff")
    earlier = [commit for commit in saved_at if is_commit(commit) and commit != seen.tip][-20:]
    start = [seen.start] if seen.start != seen.tip or not seen.work else []
    # Finding where it left a trunk is slow if that was long ago, and needless if it has only been committed to.
    if uncommitted or branch.landed_on:
        base = ""
    elif start and (log := git.log_of(branch.name)).positions(branch.name) == [*start, *log.made_on(branch.name)]:
        base = seen.start
    else:
        base = git.fork(seen.tip, git.trunk_tips) or git.parent(seen.start)
    return branch._replace(seen=seen), git.work(uncommitted, base, [*start, *earlier])
