"""What the viewer's pages show of changesets, sessions and single records."""

import itertools
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from afterword.errors import InvalidInput, NotFound
from afterword.scope import location
from afterword.scope.freshness import Freshness, Hit
from afterword.sessions import activity, state
from afterword.sessions.state import Session
from afterword.store import changes, exchange, notes, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.browse.chosen_project import ChosenProject
from afterword.workspace import Workspace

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


def rows_written(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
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


class ChangeDetail(NamedTuple):
    change: Changeset
    written: list[Record]
    removed: list[Record]  # taken back, with nothing in their place
    session: state.Session | None


def list_changes(workspace: Workspace, limit: int, offset: int) -> list[tuple[Changeset, Record | None]]:
    """Latest first, each with a record that tells of it: for a save with a summary, its entry in the journal."""
    found = changesets(workspace.db, workspace.project, limit, offset)
    return [(change, _telling(workspace, change)) for change in found]


def _telling(workspace: Workspace, change: Changeset) -> Record | None:
    last = last_written(workspace.db, _first(workspace, change).id)
    has_no_summary = last and last.type == "event" and isinstance(last.body, dict) and not last.body.get("summary")
    return main_record(workspace, change) if has_no_summary else last


def changes_about(workspace: Workspace, versions: list[Record], limit: int) -> list[tuple[Changeset, Record]]:
    """Those that touched any of these versions, latest first. Each comes with the one that it is most about."""
    touched: dict[str, Record] = {}
    for row in (row for version in versions for row in exchange.rows_of(workspace.db, version.id)):
        touched[row.changeset] = row
        touched.setdefault(row.retracted_by or "", row)
    found = filter(None, (changes.get(workspace.db, id) for id in touched))
    return [(one, touched[one.id]) for one in sorted(found, key=lambda one: -one.seq)[:limit]]


def latest_session(workspace: Workspace) -> str:
    """The last one that wrote anything in this project."""
    for change in changes.log(workspace.db, workspace.project, 1000):
        if session := change.origin.get("session"):
            return session
    raise NotFound("No session has written anything in this project yet.")


def main_record(workspace: Workspace, change: Changeset) -> Record | None:
    """The one that best tells what it was about. For an undo or a redo, that is of what it undid."""
    rows = changes.written(workspace.db, _first(workspace, change).id, 30)
    rows = [row for row in rows if row.type != "state" and not (row.type == "event" and not row.body.get("summary"))]
    return min(rows, key=lambda row: (row.type == "event", row.valid_to is not None), default=None)


def _first(workspace: Workspace, change: Changeset) -> Changeset:
    return changes.chain_of(workspace.db, change)[-1]


def change_detail(workspace: Workspace, id: str, limit: int, offset: int = 0) -> ChangeDetail:
    """`limit` and `offset` are for each of its lists."""
    db = workspace.db
    found = changes.find(db, id, workspace.project)
    session = state.get(db, found.origin.get("session", ""))
    written, removed = (rows(db, found.id, limit, offset) for rows in (rows_written, retracted))
    return ChangeDetail(found, written, removed, session)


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


def list_sessions(workspace: Workspace, limit: int, offset: int) -> list[SessionSummary]:
    """Latest first."""
    return session_page(workspace.db, workspace.project, limit, offset)


def session_detail(workspace: Workspace, id: str, limit: int, row_offset: int, delivery_offset: int) -> SessionDetail:
    """What it wrote and what it was given are paged apart, with the same `limit`."""
    db, found = workspace.db, state.get(workspace.db, id)
    if found is None:
        raise NotFound("There is no such session.")
    return SessionDetail(
        summarize(db, found),
        *_entries(db, found, limit, row_offset),
        _deliveries(db, found, limit, delivery_offset),
        activity.times_given(db, found.id),
        notes.get(db, f"briefing:{found.id}", ""),
    )


def _entries(db: Database, session: state.Session, limit: int, offset: int) -> tuple[list[Entry], int]:
    written = {change.id: change for change in changesets_of(db, session)}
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


def _deliveries(db: Database, session: state.Session, limit: int, offset: int) -> list[Delivery]:
    injections = activity.injections(db, session.id, limit, offset)
    named = by_id(db, {injection.record for injection in injections})
    deliveries = []
    for (at, reason), group in itertools.groupby(injections, lambda injection: (injection.at, injection.reason)):
        parts = list(group)
        given = [named[part.record] for part in parts if part.record in named]
        cause, tokens = activity.cause(db, session, at, reason), sum(part.tokens for part in parts)
        deliveries.append(Delivery(at, reason, cause, session.was_paused_at(at), tokens, given))
    return deliveries


_MOST_VERSIONS = 40
_MOST_USES = 5


class RecordDetail(NamedTuple):
    hit: Hit  # the record, with its labels
    is_live: bool
    versions: list[Record]  # those nearest to this one, earliest first
    version_count: int
    beliefs: list[tuple[Record, Changeset | None]]  # this version's rows, earliest first, and what wrote each
    undone_by: Changeset | None
    session: state.Session | None  # in which it was first recorded
    uses: tuple[int, list[Use]]  # how often a model was given it, and the latest times
    read_at: float  # by the store's clock, which is never before any of these times


def record_detail(chosen: ChosenProject, id: str) -> RecordDetail:
    """Also of a record that was undone."""
    workspace, db = chosen.workspace, chosen.workspace.db
    found = records.find(db, id, workspace.project, undone=True)
    versions = records.versions(db, found)
    place = [version.id for version in versions].index(found.id)
    start = max(0, min(place - _MOST_VERSIONS // 2, len(versions) - _MOST_VERSIONS))
    rows = beliefs(db, found.id, _MOST_VERSIONS)
    is_live = found.tier != "archive" and not found.retracted_at
    return RecordDetail(
        hit=Freshness(workspace).hit(found) if is_live and chosen.folder else Hit(found, 0.0, {}),
        is_live=is_live,
        versions=versions[start : start + _MOST_VERSIONS],
        version_count=len(versions),
        beliefs=[(row, _changeset(chosen, row.changeset)) for row in rows],
        undone_by=_changeset(chosen, found.retracted_by),
        session=state.get(db, rows[0].origin.get("session", "")),
        uses=uses(db, found.id, _MOST_USES),
        read_at=db.now(),
    )


def with_id(chosen: ChosenProject, id: str) -> Record | Changeset | None:
    """What an id in a message stands for."""
    with suppress(NotFound, InvalidInput):
        return records.find(chosen.workspace.db, id, chosen.id, undone=True)
    with suppress(InvalidInput):
        return _changeset(chosen, id)
    return None


def narrower_scopes(chosen: ChosenProject) -> dict[str, str]:
    """The branch and the package that a new fact could be kept to, where there is one."""
    names = {"branch": location.branch(chosen.workspace), "package": location.package(chosen.workspace)}
    return {scope: name for scope, name in names.items() if name}


def _changeset(chosen: ChosenProject, id: str | None) -> Changeset | None:
    """A record from another machine may name one that this store never had."""
    try:
        return changes.find(chosen.workspace.db, id or "", chosen.id)
    except NotFound:
        return None
