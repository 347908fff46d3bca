"""The SQLite file that holds every row, and the folder of files derived from it.

SQLite checks the shape of its pages and not what is in them, so each row has a CRC-32."""

import os
import secrets
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword import system
from afterword.errors import AfterwordError, StoreError
from afterword.vectors.inputs import Floats, Id, Schema

FORMAT = 1
PATIENCE_SECONDS = 60

# AUTOINCREMENT throughout: readers cache by these numbers, so none may be used twice.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE collections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, schema TEXT NOT NULL,
    space TEXT, min_rows INTEGER, target_recall REAL);
CREATE TABLE partitions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, collection INTEGER NOT NULL, key TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    sealed INTEGER NOT NULL DEFAULT 0,  -- rows with a later seq are the tail
    UNIQUE (collection, key));
CREATE TABLE rows (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, collection INTEGER NOT NULL, part INTEGER NOT NULL,
    id NOT NULL,  -- no type, so that 1 and '1' stay apart
    filters TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (collection, id));
CREATE INDEX rows_by_part ON rows (part);
CREATE TABLE blocks (  -- a block holds its partition's rows with first <= seq <= last
    file TEXT PRIMARY KEY, part INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    layout TEXT NOT NULL, graph TEXT, calibration TEXT);
CREATE INDEX blocks_by_part ON blocks (part, first);
CREATE TABLE tombstones (  -- rows that are gone, but still in a block
    id INTEGER PRIMARY KEY AUTOINCREMENT, part INTEGER NOT NULL, seq INTEGER NOT NULL);
CREATE INDEX tombstones_by_part ON tombstones (part);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Two connections, so that a search never waits for a write in another thread.

    Derived files are made and removed only inside a write transaction, which is therefore their lock too.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.derived = root / "derived"
        self._file = root / "vectors.db"
        self._read_lock = threading.RLock()
        self._write_lock = threading.RLock()
        with self._translated(), ExitStack() as opened:
            self._prepare()
            self._reader = self._connect()
            opened.callback(self._reader.close)
            self._writer = self._connect()
            opened.pop_all()

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def stamp(self) -> int:
        """Return a number that changes when anyone commits."""
        with self._read_lock:
            try:
                return int(self._reader.execute("PRAGMA data_version").fetchall()[0][0])
            except sqlite3.Error as error:
                raise self._failure(error) from error

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self._read_lock, self._translated(), self._reader as sql:
            sql.execute("BEGIN")
            yield sql

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, self._translated(), self._writer as sql:
            sql.execute("BEGIN IMMEDIATE")
            self._check_format(sql)
            yield sql

    @contextmanager
    def checked(self) -> Iterator[sqlite3.Connection]:
        """Read what is on the disk, and not in a connection's cache, once SQLite has found its pages sound."""
        with self._translated(), closing(self._connect()) as sql:
            sql.execute("BEGIN")
            if (fault := sql.execute("PRAGMA integrity_check(1)").fetchall()[0][0]) != "ok":
                raise sqlite3.DatabaseError(fault.splitlines()[-1])
            yield sql

    def new_file(self, suffix: str) -> Path:
        """Make an empty private file. Nobody reads it until a commit names it."""
        self.derived.mkdir(mode=0o700, exist_ok=True)
        path = self.derived / (secrets.token_hex(12) + suffix)
        path.touch(mode=0o600, exist_ok=False)
        return path

    def sweep(self) -> None:
        """Remove the files that no block names: replaced ones, and those of a writer that was killed."""
        with self.write() as sql:
            named = {name for row in sql.execute("SELECT file, graph FROM blocks") for name in row}
            with suppress(FileNotFoundError):
                for name in os.listdir(self.derived):
                    if name not in named and name.endswith((".block", ".graph")):
                        (self.derived / name).unlink(missing_ok=True)

    def erase_deleted(self) -> None:
        """Leave no copy of a deleted row in any file."""
        self.sweep()
        with self._write_lock, self._translated():
            # secure_delete is not enough: rebalancing a B-tree leaves copies in the unused parts of live pages.
            self._writer.execute("VACUUM")
            deadline = time.monotonic() + PATIENCE_SECONDS
            # SQLite does not wait for another process's checkpoint, so this does.
            while self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise StoreError(f"A reader of {self._file} keeps deleted rows in its log. Compact again later.")
                time.sleep(0.01)

    def _prepare(self) -> None:
        if self._file.exists() and self._format() == FORMAT:
            return
        for folder in (*reversed(self.root.parents), self.root):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
        # Switching to WAL fails at once, without waiting, when two processes try together.
        with system.Lock(self.root / "create.lock", seconds=PATIENCE_SECONDS):
            with suppress(FileExistsError):
                self._file.touch(mode=0o600, exist_ok=False)
            with ExitStack() as stack:
                sql = self._connect()
                stack.callback(sql.close)
                if self._check_format(sql) == 0:
                    # 8 KB pages hold five 384-dimension rows with little waste; 4 KB pages hold two.
                    sql.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;" + SCHEMA)

    def _format(self) -> int:
        sql = self._connect()
        try:
            return self._check_format(sql)
        finally:
            sql.close()

    def _check_format(self, sql: sqlite3.Connection) -> int:
        found: int = sql.execute("PRAGMA user_version").fetchall()[0][0]
        if found > FORMAT:
            raise StoreError(f"{self.root} has format {found}, newer than this release's {FORMAT}. Upgrade afterword.")
        return found

    def _connect(self) -> sqlite3.Connection:
        sql = sqlite3.connect(self._file, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            sql.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;")
        except sqlite3.Error:
            sql.close()
            raise
        return sql

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except AfterwordError:
            raise
        # From a damaged page, SQLite can return values of any type and text that is not JSON.
        except (sqlite3.Error, OSError, ValueError, TypeError, LookupError) as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"Cannot use the vector store at {self.root}: {error}")


CHUNK_ROWS = 1024
END = 2**63 - 1


class Chunk(NamedTuple):
    seqs: tuple[int, ...]
    ids: tuple[Id, ...]
    tokens: list[list[str]]
    vectors: Floats


def with_checksum(row_id: Id, filters: str, vector: bytes) -> str:
    """Add a row's checksum to its filter values, as one more line. Rows from version 0.1 have none."""
    return f"{filters}\n#{zlib.crc32(vector, zlib.crc32(f'{type(row_id) is str}{row_id}{filters}'.encode())):08x}"


def are_units(vectors: Floats) -> bool:
    """Say whether every vector has length 1, which zeroed or garbled bytes do not keep."""
    return all(0.999 < square < 1.001 for square in np.einsum("ij,ij->i", vectors, vectors).tolist())


def count_rows(sql: sqlite3.Connection, part: int, first: int, last: int = END) -> int:
    query = "SELECT count(*) FROM rows WHERE part = ? AND seq BETWEEN ? AND ?"
    return int(sql.execute(query, (part, first, last)).fetchone()[0])


def read_rows(sql: sqlite3.Connection, schema: Schema, part: int, first: int, last: int = END) -> Iterator[Chunk]:
    """Yield a span of rows in chunks. Damage raises the same error as when SQLite finds it."""
    query = "SELECT seq, id, filters, vector FROM rows WHERE part = ? AND seq BETWEEN ? AND ? ORDER BY seq"
    cursor = sql.execute(query, (part, first, last))
    try:
        while rows := cursor.fetchmany(CHUNK_ROWS):
            for _, row_id, filters, vector in rows:
                if not _is_sound(schema, row_id, filters, vector):
                    raise sqlite3.DatabaseError(f"the row with the id {row_id!r:.80} is damaged")
            seqs, ids, lines, blobs = zip(*rows, strict=True)
            vectors = np.frombuffer(b"".join(blobs), np.float32).reshape(-1, schema.dim)
            if not are_units(vectors):
                raise sqlite3.DatabaseError("a stored vector is damaged")
            yield Chunk(seqs, ids, [line.split("\n") for line in lines], vectors)
    finally:
        cursor.close()  # or an error's traceback would keep the read open


def _is_sound(schema: Schema, row_id: object, filters: object, vector: object) -> bool:
    if not (isinstance(row_id, int | str) and isinstance(filters, str) and isinstance(vector, bytes)):
        return False
    values, has_checksum, _ = filters.partition("\n#")
    if has_checksum:
        return filters == with_checksum(row_id, values, vector)
    lines = max(1, len(schema.filter_columns))
    return len(vector) == schema.dim * 4 and filters.count("\n") == lines - 1 and "\0" not in filters
