"""One connection to the store: opening, migrating, transactions and errors."""

import os
import sqlite3
import time
from _thread import RLock  # the one that `threading` gives, without its cost to every hook
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from afterword import clock
from afterword.errors import InvalidInput, StoreError
from afterword.home import Home
from afterword.store.schema import MIGRATIONS

Parameters = Sequence[Any] | Mapping[str, Any]

T = TypeVar("T")

_WRITES = ("INSERT", "UPDATE", "DELETE")
_DAMAGED = "is damaged, and was left as it is. `afterword restore` brings back a backup"
_CANNOT_WRITE = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Its folder may be read-only or its disk full",
    sqlite3.SQLITE_IOERR: "cannot be read or written. The disk may be full",
}
_CAUSES = _CANNOT_WRITE | {
    sqlite3.SQLITE_BUSY: "is busy with another process's long write. Try again",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


class Emptied(StoreError):
    """A store is never empty, not even while it is being made."""


class Unwritable(StoreError):
    """The store's disk is full or read-only."""


class Database:
    """Threads may share one, and take turns. `patience` is how long a write waits for another process's."""

    _refusal = ""  # why a copy in memory takes no write

    def __init__(self, home: Home, *, patience: float = 60.0) -> None:
        if sqlite3.sqlite_version_info < (3, 31):
            raise StoreError(f"This Python has SQLite {sqlite3.sqlite_version}, and Afterword needs 3.31 or later.")
        self.home = home
        self._lock = RLock()
        home.folder()
        self.is_only_reading = False
        self._patience = patience
        with self._guarded():
            _create(home)
            self._connection = sqlite3.connect(
                home.database, timeout=patience, isolation_level=None, check_same_thread=False
            )
        try:
            is_new = self.value("PRAGMA user_version") == 0
            self._migrate(patience)
            if is_new and home.lasting.exists():
                from afterword.sessions import state

                state.pause_again(self)
            self.execute("PRAGMA synchronous = NORMAL")
            self.execute("PRAGMA secure_delete = ON")
        except BaseException:
            self.close()
            raise

    @classmethod
    def of_backup(cls, home: Home, file: Path) -> "Database":
        """For reading only, in whatever format it has."""
        db = cls.__new__(cls)
        db.home, db._lock, db.is_only_reading = home, RLock(), True
        with db._guarded():
            db._connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
        return db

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
                copy = on_failure.enter_context(closing(cls._copy_in_memory(home)))
                prepared = prepare(copy)
                copy._refusal = str(error)
            on_failure.pop_all()
        return prepared

    @classmethod
    def _copy_in_memory(cls, home: Home) -> "Database":
        """Copy the store without writing to its disk, and bring the copy to the present format."""
        db = cls.__new__(cls)
        db.home, db._lock, db.is_only_reading, db._patience = home, RLock(), False, 0.0
        db._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        with db._guarded():
            try:
                _copy(home.database, "mode=ro", db._connection)
            except sqlite3.OperationalError:
                # The WAL's shared index cannot be made, so no process is writing, and no lock is needed.
                has_wal = os.path.exists(f"{home.database.resolve()}-wal")
                _copy(home.database, "mode=ro&vfs=unix-none" if has_wal else "immutable=1", db._connection)
        db.execute("PRAGMA temp_store = MEMORY")
        db._apply_migrations(db._format("Upgrade Afterword"))
        return db

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def only_read_if_held(self, seconds: float) -> None:
        """If one write holds the lock for this long, skip ours from now on. Many short ones are waited for.

        It is for a caller that writes only bookkeeping. A changeset is then refused at once.
        """
        deadline = time.monotonic() + self._patience
        with self.waiting_at_most(seconds):
            while not self.is_only_reading:
                version = self.value("PRAGMA data_version")
                try:
                    with self.transaction():
                        return
                except StoreError as error:
                    if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                        return  # the first write will say what is wrong
                self.is_only_reading = version == self.value("PRAGMA data_version") or time.monotonic() > deadline

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        """For another process's write."""
        with self._lock:
            self.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
            try:
                yield
            finally:
                self.execute(f"PRAGMA busy_timeout = {int(self._patience * 1000)}")

    def require_writing(self) -> None:
        if self.is_only_reading:
            raise StoreError(f"The store at {self.home.database} {_CAUSES[sqlite3.SQLITE_BUSY]}.")

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self._running(sql):
            return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, parameters)]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def any_text(self, sql: str, test: Callable[[str], object]) -> bool:
        """Return whether any text that a query finds passes a test. It holds one row at a time."""
        with self._guarded(), closing(self._connection.execute(sql)) as rows:
            return any(test(cell) for row in rows for cell in row if isinstance(cell, str))

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Returns the number of rows changed."""
        if self.is_only_reading and sql.lstrip().startswith(_WRITES):
            return 0
        with self._running(sql):
            return self._connection.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        if not self.is_only_reading:
            with self._running(sql):
                self._connection.executemany(sql, rows)

    def execute_script(self, script: str) -> None:
        """Unlike the library's own, it stays inside the open transaction."""
        statement = ""
        for line in script.splitlines(keepends=True):
            if sqlite3.complete_statement(statement := statement + line):
                self.execute(statement)
                statement = ""
        self.execute(statement)

    @contextmanager
    def transaction(self, *, commit: bool = True, durable: bool = False) -> Iterator[None]:
        """Holds the write lock throughout. One opened inside another joins it.

        Any commit survives a killed process. A `durable` one is flushed, and survives a power cut too.
        """
        if self._refusal:
            raise Unwritable(self._refusal)
        with self._guarded():
            if self._connection.in_transaction:
                assert commit, "a transaction that is to be rolled back must be the outermost"
                yield
                return
            if durable:
                self._connection.execute("PRAGMA synchronous = FULL")
            try:
                self._connection.execute("BEGIN" if self.is_only_reading else "BEGIN IMMEDIATE")
                self._format("Nothing was written. Restart this session, so that it runs the newer Afterword")
                yield
                if commit:
                    self._connection.commit()
            finally:
                self._connection.rollback()
                if durable:
                    self._connection.execute("PRAGMA synchronous = NORMAL")

    def now(self) -> float:
        """The clock, held from running a little backwards past the latest write. A write far ahead is not followed."""
        now, latest = clock.now(), float(self.value("SELECT at FROM changesets ORDER BY seq DESC LIMIT 1") or 0)
        return latest if now < latest <= now + clock.SKEW else now

    def copy_to(self, file: Path) -> None:
        """A consistent copy of what is committed, which appears whole or not at all."""
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        try:
            draft.unlink(missing_ok=True)
            draft.touch(mode=0o600)
            with self._guarded(), closing(sqlite3.connect(self.home.database)) as reader:
                reader.execute("VACUUM INTO ?", [str(draft)])
            with draft.open("rb") as copied:
                os.fsync(copied.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)

    def _running(self, sql: str) -> AbstractContextManager[None]:
        """Every write is made in a transaction, since that is where the format is checked."""
        return self.transaction() if sql.lstrip().startswith(_WRITES) else self._guarded()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (UnicodeEncodeError, OverflowError) as error:
                raise InvalidInput(f"That is not a text or a number that can be stored: {error}") from error
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                kind = Unwritable if code in _CANNOT_WRITE else StoreError
                raise kind(f"The store at {self.home.database} {_CAUSES.get(code, f'failed: {error}')}.") from error

    def _format(self, advice: str) -> int:
        version = int(self.value("PRAGMA user_version"))
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store at {self.home.database} has format {version}, and this Afterword reads up to "
                f"{len(MIGRATIONS)}. {advice}."
            )
        return version

    def _migrate(self, patience: float) -> None:
        advice = "It was left as it is. Upgrade Afterword, and restart any session that began before the upgrade"
        found = self._format(advice)
        if found == len(MIGRATIONS) and self.value("PRAGMA journal_mode") == "wal":
            return
        self._use_wal(patience)
        with self.transaction(durable=True):
            found = self._format(advice)
            if 0 < found < len(MIGRATIONS):  # under the lock, so that it is of exactly what is migrated
                self._back_up_format(found)
            self._apply_migrations(found)

    def _apply_migrations(self, found: int) -> None:
        for version, migrate in enumerate(MIGRATIONS[found:], found + 1):
            migrate(self)
            self.execute("INSERT INTO migrations VALUES (?, ?, ?)", [version, migrate.__name__, clock.now()])
            self.execute(f"PRAGMA user_version = {version}")

    def _back_up_format(self, found: int) -> None:
        folder = self.home.path / "backups"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            for draft in folder.glob(".format-*.db.*"):  # of a migration that was killed
                draft.unlink(missing_ok=True)
            self.copy_to(folder / f"format-{found}.db")
        except OSError as error:
            raise Unwritable(f"Cannot write to {folder}: {error.strerror}.") from error

    def _use_wal(self, patience: float) -> None:
        """SQLite does not wait for the lock that this needs, so processes that start together must."""
        deadline = time.monotonic() + patience
        with self._guarded():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)


def _copy(file: Path, options: str, target: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(f"{file.as_uri()}?{options}", uri=True)) as source:
        if options != "mode=ro":
            source.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the WAL's index in this process
        source.execute("PRAGMA user_version")
        source.backup(target)


def _create(home: Home) -> None:
    """A new store appears whole, so a file of no bytes has been emptied by something else."""
    file = home.database
    try:
        if not file.exists():
            import fcntl

            folder = os.open(home.path, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                if not file.exists():
                    _create_alone(home)
            finally:
                os.close(folder)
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
