"""Where a workspace is: its branch, its package, and which other branches' facts hold there."""

from contextlib import suppress
from typing import TYPE_CHECKING

from afterword.repo.checkout import is_named_trunk
from afterword.scope import branch_records, comparison
from afterword.scope.visibility import Place
from afterword.sessions import state
from afterword.store import records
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
    if standings := compared(workspace).standings:
        left_out = tuple(doc for doc, one in standings.items() if one in ("taken back", "another clone's"))
        here = here._replace(taken_back=left_out)
        here = here._replace(restored=_restored(workspace, here)) if left_out else here
    if not here.branch:
        return here._replace(inherited=branch_records.kept_on(workspace.db, here.project, workspace.checkout.branch))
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


def compared(workspace: Workspace) -> comparison.Comparison:
    """Return how the records' work stands in this checkout. After a `refresh`, that asks git nothing."""
    if not workspace.checkout.git_dir:
        return comparison.Comparison()
    found = comparison.last(workspace)
    return comparison.now(workspace, found, _SECONDS) if comparison.latest_work(workspace) else found


def _restored(workspace: Workspace, here: Place) -> tuple[int, ...]:
    """Return the ended facts that hold again, because the work that replaced or retired them was taken back."""
    from afterword.repo.sighting import Work

    db, now, taken_back = workspace.db, workspace.db.now(), here.taken_back
    hidden = {id for one in branch_records.held(db, here.project) if here.has_branch_of(one) for id in one.hides}
    gone = records.select(db, f"WHERE doc IN ({', '.join(map(str, taken_back))}) AND retracted_at IS NULL")
    found = [fact for fact in gone if Work.of(fact.work).ends_it]
    later = [fact for fact in gone if fact.type == "fact" and fact.is_current and fact.id not in hidden]
    clause = """INDEXED BY believed_by_type WHERE project = ? AND type = 'fact' AND status = 'active'
                AND retracted_at IS NULL AND valid_to = ? AND replaced_by = ?"""
    for fact in later:  # which grows, where one that was taken back had replaced another such
        for old in records.select(db, clause, [here.project, fact.valid_from, fact.id]):
            if old not in later:
                (later if old.doc in taken_back else found).append(old)

    def has_a_newer_version(old: Record) -> bool:
        others = records.with_text(db, [here.project], "fact", old.text, now)
        others += records.slot(db, here.project, "fact", old.key, now) if old.key else []
        others += records.select(db, "WHERE supersedes = ? AND retracted_at IS NULL", [old.id])
        return any(one.holds_in == old.holds_in and one.doc not in taken_back for one in others)

    return tuple(old.doc for old in found if not has_a_newer_version(old))


def branch(workspace: Workspace) -> str:
    """Return the line of work, or nothing on a trunk."""
    name = workspace.checkout.line_of_work
    if is_named_trunk(name, workspace.settings.branches.trunks):
        return ""
    if default := workspace.checkout.default_branch:
        return "" if name == default else name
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
    from afterword.repo.sighting import Sighting
    from afterword.scope import arrival, known_branches

    git, found = history(workspace, _SECONDS), []
    tips = git.tips(name)
    if not tips:
        return []
    known = {one.name: one.seen for one in known_branches.every(workspace.db, workspace.project) if one.gone_at is None}
    mine, cuts = git.unmerged(tips[0]), git.cuts(name)
    for other in dict.fromkeys(record.branch for record in others):
        seen, theirs = known.get(other, Sighting()), [record for record in others if record.branch == other]
        commits = {seen.work, seen.tip, *git.tips(other), *(record.origin.get("commit", "") for record in theirs)}
        if other in cuts or not commits.isdisjoint({*mine, *cuts}):  # most have nothing to do with this one
            seen = git.sight(other, seen) if git.is_same_branch(other, seen) else git.last_sight(other, seen)
            found += arrival.inherited(git, name, other, seen, theirs)
    return found
