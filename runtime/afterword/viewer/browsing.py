"""Pages of records, sessions and changesets, for a person to look through."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from afterword.sessions import state
from afterword.sessions.state import Session
from afterword.store import changes, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record

_WRITTEN = "WHERE changeset = ?1 AND retracted_by IS NOT ?1"


class SessionSummary(NamedTuple):
    session: Session
    title: str  # its first prompt or, once the log has lost that, what it saved
    saved: int
    lost: int  # missed or dropped
    injected_tokens: int


class Use(NamedTuple):
    at: float
    session: str
    reason: str


def by_id(db: Database, ids: Iterable[str]) -> dict[str, Record]:
    """The last belief about each of these versions, also if it was undone."""
    clause = "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY +seq"
    return {record.id: record for record in records.select(db, clause, [json.dumps(list(ids))])}


def beliefs(db: Database, id: str, limit: int) -> list[Record]:
    """The rows of one version: its first, and the latest of the rest. Earliest first."""
    rows = records.select(db, "WHERE id = ? ORDER BY seq = doc DESC, seq DESC LIMIT ?", [id, limit])
    return sorted(rows, key=lambda row: row.seq)


def about_code(db: Database, project: str, before: int | None, limit: int) -> list[Record]:
    """Current facts about files, latest first, from those with a `doc` under `before`."""
    clause = """INDEXED BY records_by_doc
                WHERE doc IN (SELECT doc FROM record_files WHERE project = :project AND ifnull(doc < :before, 1))
                AND type = 'fact' AND status = 'active' AND retracted_at IS NULL AND valid_to > :now
                ORDER BY doc DESC LIMIT :limit"""
    return records.select(db, clause, {"project": project, "before": before, "now": db.now(), "limit": limit})


def uses(db: Database, id: str, limit: int) -> tuple[int, list[Use]]:
    """How often a record was put into a context, and the latest times."""
    where = "FROM injections WHERE record = ? AND reason NOT IN ('fork', 'host memory')"
    rows = db.rows(f"SELECT at, session, reason {where} ORDER BY at DESC LIMIT ?", [id, limit])
    return db.value(f"SELECT count(*) {where}", [id]), [Use._make(row) for row in rows]


def prompts_before(db: Database, session: str, timestamp: float, limit: int) -> list[str]:
    """What the person last typed in a session before a time, earliest first."""
    sql = "SELECT text FROM activity WHERE session = ? AND kind = 'prompt' AND at <= ? ORDER BY at DESC LIMIT ?"
    return db.column(sql, [session, timestamp, limit])[::-1]


def last_written(db: Database, changeset: str) -> Record | None:
    """For a save, this is its entry in the journal."""
    return next(iter(records.select(db, "WHERE changeset = ? ORDER BY seq DESC LIMIT 1", [changeset])), None)


def changesets(db: Database, project: str, limit: int, offset: int) -> list[Changeset]:
    return changes.select(db, "WHERE project = ? ORDER BY seq DESC LIMIT ? OFFSET ?", [project, limit, offset])


def last_change(db: Database) -> int:
    """In any project."""
    return int(db.value("SELECT ifnull(max(seq), 0) FROM changesets"))


def changesets_of(db: Database, session: Session) -> list[Changeset]:
    """Latest first."""
    clause = "WHERE project = ? AND at >= ? AND json_extract(origin, '$.session') = ? ORDER BY seq DESC"
    return changes.select(db, clause, [session.project, session.started_at, session.id])


def written(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
    """The rows that a changeset left standing when it ended."""
    return records.select(db, f"{_WRITTEN} ORDER BY seq LIMIT ?2 OFFSET ?3", [changeset, limit, offset])


def count_written(db: Database, changeset: str) -> int:
    return int(db.value(f"SELECT count(*) FROM records {_WRITTEN}", [changeset]))


def summarize(db: Database, session: Session) -> SessionSummary:
    sql = """SELECT (SELECT text FROM activity WHERE session = ?1 AND kind = 'prompt' ORDER BY at LIMIT 1),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status = 'saved' AND kind != 'trace'),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status IN ('missed', 'dropped')),
                    (SELECT ifnull(sum(tokens), 0) FROM injections WHERE session = ?1)"""
    prompt, *counts = db.rows(sql, [session.id])[0]
    return SessionSummary(session, prompt or _saved_by(db, session.id), *counts)


def _saved_by(db: Database, session: str) -> str:
    """The summary of its first capture that has one, or else its first fact."""
    clause = """WHERE changeset IN (SELECT changeset FROM spans WHERE session = ?)
                AND (+type = 'fact' OR +type = 'event' AND json_extract(data, '$.body.summary') != '')
                ORDER BY type = 'fact', seq LIMIT 1"""
    found = records.select(db, clause, [session])
    return next((one.text if one.type == "fact" else str(one.body["summary"]) for one in found), "")


def session_page(db: Database, project: str, limit: int, offset: int) -> list[SessionSummary]:
    sql = "SELECT id FROM sessions WHERE project = ? ORDER BY started_at DESC LIMIT ? OFFSET ?"
    found = (state.get(db, id) for id in db.column(sql, [project, limit, offset]))
    return [summarize(db, session) for session in found if session]


def retracted(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
    """The rows that a changeset took back and put nothing in the place of."""
    clause = """WHERE retracted_by = ?1
                AND NOT EXISTS (SELECT 1 FROM records WHERE id = r.id AND +changeset = ?1)
                ORDER BY seq LIMIT ?2 OFFSET ?3"""
    return records.select(db, clause, [changeset, limit, offset])
