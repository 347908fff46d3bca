"""Whole copies of the store, in the home's `backups/`."""

import json
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword import clock, config
from afterword.errors import InvalidInput, NotFound, StoreError
from afterword.home import Home
from afterword.privacy import tombstones
from afterword.sessions import state
from afterword.store import new_id, projects, purge_log
from afterword.store.connection import error_code
from afterword.store.database import FORMAT, Database, Emptied


class Restore(NamedTuple):
    """When a store was restored, and how far it went then."""

    at: float
    last_changeset: int
    last_row: int


def last_restore(db: Database) -> Restore | None:
    restore = Restore._make(db.rows("SELECT restored_at, restored_changeset, restored_row FROM store_state")[0])
    return restore if restore.at else None


def listed(home: Home) -> list[Path]:
    """Return the backups, oldest first."""
    return sorted((home.path / "backups").glob("[!.]*.db"), key=lambda file: (file.stat().st_mtime_ns, file.name))


def make(db: Database, keep: int) -> Path:
    """Make a backup. Of those that were made so, the latest `keep` stay."""
    file = _new_name(db.home, "memory")
    db.copy_to(file)
    made = [one for one in listed(db.home) if one.name.startswith("memory-")]
    for old in made[: -max(keep, 1)]:
        old.unlink(missing_ok=True)
    return file


def make_daily(db: Database, keep: int) -> Path | None:
    """Make at most one backup a day, and none while memory is unchanged, so that idle days rotate no good copy away."""
    today, latest = clock.day(clock.now()), db.value("SELECT max(seq) FROM changesets")
    day, changeset = db.rows("SELECT backup_day, backup_changeset FROM store_state")[0]
    if not keep or day == today or changeset == latest:
        return None
    file = make(db, keep)
    db.execute("UPDATE store_state SET backup_day = ?, backup_changeset = ?", [today, latest])
    return file


def holding(home: Home, ids: Sequence[str], logged: Sequence[Sequence[Any]] = ()) -> list[Path]:
    """Return the backups that hold any of these versions, or this activity by session and time. A damaged one may."""

    def holds(file: Path) -> bool:
        try:
            with closing(_open(file)) as backup:
                sql = "SELECT 1 FROM records WHERE id IN (SELECT value FROM json_each(?))"
                noted = "SELECT 1 FROM activity WHERE session = ? AND at = ?"
                is_noted = any(backup.execute(noted, one[:2]).fetchone() for one in logged)
                return is_noted or backup.execute(sql, [json.dumps(ids)]).fetchone() is not None
        except sqlite3.Error:
            return True

    return [file for file in (*listed(home), *sorted(home.path.glob("backups/damaged-*/memory.db"))) if holds(file)]


def latest_usable(home: Home) -> Path | None:
    """Return the latest backup that is sound and not empty. The copy from before a migration is the last resort."""
    files = [file for label in ("memory-", "format-") for file in listed(home)[::-1] if file.name.startswith(label)]
    for file in files:
        with suppress(InvalidInput):
            if _check(file):
                return file
    return None


def restore(home: Home, file: Path | None = None) -> tuple[Path, Path | None]:
    """Replace the store with a backup, by default the latest. Returns that, and where the replaced store was kept."""
    file = file or latest_usable(home)
    if file is None:
        raise NotFound(f"There is no backup with anything in it in {home.path}/backups.")
    if not file.is_file():
        raise NotFound(f"There is no backup at {file}.")
    _check(file)
    kept = _set_aside(home)
    _note_what_lasts(home)
    try:
        # Through SQLite and not over the file, so that running servers see the restored store.
        with closing(_open(file)) as source, closing(sqlite3.connect(home.database, timeout=60)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot restore into {home.database}: {error}.") from error
    home.database.chmod(0o600)
    with closing(Database(home)) as db:
        db.execute(
            """UPDATE store_state SET generation = ?, restored_at = ?,
               restored_changeset = (SELECT ifnull(max(seq), 0) FROM changesets),
               restored_row = (SELECT ifnull(max(seq), 0) FROM records)""",
            [new_id(), clock.now()],
        )
        state.store_logged_pauses(db)
    return file, kept


def _note_what_lasts(home: Home) -> None:
    """Write down what must outlast the store. Format 1 kept its purges and pauses in the store alone."""
    if not home.database.exists():  # a damaged one has been moved away by now
        return
    with closing(Database(home)) as db:
        noted = set(map(tuple, purge_log.read(home, "tombstone")))
        purge_log.add(home, "tombstone", [one for _, one in tombstones.after(db, 0) if one not in noted])
        known = {fields["id"] for fields in purge_log.read(home, "session")}
        purge_log.add(home, "session", [one._asdict() for one in state.paused(db) if one.id not in known])
        # A project's settings may be filed under a folder that it has left, which the backup need not know.
        for project in projects.every(db):
            for folder in projects.folders(db, project.id)[::-1]:
                if not os.path.isdir(folder) and os.path.isdir(project.folder):
                    with suppress(InvalidInput):  # a broken config.toml must not stop a restore
                        config.move_table(home.config, folder, project.folder)


def damage(db: Database) -> str:
    """Return what SQLite's own check finds wrong, if anything."""
    found = str(db.value("PRAGMA quick_check(1)"))
    return "" if found == "ok" else found


def _check(file: Path) -> bool:
    """Refuse a backup that is damaged or of a newer format. Return whether it holds any record."""
    try:
        with closing(_open(file)) as backup:
            version = backup.execute("PRAGMA user_version").fetchone()[0]
            backup.execute("SELECT version FROM migrations").fetchone()
            has_records = backup.execute("SELECT 1 FROM records").fetchone() is not None
            verdict = backup.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        verdict, version = str(error), 0
    if verdict != "ok":
        raise InvalidInput(f"{file} is not a sound backup ({verdict}). Nothing was changed.")
    if version > FORMAT:
        raise InvalidInput(f"{file} is from a newer Afterword. Nothing was changed.")
    return has_records


def _set_aside(home: Home) -> Path | None:
    """Keep the store that is about to be replaced: as a backup if it is sound, else as the files that it is."""
    if not home.database.exists():
        return None
    try:
        with closing(Database(home)) as db:
            if not damage(db):
                file = _new_name(home, "before-restore")
                db.copy_to(file)
                return file
    except StoreError as error:
        code = error_code(error.__cause__)
        is_damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if not is_damaged and not isinstance(error, Emptied):
            raise
    folder = _new_name(home, "damaged").with_suffix("")
    folder.mkdir(mode=0o700)
    for part in home.path.glob("memory.db*"):
        part.replace(folder / part.name)
    return folder


def _new_name(home: Home, label: str) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(clock.now()))
    return home.folder("backups") / f"{label}-{stamp}-{new_id()[:4]}.db"


def _open(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
