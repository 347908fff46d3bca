"""Where a workspace is: its branch, its package, and which other branches' facts hold there."""

from contextlib import suppress
from typing import TYPE_CHECKING

from afterword.repo.checkout import is_named_trunk
from afterword.repo.sighting import Sighting
from afterword.scope import branch_records
from afterword.scope.visibility import Place
from afterword.sessions import state
from afterword.store.records import Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.repo.history import History

_SECONDS = 1.0  # for git
_ANSWERS_KEPT = 50
_inherited: dict[object, tuple[int, ...]] = {}  # the latest answers, so that a server does not ask git at each prompt


def place(workspace: Workspace) -> Place:
    """Work out a workspace's place. On a trunk of the usual name, that runs no program."""
    here = Place(workspace.project, branch(workspace), package(workspace), clone=workspace.clone)
    if not here.branch:
        return here
    on_branches = branch_records.held(workspace.db, workspace.project)
    others = [record for record in on_branches if record.branch != here.branch and record.kind != "handoff"]
    if not others:
        return here
    from afterword.repo.history import Unknown

    question = (str(workspace.db.home.path), here, workspace.checkout.head(), *((one.seq, one.id) for one in others))
    docs = _inherited.get(question)
    if docs is None:
        try:
            docs = tuple(record.doc for record in _inherited_from(workspace, here.branch, others))
        except Unknown:
            return here
        if len(_inherited) > _ANSWERS_KEPT:
            _inherited.clear()
        _inherited[question] = docs
    return here._replace(inherited=docs)


def branch(workspace: Workspace) -> str:
    """Return the line of work, or nothing on a trunk."""
    name = workspace.checkout.line_of_work
    if is_named_trunk(name, workspace.settings.branches.trunks):
        return ""
    from afterword.repo.history import Unknown

    with suppress(Unknown):
        return "" if history(workspace).is_trunk(name) else name
    return name


def package(workspace: Workspace) -> str:
    """Return the package that the session began in. An agent's `cd` does not change whom it is working for."""
    session = state.get(workspace.db, workspace.origin.get("session", ""))
    if session and session.package is not None and session.project == workspace.project:
        return session.package
    return workspace.checkout.package


def history(workspace: Workspace, seconds: float = 5.0) -> "History":
    from afterword.repo.history import History

    return History(workspace.checkout, workspace.settings.branches.trunks, seconds)


def _inherited_from(workspace: Workspace, name: str, others: list[Record]) -> list[Record]:
    """Return those of other branches' records that hold on the named branch."""
    git, found = history(workspace, _SECONDS), []
    tips = git.tips(name)
    if not tips:
        return []
    known = {one.name: one.seen for one in branch_records.every(workspace.db, workspace.project) if one.gone_at is None}
    mine, cuts = git.unmerged(tips[0]), _cuts(git, name)
    for other in dict.fromkeys(record.branch for record in others):
        seen, theirs = known.get(other, Sighting()), [record for record in others if record.branch == other]
        commits = {seen.work, seen.tip, *git.tips(other), *(record.origin.get("commit", "") for record in theirs)}
        if other in cuts or not commits.isdisjoint({*mine, *cuts}):  # most have nothing to do with this one
            seen = git.sight(other, seen) if git.is_same_branch(other, seen) else git.last_sight(other, seen)
            found += taken(git, name, other, seen, theirs)
    return found


def _cuts(git: "History", name: str) -> dict[str, str]:
    """Return the branch that this one was cut from, that one's parent, and so on, each with the commit of the cut."""
    cuts: dict[str, str] = {}
    created = git.reflog.creation(name)
    while created.parent and created.parent not in cuts:
        cuts[created.parent] = created.commit
        created = git.reflog.creation(created.parent)
    return cuts


def taken(git: "History", name: str, other: str, seen: Sighting, theirs: list[Record]) -> list[Record]:
    """Return another branch's records that hold on a branch, because it was cut from that one or has merged it.

    That is all of them if all its work is here, else those that were saved at the commits that are.
    """
    cuts, tip = _cuts(git, name), git.tips(name)[0]
    cut = cuts.get(other) or cuts.get(seen.work or seen.tip, "")  # a detached HEAD goes by its commit
    mine = git.unmerged(tip)
    if seen.work in mine or (cut and seen.work and git.carries([tip], seen.work)):
        return theirs
    start = [seen.start] if git.has(seen.start) and seen.start != seen.work else []
    if git.has(seen.work) and mine & git.commits(seen.work, [*git.trunk_tips, *start]):
        return saved_by(git, seen, git.fork(seen.work, [tip]), theirs)
    if not cut or not git.carries([tip], cut):  # a rebase keeps the lines, and not the commits
        return []
    return saved_by(git, seen, cut, theirs) if seen.work else theirs


def saved_by(git: "History", seen: Sighting, last: str, theirs: list[Record]) -> list[Record]:
    """Return those of a branch's records that are about its work up to a commit."""
    commits = {last, seen.start} | (git.commits(last, [seen.start]) if git.has(seen.start) else set())
    has_moved_on = seen.work not in ("", last)
    return [
        record
        for record in theirs
        if record.origin.get("commit") in commits - {""}
        and not (has_moved_on and record.uncommitted and record.origin["commit"] == last)
    ]
