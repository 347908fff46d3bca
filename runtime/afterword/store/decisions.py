"""The table of decisions, and the clock that orders them. `merge` says what they mean."""

import hashlib
import json
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from afterword.store import notes, records
from afterword.store.database import Database
from afterword.store.records import Record

_CLOCK, _UNRESOLVED = "decisions:clock", "decisions:unresolved"
_APPROVED = ("paths", "name", "description", "triggers", "steps", "safety", "parameters", "example", "body")


class Decision(NamedTuple):
    """What one changeset did to one version: `add`, `patch` or `undo`. `step` tells apart several in one changeset."""

    clock: float
    changeset: str
    step: int
    verb: str
    data: dict[str, Any]


def of(db: Database, version: str) -> list[Decision]:
    """In the order of their clocks."""
    sql = "SELECT clock, changeset, step, verb, data FROM decisions WHERE version = ?"
    found = [Decision._make((*fields, json.loads(data))) for *fields, data in db.rows(sql, [version])]
    return sorted(found, key=lambda decision: decision[:3])


def put(db: Database, version: str, decision: Decision, applied_in: str, via: str = "") -> bool:
    """Returns whether it is news. Two machines can make one decision, such as a landing: all keep the earlier."""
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
    """For a purge, which is no new decision."""
    sql = "UPDATE decisions SET data = ? WHERE version = ? AND changeset = ? AND step = ?"
    db.execute(sql, [json.dumps(decision.data, ensure_ascii=False), version, decision.changeset, decision.step])


def approved_content(record: Record) -> str:
    """An approval is of these very words, for these files."""
    content = [record.type, record.key, record.text, [record.data.get(name) for name in _APPROVED]]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _precedence(clock: float, verb: str, data: dict[str, Any]) -> tuple[float, bool, str]:
    return clock, "approves" not in data, json.dumps([verb, data], sort_keys=True)


def applied_in(db: Database, changeset: str) -> dict[str, list[str]]:
    """For each version, the changesets whose decisions this local one made or brought."""
    found: dict[str, list[str]] = {}
    sql = "SELECT DISTINCT version, changeset FROM decisions WHERE applied_in = ? ORDER BY 1, 2"
    for version, made_by in db.rows(sql, [changeset]):
        found.setdefault(version, []).append(made_by)
    return found


def after(db: Database, seq: int, limit: int) -> list[tuple[int, str, str]]:
    """The number, version and channel of the next decisions that were stored."""
    return db.rows("SELECT seq, version, via FROM decisions WHERE seq > ? ORDER BY seq LIMIT ?", [seq, limit])


def last(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM decisions") or 0)


def last_of(db: Database, version: str, not_via: str) -> int:
    return int(db.value("SELECT max(+seq) FROM decisions WHERE version = ? AND via != ?", [version, not_via]) or 0)


def next_clock(db: Database, at: float) -> float:
    """The time, or just after the latest decision seen: what is decided here comes after what was known here."""
    latest = float(notes.get(db, _CLOCK, 0))
    clock = at if at > latest else max(round(latest + 1e-6, 6), math.nextafter(latest, math.inf))
    notes.put(db, _CLOCK, clock)
    return clock


def observe(db: Database, clock: float) -> None:
    if clock > notes.get(db, _CLOCK, 0):
        notes.put(db, _CLOCK, clock)


def mark_unresolved(db: Database, versions: Iterable[str]) -> None:
    """For those whose state may change though they have no new decision."""
    if wanted := set(versions):
        notes.put(db, _UNRESOLVED, sorted(wanted.union(notes.get(db, _UNRESOLVED, ()))))


def take_unresolved(db: Database) -> list[str]:
    return list(notes.take(db, _UNRESOLVED) or ())


def last_row(db: Database, version: str, before: int = 1 << 62) -> Record | None:
    """Whether or not it is still believed."""
    clause = "WHERE id = ? AND +seq < ? ORDER BY +seq DESC LIMIT 1"
    return next(iter(records.select(db, clause, [version, before])), None)


def under_the_key_of(db: Database, record: Record) -> list[str]:
    if record.key is None or record.type in ("event", "episode"):
        return []
    sql = "SELECT DISTINCT id FROM records INDEXED BY records_by_key WHERE project = ? AND type = ? AND key = ?"
    return db.column(sql, [record.project, record.type, record.key])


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
    """Whether this person wrote it, or the same words in a duplicate that it stands for."""
    others = (last_row(db, id) for id in with_the_words_of(db, fact))
    duplicates = [other for other in others if other and other.data.get("replaced_by") == fact.id]
    return any("author" not in one.origin for one in (fact, *duplicates))


def is_shared(db: Database, channel: str, version: str) -> bool:
    return bool(db.value("SELECT 1 FROM team_versions WHERE channel = ? AND version = ?", [channel, version]))


def mark_shared(db: Database, channel: str, versions: Iterable[str]) -> None:
    db.execute_many("INSERT OR IGNORE INTO team_versions VALUES (?, ?)", [(channel, version) for version in versions])


def came_from_a_team(db: Database, version: str) -> bool:
    """Say whether a teammate wrote it. A shared file may name an author too, but was read here."""
    sql = """SELECT json_extract(origin, '$.author') IS NOT NULL AND json_extract(origin, '$.source') IS NULL
             FROM records WHERE id = ? AND seq = doc"""
    return bool(db.value(sql, [version]))


def shared_but_not_for(db: Database, channel: str, project: str) -> list[Record]:
    """Return the last row of each version that a team has, and that is now private or in another project."""
    clause = """WHERE (audience = '' OR project != ?2) AND seq IN (
                    SELECT max(seq) FROM team_versions JOIN records ON id = version WHERE channel = ?1 GROUP BY id)"""
    return records.select(db, clause, [channel, project])


def withdrawn(db: Database, channel: str) -> set[str]:
    return set(db.column("SELECT version FROM withdrawals WHERE channel = ?", [channel]))


def is_withdrawn(db: Database, channel: str, version: str) -> bool:
    return bool(db.value("SELECT 1 FROM withdrawals WHERE channel = ? AND version = ?", [channel, version]))


def mark_withdrawn(db: Database, channel: str, version: str, *, on: bool = True) -> None:
    if on:
        db.execute("INSERT OR IGNORE INTO withdrawals VALUES (?, ?)", [channel, version])
        db.execute("DELETE FROM team_versions WHERE channel = ? AND version = ?", [channel, version])
    else:
        db.execute("DELETE FROM withdrawals WHERE channel = ? AND version = ?", [channel, version])


def forget_channel(db: Database, channel: str) -> None:
    db.execute("DELETE FROM withdrawals WHERE channel = ?", [channel])
    db.execute("DELETE FROM team_versions WHERE channel = ?", [channel])
