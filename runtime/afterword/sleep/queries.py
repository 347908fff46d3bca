"""Queries for the sleep cycle: its own passes, recent activity, which facts were used, and pruning."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from afterword import clock
from afterword.privacy import tombstones
from afterword.scope.visibility import View
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record

_PAGE = 2000


class Outline(NamedTuple):
    """As much of a record as it takes to compare it with all the others. Those of one origin share that object."""

    seq: int
    doc: int
    id: str
    text: str
    valid_from: float
    recorded_at: float
    package: str
    kind: str
    valid_to: float | None
    origin: dict[str, str]

    @classmethod
    def of(cls, record: Record) -> "Outline":
        return cls._make(getattr(record, name) for name in cls._fields)


def warm_facts(db: Database, project: str) -> Iterator[Outline]:
    """Yield the warm facts that hold now and are on no branch, in no order."""
    now, parsed = db.now(), cache(json.loads)
    listed = """SELECT seq FROM records WHERE project = ? AND type = 'fact' AND status = 'active'
                AND retracted_at IS NULL AND valid_to > ?"""
    condition, values = View((project,), ("fact",), tiers=("warm",)).sql(now)
    sql = f"""SELECT seq, doc, r.id, text, valid_from, recorded_at, package, kind, nullif(valid_to, {FOREVER}), origin
              FROM json_each(?) AS wanted CROSS JOIN records AS r ON seq = wanted.value
              WHERE branch = '' AND {condition}"""
    latest = clock.now() + clock.SKEW
    for page in _pages(db.column(listed, [project, now])):
        for *plain, kind, valid_to, origin in db.rows(sql, [page, *values]):
            fact = Outline._make((*plain, sys.intern(kind), valid_to, parsed(origin)))
            if fact.recorded_at <= latest:
                yield fact
            else:  # a whole record's times are corrected for a clock that was ahead
                yield from map(Outline.of, whole(db, [fact.seq]))


def whole(db: Database, seqs: Iterable[int]) -> list[Record]:
    """Read these rows in this order, less any that have been purged."""
    clause = "JOIN json_each(?) AS wanted ON r.seq = wanted.value ORDER BY wanted.key"
    return [record for page in _pages(list(seqs)) for record in records.select(db, clause, [page])]


def _pages(numbers: list[int]) -> Iterator[str]:
    return (json.dumps(numbers[at : at + _PAGE]) for at in range(0, len(numbers), _PAGE))


class Activity(NamedTuple):
    """It changes whenever any process starts a session in a project, edits a file or writes to its memory."""

    last_session_at: float | None
    last_edit_at: float | None
    last_changeset: int | None


def activity_mark(db: Database, project: str) -> Activity:
    sql = """SELECT (SELECT max(started_at) FROM sessions WHERE project = ?1),
                    (SELECT max(at) FROM activity WHERE project = ?1 AND kind = 'edit'),
                    (SELECT seq FROM changesets WHERE project = ?1 AND kind != 'sleep' ORDER BY seq DESC LIMIT 1)"""
    return Activity._make(db.rows(sql, [project])[0])


class PassStart(NamedTuple):
    at: float
    activity: Activity


def last_pass(db: Database, project: str, *, is_whole: bool) -> PassStart | None:
    """Return how the last pass began. Passes of upkeep alone count apart, so that they do not put off a whole one."""
    sql = """SELECT began_at, last_session_at, last_edit_at, last_changeset FROM sleep_passes
             WHERE project = ? AND is_whole = ?"""
    rows = db.rows(sql, [project, is_whole])
    if not rows:
        return None
    began_at, *activity = rows[0]
    return PassStart(began_at, Activity._make(activity))


def put_last_pass(db: Database, project: str, began: PassStart, *, is_whole: bool) -> None:
    row = [project, is_whole, began.at, *began.activity]
    db.execute("INSERT OR REPLACE INTO sleep_passes VALUES (?, ?, ?, ?, ?, ?)", row)


def watermarks(db: Database, project: str) -> dict[str, int]:
    """Return, for each agent, its newest fact that distillation has seen."""
    return dict(db.rows("SELECT agent, doc FROM sleep_watermarks WHERE project = ?", [project]))


def put_watermarks(db: Database, project: str, marks: Mapping[str, int]) -> None:
    rows = [(project, agent, doc) for agent, doc in marks.items()]
    with db.transaction():
        db.execute_many("INSERT OR REPLACE INTO sleep_watermarks VALUES (?, ?, ?)", rows)


def first_written_at(db: Database, project: str) -> float | None:
    sql = "SELECT at FROM changesets WHERE project = ? AND seq > 0 ORDER BY seq LIMIT 1"
    timestamp: float | None = db.value(sql, [project])
    return timestamp


def last_injected(db: Database, project: str) -> dict[str, float]:
    return dict(db.rows("SELECT record, max(at) FROM injections WHERE project = ? GROUP BY record", [project]))


def ever_set(db: Database, project: str, column: Literal["merged_into", "digested_in"]) -> set[str]:
    """Return the versions that a pass has at some time merged or digested, also if that was undone."""
    sql = f"""SELECT id FROM records WHERE changeset IN (SELECT id FROM changesets WHERE kind = 'sleep')
              AND +project = ? AND {column} != ''"""
    return set(db.column(sql, [project]))


def cited_by_rules(db: Database, project: str) -> set[str]:
    """Return the facts behind every rule that a pass has ever proposed."""
    sql = """SELECT source.value FROM records, json_each(records.sources) AS source
             WHERE changeset IN (SELECT id FROM changesets WHERE kind = 'sleep') AND +project = ?
             AND +records.type = 'rule'"""
    return set(db.column(sql, [project]))


def ever_held(db: Database, id: str) -> bool:
    """Say whether a version with this id was ever written, even if it was undone or purged."""
    return bool(db.value("SELECT 1 FROM records WHERE id = ? LIMIT 1", [id])) or tombstones.has(db, id)


def undigested(db: Database, project: str) -> int:
    sql = """SELECT count(*) FROM records WHERE project = ? AND type = 'event' AND kind = 'digest'
             AND status = 'active' AND retracted_at IS NULL"""
    return records.count(db, project, "event") - int(db.value(sql, [project]))


def merged_lessons(db: Database, project: str) -> list[Record]:
    found = records.current(db, project, "fact", kind="lesson", status="archived")
    return [record for record in found if record.merged_into]


def are_believed(db: Database, rows: list[Record]) -> bool:
    sql = "SELECT count(*) FROM records WHERE seq IN (SELECT value FROM json_each(?)) AND retracted_at IS NULL"
    return bool(db.value(sql, [json.dumps([row.seq for row in rows])]) == len(rows))


def prune_activity(db: Database, project: str, before: float) -> int:
    sql = """DELETE FROM activity
             WHERE rowid IN (SELECT rowid FROM activity WHERE project = ? AND at < ? LIMIT ?)"""
    pruned = 0
    while deleted := db.execute(sql, [project, before, _PAGE]):
        pruned += deleted
    return pruned
