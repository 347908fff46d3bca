"""Matching another store's projects with ours, and repeating the merges and splits that were made there."""

from typing import Any

from afterword.merge.lines import ArrangementLine, ProjectLine
from afterword.projects import moves, split
from afterword.repo.checkout import Checkout
from afterword.store import arrangements, projects, regroupings
from afterword.store.arrangements import Arrangement
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.projects import Mark, Project
from afterword.store.regroupings import Move
from afterword.text.redaction import redact

_IN_EVERY_CLONE = ("remote", "root")


def described(db: Database, project: str) -> dict[str, Any]:
    """Describe a project by the marks that mean something on another machine. A merged one keeps its own."""
    own = arrangements.get(db, project) or Arrangement("", project, 0)
    brought = {mark for one in arrangements.every(db) if one.merged_into == project for mark in one.marks}
    marks = own.marks or [mark for mark in projects.marks_of(db, project) if mark not in brought]
    return {
        "id": project,
        "name": projects.get(db, project).name,
        "marks": [mark for mark in marks if mark[0] != "disk"],
        "aliases": arrangements.aliases(db, project),
        "apart": len(regroupings.lineage(db, project)) > 1,
    }


def line_of(db: Database, one: Arrangement) -> dict[str, Any]:
    """Describe a merge or a split for another machine, with its two projects as they were while they were apart."""

    def side(project: str) -> dict[str, Any]:
        changesets = regroupings.changesets_of(db, project)
        later = changesets[changesets.index(one.changeset) + bool(one.split_from) :]
        done = regroupings.get(db, later[0]) if later else None
        then = done.before[project] if done else moves.identity(db, project)
        return described(db, project) | {"name": then.name, "marks": [mark for mark in then.marks if mark[0] != "disk"]}

    done = regroupings.get(db, one.changeset)
    moved = done.move.versions if one.split_from and done and done.move else []
    since = Move.of_everything(db, one.project, "").versions if one == arrangements.get(db, one.project) else []
    return {
        "project": side(one.project),
        "other": side(one.merged_into or one.split_from),
        "is_merge": bool(one.merged_into),
        "clock": one.clock,
        "versions": sorted({*moved, *since}),  # a release that sent no splits had the later ones misfiled too
    }


def adopt(db: Database, theirs: ProjectLine, *, or_else: str = "") -> str:
    """Return the project that holds another store's here. One that is not on this machine is kept for a later clone."""
    with db.transaction():
        return arrangements.present(db, _counterpart(db, theirs, or_else))


def repeat(change: Change, line: ArrangementLine) -> None:
    """Make another machine's merge or split here too, unless this one knows of it, or of a later one."""
    db = change.db
    other = arrangements.present(db, _counterpart(db, line.other))
    project = _counterpart(db, line.project) if line.is_merge else _split_off(db, line, other)
    known = arrangements.get(db, project)
    present, is_news = arrangements.present(db, project), not known or known.clock < line.clock
    if is_news and line.is_merge and present != other:
        into = projects.get(db, other)
        moves.file_under(change, other)
        change.text = f"merged {projects.get(db, present).name} into {into.name}"
        moves.absorb(change, projects.get(db, present), into, into.folder, clock=line.clock)
    elif is_news and not line.is_merge and project != other:
        _split(change, line, present if known and known.merged_into else other, project)
    # What they sent before they heard of a split was filed with the project that it left.
    present = arrangements.present(db, project)
    for source in {arrangements.present(db, one) for one in (other, *regroupings.lineage(db, project))} - {present}:
        moves.refile(db, Move(source, present, line.versions, [], []))


def _counterpart(db: Database, theirs: ProjectLine, or_else: str = "") -> str:
    """Return our id for their project, which may since have been merged into another."""
    marks, known = _marks(theirs), _known(db, theirs)
    shared = [mark for mark in marks if mark[0] in _IN_EVERY_CLONE]
    merged = (  # less what has since been split off again
        one.project
        for one in arrangements.every(db)
        if set(one.marks) & set(marks) & set(projects.marks_of(db, arrangements.present(db, one.project)))
    )
    if known and (projects.get(db, known).folder or arrangements.get(db, known)):
        found = known
    elif matched := next(merged, "") or projects.match_another_machines(db, marks):
        found = _covering(db, matched, marks)
        if regroupings.lineage(db, found)[1:]:  # they have yet to hear of its split, so their id is not its own
            return found
    elif or_else and not shared and not known:  # nothing could ever tell which folder it is
        return or_else
    else:
        found = known or theirs.id
        projects.register(db, Project(found, redact(theirs.name), ""), shared or marks)
    # A split that came by a file is not repeated here. Its records must not pass for those of what it left.
    if not theirs.apart:
        unknown = [id for id in theirs.aliases if not arrangements.known_as(db, id)]
        arrangements.add_aliases(db, found, [theirs.id, *unknown])
    return found


def _covering(db: Database, project: str, marks: list[Mark]) -> str:
    """Return the earliest of a project and those that it was split from, which has one of these remotes."""
    remotes = {mark for mark in marks if mark[0] == "remote"}
    for one in reversed(regroupings.lineage(db, project)):
        if remotes.intersection(projects.marks_of(db, arrangements.present(db, one))):
            return one
    return project


def _known(db: Database, theirs: ProjectLine) -> str:
    return next(filter(None, (arrangements.known_as(db, id) for id in (theirs.id, *theirs.aliases))), "")


def _split_off(db: Database, line: ArrangementLine, source: str) -> str:
    """Return our id for a project that was split off. The same split may have been made here already."""
    found = _known(db, line.project)
    # A release that sent no splits had it taken for its source.
    if found in ("", source) and not arrangements.get(db, found):
        holders = (holder for mark in _leaving_marks(line) for holder in projects.with_mark(db, mark))
        found = next((holder for holder in holders if holder != source), line.project.id)
    if found not in (project.id for project in projects.every(db)):
        projects.register(db, Project(found, redact(line.project.name), ""), [])
    arrangements.add_aliases(db, found, [line.project.id])
    return found


def _split(change: Change, line: ArrangementLine, source: str, target: str) -> None:
    """Move the versions that left there, and this machine's clones of the same repository with what they learned."""
    db, known = change.db, arrangements.get(change.db, target)
    brought = {mark for mark in known.marks if mark[0] == "remote"} if known else set()  # they may not know them all
    leaving_marks = _leaving_marks(line) | (brought - set(_marks(line.other)))
    leaving = [clone for clone in projects.clones(db, source) if leaving_marks & _marks_of(clone)]
    listed = set(line.versions)
    move = Move(source, target, [id for id in Move.of_everything(db, source, "").versions if id in listed], [], [])
    for clone in leaving:
        learned = split.learned_in(db, source, clone, target)
        move = Move(source, target, *(ours + more for ours, more in zip(move[2:], learned[2:], strict=True)))
    if not (move.versions or leaving) and known and known.split_from:
        return

    taken = leaving_marks | {projects.local_mark(clone) for clone in leaving}
    folders = [projects.folder_of(clone) for clone in leaving]
    name = redact(line.project.name) if known and known.merged_into else projects.get(db, target).name
    with moves.regrouping(change, [source, target], move):
        staying = [mark for mark in projects.marks_of(db, source) if mark not in taken]
        others = [folder for folder in projects.folders(db, source) if folder not in folders]
        moves.set_identity(db, source, projects.get(db, source).name, others, {*staying, *_marks(line.other)})
        marks = {*projects.marks_of(db, target), *_marks(line.project), *taken}
        moves.set_identity(db, target, name, [*projects.folders(db, target), *folders], marks)
    arrangements.put(db, Arrangement(change.id, target, line.clock, split_from=source))
    moves.file_under(change, source)
    change.text = f"split {name} from {projects.get(db, source).name}"


def _leaving_marks(line: ArrangementLine) -> set[Mark]:
    return set(_marks(line.project)) - set(_marks(line.other))


def _marks(theirs: ProjectLine) -> list[Mark]:
    return [(kind, redact(mark)) for kind, mark in theirs.marks]


def _marks_of(clone: Checkout) -> set[Mark]:
    return {projects.local_mark(clone), ("remote", clone.remote()), ("root", clone.root_commit())}
