"""One connection to the store: its queries, transactions and errors. `database` opens one."""

import os
import sqlite3
import time
from _thread import RLock  # the one that `threading` gives, without its cost to every hook
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from afterword import clock
from afterword.errors import AfterwordError, InvalidInput, StoreError
from afterword.home import Home

Parameters = Sequence[Any] | Mapping[str, Any]

_WRITES = ("INSERT", "UPDATE", "DELETE")
_FAILURES = (sqlite3.Error, UnicodeEncodeError, OverflowError)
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


class Unwritable(StoreError):
    """The store's disk is full or read-only."""


def error_code(error: BaseException | None) -> int:
    """Return the primary code of one of SQLite's errors, or 0 for any other."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


class Connection:
    """Threads may share one, and take turns. `patience` is how long a write waits for another process's."""

    _connection: sqlite3.Connection

    def __init__(self, home: Home, latest_format: int, patience: float) -> None:
        self.home = home
        self.is_only_reading = False
        self._latest_format = latest_format
        self._patience = patience
        self._lock = RLock()
        self._refusal = ""  # why a copy in memory takes no write

    def _connect(self, target: Path | str, *, uri: bool = False) -> None:
        with self._guarded():
            self._connection = sqlite3.connect(
                target, timeout=self._patience, isolation_level=None, check_same_thread=False, uri=uri
            )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def only_read_if_held(self, seconds: float) -> None:
        """Go on without writing if one write holds the lock for this long. Many short ones are waited for.

        Every write is then refused at once, so the caller asks `is_only_reading` and leaves out what it can do without.
        """
        deadline = time.monotonic() + self._patience
        with self.waiting_at_most(seconds):
            while not self.is_only_reading:
                version = self.value("PRAGMA data_version")
                try:
                    with self.transaction():
                        return
                except StoreError as error:
                    if error_code(error.__cause__) != sqlite3.SQLITE_BUSY:
                        return  # the first write will say what is wrong
                self.is_only_reading = version == self.value("PRAGMA data_version") or time.monotonic() > deadline

    def start_afresh(self, patience: float) -> None:
        """Make the connection as good as a new one, for its next user."""
        self.is_only_reading, self._patience = False, patience
        self.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        """Limit how long a write inside the block waits for another process's."""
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
        """Run a query that only reads. Being the commonest call, it does without a context manager of ours."""
        with self._lock:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except _FAILURES as error:
                raise self._explained(error) from error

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
        """Run a statement, and return the number of rows that it changed."""
        with self._running(sql):
            return self._connection.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        with self._running(sql):
            self._connection.executemany(sql, rows)

    def execute_script(self, script: str) -> None:
        """Run several statements. Unlike the library's `executescript`, this stays inside the open transaction."""
        statement = ""
        for line in script.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.execute(statement)
                statement = ""
        self.execute(statement)

    @contextmanager
    def transaction(self, *, commit: bool = True, durable: bool = False) -> Iterator[None]:
        """Hold the write lock throughout the block. A transaction opened inside another joins it.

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
        """Return the time, or that of the latest write if it is a little later. A write far ahead is not followed."""
        now, latest = clock.now(), float(self.value("SELECT at FROM changesets ORDER BY seq DESC LIMIT 1") or 0)
        return latest if now < latest <= now + clock.SKEW else now

    def copy_to(self, file: Path) -> None:
        """Write a consistent copy of what is committed, which appears whole or not at all."""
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
        """Return the context for a statement. A write needs a transaction, which is where the format is checked."""
        if not sql.lstrip().startswith(_WRITES):
            return self._guarded()
        self.require_writing()
        return self.transaction()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except _FAILURES as error:
                raise self._explained(error) from error

    def _explained(self, error: Exception) -> AfterwordError:
        if not isinstance(error, sqlite3.Error):
            return InvalidInput(f"That is not a text or a number that can be stored: {error}")
        code = error_code(error)
        kind = Unwritable if code in _CANNOT_WRITE else StoreError
        return kind(f"The store at {self.home.database} {_CAUSES.get(code, f'failed: {error}')}.")

    def _format(self, advice: str) -> int:
        """Return the number of the store's format. A newer one than ours is refused, with this advice."""
        version = int(self.value("PRAGMA user_version"))
        if version > self._latest_format:
            raise StoreError(
                f"The store at {self.home.database} has format {version}, and this Afterword reads up to "
                f"{self._latest_format}. {advice}."
            )
        return version
