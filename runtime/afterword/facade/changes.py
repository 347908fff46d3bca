"""Looking through changesets: what each wrote and took back, and what an undo leaves behind."""

from typing import NamedTuple

from afterword.store import browsing, changes, sessions, undoing
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.workspace import Workspace


class Detail(NamedTuple):
    change: Changeset
    written: list[Record]
    removed: list[Record]  # taken back, with nothing in their place
    session: sessions.Session | None


def listed(workspace: Workspace, limit: int, offset: int) -> list[tuple[Changeset, Record | None]]:
    """Latest first, each with the last record that it wrote. For a save, that is its entry in the journal."""
    found = browsing.changesets(workspace.db, workspace.project, limit, offset)
    return [(change, browsing.last_written(workspace.db, _first(workspace, change).id)) for change in found]


def main_record(workspace: Workspace, change: Changeset) -> Record | None:
    """The one that best tells what it was about. For an undo or a redo, that is of what it undid."""
    rows = changes.written(workspace.db, _first(workspace, change).id, 30)
    rows = [row for row in rows if row.type != "state" and not (row.type == "event" and not row.body.get("summary"))]
    return min(rows, key=lambda row: (row.type == "event", row.valid_to is not None), default=None)


def _first(workspace: Workspace, change: Changeset) -> Changeset:
    return undoing.chain_of(workspace.db, change)[-1]


def detail(workspace: Workspace, id: str, limit: int) -> Detail:
    """`limit` bounds each of its lists."""
    db = workspace.db
    found = changes.find(db, id, workspace.project)
    session = sessions.get(db, found.origin.get("session", ""))
    return Detail(found, changes.written(db, found.id, limit), browsing.retracted(db, found.id, limit), session)


def left_skill_file(workspace: Workspace, undo: Changeset) -> bool:
    """Whether this undo took back a skill's approval. The file that the approval wrote stays."""
    rows = changes.written(workspace.db, str(undo.undoes))
    return any((row.type, row.status) == ("skill", "active") for row in rows)
