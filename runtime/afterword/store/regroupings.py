"""What each changeset that rearranged projects did, so that it can be undone, and so that a purge can follow it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from afterword.store.database import Database
from afterword.store.projects import Mark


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


class Step(NamedTuple):
    """A move that split a project off, or merged it away."""

    seq: int  # its changeset's
    is_split: bool
    source: str
    source_name: str
    versions: list[str]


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


def steps_of(db: Database, project: str) -> list[Step]:
    """Return a project's steps, earliest first. The target of a split is a project that had no marks."""
    sql = """SELECT c.seq, target.marks = '[]', m.source, source.name, m.versions
             FROM project_moves AS m JOIN changesets AS c ON c.id = m.changeset
             JOIN regrouped_projects AS source ON (source.changeset, source.project) = (c.id, m.source)
             JOIN regrouped_projects AS target ON (target.changeset, target.project) = (c.id, m.target)
             WHERE ? = CASE WHEN target.marks = '[]' THEN m.target ELSE m.source END ORDER BY c.seq"""
    return [Step._make((*fields, json.loads(versions))) for *fields, versions in db.rows(sql, [project])]


def lineage(db: Database, project: str) -> list[str]:
    """Return a project, the one whose split made it, and so on. Later merges and undos do not change that."""
    found = []
    while project not in found:
        found.append(project)
        project = next((step.source for step in steps_of(db, project)[:1] if step.is_split), project)
    return found


def moves_since(db: Database, at: float) -> list[tuple[str, str]]:
    """Return the source and target of each move from that time on, earliest first."""
    sql = """SELECT m.source, m.target FROM project_moves AS m JOIN changesets AS c ON c.id = m.changeset
             WHERE c.at >= ? ORDER BY c.seq"""
    return db.rows(sql, [at])


def remotes(db: Database) -> set[str]:
    """Return the remotes of all the projects that have been rearranged."""
    sql = """SELECT json_extract(value, '$[1]') FROM regrouped_projects, json_each(marks)
             WHERE json_extract(value, '$[0]') = 'remote'"""
    return set(db.column(sql))


def remotes_at_splits(db: Database, project: str) -> list[str]:
    """Return the remotes that were together before each split that a project was a side of. A merge's undo is none."""
    sql = """SELECT json_extract(value, '$[1]') FROM project_moves AS m JOIN regrouped_projects AS r
             ON (r.changeset, r.project) = (m.changeset, m.source), json_each(r.marks)
             WHERE ? IN (m.source, m.target) AND json_extract(value, '$[0]') = 'remote' AND m.changeset = (
                 SELECT changeset FROM regrouped_projects WHERE project = m.target AND marks = '[]'
                 AND rowid = (SELECT min(rowid) FROM regrouped_projects WHERE project = m.target))"""
    return db.column(sql, [project])


def parted_from(db: Database, project: str) -> list[str]:
    """Return the projects that this one parted from by itself, where that has not been undone."""
    sql = """SELECT CASE WHEN m.source = ?1 THEN m.target ELSE m.source END
             FROM project_moves AS m JOIN changesets AS c ON c.id = m.changeset
             WHERE ?1 IN (m.source, m.target) AND c.kind = 'parting' AND c.undone_by IS NULL"""
    return db.column(sql, [project])
