"""One record in full: its versions, what wrote each belief about it, and how often it was used."""

from contextlib import suppress
from typing import NamedTuple

from afterword.errors import InvalidInput, NotFound
from afterword.recall import listing
from afterword.scope.freshness import Freshness, Hit
from afterword.sessions import state
from afterword.store import audiences, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import facts

_MOST_VERSIONS = 40
_MOST_USES = 5
_USES = "FROM injections WHERE record = ? AND reason NOT IN ('fork', 'host memory')"


class Use(NamedTuple):
    at: float
    session: str
    reason: str


class RecordDetail(NamedTuple):
    hit: Hit  # the record, with its labels
    is_live: bool
    holds_again: bool  # in this checkout, which has lost the work that ended it
    versions: list[Record]  # those nearest to this one, earliest first
    version_count: int
    beliefs: list[tuple[Record, Changeset | None]]  # this version's rows, earliest first, and what wrote each
    undone_by: Changeset | None
    session: state.Session | None  # in which it was first recorded
    times_given: int  # to a model
    latest_uses: list[Use]
    audience: str
    read_at: float  # by the store's clock, which is never before any of these times


def record_detail(workspace: Workspace, id: str, *, has_checkout: bool = True) -> RecordDetail:
    """Gather all about a record, even one that was undone. Only with its checkout can it be found stale."""
    db = workspace.db
    found = records.find(db, id, workspace.project, undone=True)
    versions = [one for one in records.versions(db, found) if listing.is_readable(workspace, one.project)]
    place = [version.id for version in versions].index(found.id)
    start = max(0, min(place - _MOST_VERSIONS // 2, len(versions) - _MOST_VERSIONS))
    rows = beliefs(db, found.id, _MOST_VERSIONS)
    uses = db.rows(f"SELECT at, session, reason {_USES} ORDER BY at DESC LIMIT ?", [found.id, _MOST_USES])
    is_live = found.is_current
    return RecordDetail(
        hit=Freshness(workspace).hit(found) if is_live and has_checkout else Hit(found, 0.0, {}),
        is_live=is_live,
        holds_again=facts.holds_again(workspace, found),
        versions=versions[start : start + _MOST_VERSIONS],
        version_count=len(versions),
        beliefs=[(row, _changeset(workspace, row.changeset)) for row in rows],
        undone_by=_changeset(workspace, found.retracted_by),
        session=state.get(db, rows[0].origin.get("session", "")),
        times_given=db.value(f"SELECT count(*) {_USES}", [found.id]),
        latest_uses=[Use._make(row) for row in uses],
        audience=audiences.described(db, found),
        read_at=db.now(),
    )


def beliefs(db: Database, id: str, limit: int) -> list[Record]:
    """Return the rows of one version, earliest first: its first, and the latest of the rest."""
    rows = records.select(db, "WHERE id = ? ORDER BY seq = doc DESC, seq DESC LIMIT ?", [id, limit])
    return sorted(rows, key=lambda row: row.seq)


def with_id(workspace: Workspace, id: str) -> Record | Changeset | None:
    """Find the record or the changeset that an id in a message stands for."""
    with suppress(NotFound, InvalidInput):
        return records.find(workspace.db, id, workspace.project, undone=True)
    with suppress(InvalidInput):
        return _changeset(workspace, id)
    return None


def _changeset(workspace: Workspace, id: str | None) -> Changeset | None:
    """Find a changeset. A record from another machine may name one that this store never had."""
    try:
        return listing.find_changeset(workspace, id or "")
    except NotFound:
        return None
