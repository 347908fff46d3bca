"""What the viewer shows of a session: what it wrote, and what it was given."""

import itertools
import json
from collections.abc import Iterable
from typing import NamedTuple

from afterword.browse.changesets import count_written, rows_written
from afterword.errors import NotFound
from afterword.sessions import activity, state, texts
from afterword.sessions.state import Session
from afterword.store import changes, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace


class SessionSummary(NamedTuple):
    session: Session
    title: str  # its first prompt or, once the log has lost that, what it saved
    saved: int
    lost: int  # missed or dropped
    injected_tokens: int


class Entry(NamedTuple):
    """A capture, a write that was no capture, or a capture that wrote nothing."""

    at: float
    span: state.Span | None
    change: Changeset | None
    rows: list[Record]  # those that it wrote, as far as they are on this page
    is_continued: bool  # from the page before


class Delivery(NamedTuple):
    """What was put into a session's context at one time."""

    at: float
    reason: str
    cause: str | None  # the prompt or the failed command, if it had one. Empty if the log lacks the words
    while_paused: bool
    tokens: int
    records: list[Record]


class SessionDetail(NamedTuple):
    summary: SessionSummary
    entries: list[Entry]  # earliest first
    row_count: int  # on all pages. An entry that wrote nothing counts as one
    deliveries: list[Delivery]
    delivery_count: int
    briefing: str  # its latest


def page(db: Database, project: str, limit: int, offset: int) -> list[SessionSummary]:
    """List a project's sessions, latest first."""
    sql = "SELECT id FROM sessions WHERE project = ? ORDER BY started_at DESC LIMIT ? OFFSET ?"
    found = (state.get(db, id) for id in db.column(sql, [project, limit, offset]))
    return [_summarize(db, session) for session in found if session]


def detail(workspace: Workspace, id: str, limit: int, row_offset: int, delivery_offset: int) -> SessionDetail:
    """Return one page of what a session wrote, and one of what it was given."""
    db, found = workspace.db, state.get(workspace.db, id)
    if found is None:
        raise NotFound("There is no such session.")
    return SessionDetail(
        _summarize(db, found),
        *_entries(db, found, limit, row_offset),
        _deliveries(db, found, limit, delivery_offset),
        activity.times_given(db, found.id),
        texts.get(db, found.id, "briefing") or "",
    )


def _summarize(db: Database, session: Session) -> SessionSummary:
    sql = """SELECT (SELECT text FROM activity WHERE session = ?1 AND kind = 'prompt' ORDER BY at LIMIT 1),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status = 'saved' AND kind != 'trace'),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status IN ('missed', 'dropped')),
                    (SELECT ifnull(sum(tokens), 0) FROM injections WHERE session = ?1)"""
    prompt, *counts = db.rows(sql, [session.id])[0]
    return SessionSummary(session, prompt or _saved_by(db, session.id), *counts)


def _saved_by(db: Database, session: str) -> str:
    """Return the summary of a session's first capture that has one, or else its first fact."""
    clause = """WHERE changeset IN (SELECT changeset FROM spans WHERE session = ?)
                AND (+type = 'fact' OR +type = 'event' AND json_extract(body, '$.summary') != '')
                ORDER BY type = 'fact', seq LIMIT 1"""
    found = records.select(db, clause, [session])
    if not found:
        return ""
    return found[0].text if found[0].type == "fact" else str(found[0].body["summary"])


def _entries(db: Database, session: state.Session, limit: int, offset: int) -> tuple[list[Entry], int]:
    written = {change.id: change for change in _changesets_of(db, session)}
    every: list[tuple[float, state.Span | None, Changeset | None]] = [
        (span.offered_at, span, written.pop(span.changeset or "", None)) for span in state.spans_of(db, session.id)
    ]
    every += [(change.at, None, change) for change in written.values()]
    entries, count = [], 0
    for at, span, change in sorted(every, key=lambda entry: entry[0]):
        size = max(count_written(db, change.id), 1) if change else 1
        start, end = max(offset - count, 0), min(offset + limit - count, size)
        if start < end:
            rows = rows_written(db, change.id, end - start, start) if change else []
            entries.append(Entry(at, span, change, rows, start > 0))
        count += size
    return entries, count


def _changesets_of(db: Database, session: Session) -> list[Changeset]:
    clause = "WHERE project = ? AND at >= ? AND json_extract(origin, '$.session') = ? ORDER BY seq DESC"
    return changes.select(db, clause, [session.project, session.started_at, session.id])


def _deliveries(db: Database, session: state.Session, limit: int, offset: int) -> list[Delivery]:
    injections = activity.injections(db, session.id, limit, offset)
    named = _last_beliefs(db, {injection.record for injection in injections})
    deliveries = []
    for (at, reason), group in itertools.groupby(injections, lambda injection: (injection.at, injection.reason)):
        parts = list(group)
        given = [named[part.record] for part in parts if part.record in named]
        cause, tokens = activity.cause(db, session, at, reason), sum(part.tokens for part in parts)
        deliveries.append(Delivery(at, reason, cause, session.was_paused_at(at), tokens, given))
    return deliveries


def _last_beliefs(db: Database, ids: Iterable[str]) -> dict[str, Record]:
    """Return the last belief about each of these versions, also if it was undone."""
    clause = "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY +seq"
    return {record.id: record for record in records.select(db, clause, [json.dumps(list(ids))])}
