"""Looking through changesets: what each wrote and took back."""

from typing import NamedTuple

from afterword.errors import NotFound
from afterword.sessions import state
from afterword.store import changes, exchange, undoing
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.viewer import browsing
from afterword.workspace import Workspace


class Detail(NamedTuple):
    change: Changeset
    written: list[Record]
    removed: list[Record]  # taken back, with nothing in their place
    session: state.Session | None


def listed(workspace: Workspace, limit: int, offset: int) -> list[tuple[Changeset, Record | None]]:
    """Latest first, each with a record that tells of it: for a save with a summary, its entry in the journal."""
    found = browsing.changesets(workspace.db, workspace.project, limit, offset)
    return [(change, _telling(workspace, change)) for change in found]


def _telling(workspace: Workspace, change: Changeset) -> Record | None:
    last = browsing.last_written(workspace.db, _first(workspace, change).id)
    has_no_summary = last and last.type == "event" and isinstance(last.body, dict) and not last.body.get("summary")
    return main_record(workspace, change) if has_no_summary else last


def about(workspace: Workspace, versions: list[Record], limit: int) -> list[tuple[Changeset, Record]]:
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
    return undoing.chain_of(workspace.db, change)[-1]


def detail(workspace: Workspace, id: str, limit: int, offset: int = 0) -> Detail:
    """`limit` and `offset` are for each of its lists."""
    db = workspace.db
    found = changes.find(db, id, workspace.project)
    session = state.get(db, found.origin.get("session", ""))
    written, removed = (rows(db, found.id, limit, offset) for rows in (browsing.written, browsing.retracted))
    return Detail(found, written, removed, session)
