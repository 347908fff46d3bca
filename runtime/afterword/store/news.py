"""What the person is to be told once. It holds ids, and never a record's words.

Whoever makes news with nobody watching calls `add`, and a hook calls `take` when it can show it. For something that
is found afresh at every look, `first_time` says whether it has been told before.

While another process holds the store, nothing can be marked as told, so nothing is given out and a later hook tells it.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from afterword.store import marks
from afterword.store.database import Database

# All are about a sync's work, except `unseen`: a changeset that an agent or a hook made unasked.
Kind = Literal["sent", "withdrawn", "brought back", "rearranged", "unseen"]
OF_A_SYNC: tuple[Kind, ...] = ("sent", "withdrawn", "brought back", "rearranged")
Item = tuple[Kind, str, str, str]  # its kind, a channel's name or nothing, a record's or changeset's id, its project


def add(db: Database, project: str, kind: Kind, channel: str, subjects: Iterable[str]) -> None:
    rows = [(project, kind, channel, subject) for subject in subjects]
    db.execute_many("INSERT OR IGNORE INTO news (project, kind, channel, subject) VALUES (?, ?, ?, ?)", rows)


def is_waiting(db: Database, projects: Sequence[str], kinds: Sequence[Kind] = OF_A_SYNC) -> bool:
    return bool(db.value(f"SELECT 1 FROM news WHERE {_among(projects, kinds)} LIMIT 1", [*projects, *kinds]))


def take(db: Database, projects: Sequence[str], kinds: Sequence[Kind] = OF_A_SYNC) -> list[Item]:
    """Remove and return the news of these projects, earliest first. Of several processes that try, one gets it."""
    if db.is_only_reading or not is_waiting(db, projects, kinds):
        return []
    among, parameters = _among(projects, kinds), [*projects, *kinds]
    with db.transaction():
        rows = db.rows(f"SELECT kind, channel, subject, project FROM news WHERE {among} ORDER BY rowid", parameters)
        db.execute(f"DELETE FROM news WHERE {among}", parameters)
    return rows


def _among(projects: Sequence[str], kinds: Sequence[Kind]) -> str:
    return f"project IN ({marks(projects)}) AND kind IN ({marks(kinds)})"


def first_time(db: Database, project: str, topic: str, subject: str = "") -> bool:
    """Mark something as told, and return whether it is for the caller to tell it."""
    row = [project, topic, subject]
    if db.is_only_reading or db.value("SELECT 1 FROM told WHERE project = ? AND topic = ? AND subject = ?", row):
        return False
    return bool(db.execute("INSERT OR IGNORE INTO told VALUES (?, ?, ?)", row))


def told(db: Database, project: str, topic: str) -> set[str]:
    """Return the subjects that have been told under a topic."""
    return set(db.column("SELECT subject FROM told WHERE project = ? AND topic = ?", [project, topic]))


def untold(project: str, topic: str) -> tuple[str, list[str]]:
    """Return a condition, with its values, for the records whose ids have not been told under a topic."""
    return "NOT EXISTS (SELECT 1 FROM told WHERE told.project = ? AND topic = ? AND subject = r.id)", [project, topic]


def version(db: Database) -> str:
    """Return a text that changes with each write to memory, in any project. One changeset can be many writes."""
    sql = "SELECT (SELECT id FROM changesets ORDER BY seq DESC LIMIT 1), (SELECT max(seq) FROM records)"
    return "{} {}".format(*db.rows(sql)[0])


def note_arrival(db: Database) -> None:
    """Note that memory has changed under the open sessions, so that each is told with its next prompt."""
    db.execute("INSERT OR REPLACE INTO last_arrival VALUES (1, ?)", [db.now()])


def last_arrival(db: Database) -> float:
    return float(db.value("SELECT at FROM last_arrival") or 0)
