"""Looking through sessions: what each saved and was told."""

import itertools
from typing import NamedTuple

from afterword.errors import NotFound
from afterword.sessions import activity, state
from afterword.store import notes
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.viewer import browsing
from afterword.viewer.browsing import SessionSummary
from afterword.workspace import Workspace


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


class Detail(NamedTuple):
    summary: SessionSummary
    entries: list[Entry]  # earliest first
    row_count: int  # on all pages. An entry that wrote nothing counts as one
    deliveries: list[Delivery]
    delivery_count: int
    briefing: str  # its latest


def listed(workspace: Workspace, limit: int, offset: int) -> list[SessionSummary]:
    """Latest first."""
    return browsing.session_page(workspace.db, workspace.project, limit, offset)


def detail(workspace: Workspace, id: str, limit: int, row_offset: int, delivery_offset: int) -> Detail:
    """What it wrote and what it was given are paged apart, with the same `limit`."""
    db, found = workspace.db, state.get(workspace.db, id)
    if found is None:
        raise NotFound("There is no such session.")
    return Detail(
        browsing.summarize(db, found),
        *_entries(db, found, limit, row_offset),
        _deliveries(db, found, limit, delivery_offset),
        activity.times_given(db, found.id),
        notes.get(db, f"briefing:{found.id}", ""),
    )


def _entries(db: Database, session: state.Session, limit: int, offset: int) -> tuple[list[Entry], int]:
    written = {change.id: change for change in browsing.changesets_of(db, session)}
    every: list[tuple[float, state.Span | None, Changeset | None]] = [
        (span.offered_at, span, written.pop(span.changeset or "", None)) for span in state.spans_of(db, session.id)
    ]
    every += [(change.at, None, change) for change in written.values()]
    entries, count = [], 0
    for at, span, change in sorted(every, key=lambda entry: entry[0]):
        size = max(browsing.count_written(db, change.id), 1) if change else 1
        start, end = max(offset - count, 0), min(offset + limit - count, size)
        if start < end:
            rows = browsing.written(db, change.id, end - start, start) if change else []
            entries.append(Entry(at, span, change, rows, start > 0))
        count += size
    return entries, count


def _deliveries(db: Database, session: state.Session, limit: int, offset: int) -> list[Delivery]:
    injections = activity.injections(db, session.id, limit, offset)
    named = browsing.by_id(db, {injection.record for injection in injections})
    deliveries = []
    for (at, reason), group in itertools.groupby(injections, lambda injection: (injection.at, injection.reason)):
        parts = list(group)
        given = [named[part.record] for part in parts if part.record in named]
        cause, tokens = activity.cause(db, session, at, reason), sum(part.tokens for part in parts)
        deliveries.append(Delivery(at, reason, cause, session.was_paused_at(at), tokens, given))
    return deliveries
