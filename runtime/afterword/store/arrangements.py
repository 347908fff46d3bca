"""How the person has merged and split projects, and which ids their other machines know each project by."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from afterword.store.database import Database


class Arrangement(NamedTuple):
    """A merge or a split of one project. It has one of `merged_into` and `split_from`."""

    changeset: str
    project: str
    clock: float
    merged_into: str = ""
    split_from: str = ""
    marks: tuple[tuple[str, str], ...] = ()  # those that a merged project brought along


def history(db: Database) -> list[Arrangement]:
    """Return them all, in the order in which they were made here."""
    rows = db.rows("SELECT changeset, project, clock, merged_into, split_from, marks FROM arrangements ORDER BY rowid")
    return [Arrangement._make((*fields, tuple(map(tuple, json.loads(marks))))) for *fields, marks in rows]


def every(db: Database) -> list[Arrangement]:
    """Return each project's latest, earliest first."""
    return sorted({one.project: one for one in history(db)}.values(), key=lambda one: (one.clock, one.project))


def get(db: Database, project: str) -> Arrangement | None:
    return next((one for one in every(db) if one.project == project), None)


def put(db: Database, arrangement: Arrangement) -> None:
    row = [*arrangement[:-1], json.dumps(arrangement.marks)]
    db.execute("INSERT OR REPLACE INTO arrangements VALUES (?, ?, ?, ?, ?, ?)", row)


def next_clock(db: Database) -> float:
    """Return a time after every arrangement that this machine has heard of."""
    return max(db.now(), (db.value("SELECT max(clock) FROM arrangements") or 0) + 1e-3)


def present(db: Database, project: str) -> str:
    """Follow a project's merges to the one that now holds its memory."""
    merged = {one.project: one.merged_into for one in every(db) if one.merged_into}
    while project in merged:
        project = merged.pop(project)
    return project


def links(db: Database, project: str) -> list[str]:
    """Return the projects whose facts this one may read. A link follows either end into a merge."""
    sql = """SELECT l.project, target, is_linked FROM project_links AS l JOIN changesets AS c ON c.id = l.changeset
             WHERE c.undone_by IS NULL ORDER BY c.seq"""
    latest = {present(db, target): on for source, target, on in db.rows(sql) if present(db, source) == project}
    return [target for target, is_linked in latest.items() if is_linked and target != project]


def origins(db: Database, project: str) -> list[str]:
    """Return a project, the one that it was split from, the one that that was split from, and so on."""
    split = {one.project: one.split_from for one in every(db) if one.split_from}
    found = [project]
    while found[-1] in split:
        found.append(split.pop(found[-1]))
    return found


def known_as(db: Database, alias: str) -> str | None:
    """Return this store's id for a project that another store calls `alias`."""
    sql = "SELECT project FROM project_aliases WHERE alias = ?1 UNION ALL SELECT id FROM projects WHERE id = ?1"
    project: str | None = db.value(sql, [alias])
    return project


def aliases(db: Database, project: str) -> list[str]:
    return db.column("SELECT alias FROM project_aliases WHERE project = ? ORDER BY alias", [project])


def add_aliases(db: Database, project: str, ids: Iterable[str]) -> None:
    db.execute("DELETE FROM project_aliases WHERE alias = ?", [project])
    rows = [(alias, project) for alias in ids if alias != project]
    db.execute_many("INSERT OR REPLACE INTO project_aliases VALUES (?, ?)", rows)
