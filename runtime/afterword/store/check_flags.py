"""Two files by which a shell handler or a plugin knows, with no interpreter, that a call needs no judging.

`live/checks` is there if any project may have an approved check, and lists the names of those projects' folders.
`live/SESSION.unchecked` is there once that session's project has been seen to have none. Then only a call with one of
the names in it is judged. Both change only under the store's write lock, so no approval is overlooked.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from afterword.errors import StoreError
from afterword.home import Home, write_atomically
from afterword.store import USER, marks, projects, records
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record
from afterword.text import encoding

_IS_CHECKED = f"""type = 'rule' AND status = 'active' AND valid_to = {FOREVER} AND retracted_at IS NULL
                  AND "check" IS NOT NULL"""
_MOST_KEPT = 16
_made: dict[tuple[object, ...], list[Record]] = {}


def checked_rules(db: Database, scopes: Sequence[str]) -> list[Record]:
    """Return the approved rules of these projects that have a check."""
    where = f"WHERE project IN ({marks(scopes)}) AND {_IS_CHECKED}"
    # Making the records takes longer than judging by them. A purge and a move change a row in place.
    columns = 'seq, id, project, text, why, quote, paths, "check"'
    key = (db.home.path, *db.rows(f"SELECT {columns} FROM records {where}", scopes))
    found = _made.get(key)
    if found is None:
        if len(_made) >= _MOST_KEPT:
            _made.clear()
        found = _made[key] = records.select(db, where, scopes)
    return found


def checked_projects(db: Database) -> list[str]:
    """Return the projects that have an approved check. The user's scope counts as one."""
    every_project = "SELECT id FROM projects UNION SELECT ?"
    return db.column(
        f"SELECT DISTINCT project FROM records WHERE project IN ({every_project}) AND {_IS_CHECKED}", [USER]
    )


def roots(db: Database, project: str) -> list[str]:
    return [root for clone in projects.clones(db, project) for root in clone.worktrees]


def look_again(home: Home) -> None:
    """Have every session's next tool call judged, because a check may have come into force."""
    with suppress(OSError, StoreError):  # the next start of a session makes up for it
        live = home.folder("live")
        (live / "checks").touch()
        for flag in live.glob("*.unchecked"):
            flag.unlink(missing_ok=True)


def settle(db: Database, session: str, project: str) -> None:
    """Make the files say what is true of a session's project now."""
    if db.is_only_reading:
        return
    with db.transaction():
        checked, unchecked = checked_projects(db), db.home.live(session, "unchecked")
        if not checked:
            unchecked.with_name("checks").unlink(missing_ok=True)
            return
        names = "".join(f"{os.path.basename(root)}\n" for one in checked for root in roots(db, one))
        write_atomically(db.home.folder("live") / "checks", encoding.storable(names))
        if project in checked or USER in checked:
            unchecked.unlink(missing_ok=True)
        else:
            unchecked.touch()
