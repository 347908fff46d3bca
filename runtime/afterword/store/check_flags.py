"""Two empty files by which a shell handler or a plugin knows, with no interpreter, that a call needs no judging.

`live/checks` is there if any project may have an approved check. `live/SESSION.unchecked` is there once that session's
project has been seen to have none. Both change only under the store's write lock, so no approval is overlooked.
"""

from collections.abc import Sequence
from contextlib import suppress

from afterword.errors import StoreError
from afterword.home import Home
from afterword.store import records
from afterword.store.connection import Connection
from afterword.store.records import FOREVER, USER, Record

_IS_CHECKED = f"""type = 'rule' AND status = 'active' AND valid_to = {FOREVER} AND retracted_at IS NULL
                  AND "check" IS NOT NULL"""
_MOST_KEPT = 16
_made: dict[tuple[object, ...], list[Record]] = {}


def checked_rules(db: Connection, projects: Sequence[str]) -> list[Record]:
    """Return the approved rules of these projects that have a check."""
    where = f"WHERE project IN ({records.marks(projects)}) AND {_IS_CHECKED}"
    # Making the records takes longer than judging by them. A purge and a move change a row in place.
    columns = 'seq, id, project, text, why, quote, paths, "check"'
    key = (db.home.path, *db.rows(f"SELECT {columns} FROM records {where}", projects))
    found = _made.get(key)
    if found is None:
        if len(_made) >= _MOST_KEPT:
            _made.clear()
        found = _made[key] = records.select(db, where, projects)
    return found


def folders_beside(db: Connection, session: str, project: str) -> list[str]:
    """Return the folders whose checks also bind a session: those it has visited, and those below its own with any."""
    sql = f"""SELECT folder FROM visits WHERE session = ? UNION ALL
              SELECT below.folder FROM projects AS own JOIN projects AS below
              ON below.folder > own.folder || '/' AND below.folder < own.folder || '0'
              WHERE own.id = ? AND own.folder != ''
              AND EXISTS (SELECT 1 FROM records WHERE project = below.id AND {_IS_CHECKED})"""
    return db.column(sql, [session, project])


def look_again(home: Home) -> None:
    """Have every session's next tool call judged, because a check may have come into force."""
    with suppress(OSError, StoreError):  # the next start of a session makes up for it
        live = home.folder("live")
        (live / "checks").touch()
        for flag in live.glob("*.unchecked"):
            flag.unlink(missing_ok=True)


def settle(db: Connection, session: str, project: str) -> None:
    """Make the files say what is true of a session's project now."""
    if db.is_only_reading:
        return
    every_project = "SELECT id FROM projects UNION SELECT ?"
    sql = f"SELECT DISTINCT project FROM records WHERE project IN ({every_project}) AND {_IS_CHECKED}"
    with db.transaction():
        checked = set(db.column(sql, [USER]))
        unchecked = db.home.live(session, "unchecked")
        anywhere = unchecked.with_name("checks")
        if not checked:
            anywhere.unlink(missing_ok=True)
            return
        db.home.folder("live")
        anywhere.touch()
        if checked.isdisjoint((project, USER)) and not folders_beside(db, session, project):
            unchecked.touch()
        else:
            unchecked.unlink(missing_ok=True)
