"""Looking through sessions: what each saved and was told, and what the next will be told."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from afterword.branches import noticing
from afterword.briefing import builder
from afterword.config import HOSTS
from afterword.errors import NotFound
from afterword.sharing import noticing as shared_files
from afterword.store import activity, browsing, changes, notes, sessions
from afterword.store.browsing import SessionSummary
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.redaction import redact
from afterword.workspace import Workspace

_MOST_CHANGESETS = 50
_MOST_ROWS = 20  # of each changeset


class Entry(NamedTuple):
    """A capture, a write that was no capture, or a capture that wrote nothing."""

    at: float
    span: sessions.Span | None
    change: Changeset | None


class Delivery(NamedTuple):
    """What was put into a session's context at one time."""

    at: float
    reason: str
    tokens: int
    records: list[Record]


class Detail(NamedTuple):
    summary: SessionSummary
    entries: list[Entry]  # earliest first
    rows: dict[str, list[Record]]  # what each changeset wrote, by its id
    deliveries: list[Delivery]
    briefing: str  # its latest


class NextBriefing(NamedTuple):
    host: str
    text: str


def listed(workspace: Workspace, limit: int, offset: int) -> list[SessionSummary]:
    """Latest first."""
    return browsing.session_page(workspace.db, workspace.project, limit, offset)


def detail(workspace: Workspace, id: str) -> Detail:
    db, found = workspace.db, sessions.get(workspace.db, id)
    if found is None:
        raise NotFound("There is no such session.")
    spans = sessions.spans_of(db, found.id)
    written = {change.id: change for change in browsing.changesets_of(db, found, _MOST_CHANGESETS)}
    rows = {change: changes.written(db, change, _MOST_ROWS) for change in written}
    entries = [Entry(span.offered_at, span, written.pop(span.changeset or "", None)) for span in spans]
    entries += [Entry(change.at, None, change) for change in written.values()]
    entries.sort(key=lambda entry: entry.at)
    briefing = notes.get(db, f"briefing:{found.id}", "")
    return Detail(browsing.summarize(db, found), entries, rows, _deliveries(db, found.id), briefing)


def next_briefing(workspace: Workspace, cap_of: Callable[[str], int]) -> NextBriefing:
    """For the host of the latest session, which becomes the workspace's. `cap_of` gives a known host's room."""
    noticing.notice(workspace)
    shared_files.notice(workspace)
    latest = sessions.latest(workspace.db, workspace.project, 1)
    host = workspace.origin["host"] = latest[0].host if latest else "claude-code"
    return NextBriefing(
        host, redact(builder.build(workspace, cap_of(host) if host in HOSTS else builder.HOST_CAP).text)
    )


def _deliveries(db: Database, session: str) -> list[Delivery]:
    injections = activity.injections(db, session)
    named = browsing.by_id(db, {injection.record for injection in injections})
    deliveries = []
    for (at, reason), group in itertools.groupby(injections, lambda injection: (injection.at, injection.reason)):
        parts = list(group)
        given = [named[part.record] for part in parts if part.record in named]
        deliveries.append(Delivery(at, reason, sum(part.tokens for part in parts), given))
    return deliveries
