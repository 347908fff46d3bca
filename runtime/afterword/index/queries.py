"""Queries for searches and for the indexes' upkeep, by `doc` number."""

import json
from collections.abc import Iterable, Sequence

from afterword.scope.visibility import BY_DOC, View
from afterword.store import keywords, marks, records
from afterword.store.database import Database
from afterword.store.keywords import Partition
from afterword.store.records import TYPES_OF_TIER, Record


def count_after(db: Database, doc: int, limit: int = -1) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM records NOT INDEXED WHERE seq > ? AND seq = doc LIMIT ?)"
    return int(db.value(sql, [doc, limit]))


def latest_after(db: Database, doc: int, limit: int) -> list[Record]:
    return records.select(db, "NOT INDEXED WHERE seq > ? AND seq = doc ORDER BY seq DESC LIMIT ?", [doc, limit])


def last_doc(db: Database) -> int:
    return int(db.value("SELECT max(doc) FROM records") or 0)


def existing(db: Database, docs: Iterable[int]) -> set[int]:
    sql = "SELECT seq FROM records WHERE seq IN (SELECT value FROM json_each(?))"
    return set(db.column(sql, [json.dumps(list(docs))]))


def numbering(db: Database) -> str:
    """Return a text that changes whenever `doc` numbers may be used again: at a restore, and in a new store."""
    sql = """SELECT (SELECT applied_at FROM migrations WHERE version = 1),
                    (SELECT json_quote(generation) FROM store_state WHERE generation != '')"""
    return "{} {}".format(*db.rows(sql)[0])


def partitions(db: Database, view: View) -> list[Partition]:
    """Return the keyword index's partitions that hold anything, and that the view may see part of."""
    halves = sorted({type in TYPES_OF_TIER["cold"] for type in view.types})
    sql = f"""SELECT shelves.* FROM projects JOIN shelves ON shelf BETWEEN number * 2 AND number * 2 + 1
              WHERE id IN ({marks(view.projects)}) AND shelf % 2 IN ({marks(halves)}) AND docs > 0"""
    return [Partition._make(row) for row in db.rows(sql, [*view.projects, *halves])]


def holding_all(db: Database, partition: int, wanted: Sequence[str], view: View, limit: int) -> list[int]:
    """Return the latest `doc` numbers in a partition that hold every term and that the view may see."""
    condition, values = view.sql(db.now())
    first, last = keywords.span(partition)
    sql = f"""SELECT r.doc FROM keywords CROSS JOIN records AS r ON r.doc = keywords.rowid - ?
              WHERE keywords MATCH ? AND keywords.rowid BETWEEN ? AND ? AND {condition}
              ORDER BY keywords.rowid DESC LIMIT ?"""
    return db.column(sql, [first, " AND ".join(map(keywords.quoted, wanted)), first, last, *values, limit])


def seen(db: Database, view: View, docs: Iterable[int], limit: int) -> list[int]:
    """Return the first of these `doc` numbers that the view may see."""
    condition, values = view.sql(db.now())
    sql = f"SELECT r.doc FROM {BY_DOC} WHERE {condition} LIMIT ?"
    return db.column(sql, [json.dumps(list(docs)), *values, limit])


def all_seen(db: Database, view: View) -> list[int]:
    condition, values = view.sql(db.now())
    return list(json.loads(db.value(f"SELECT json_group_array(r.doc) FROM records AS r WHERE {condition}", values)))


def dated(db: Database, view: View, since: float, until: float, limit: int) -> list[int]:
    """Return what the view may see of a period, latest first in each project."""
    sql = """SELECT doc FROM records INDEXED BY versions_by_time
             WHERE seq = doc AND project = ? AND valid_from BETWEEN ? AND ? ORDER BY valid_from DESC LIMIT ?"""
    docs = [doc for project in view.projects for doc in db.column(sql, [project, since, until, limit * 10])]
    return seen(db, view, docs, limit)


def around(db: Database, episode: Record, reach: int) -> tuple[list[int], list[int]]:
    """Return the turns before and after one in its session, nearest first."""
    sql = """SELECT seq FROM records INDEXED BY episodes_in_order
             WHERE seq = doc AND type = 'episode' AND project = ? AND key = ? AND seq {} ? ORDER BY seq {} LIMIT ?"""
    values = [episode.project, episode.key, episode.doc, reach]
    return db.column(sql.format("<", "DESC"), values), db.column(sql.format(">", "ASC"), values)


def has_conversations(db: Database, project: str) -> bool:
    sql = "SELECT 1 FROM records WHERE project = ? AND type = ? AND {} retracted_at IS NULL LIMIT 1"
    turns, traces = sql.format(""), sql.format("kind = 'session_trace' AND")
    return bool(db.value(turns, [project, "episode"]) or db.value(traces, [project, "event"]))


def quoting_lessons(db: Database, projects: Sequence[str], limit: int) -> list[tuple[int, str]]:
    """Return the `doc` and text of each project's latest lessons that quote something."""
    sql = """SELECT doc, text FROM (
                 SELECT doc, text FROM records INDEXED BY believed_by_kind
                 WHERE project = ? AND type = 'fact' AND kind = 'lesson' AND status = 'active' AND retracted_at IS NULL
                 ORDER BY valid_to DESC, valid_from DESC LIMIT ?
             ) WHERE text GLOB '*["''`“«「]*'"""
    return [row for project in projects for row in db.rows(sql, [project, limit])]


def all_docs(db: Database, upto: int) -> list[int]:
    return db.column("SELECT DISTINCT doc FROM records WHERE doc <= ?", [upto])


def authors(db: Database, project: str, limit: int = 200) -> list[str]:
    """List the authors of a project's episodes, by stepping through the index from one name to the next."""
    sql = """WITH RECURSIVE found (author) AS (
                 SELECT '' UNION ALL
                 SELECT (SELECT min(kind) FROM records INDEXED BY believed_by_kind
                         WHERE project = ? AND type = 'episode' AND kind > found.author AND retracted_at IS NULL)
                 FROM found WHERE author IS NOT NULL LIMIT ?
             ) SELECT author FROM found WHERE author > ''"""
    return db.column(sql, [project, limit])
