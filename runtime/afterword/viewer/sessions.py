"""What the viewer shows of a session: what it wrote, and what it was given."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.browse import changesets
from afterword.errors import NotFound
from afterword.scope import location
from afterword.scope.visibility import View
from afterword.sessions import activity, deliveries, state
from afterword.sessions.state import Session
from afterword.store import decisions, marks, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace

_UNSENT = ("fork", "host memory")  # reasons for an injection
_FIRST_ROWS = "FROM records WHERE changeset = ? AND seq = doc"  # of the versions that a changeset began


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
    rows: list[Record]  # the versions that it began, as they now stand, as far as they are on this page
    is_continued: bool  # from the page before
    began_by: str  # "typed" or "skill", if a command began it


class Sent(NamedTuple):
    """A delivery, with what was logged about it. The words are empty once the log has lost them."""

    delivery: deliveries.Delivery
    text: str
    cause: tuple[str, str] | None  # the kind and the text of a prompt or a command
    reasons: list[str]
    records: list[Record]


class SessionDetail(NamedTuple):
    summary: SessionSummary
    entries: list[Entry]  # earliest first
    row_count: int  # on all pages. An entry that wrote nothing counts as one
    has_facts: bool  # that the list of facts would show
    sent: list[Sent]
    sent_count: int
    unsent: dict[str, list[Record]]  # what it held without being sent it, by reason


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
    sent, injections = deliveries.of(db, id), deliveries.injections(db, id)
    written = changesets.of_session(db, id)
    return SessionDetail(
        _summarize(db, found),
        *_entries(db, found, written, sent, limit, row_offset),
        _has_facts(workspace, written),
        [_sent(db, one, injections) for one in sent[delivery_offset : delivery_offset + limit]],
        len(sent),
        {reason: _last_beliefs(db, activity.injected_for(db, id, reason)) for reason in _UNSENT},
    )


def _summarize(db: Database, session: Session) -> SessionSummary:
    sql = """SELECT (SELECT text FROM activity WHERE session = ?1 AND kind = 'prompt' ORDER BY at LIMIT 1),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status = 'saved' AND kind != 'trace'),
                    (SELECT count(*) FROM spans WHERE session = ?1 AND status IN ('missed', 'dropped')),
                    (SELECT ifnull(sum(tokens), 0) FROM deliveries WHERE session = ?1)"""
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


def _entries(
    db: Database, session: Session, changed: list[Changeset], sent: list[deliveries.Delivery], limit: int, offset: int
) -> tuple[list[Entry], int]:
    written = {change.id: change for change in changed}
    began_by = {delivery.span: delivery.occasion for delivery in reversed(sent)}
    every: list[tuple[float, state.Span | None, Changeset | None]] = [
        (span.offered_at, span, written.pop(span.changeset or "", None)) for span in state.spans_of(db, session.id)
    ]
    every += [(change.at, None, change) for change in written.values()]
    entries, count = [], 0
    for at, span, change in sorted(every, key=lambda entry: entry[0]):
        ids = db.column(f"SELECT id {_FIRST_ROWS} ORDER BY seq", [change.id]) if change else []
        size = max(len(ids), 1)
        start, end = max(offset - count, 0), min(offset + limit - count, size)
        if start < end:
            rows = _last_beliefs(db, ids[start:end])
            entries.append(Entry(at, span, change, rows, start > 0, began_by.get(span.token, "") if span else ""))
        count += size
    return entries, count


def _has_facts(workspace: Workspace, written: list[Changeset]) -> bool:
    view = View(tuple(workspace.scopes), ("fact",), place=location.place(workspace), elsewhere=True)
    is_listed, values = view.sql(workspace.db.now())
    sql = f"SELECT 1 FROM records AS r WHERE r.doc IN (SELECT doc {_FIRST_ROWS}) AND {is_listed} LIMIT 1"
    return any(workspace.db.value(sql, [change.id, *values]) for change in written)


def _sent(db: Database, delivery: deliveries.Delivery, injections: list[deliveries.Injection]) -> Sent:
    times = [delivery.at, *delivery.noted]
    sql = f"""SELECT kind, text FROM activity WHERE session = ? AND at IN ({marks(times)})
              AND kind IN ('{activity.SENT}', 'prompt', 'command', 'failed command', 'failure')"""
    logged = dict(db.rows(sql, [delivery.session, *times]))
    text = logged.pop(activity.SENT, "")
    given = [one for one in injections if one.at in times and one.reason not in _UNSENT and (one.record or one.tokens)]
    reasons = list(dict.fromkeys(one.reason for one in given))
    cause = next(iter(logged.items()), None)
    return Sent(delivery, text, cause, reasons, _last_beliefs(db, (one.record for one in given)))


def _last_beliefs(db: Database, ids: Iterable[str]) -> list[Record]:
    """Return the last belief about each of these versions that is still stored, also if it was undone."""
    return [record for id in dict.fromkeys(ids) if (record := decisions.last_row(db, id))]
