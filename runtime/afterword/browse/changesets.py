"""What the log shows of changesets."""

from typing import NamedTuple

from afterword.errors import NotFound
from afterword.recall import listing
from afterword.sessions import state
from afterword.store import changes, exchange, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace

_WRITTEN = "WHERE changeset = ?1 AND retracted_by IS NOT ?1"


class ChangeDetail(NamedTuple):
    change: Changeset
    written: list[Record]
    removed: list[Record]  # taken back, with nothing in their place
    session: state.Session | None


def detail(workspace: Workspace, id: str, limit: int, offset: int = 0) -> ChangeDetail:
    """Return a changeset with one page of what it wrote, and one of what it took back."""
    db = workspace.db
    found = listing.find_changeset(workspace, id)
    session = state.get(db, found.origin.get("session", ""))
    return ChangeDetail(
        found, rows_written(db, found.id, limit, offset), _removed(db, found.id, limit, offset), session
    )


def page(workspace: Workspace, limit: int, offset: int) -> list[tuple[Changeset, Record | None]]:
    """List changesets, latest first, each with a record that tells of it: for a save, its entry in the journal."""
    clause = "WHERE project = ? ORDER BY seq DESC LIMIT ? OFFSET ?"
    found = changes.select(workspace.db, clause, [workspace.project, limit, offset])
    return [(change, _headline(workspace, change)) for change in found]


def touching(workspace: Workspace, versions: list[Record], limit: int) -> list[tuple[Changeset, Record]]:
    """List the changesets that touched any of these versions, latest first, each with the one it is most about."""
    touched: dict[str, Record] = {}
    for version in versions:
        for row in exchange.rows_of(workspace.db, version.id):
            touched[row.changeset] = row
            touched.setdefault(row.retracted_by or "", row)
    every = (changes.get(workspace.db, id) for id in touched)
    found = [one for one in every if one and listing.is_readable(workspace, one.project)]
    return [(one, touched[one.id]) for one in sorted(found, key=lambda one: -one.seq)[:limit]]


def latest_session(workspace: Workspace) -> str:
    """Return the last session that wrote anything in this project."""
    for change in changes.log(workspace.db, workspace.project, 1000):
        if session := change.origin.get("session"):
            return session
    raise NotFound("No session has written anything in this project yet.")


def main_record(workspace: Workspace, change: Changeset) -> Record | None:
    """Return the record that best tells what a changeset was about, or for an undo what the undone one was."""
    rows = changes.written(workspace.db, _original(workspace, change).id, 30)
    rows = [row for row in rows if row.type != "state" and not (row.type == "event" and not row.body.get("summary"))]
    return min(rows, key=lambda row: (row.type == "event", row.valid_to is not None), default=None)


def rows_written(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
    """Return the rows that a changeset left standing when it ended."""
    return records.select(db, f"{_WRITTEN} ORDER BY seq LIMIT ?2 OFFSET ?3", [changeset, limit, offset])


def count_written(db: Database, changeset: str) -> int:
    return int(db.value(f"SELECT count(*) FROM records {_WRITTEN}", [changeset]))


def last_written(db: Database, changeset: str) -> Record | None:
    """Return the last row that a changeset wrote. For a save, this is its entry in the journal."""
    rows = records.select(db, "WHERE changeset = ? ORDER BY seq DESC LIMIT 1", [changeset])
    return rows[0] if rows else None


def _headline(workspace: Workspace, change: Changeset) -> Record | None:
    last = last_written(workspace.db, _original(workspace, change).id)
    has_no_summary = last and last.type == "event" and isinstance(last.body, dict) and not last.body.get("summary")
    return main_record(workspace, change) if has_no_summary else last


def _original(workspace: Workspace, change: Changeset) -> Changeset:
    """Follow undos and redos back to the changeset that they began with."""
    return changes.chain_of(workspace.db, change)[-1]


def _removed(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
    """Return the rows that a changeset took back and put nothing in the place of."""
    clause = """WHERE retracted_by = ?1
                AND NOT EXISTS (SELECT 1 FROM records WHERE id = r.id AND +changeset = ?1)
                ORDER BY seq LIMIT ?2 OFFSET ?3"""
    return records.select(db, clause, [changeset, limit, offset])
