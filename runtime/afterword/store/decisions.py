"""The table of decisions, and the clock that orders them. `merge` says what they mean."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record

Stage = Literal["unresolved", "contested"]
_APPROVED = ("paths", "name", "description", "triggers", "steps", "safety", "parameters", "example", "body")


class Decision(NamedTuple):
    """What one changeset did to one version: `add`, `patch` or `undo`. `step` tells apart several in one changeset."""

    clock: float
    changeset: str
    step: int
    verb: str
    data: dict[str, Any]


class Stored(NamedTuple):
    """A decision with its place in this store. `via` is the channel that it came by, if any."""

    seq: int
    version: str
    via: str
    decision: Decision


class Progress(NamedTuple):
    journaled_row: int | None  # the last row that the decisions account for. None until the first merge
    journaled_undo: int  # the last changeset that was searched for undos
    resolved: int  # the last decision that the rows account for
    clock: float  # of the latest decision that was made or seen


def progress(db: Database) -> Progress:
    return Progress._make(db.rows(f"SELECT {', '.join(Progress._fields)} FROM merge_progress")[0])


def set_progress(db: Database, **fields: float) -> None:
    db.execute(f"UPDATE merge_progress SET {', '.join(f'{name} = :{name}' for name in fields)}", fields)


def of(db: Database, version: str) -> list[Decision]:
    """Return a version's decisions, in the order of their clocks."""
    sql = "SELECT clock, changeset, step, verb, data FROM decisions WHERE version = ?"
    found = [Decision._make((*fields, json.loads(data))) for *fields, data in db.rows(sql, [version])]
    return sorted(found, key=lambda decision: decision[:3])


def put(db: Database, version: str, decision: Decision, applied_in: str, via: str = "") -> bool:
    """Store a decision, and say whether it is news. If two machines made it, as with a landing, the earlier stays."""
    place, data = [version, decision.changeset, decision.step], json.dumps(decision.data, ensure_ascii=False)
    sql = "SELECT clock, verb, data, applied_in FROM decisions WHERE version = ? AND changeset = ? AND step = ?"
    for clock, verb, held, first_applied_in in db.rows(sql, place):
        if _precedence(clock, verb, json.loads(held)) <= _precedence(decision.clock, decision.verb, decision.data):
            return False
        applied_in = first_applied_in
    db.execute(
        """INSERT OR REPLACE INTO decisions (version, changeset, step, clock, verb, data, applied_in, via)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        [*place, decision.clock, decision.verb, data, applied_in, via],
    )
    return True


def reword(db: Database, version: str, decision: Decision) -> None:
    """Replace a decision's words for a purge, without making it a new decision."""
    sql = "UPDATE decisions SET data = ? WHERE version = ? AND changeset = ? AND step = ?"
    db.execute(sql, [json.dumps(decision.data, ensure_ascii=False), version, decision.changeset, decision.step])


def approved_content(record: Record) -> str:
    """Hash what an approval is of: these very words, for these files, with this check."""
    content: list[Any] = [record.type, record.key, record.text, [record.data.get(name) for name in _APPROVED]]
    if record.check:  # approvals from before there were checks must still match
        content.append([record.check])
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _precedence(clock: float, verb: str, data: dict[str, Any]) -> tuple[float, bool, str]:
    return clock, "approves" not in data, json.dumps([verb, data], sort_keys=True)


def applied_in(db: Database, changeset: str) -> dict[str, list[str]]:
    """Return, for each version, the changesets whose decisions this local one made or brought."""
    found: dict[str, list[str]] = {}
    sql = "SELECT DISTINCT version, changeset FROM decisions WHERE applied_in = ? ORDER BY 1, 2"
    for version, made_by in db.rows(sql, [changeset]):
        found.setdefault(version, []).append(made_by)
    return found


def after(db: Database, seq: int, limit: int) -> list[Stored]:
    """Return the next decisions, in the order in which they were stored."""
    sql = (
        "SELECT seq, version, via, clock, changeset, step, verb, data FROM decisions WHERE seq > ? ORDER BY seq LIMIT ?"
    )
    rows = db.rows(sql, [seq, limit])
    return [Stored._make((*row[:3], Decision._make((*row[3:-1], json.loads(row[-1]))))) for row in rows]


def changesets_after(db: Database, version: str, seq: int, but_via: str) -> set[str]:
    """Return the changesets of a version's decisions since `seq`, except those that came by one channel."""
    sql = "SELECT changeset FROM decisions WHERE version = ? AND +seq > ? AND via != ?"
    return set(db.column(sql, [version, seq, but_via]))


def last(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM decisions") or 0)


def next_clock(db: Database, at: float) -> float:
    """Return the time, or one just after the latest decision seen, so that a decision follows all that it knew of."""
    latest = progress(db).clock
    clock = at if at > latest else max(round(latest + 1e-6, 6), math.nextafter(latest, math.inf))
    set_progress(db, clock=clock)
    return clock


def observe(db: Database, clock: float) -> None:
    if clock > progress(db).clock:
        set_progress(db, clock=clock)


def mark_unresolved(db: Database, rows: Sequence[Record]) -> None:
    """Have versions and their relatives resolved again, because their states may change with no new decision.

    Call it before a version is deleted, or given another project, key or text, while its relatives can be found.
    """
    if progress(db).journaled_row is None:  # the first merge resolves everything
        return
    one_for_each_key = {(row.project, row.type, row.key): row for row in rows}.values()
    enqueue(db, "unresolved", [id for row in one_for_each_key for id in under_the_key_of(db, row)])
    enqueue(db, "unresolved", {id for row in rows for id in (row.id, *with_the_words_of(db, row))})


def enqueue(db: Database, stage: Stage, versions: Iterable[str]) -> None:
    db.execute_many("INSERT OR IGNORE INTO merge_queue VALUES (?, ?)", [(stage, version) for version in versions])


def dequeue(db: Database, stage: Stage) -> list[str]:
    versions = db.column("SELECT version FROM merge_queue WHERE stage = ? ORDER BY version", [stage])
    db.execute("DELETE FROM merge_queue WHERE stage = ?", [stage])
    return versions


def last_row(db: Database, version: str, before: int = 1 << 62) -> Record | None:
    """Return a version's last row, whether or not it is still believed."""
    clause = "WHERE id = ? AND +seq < ? ORDER BY +seq DESC LIMIT 1"
    return next(iter(records.select(db, clause, [version, before])), None)


def under_the_key_of(db: Database, record: Record) -> list[str]:
    if record.key is None or record.type in ("event", "episode"):
        return []
    sql = "SELECT DISTINCT id FROM records INDEXED BY records_by_key WHERE project = ? AND type = ? AND key = ?"
    keys = records.spellings(db, record.project, record.type, record.key)
    return [id for key in keys for id in db.column(sql, [record.project, record.type, key])]


def with_the_words_of(db: Database, record: Record) -> list[str]:
    if record.type in ("event", "episode"):
        sql = """SELECT id FROM records INDEXED BY entries_by_words WHERE seq = doc AND type IN ('event', 'episode')
                 AND valid_from = ?2 AND length(text) = length(?5) AND substr(text, -16) = substr(?5, -16)
                 AND project = ?1 AND +type = ?3 AND key IS ?4 AND +text = ?5"""
        return db.column(sql, [record.project, record.valid_from, record.type, record.key, record.text])
    sql = """SELECT id FROM records INDEXED BY believed_by_digest
             WHERE digest = ? AND retracted_at IS NULL AND project = ? AND type = ?"""
    return db.column(sql, [records.digest(record.text), record.project, record.type])


def is_own(db: Database, fact: Record) -> bool:
    """Say whether this person wrote it, or the same words in a duplicate that it stands for."""
    others = (last_row(db, id) for id in with_the_words_of(db, fact))
    duplicates = [other for other in others if other and other.replaced_by == fact.id]
    return any("author" not in one.origin for one in (fact, *duplicates))


def came_from_a_team(db: Database, version: str) -> bool:
    """Say whether a teammate wrote it. A shared file may name an author too, but was read here."""
    sql = """SELECT json_extract(origin, '$.author') IS NOT NULL AND json_extract(origin, '$.source') IS NULL
             FROM records WHERE id = ? AND seq = doc"""
    return bool(db.value(sql, [version]))
