"""Sorting out what store format 1 saved on branches, when every fact held for the whole project.

Where a branch's fact closed the trunk's and never landed, the trunk's holds again. A living branch also gets its other
facts to itself. A deleted one does not, since it may have been merged in a way that has left no trace.
"""

from collections import defaultdict

from afterword import clock
from afterword.branches import landing
from afterword.repo.history import History
from afterword.repo.sighting import Sighting
from afterword.scope import arrival, branch_records, known_branches
from afterword.scope.known_branches import Branch
from afterword.store import changes, new_id, records
from afterword.store.changes import Change, Changeset
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import facts


def sort_out(workspace: Workspace, git: History) -> None:
    """Sort out the saves that the migration queued.

    It writes one changeset for each branch, latest first, so that it can go on later if git runs out of time.
    """
    db, project = workspace.db, workspace.project
    clause = "WHERE id IN (SELECT changeset FROM format_one_saves WHERE project = ?) ORDER BY seq"
    queued = changes.select(db, clause, [project])
    by_branch: dict[str, list[Changeset]] = defaultdict(list)
    for save in queued:
        if not save.undone_by and not git.is_trunk(save.origin["branch"]):
            by_branch[save.origin["branch"]].append(save)
    for name in sorted(by_branch, key=lambda name: -by_branch[name][-1].seq):
        _sort_out_branch(workspace, git, name, by_branch[name])
    if queued:
        db.execute("DELETE FROM format_one_saves WHERE project = ?", [project])


def _sort_out_branch(workspace: Workspace, git: History, name: str, saves: list[Changeset]) -> None:
    db, project, ids = workspace.db, workspace.project, {save.id for save in saves}
    last, is_gone = saves[-1].origin.get("commit", ""), not git.tips(name)
    was_its_own = not git.is_ancestor(last, git.trunk_tips) or git.came_by_a_merge(last)
    seen = Sighting(tip=last, work=last if was_its_own else "")
    seen = git.last_sight(name, seen) if is_gone else git.sight(name, seen)
    touched = [row for row in changes.facts_touched(db, list(ids)) if row.project == project]
    own = {row.id for row in touched if row.changeset in ids}
    found = arrival.seek(git, name, seen, _believed(workspace, touched, own), is_gone=is_gone)
    known = known_branches.living(db, project, name) or Branch(new_id(), name, seen)
    if is_gone or name in git.local:
        known = known_branches.as_this_clones(workspace, known)

    with Change(db, project, "upgrade", {"branch": name}).applying() as change:
        if not db.value("SELECT 1 FROM format_one_saves WHERE changeset = ?", [saves[-1].id]):
            return  # another process has got there first
        db.execute_many("DELETE FROM format_one_saves WHERE changeset = ?", [(id,) for id in ids])
        if found.trunk:
            known_branches.put(db, project, known._replace(landed_on=found.trunk, landed_at=db.now()))
            return
        # One that was since confirmed or restated on another branch has been vouched for there.
        theirs = [fact for fact in _believed(workspace, touched, own) if fact.origin.get("branch") == name]
        theirs = [fact for fact in theirs if fact.id not in {landed.id for landed in found.landed}]
        others = _believed(workspace, touched, {row.id for row in touched} - own)
        closed = [fact for fact in others if fact.changeset in ids and fact.has_ended]
        _separate(change, name, theirs, closed, is_gone=is_gone)
        if is_gone and change.counts:
            landing.set_aside(change, [one for one in branch_records.held(db, project) if one.branch == name], known.id)
            known = known._replace(gone_at=clock.now())
        known_branches.put(db, project, known)
        change.text = f"{name} has not landed: {change.tally}"


def _believed(workspace: Workspace, rows: list[Record], ids: set[str]) -> list[Record]:
    """Return what is now believed of those of these versions that have one of the ids."""
    found = (records.get(workspace.db, row.id) for row in rows if row.id in ids)
    return [record for record in found if record]


def _separate(change: Change, name: str, theirs: list[Record], closed: list[Record], *, is_gone: bool) -> None:
    """Move the branch's facts onto it, and reopen the trunk's facts that it closed."""
    hides: dict[str, list[str]] = defaultdict(list)
    reopened = []
    for old in closed:
        holder = records.successor(change.db, old._replace(status="active"))
        if holder is None or holder in theirs:  # else the trunk has had a newer value since
            reopened.append(old)
            for later in _after(old, theirs):
                hides[later.id].append(old.id)
            if holder is None:
                facts.retire_on_branch(change, {"branch": name}, [old.id], old.reason)
    for fact in theirs:
        if fact.id in hides or (not is_gone and fact.kind in ("fact", "decision")):
            change.restate(fact, "moved", branch=name, hides=hides.get(fact.id))
    for old in reopened:
        change.restate(old, "restored", reason=None, status="active", valid_to=None)


def _after(old: Record, theirs: list[Record]) -> list[Record]:
    """Return the branch's versions that followed on from a fact."""
    found, ids = [], {old.id}
    for fact in theirs:
        if fact.supersedes in ids or (old.key and fact.key == old.key and fact.doc > old.doc):
            found.append(fact)
            ids.add(fact.id)
    return found
