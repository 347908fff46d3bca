"""Other tools' SQLite files, read a row at a time and never written."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from afterword.errors import InvalidInput

Row = dict[str, Any]


class ForeignDatabase:
    """Table and column names come from our own code. Old files lack some of them, so rows are read whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Even a read-only connection leaves -wal and -shm files behind. With no log to read, it needs neither.
        has_log = any(Path(f"{path.resolve()}-{suffix}").exists() for suffix in ("wal", "journal"))
        try:
            uri = f"{path.resolve().as_uri()}?mode=ro{'' if has_log else '&immutable=1'}"
            self._connection = sqlite3.connect(uri, uri=True, isolation_level=None)
        except sqlite3.Error as error:
            raise InvalidInput(f"{path} cannot be opened: {error}.") from None
        self._connection.text_factory = lambda data: data.decode("utf-8", "replace")  # a leading mark is data here
        self._connection.row_factory = sqlite3.Row

    def close(self) -> None:
        self._connection.close()

    def columns(self, table: str) -> set[str]:
        """Name a table's columns. The set is empty if there is no such table."""
        return {row["name"] for row in self._query("SELECT name FROM pragma_table_info(?)", table)}

    def distinct(self, table: str, column: str) -> set[Any]:
        if column not in self.columns(table):
            return set()
        return {row["value"] for row in self._query(f"SELECT DISTINCT {column} AS value FROM {table}")}

    def rows(self, table: str) -> Iterator[tuple[str, Row]]:
        """Yield each row of a table, after a description of where it is."""
        if not self.columns(table):
            return
        for number, row in enumerate(self._query(f"SELECT * FROM {table}"), 1):
            which = f"id {row['id']}" if row.get("id") else f"row {number}"
            yield f"{self.path}, {table}, {which}", row

    def walk(self, tables: Collection[str], progress: Callable[[int, int], None]) -> Iterator[tuple[str, str, Row]]:
        """Yield the rows of several tables, each after its table and its place."""
        counts = (
            row for table in tables if self.columns(table) for row in self._query(f"SELECT count(*) n FROM {table}")
        )
        total = sum(row["n"] for row in counts)
        for done, found in enumerate(((table, *one) for table in tables for one in self.rows(table)), 1):
            progress(done, total)
            yield found

    def _query(self, sql: str, *parameters: str) -> Iterator[Row]:
        try:
            yield from map(dict, self._connection.execute(sql, parameters))
        except sqlite3.Error as error:
            raise InvalidInput(f"{self.path} cannot be read as an SQLite database: {error}.") from None
