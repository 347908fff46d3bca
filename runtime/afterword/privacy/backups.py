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
from afterword.privacy import purge_log, tombstones
from afterword.sessions import state
from afterword.store import notes, projects
from afterword.store.database import Database, Emptied
from afterword.store.records import new_id
from afterword.store.schema import MIGRATIONS

# Changes at a restore. After one, `doc` numbers are used again, so what was derived from the old ones is void.
GENERATION = "generation"


class Restore(NamedTuple):
    """When a store was restored, and how far it went then."""

    at: float
    last_changeset: int
    last_row: int


def last_restore(db: Database) -> Restore | None:
    noted = notes.get(db, "restored")
    return Restore(*noted) if noted else None


def listed(home: Home) -> list[Path]:
    """Oldest first."""
    return sorted((home.path / "backups").glob("[!.]*.db"), key=lambda file: (file.stat().st_mtime_ns, file.name))


def make(db: Database, keep: int, label: str = "memory") -> Path:
    """Of the backups with this label, the latest `keep` stay."""
    db.copy_to(file := _new_name(db.home, label))
    for old in [file for file in listed(db.home) if file.name.startswith(f"{label}-")][: -max(keep, 1)]:
        old.unlink(missing_ok=True)
    return file


def make_daily(db: Database, keep: int) -> Path | None:
    """At most one a day, and none while memory is unchanged, so that idle days do not rotate good copies away."""
    today, latest = clock.day(clock.now()), db.value("SELECT max(seq) FROM changesets")
    day, changeset = notes.get(db, "backup", ("", None))
    if not keep or day == today or changeset == latest:
        return None
    file = make(db, keep)
    notes.put(db, "backup", (today, latest))
    return file


def holding(home: Home, ids: Sequence[str], logged: Sequence[Sequence[Any]] = ()) -> list[Path]:
    """The backups that hold any of these versions, or of this activity by session and time. A damaged one may."""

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
    """Of those that are sound and hold something. The copy from before a migration is the last resort."""
    files = [file for label in ("memory-", "format-") for file in listed(home)[::-1] if file.name.startswith(label)]
    for file in files:
        with suppress(InvalidInput):
            if _check(file):
                return file
    return None


def restore(home: Home, file: Path | None = None) -> tuple[Path, Path | None]:
    """Replace the store with a backup, by default the latest. Returns that, and where the replaced store was kept."""
    file = file or latest_usable(home)
    if file is None or not file.is_file():
        raise NotFound(f"There is no backup {f'at {file}' if file else f'with anything in it in {home.path}/backups'}.")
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
        notes.put(db, GENERATION, new_id())
        ends = (db.value(f"SELECT ifnull(max(seq), 0) FROM {table}") for table in ("changesets", "records"))
        notes.put(db, "restored", Restore(clock.now(), *ends))
        state.pause_again(db)
    return file, kept


def _note_what_lasts(home: Home) -> None:
    """Version 0.1 kept its purges and pauses in the store alone. A damaged one has been moved away by now."""
    if not home.database.exists():
        return
    with closing(Database(home)) as db:
        tombstones.adopt_notes(db)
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
    """What SQLite's own check finds wrong, if anything."""
    found = str(db.value("PRAGMA quick_check(1)"))
    return "" if found == "ok" else found


def _check(file: Path) -> bool:
    """Returns whether it holds any record."""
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
    if version > len(MIGRATIONS):
        raise InvalidInput(f"{file} is from a newer Afterword. Nothing was changed.")
    return has_records


def _set_aside(home: Home) -> Path | None:
    """Keep the store that is about to be replaced: as a backup if it is sound, else as the files that it is."""
    if not home.database.exists():
        return None
    try:
        with closing(Database(home)) as db:
            if not damage(db):
                db.copy_to(file := _new_name(home, "before-restore"))
                return file
    except StoreError as error:
        code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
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
