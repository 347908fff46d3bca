"""Moving records between projects, and changing which folders belong to which. Ids and histories stay as they are.

Each function is one part of a changeset, and leaves a note by which `take_back` reverses it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

from afterword.store import erasing, keywords, notes, projects, records
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record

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
    notes.put(db, f"regrouped:{change.id}", {"before": before, "move": move})
    change.counts["changed", "project"] += 1


def take_back(change: Change, target: Changeset) -> None:
    """A project that a split made gives back what it has learned since too."""
    db = change.db
    if (done := notes.get(db, f"regrouped:{target.id}")) is None:
        return
    move = Move(*done["move"]) if done["move"] else None
    back = move and move._replace(source=move.target, target=move.source)
    if move and not next(one["marks"] or one["name"] for one in done["before"] if one["id"] == move.target):
        back = Move.of_everything(db, move.target, move.source)
    with regrouping(change, [one["id"] for one in done["before"]], back):
        for identity in done["before"]:
            set_identity(db, **identity)
    for identity in done["before"]:
        keep_together(db, identity["id"])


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
        return record.type, record.branch, record.package, record.key or f" {records.digest(record.text)}"

    lost = []
    for _, group in groupby(sorted(records.select(change.db, clause, [project, FOREVER]), key=slot), slot):
        *others, latest = group
        for record in others:
            change.close(record, by=latest.id)
            is_rival = record.type == "fact" and records.digest(record.text) != records.digest(latest.text)
            lost += [(record, latest)] if is_rival else []
    return lost


def reopen(change: Change, move: Move) -> None:
    """After a split, what one side replaced or forgot of the other's holds again there."""
    db, moved = change.db, set(move.changesets)
    sql = """SELECT DISTINCT r.id FROM records AS r JOIN changesets AS c ON c.id = r.changeset
             WHERE r.project IN (?1, ?2) AND c.project IN (?1, ?2) AND c.project != r.project AND r.seq != r.doc"""
    for id in db.column(sql, move[:2]):
        *earlier, last = records.select(db, "WHERE id = ? ORDER BY seq", [id])
        own = [row for row in (*earlier, last) if (row.changeset in moved) == (row.project == move.target)]
        if own and last.retracted_at is None and last.tier == "archive" != own[-1].tier:
            change.retract(last, "restored")
            change.reassert(own[-1])


def first_written_by(db: Database, project: str, changesets: Sequence[str]) -> list[str]:
    sql = f"SELECT id FROM records WHERE changeset {_IN} AND seq = doc AND +project = ?"
    return db.column(sql, [json.dumps(list(changesets)), project])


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
    erasing.drop_vectors_later(db, [record.doc for record in firsts])  # they are filed by project
