"""Turns a partition's rows in SQLite into blocks. Everything here runs inside the caller's write transaction."""

import json
import sqlite3
from dataclasses import asdict

from afterword.vectors import files
from afterword.vectors.block import Block, DamagedBlock, Layout, write_block
from afterword.vectors.database import END, Database, count_rows, read_rows
from afterword.vectors.graph import Calibration, Graph, has_library
from afterword.vectors.inputs import Schema

TAIL_ROWS = 256
# A new block absorbs the one before it unless that is this many times larger. So a partition has a few blocks,
# and a big one is rewritten only once the partition has grown by a quarter.
GROWTH = 4


def tail_start(sql: sqlite3.Connection, part: int) -> int:
    return int(sql.execute("SELECT sealed + 1 FROM partitions WHERE id = ?", (part,)).fetchone()[0])


def touch(sql: sqlite3.Connection, part: int) -> None:
    """Tell readers that their copy of the partition is out of date."""
    sql.execute("UPDATE partitions SET version = version + 1 WHERE id = ?", (part,))


def check_count(sql: sqlite3.Connection, part: int, first: int, last: int) -> None:
    """Raise unless the blocks of this span hold as many live rows as SQLite has for them."""
    span = (part, first, min(last, tail_start(sql, part) - 1))
    layouts = sql.execute("SELECT layout FROM blocks WHERE part = ? AND first BETWEEN ? AND ?", span).fetchall()
    (buried,) = sql.execute("SELECT count(*) FROM tombstones WHERE part = ? AND seq BETWEEN ? AND ?", span).fetchone()
    if sum(json.loads(layout)["rows"] for (layout,) in layouts) - buried != count_rows(sql, *span):
        raise sqlite3.DatabaseError("rows are missing")


class Sealer:
    def __init__(self, database: Database, schema: Schema) -> None:
        self._database = database
        self._schema = schema

    def seal(self, sql: sqlite3.Connection, part: int, least: int) -> bool:
        """Move the tail into a block if it has at least this many rows."""
        first = tail_start(sql, part)
        rows = count_rows(sql, part, first)
        if rows < least:
            return False
        query = "SELECT first, last, graph FROM blocks WHERE part = ? ORDER BY first DESC"
        for block_first, block_last, graph in sql.execute(query, (part,)).fetchall():
            if graph is not None:
                break
            size = count_rows(sql, part, block_first, block_last)
            if size > rows * GROWTH:
                break
            first, rows = block_first, rows + size
        self._rewrite(sql, part, first, END)
        return True

    def merge(self, sql: sqlite3.Connection, part: int) -> None:
        """Make the partition one block without deleted rows, unless it is already."""
        (blocks,) = sql.execute("SELECT count(*) FROM blocks WHERE part = ?", (part,)).fetchone()
        buried = sql.execute("SELECT 1 FROM tombstones WHERE part = ? LIMIT 1", (part,)).fetchone()
        if blocks > 1 or buried or count_rows(sql, part, tail_start(sql, part)):
            self._rewrite(sql, part, 0, END)

    def repair(self, sql: sqlite3.Connection, part: int) -> int:
        """Rewrite each block that is damaged or has no checksums, forget damaged graphs, and count what was damaged."""
        damaged = 0
        query = "SELECT file, first, last, layout, graph, calibration FROM blocks WHERE part = ?"
        for file, first, last, layout, graph, calibration in sql.execute(query, (part,)).fetchall():
            try:
                Block.open(self._database.derived / file, self._schema, Layout(**json.loads(layout))).check()
            except DamagedBlock:
                damaged += 1
                self._rewrite(sql, part, first, last)
                continue
            if not files.checksums_of(file):
                self._rewrite(sql, part, first, last)
            elif graph is not None and has_library():
                opened = Graph.open(self._database.derived / graph, Calibration(**json.loads(calibration)))
                is_sound = opened is not None and opened.is_sound()
                if not is_sound:
                    damaged += 1
                if not is_sound or not files.checksums_of(graph):
                    sql.execute("UPDATE blocks SET graph = NULL, calibration = NULL WHERE file = ?", (file,))
                    touch(sql, part)
        return damaged

    def _rewrite(self, sql: sqlite3.Connection, part: int, first: int, last: int) -> None:
        span = (part, first, last)
        check_count(sql, *span)
        sql.execute("DELETE FROM blocks WHERE part = ? AND first BETWEEN ? AND ?", span)
        sql.execute("DELETE FROM tombstones WHERE part = ? AND seq BETWEEN ? AND ?", span)
        touch(sql, part)
        count, last = sql.execute(
            "SELECT count(*), max(seq) FROM rows WHERE part = ? AND seq BETWEEN ? AND ?", span
        ).fetchone()
        if not count:
            return
        path = self._database.new_file(".block")
        try:
            with path.open("r+b") as file:
                layout = write_block(file, self._schema, count, read_rows(sql, self._schema, *span))
            path = files.finish(path, layout.parts(self._schema.dim))
        except BaseException:
            path.unlink()
            raise
        sql.execute(
            "INSERT INTO blocks (file, part, first, last, layout) VALUES (?, ?, ?, ?, ?)",
            (path.name, part, first, last, json.dumps(asdict(layout))),
        )
        sql.execute("UPDATE partitions SET sealed = max(sealed, ?) WHERE id = ?", (last, part))
