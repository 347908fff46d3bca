"""What a sync did that the person has yet to be told. It holds ids, and never a record's words."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from afterword.store.database import Database
from afterword.store.records import marks

Kind = Literal["sent", "withdrawn", "brought back", "rearranged"]


class Item(NamedTuple):
    kind: Kind
    channel: str  # its name
    subject: str  # the id of a record or of a changeset


def add(db: Database, project: str, kind: Kind, channel: str, subjects: Iterable[str]) -> None:
    rows = [(project, kind, channel, subject) for subject in subjects]
    db.execute_many("INSERT OR IGNORE INTO news VALUES (?, ?, ?, ?)", rows)


def is_waiting(db: Database, projects: Sequence[str]) -> bool:
    return bool(db.value(f"SELECT 1 FROM news WHERE project IN ({marks(projects)}) LIMIT 1", projects))


def take(db: Database, projects: Sequence[str]) -> list[Item]:
    """Remove and return the news of these projects, earliest first. Of several processes that try, one gets it."""
    where = f"FROM news WHERE project IN ({marks(projects)})"
    if db.is_only_reading or not is_waiting(db, projects):
        return []
    with db.transaction():
        rows = db.rows(f"SELECT kind, channel, subject {where} ORDER BY rowid", projects)
        db.execute(f"DELETE {where}", projects)
    return [Item._make(row) for row in rows]
