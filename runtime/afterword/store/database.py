"""Opening the store: creating it, bringing it to the present format, or copying it when it cannot be written."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

from afterword import clock, system
from afterword.errors import StoreError
from afterword.home import Home
from afterword.store.connection import Connection, Unwritable, error_code
from afterword.store.connection import Parameters as Parameters

T = TypeVar("T")
FORMAT = 3  # the number of migrations in `schema`


class Emptied(StoreError):
    """A store is never empty, not even while it is being made."""


class Database(Connection):
    """A connection to a store that has the present format."""

    def __init__(self, home: Home, *, patience: float = 60.0) -> None:
        if sqlite3.sqlite_version_info < (3, 31):
            raise StoreError(f"This Python has SQLite {sqlite3.sqlite_version}, and Afterword needs 3.31 or later.")
        super().__init__(home, FORMAT, patience)
        home.folder()
        with self._guarded():
            _create(home)
        self._connect(home.database)
        try:
            self.execute("PRAGMA secure_delete = ON")
            self._migrate()
            self.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self.close()
            raise

    @classmethod
    def of_backup(cls, home: Home, file: Path) -> "Database":
        """Open a backup for reading. One of an earlier format is migrated in memory, and its file stays as it is."""
        backup = cls._unchecked(home, f"{file.absolute().as_uri()}?mode=ro")
        with ExitStack() as closer:
            closer.callback(backup.close)
            if backup._format("Upgrade Afterword") < FORMAT:
                return cls._copy_in_memory(home, file.absolute())
            closer.pop_all()
        return backup

    @classmethod
    def at_least_for_reading(cls, home: Home, prepare: Callable[["Database"], T]) -> T:
        """Open the store and hand it to `prepare`, whose result is returned. The caller closes the store.

        If the disk is full or read-only, it is a copy in memory. `prepare` may write to that, and nothing after it.
        """
        with ExitStack() as on_failure:
            try:
                prepared = prepare(on_failure.enter_context(closing(cls(home))))
            except Unwritable as error:
                on_failure.close()
                copy = on_failure.enter_context(closing(cls._copy_in_memory(home, home.database)))
                prepared = prepare(copy)
                copy._refusal = str(error)
            on_failure.pop_all()
        return prepared

    @classmethod
    def _unchecked(cls, home: Home, uri: str) -> "Database":
        db = cls.__new__(cls)
        Connection.__init__(db, home, FORMAT, patience=5.0)
        db._connect(uri, uri=True)
        return db

    @classmethod
    def _copy_in_memory(cls, home: Home, file: Path) -> "Database":
        """Copy a store without writing to its disk, and bring the copy to the present format."""
        db = cls._unchecked(home, "file::memory:")
        with db._guarded():
            try:
                _copy(file, "mode=ro", db._connection)
            except sqlite3.OperationalError:
                # The WAL's shared index cannot be made, so no process is writing, and no lock is needed.
                has_wal = os.path.exists(f"{file.resolve()}-wal")
                _copy(file, "mode=ro&vfs=unix-none" if has_wal else "immutable=1", db._connection)
        db.execute("PRAGMA temp_store = MEMORY")
        db._apply_migrations(db._format("Upgrade Afterword"))
        return db

    def _migrate(self) -> None:
        advice = "It was left as it is. Upgrade Afterword, and restart any session that began before the upgrade"
        found = self._format(advice)
        if found == FORMAT and self.value("PRAGMA journal_mode") == "wal":
            return
        self._use_wal()
        with self.transaction(durable=True):
            found = self._format(advice)
            if 0 < found < FORMAT:  # under the lock, so that it is of exactly what is migrated
                self._back_up_format(found)
            self._apply_migrations(found)

    def _apply_migrations(self, found: int) -> None:
        from afterword.store import schema  # every hook opens the store, and hardly any migrates it

        for version, migrate in enumerate(schema.MIGRATIONS[found:], found + 1):
            migrate(self)
            self.execute("INSERT INTO migrations VALUES (?, ?, ?)", [version, migrate.__name__, clock.now()])
            self.execute(f"PRAGMA user_version = {version}")
        if found == 1:
            schema.reindex_format_one(self)

    def _back_up_format(self, found: int) -> None:
        folder = self.home.path / "backups"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            for draft in folder.glob(".format-*.db.*"):  # of a migration that was killed
                draft.unlink(missing_ok=True)
            self.copy_to(folder / f"format-{found}.db")
        except OSError as error:
            raise Unwritable(f"Cannot write to {folder}: {error.strerror}.") from error

    def _use_wal(self) -> None:
        """Switch to a WAL. SQLite does not wait for the lock that this needs, so this function does."""
        deadline = time.monotonic() + self._patience
        with self._guarded():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)


def _copy(file: Path, options: str, target: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(f"{file.as_uri()}?{options}", uri=True)) as source:
        if options != "mode=ro":
            source.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the WAL's index in this process
        source.execute("PRAGMA user_version")
        source.backup(target)


def _create(home: Home) -> None:
    """Create the store if there is none. A new one appears whole, so an empty file was emptied by something else."""
    file = home.database
    try:
        if not file.exists():
            with system.Lock(home.path):
                if not file.exists():
                    _create_alone(home)
        size = file.stat().st_size
    except OSError as error:
        raise StoreError(f"Cannot create {file}: {error.strerror}.") from error
    if not size:
        raise Emptied(
            f"The store at {file} has been emptied. `afterword restore` brings back a backup. "
            "To start afresh, delete it."
        )


def _create_alone(home: Home) -> None:
    file, draft = home.database, home.path / ".new.db"
    draft.unlink(missing_ok=True)
    for name in (f"{one}{suffix}" for one in (draft, file) for suffix in ("-wal", "-shm", "-journal")):
        Path(name).unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft)) as new:
        new.execute("PRAGMA journal_mode = WAL")
    draft.replace(file.resolve())
    if any(home.path.glob("backups/*.db")):
        home.report_problem(
            "Finding the store", StoreError("a new one was started. `afterword restore` brings back a backup.")
        )
