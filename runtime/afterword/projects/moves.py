"""Moving records between projects, and changing which folders belong to which. Ids and histories stay as they are.

Each function is one part of a changeset, and leaves a note by which `take_back` reverses it.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

from afterword.errors import Refused
from afterword.privacy import purge
from afterword.store import arrangements, changes, keywords, notes, projects, records
from afterword.store.arrangements import Arrangement
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.projects import Mark, Project
from afterword.store.records import FOREVER, Record
from afterword.text import likeness

KIND = "projects"
_IN = "IN (SELECT value FROM json_each(?))"


class Move(NamedTuple):
    source: str
    target: str
    versions: list[str]
    changesets: list[str]
    sessions: list[str]

    @classmethod
    def of_everything(cls, db: Database, source: str, target: str) -> "Move":
        tables = ("records", "changesets", "sessions")
        ids = (db.column(f"SELECT DISTINCT id FROM {table} WHERE project = ?", [source]) for table in tables)
        return cls(source, target, *ids)


@contextmanager
def regrouping(change: Change, involved: Sequence[str], move: Move | None = None) -> Iterator[None]:
    """Inside it the caller changes the projects' names, folders and marks."""
    db = change.db
    before = [_identity(db, id) for id in involved]
    yield
    if move:
        move = move._replace(changesets=[id for id in move.changesets if id != change.id])
        _move(db, move)
        _note_arrangement(db, move, {one["id"]: set(map(tuple, one["marks"])) for one in before})
    notes.put(db, f"regrouped:{change.id}", {"before": before, "move": move})
    change.counts["changed", "project"] += 1


def _note_arrangement(db: Database, move: Move, marks_before: dict[str, set[Any]]) -> None:
    """Record the move for the person's other machines. A source that is left with no mark has been merged."""
    clock = arrangements.next_clock(db)
    if projects.marks_of(db, move.source):
        arrangements.put(db, Arrangement(move.target, clock, split_from=move.source))
    else:
        brought = tuple(sorted(marks_before[move.source] - marks_before[move.target]))
        arrangements.put(db, Arrangement(move.source, clock, merged_into=move.target, marks=brought))


def absorb(
    change: Change, source: Project, target: Project, folder: str, *, instead: bool = False, clock: float = 0.0
) -> None:
    """Merge one project into another, whose own folder is then `folder`.

    With `instead`, the target's earlier plain folder no longer leads to it. `clock` dates a merge made elsewhere.
    """
    db = change.db
    marks = [mark for mark in projects.marks_of(db, target.id) if not (instead and mark[0] == "path")]
    marks += projects.marks_of(db, source.id)
    folders = [*projects.folders(db, target.id), *projects.folders(db, source.id), *filter(None, [folder])]
    with regrouping(change, [source.id, target.id], Move.of_everything(db, source.id, target.id)):
        set_identity(db, source.id, f"{source.name} (merged)", [], [])
        set_identity(db, target.id, target.name, folders, marks)
    keep_together(db, target.id)
    if clock and (noted := arrangements.get(db, source.id)):
        arrangements.put(db, noted._replace(clock=clock))


def is_one(db: Database, changeset: Changeset) -> bool:
    return notes.get(db, f"regrouped:{changeset.id}") is not None


def take_back(change: Change, target: Changeset) -> Move | None:
    """What has been learned since goes with its folder, and all of it if a split had made that folder's project."""
    db = change.db
    if (done := notes.get(db, f"regrouped:{target.id}")) is None or target.undone_by:
        return None
    before = {one["id"]: one for one in done["before"]}
    _refuse_if_overtaken(db, target, set(before))
    back = None
    if move := done["move"] and Move(*done["move"]):
        clones = {projects.clone_name(mark) for mark in before[move.source]["marks"]}
        later = changes.select(db, "WHERE project = ? AND seq > ?", [move.target, target.seq])
        made = [one.id for one in later if one.origin.get(changes.CLONE) in clones and not is_one(db, one)]
        versions = move.versions + first_written_by(db, move.target, made)
        back = Move(move.target, move.source, versions, move.changesets + made, move.sessions)
        if not before[move.target]["marks"] and not before[move.target]["folders"]:
            back = Move.of_everything(db, move.target, move.source)
    with regrouping(change, list(before), back):
        for identity in before.values():
            set_identity(db, **identity)
    for id in before:
        keep_together(db, id)
    return back


def _refuse_if_overtaken(db: Database, target: Changeset, involved: set[str]) -> None:
    """Later rearrangements of the same projects block an undo, unless they cancel out."""
    later = [
        changes.chain_of(db, changeset)[-1]
        for id, done in notes.under(db, "regrouped:").items()
        if (changeset := changes.get(db, id)) and changeset.seq > target.seq
        if involved & {one["id"] for one in done["before"]}
    ]
    for first in sorted(later, key=lambda one: -one.seq):
        if later.count(first) % 2:
            name = (first.undone_by or first.id)[: records.SHORT_ID]
            raise Refused(f"That cannot be undone, because {name} rearranged the same project later. Undo that first.")


def set_right(change: Change, move: Move) -> None:
    """After records have changed sides, each side has one value under each key, and has its own back."""
    _reopen(change, move)
    for side in (move.source, move.target):
        close_doubles(change, side)


def keep_together(db: Database, project: str) -> None:
    """A person wants its clones in one project, so with these origins they never part by themselves."""
    names = projects.remote_names(("remote", clone.remote()) for clone in projects.clones(db, project))
    notes.put(db, f"together:{project}", sorted(names.union(together(db, project))))


def together(db: Database, project: str) -> list[str]:
    return list(notes.get(db, f"together:{project}", ()))


def set_identity(db: Database, id: str, name: str, folders: Sequence[str], marks: Iterable[Sequence[str]]) -> None:
    """The last of the folders is the present one."""
    db.execute("DELETE FROM project_marks WHERE project = ?", [id])
    projects.register(db, projects.Project(id, name, ""), [(kind, mark) for kind, mark in marks])
    db.execute("UPDATE projects SET name = ?, folder = ? WHERE id = ?", [name, "".join(folders[-1:]), id])
    notes.put(db, f"folders:{id}", list(dict.fromkeys(folders[:-1])))


def file_under(change: Change, project: str) -> None:
    """So that it is in the log of the project that the person is now in."""
    change.project = project
    change.db.execute("UPDATE changesets SET project = ? WHERE id = ?", [project, change.id])


def close_doubles(change: Change, project: str) -> list[tuple[Record, Record]]:
    """Under one key, or of equal facts, the latest holds. Returns the facts that lost, with their rivals."""
    clause = """WHERE project = ? AND retracted_at IS NULL AND valid_to = ? AND status IN ('active', 'cold')
                AND type IN ('fact', 'entity', 'state', 'skill') ORDER BY valid_from, doc"""

    def slot(record: Record) -> tuple[str, ...]:
        return record.type, record.branch, record.package, record.key or f" {likeness.plain(record.text, loosely=True)}"

    lost = []
    for _, group in groupby(sorted(records.select(change.db, clause, [project, FOREVER]), key=slot), slot):
        *others, latest = group
        for record in others:
            change.close(record, by=latest.id)
            is_rival = record.type == "fact" and not likeness.same(record.text, latest.text, loosely=True)
            lost += [(record, latest)] if is_rival else []
    return lost


def _reopen(change: Change, move: Move) -> None:
    """After a split, what one side replaced or forgot of the other's holds again there."""
    db = change.db
    sql = """SELECT DISTINCT r.id FROM records AS r JOIN changesets AS c ON c.id = r.changeset
             WHERE r.project IN (?1, ?2) AND c.project IN (?1, ?2) AND c.project != r.project AND r.seq != r.doc
             AND c.undoes IS NULL AND c.kind NOT IN ('projects', 'parting', 'rearranged')"""
    for id in db.column(sql, move[:2]):
        *earlier, last = records.select(db, "WHERE id = ? ORDER BY seq", [id])
        writers = [(row, changes.get(db, row.changeset)) for row in (*earlier, last)]
        own = [row for row, by in writers if row.seq == row.doc or not by or by.project == row.project]
        if own and last.retracted_at is None and last.tier == "archive" != own[-1].tier:
            change.retract(last, "restored")
            change.reassert(own[-1])
    # And what lost to the other's in a merge, with the question about it.
    clause = """WHERE project IN (?1, ?2) AND retracted_at IS NULL AND status = 'active' AND (
                    SELECT project FROM records AS heir WHERE heir.id = json_extract(r.data,
                        CASE WHEN r.type = 'conflict' THEN '$.fact' ELSE '$.replaced_by' END) LIMIT 1
                ) = CASE WHEN r.project = ?1 THEN ?2 ELSE ?1 END"""
    for record in records.select(db, clause, move[:2]):
        if record.type != "conflict":
            change.restate(record, "restored", {"replaced_by": None}, valid_to=None)
        elif record.valid_to is None:
            change.archive(record, "Its fact is now in another project.")


def first_written_by(db: Database, project: str, changesets: Sequence[str]) -> list[str]:
    sql = f"SELECT id FROM records WHERE changeset {_IN} AND seq = doc AND +project = ?"
    return db.column(sql, [json.dumps(list(changesets)), project])


def marks_before_merging(db: Database, project: str) -> Callable[[Changeset], list[Mark]]:
    """For a changeset that is older than a merge: the marks of the project that it was made in."""
    noted = [(changes.get(db, id), done) for id, done in notes.under(db, "regrouped:").items() if done["move"]]
    merges = []
    for merge, done in noted:
        if merge and not (merge.undone_by or merge.undoes) and (move := Move(*done["move"])).target == project:
            marks = {one["id"]: [(kind, mark) for kind, mark in one["marks"]] for one in done["before"]}
            merges.append((merge.seq, set(move.changesets), marks[move.source], marks[move.target]))
    merges.sort(key=lambda merge: merge[0])

    def marks_of(changeset: Changeset) -> list[Mark]:
        brought = (source for _, moved, source, _ in merges if changeset.id in moved)
        return next(brought, next((target for seq, _, _, target in merges if changeset.seq < seq), []))

    return marks_of


def marked_as_from(db: Database, project: str) -> dict[str, str]:
    """The versions that say which clone they are from, whichever one wrote them."""
    sql = f"""SELECT id, json_extract(origin, '$.{changes.CLONE}') AS clone FROM records
              WHERE project = ? AND seq = doc AND clone != ''"""
    return dict(db.rows(sql, [project]))


def _identity(db: Database, id: str) -> dict[str, Any]:
    name = db.value("SELECT name FROM projects WHERE id = ?", [id]) or ""
    return {"id": id, "name": name, "folders": projects.folders(db, id), "marks": projects.marks_of(db, id)}


def _move(db: Database, move: Move) -> None:
    source, target, versions = move.source, move.target, json.dumps(move.versions)
    firsts = records.select(db, f"WHERE id {_IN} AND seq = doc AND +project = ?", [versions, source])
    for record in firsts:
        keywords.remove(db, record)
        keywords.add(db, record._replace(project=target))
    lists = {"records": move.versions, "changesets": move.changesets, "sessions": move.sessions}
    columns = [(table, "id", ids) for table, ids in lists.items()]
    for table, column, ids in columns + [
        (name, "session", move.sessions) for name in ("spans", "activity", "injections")
    ]:
        sql = f"UPDATE {table} SET project = ? WHERE +project = ? AND {column} {_IN}"
        db.execute(sql, [target, source, json.dumps(ids)])
    notes.clear(db, "section:")
    purge.drop_vectors_later(db, [record.doc for record in firsts])  # they are filed by project
