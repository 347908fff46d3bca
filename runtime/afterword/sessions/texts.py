"""Text that is kept for a session between its hooks, such as the briefing that it was given.

Besides records and the activity log, this is the only table that may hold a person's words, and a purge reaches it.
A value is anything that JSON can hold.
"""

import json
from collections.abc import Callable
from typing import Any, Literal

from afterword.sessions.state import write_unless_held
from afterword.store.database import Database

# briefing: as it was delivered. sections: the same, by section. digest: uncaptured work from before a compaction.
# shown: what a capture's prompt showed. notice: for the person, while the host has no way to show it.
# renamed: digests of the files that git had lately seen renamed.
Kind = Literal["briefing", "sections", "digest", "shown", "notice", "renamed"]


def get(db: Database, session: str, kind: Kind) -> Any:
    """Return the value, or None if there is none."""
    stored = db.value("SELECT value FROM session_texts WHERE session = ? AND kind = ?", [session, kind])
    return None if stored is None else json.loads(stored)


def put(db: Database, session: str, kind: Kind, value: Any) -> None:
    row = [session, kind, json.dumps(value, ensure_ascii=False)]
    write_unless_held(db, "INSERT OR REPLACE INTO session_texts VALUES (?, ?, ?)", row)


def take(db: Database, session: str, kind: Kind) -> Any:
    """Remove a value and return it. Of several processes that try, one gets it."""
    with db.transaction():
        value = get(db, session, kind)
        was_removed = write_unless_held(db, "DELETE FROM session_texts WHERE session = ? AND kind = ?", [session, kind])
    return value if was_removed else None


def erase(db: Database, edit: Callable[[Any], Any]) -> None:
    """Edit every value for a purge, and delete those for which `edit` returns None.

    A plain text was worded for someone's eyes, and may quote a record in any way. It is emptied, and not deleted,
    since it also shows that it was delivered.
    """
    for session, kind, stored in db.rows("SELECT session, kind, value FROM session_texts"):
        value = json.loads(stored)
        edited = "" if isinstance(value, str) else edit(value)
        if edited is None:
            take(db, session, kind)
        elif edited != value:
            put(db, session, kind, edited)


def prune(db: Database, project: str, before: float) -> int:
    """Delete the texts of a project's sessions that were last seen before a time, and return how many there were."""
    sql = "DELETE FROM session_texts WHERE session IN (SELECT id FROM sessions WHERE project = ? AND seen_at < ?)"
    return db.execute(sql, [project, before])
