"""Queries for the sleep cycle: recent activity, which facts were used, and pruning."""

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from afterword import clock
from afterword.privacy import tombstones
from afterword.scope.visibility import View
from afterword.store import notes, records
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
    """Those that hold now and are on no branch, in no order."""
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
    """These rows in this order, less any that have been purged."""
    clause = "JOIN json_each(?) AS wanted ON r.seq = wanted.value ORDER BY wanted.key"
    return [record for page in _pages(list(seqs)) for record in records.select(db, clause, [page])]


def _pages(numbers: list[int]) -> Iterator[str]:
    return (json.dumps(numbers[at : at + _PAGE]) for at in range(0, len(numbers), _PAGE))


def activity_mark(db: Database, project: str) -> list[float | None]:
    """Changes whenever any process starts a session in the project, edits a file or writes to its memory."""
    sql = """SELECT (SELECT max(started_at) FROM sessions WHERE project = ?1),
                    (SELECT max(at) FROM activity WHERE project = ?1 AND kind = 'edit'),
                    (SELECT seq FROM changesets WHERE project = ?1 AND kind != 'sleep' ORDER BY seq DESC LIMIT 1)"""
    return list(db.rows(sql, [project])[0])


def first_written_at(db: Database, project: str) -> float | None:
    sql = "SELECT at FROM changesets WHERE project = ? AND seq > 0 ORDER BY seq LIMIT 1"
    timestamp: float | None = db.value(sql, [project])
    return timestamp


def last_injected(db: Database, project: str) -> dict[str, float]:
    return dict(db.rows("SELECT record, max(at) FROM injections WHERE project = ? GROUP BY record", [project]))


def ever_noted(db: Database, project: str, type: str, name: str) -> set[str]:
    """The versions that have at some time had this name in their data, also if that was undone."""
    sql = """SELECT id FROM records WHERE changeset IN (SELECT id FROM changesets WHERE kind = 'sleep')
             AND +project = ? AND +type = ? AND json_type(data, ?) IS NOT NULL"""
    return set(db.column(sql, [project, type, f"$.{name}"]))


def cited_by_rules(db: Database, project: str) -> set[str]:
    """The facts behind every rule that a pass has ever proposed."""
    sql = """SELECT source.value FROM records, json_each(data, '$.sources') AS source
             WHERE changeset IN (SELECT id FROM changesets WHERE kind = 'sleep') AND +project = ?
             AND +records.type = 'rule'"""
    return set(db.column(sql, [project]))


def ever_held(db: Database, id: str) -> bool:
    """Whether a version with this id was ever written, even if it was undone or purged."""
    return bool(db.value("SELECT 1 FROM records WHERE id = ? LIMIT 1", [id])) or tombstones.has(db, id)


def undigested(db: Database, project: str) -> int:
    return records.count(db, project, "event") - int(
        db.value(
            """SELECT count(*) FROM records WHERE project = ? AND type = 'event' AND kind = 'digest'
               AND status = 'active' AND retracted_at IS NULL""",
            [project],
        )
    )


def merged_lessons(db: Database, project: str) -> list[Record]:
    found = records.current(db, project, "fact", kind="lesson", status="archived")
    return [record for record in found if "merged_into" in record.data]


def are_believed(db: Database, rows: list[Record]) -> bool:
    sql = "SELECT count(*) FROM records WHERE seq IN (SELECT value FROM json_each(?)) AND retracted_at IS NULL"
    return bool(db.value(sql, [json.dumps([row.seq for row in rows])]) == len(rows))


def prune_activity(db: Database, project: str, before: float) -> int:
    sql = """DELETE FROM activity
             WHERE rowid IN (SELECT rowid FROM activity WHERE project = ? AND at < ? LIMIT ?)"""
    return sum(_until_none(db, sql, [project, before, _PAGE]))


def prune_session_notes(db: Database, project: str, before: float) -> int:
    """What was kept for sessions last seen before a time."""
    sql = f"DELETE FROM notes WHERE {notes.SESSION} IN (SELECT id FROM sessions WHERE project = ? AND seen_at < ?)"
    return db.execute(sql, [project, before])


def prune_questions(db: Database) -> int:
    """Proofs that a person was asked are good for a day."""
    sql = "DELETE FROM notes WHERE name GLOB 'ask:*' AND json_extract(value, '$[1]') < ?"
    return db.execute(sql, [clock.now() - clock.DAY])


def _until_none(db: Database, sql: str, parameters: list[object]) -> Iterator[int]:
    while changed := db.execute(sql, parameters):
        yield changed
