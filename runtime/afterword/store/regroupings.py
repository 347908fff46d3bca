"""What each changeset that rearranged projects did, so that it can be undone, and so that a purge can follow it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from afterword.store.database import Database
from afterword.store.projects import Mark

# The moves that made a new project. A merge's undo is not among them.
_SPLITS = """SELECT m.* FROM project_moves AS m JOIN regrouped_projects AS r USING (changeset)
             WHERE r.marks = '[]' AND r.rowid = (SELECT min(rowid) FROM regrouped_projects WHERE project = m.target)"""


class Identity(NamedTuple):
    """A project's name, and how it is found. The last of its folders is the present one."""

    id: str
    name: str
    folders: list[str]
    marks: list[Mark]


class Move(NamedTuple):
    """The ids of what went from one project to another."""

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


class Regrouping(NamedTuple):
    changeset: str
    before: dict[str, Identity]  # the projects that it changed, by id
    move: Move | None  # a rename has none


def put(db: Database, changeset: str, before: Sequence[Identity], move: Move | None) -> None:
    for table in ("regrouped_projects", "project_moves"):
        db.execute(f"DELETE FROM {table} WHERE changeset = ?", [changeset])
    rows = [(changeset, one.id, one.name, json.dumps(one.folders), json.dumps(one.marks)) for one in before]
    db.execute_many("INSERT INTO regrouped_projects VALUES (?, ?, ?, ?, ?)", rows)
    if move:
        ids = map(json.dumps, (move.versions, move.changesets, move.sessions))
        db.execute("INSERT INTO project_moves VALUES (?, ?, ?, ?, ?, ?)", [changeset, move.source, move.target, *ids])


def get(db: Database, changeset: str) -> Regrouping | None:
    before = {}
    sql = "SELECT project, name, folders, marks FROM regrouped_projects WHERE changeset = ? ORDER BY rowid"
    for id, name, folders, marks in db.rows(sql, [changeset]):
        before[id] = Identity(id, name, json.loads(folders), [(kind, mark) for kind, mark in json.loads(marks)])
    if not before:
        return None
    move = None
    sql = "SELECT source, target, versions, changesets, sessions FROM project_moves WHERE changeset = ?"
    for source, target, *ids in db.rows(sql, [changeset]):
        move = Move(source, target, *map(json.loads, ids))
    return Regrouping(changeset, before, move)


def changesets_of(db: Database, project: str) -> list[str]:
    """Return the ids of the changesets that rearranged a project, earliest first."""
    sql = """SELECT c.id FROM regrouped_projects AS r JOIN changesets AS c ON c.id = r.changeset
             WHERE r.project = ? ORDER BY c.seq"""
    return db.column(sql, [project])


def has_moves(db: Database, project: str) -> bool:
    """Say whether a project was ever a side of a merge or a split. A rename is neither."""
    return bool(db.value("SELECT 1 FROM project_moves WHERE ? IN (source, target)", [project]))


def lineage(db: Database, project: str) -> list[str]:
    """Return a project, the one whose split made it, and so on. Later merges and undos do not change that."""
    sources, found = dict(db.rows(f"SELECT target, source FROM ({_SPLITS})")), [project]
    while found[-1] in sources:
        found.append(sources.pop(found[-1]))
    return found


def moves_since(db: Database, at: float) -> list[tuple[str, str]]:
    """Return the source and target of each move from that time on, earliest first."""
    sql = """SELECT m.source, m.target FROM project_moves AS m JOIN changesets AS c ON c.id = m.changeset
             WHERE c.at >= ? ORDER BY c.seq"""
    return db.rows(sql, [at])


def remotes(db: Database, split_with: str = "") -> set[str]:
    """Return the remotes of all that was merged or split, or only of the splits that one project was a side of."""
    sql = f"""SELECT marks FROM regrouped_projects JOIN project_moves USING (changeset)
              WHERE ?1 = '' OR (changeset, project) IN (
                  SELECT changeset, source FROM ({_SPLITS}) WHERE ?1 IN (source, target))"""
    return {mark for marks in db.column(sql, [split_with]) for kind, mark in json.loads(marks) if kind == "remote"}


def parted_from(db: Database, project: str) -> list[str]:
    """Return the projects that this one parted from by itself, where that has not been undone."""
    sql = """SELECT CASE WHEN m.source = ?1 THEN m.target ELSE m.source END
             FROM project_moves AS m JOIN changesets AS c ON c.id = m.changeset
             WHERE ?1 IN (m.source, m.target) AND c.kind = 'parting' AND c.undone_by IS NULL"""
    return db.column(sql, [project])
