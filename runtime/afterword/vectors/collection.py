"""A live collection: its writes and its upkeep."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from numpy.typing import ArrayLike

from afterword.errors import InvalidInput, StoreError
from afterword.vectors import files
from afterword.vectors.database import END, Database, count_rows, read_rows, with_checksum
from afterword.vectors.embedders import EmbeddingProvider
from afterword.vectors.graph import Calibration, build_graph, has_library
from afterword.vectors.inputs import (
    Id,
    Schema,
    checked_count,
    checked_ids,
    checked_list,
    checked_recall,
    checked_texts,
    unit_rows,
)
from afterword.vectors.partitions import Partition, PartitionCache, Segment, Settings, read_settings
from afterword.vectors.sealing import TAIL_ROWS, Sealer, check_count, touch
from afterword.vectors.view import DEFAULT_RECALL, Snapshot, View

Metadata = Iterable[Mapping[str, object]] | None


class Collection(View):
    """Made by `VectorStore`. Threads may share one. Each write is one transaction, durable once it returns."""

    def __init__(
        self, database: Database, number: int, name: str, schema: Schema, embedder: EmbeddingProvider | None
    ) -> None:
        super().__init__(schema, embedder)
        self.name = name
        self._database = database
        self._number = number
        self._cache = PartitionCache(database, number, schema)
        self._sealer = Sealer(database, schema)

    def close(self) -> None:
        self._database.close()
        self._cache.clear()

    def add(self, vectors: ArrayLike, ids: Iterable[Id], metadata: Metadata = None) -> None:
        """Add rows. If an id exists, nothing is written."""
        self._put(vectors, ids, metadata, replace=False)

    def upsert(self, vectors: ArrayLike, ids: Iterable[Id], metadata: Metadata = None) -> None:
        """Add rows, replacing the vector and all the metadata of an id that exists."""
        self._put(vectors, ids, metadata, replace=True)

    def add_texts(self, texts: Iterable[str], ids: Iterable[Id], metadata: Metadata = None) -> None:
        """Add rows as `add` does, with vectors from the attached embedder. The texts are not stored."""
        self.add(self._attached().embed(checked_texts(texts)), ids, metadata)

    def delete(self, ids: Iterable[Id]) -> int:
        """Hide rows at once, and return how many existed. `compact` erases them."""
        listed = checked_ids(ids)
        with self._write() as sql:
            removed = self._remove(sql, listed)
            for part in removed:
                touch(sql, part)
        return removed.total()

    def snapshot(self) -> Snapshot:
        return Snapshot(self._schema, self._embedder, *self._current(None))

    def save(self) -> None:
        """Seal every tail into a block. Durability does not depend on it."""
        with self._write() as sql:
            for part in self._parts(sql):
                self._sealer.seal(sql, part, least=1)
        self._database.sweep()

    def compact(self) -> None:
        """Make each partition one block, and erase deleted and replaced rows from every file."""
        with self._write() as sql:
            for part in self._parts(sql):
                self._sealer.merge(sql, part)
                if not count_rows(sql, part, 0):
                    sql.execute("DELETE FROM partitions WHERE id = ?", (part,))
        self._cache.clear()
        self._database.erase_deleted()
        self._build_graphs()

    def build_index(self, min_rows: int = 20_000, target_recall: float = DEFAULT_RECALL) -> None:
        """Give each partition of at least `min_rows` a calibrated graph, and make `target_recall` the default."""
        tuning = (checked_count(min_rows, "min_rows"), checked_recall(target_recall))
        with self._write() as sql:
            sql.execute("UPDATE collections SET min_rows = ?, target_recall = ? WHERE id = ?", (*tuning, self._number))
            for part in self._parts(sql):
                if target_recall < 1 and count_rows(sql, part, 0) >= min_rows:
                    self._sealer.merge(sql, part)
                else:
                    sql.execute("UPDATE blocks SET graph = NULL, calibration = NULL WHERE part = ?", (part,))
                    touch(sql, part)
        self._cache.clear()  # so that a graph whose file has been lost is noticed
        self._build_graphs()
        self._database.sweep()

    def verify(self) -> int:
        """Read every file, repair the derived ones, and return how many were damaged. Raises if the rows are."""
        with self._database.checked() as sql:
            read_settings(sql, self._number)
            for part in self._parts(sql):
                check_count(sql, part, 0, END)
                for _ in read_rows(sql, self._schema, part, 0):
                    pass
        damaged = self._cache.repair(None)
        self._database.sweep()
        return damaged

    def stats(self) -> dict[str, Any]:
        partitions, settings = self._current(None)
        described = [_described(partition) for partition in partitions]
        return {
            "name": self.name,
            "dim": self.dim,
            "partition_by": self._schema.partition_by,
            "filter_columns": list(self._schema.filter_columns),
            **asdict(settings),
            "ids": sum(partition["ids"] for partition in described),
            "partitions": described,
        }

    def _current(self, keys: list[str] | None) -> tuple[list[Partition], Settings]:
        return self._cache.current(keys)

    def _repair(self, keys: list[str] | None) -> None:
        self._cache.repair(keys)

    @contextmanager
    def _write(self) -> Iterator[sqlite3.Connection]:
        with self._database.write() as sql:
            read_settings(sql, self._number)  # raises once the collection is dropped
            yield sql

    def _parts(self, sql: sqlite3.Connection) -> list[int]:
        return [part for (part,) in sql.execute("SELECT id FROM partitions WHERE collection = ?", (self._number,))]

    def _part(self, sql: sqlite3.Connection, key: str) -> int:
        row = sql.execute("SELECT id FROM partitions WHERE collection = ? AND key = ?", (self._number, key)).fetchone()
        insert = "INSERT INTO partitions (collection, key) VALUES (?, ?)"
        return int(row[0] if row else sql.execute(insert, (self._number, key)).lastrowid or 0)

    def _put(self, vectors: ArrayLike, ids: Iterable[Id], metadata: Metadata, replace: bool) -> None:
        units = unit_rows(vectors, self.dim)
        listed = checked_ids(ids)
        rows = [None] * len(listed) if metadata is None else checked_list(metadata, "metadata")
        for what, length in (("vectors", len(units)), ("metadata rows", len(rows))):
            if length != len(listed):
                raise InvalidInput(f"The lengths differ: {length} {what} for {len(listed)} ids.")
        if len(set(listed)) < len(listed):
            raise InvalidInput(f"The id {Counter(listed).most_common(1)[0][0]!r} is in the batch more than once.")
        split = [self._schema.split_row(row) for row in rows]
        with self._write() as sql:
            changed = set(self._remove(sql, listed)) if replace else set()
            parts = {key: self._part(sql, key) for key in dict.fromkeys(key for key, _ in split)}
            for row_id, (key, filters), unit in zip(listed, split, units, strict=True):
                vector = unit.tobytes()
                try:
                    sql.execute(
                        "INSERT INTO rows (collection, part, id, filters, vector) VALUES (?, ?, ?, ?, ?)",
                        (self._number, parts[key], row_id, with_checksum(row_id, filters, vector), vector),
                    )
                except sqlite3.IntegrityError:
                    raise InvalidInput(f"The id {row_id!r} already exists. Use upsert to replace it.") from None
            for part in changed.union(parts.values()):
                touch(sql, part)
            sealed = [self._sealer.seal(sql, part, least=TAIL_ROWS) for part in parts.values()]
        if any(sealed):
            with suppress(StoreError):  # the rows are in, so this call must not fail; the next sweep will do
                self._database.sweep()

    def _remove(self, sql: sqlite3.Connection, ids: list[Id]) -> Counter[int]:
        """Delete rows, and count them by partition."""
        removed: Counter[int] = Counter()
        query = """SELECT seq, part, sealed FROM rows JOIN partitions ON partitions.id = part
                   WHERE rows.collection = ? AND rows.id = ?"""
        for row_id in ids:
            for seq, part, sealed in sql.execute(query, (self._number, row_id)).fetchall():
                sql.execute("DELETE FROM rows WHERE seq = ?", (seq,))
                if seq <= sealed:
                    sql.execute("INSERT INTO tombstones (part, seq) VALUES (?, ?)", (part, seq))
                removed[part] += 1
        return removed

    def _build_graphs(self) -> None:
        _, settings = self._current([])
        if settings.min_rows is None or settings.target_recall == 1 or not has_library():
            return

        def build(partitions: list[Partition], settings: Settings) -> None:
            for partition in partitions:
                for segment in partition.segments[:1]:
                    is_large = segment.file and segment.block.rows >= (settings.min_rows or 0)
                    if is_large and not (segment.graph and segment.graph.is_sound()):
                        self._attach_graph(partition.id, segment)

        self._read(None, build)

    def _attach_graph(self, part: int, segment: Segment) -> None:
        # Built outside the write lock, because it can take minutes. If the block is gone by then, so is the need.
        index, curve = build_graph(segment.block)
        with self._write() as sql:
            if sql.execute("SELECT 1 FROM blocks WHERE file = ?", (segment.file,)).fetchone():
                path = self._database.new_file(".graph")
                index.save(path)
                path = files.finish(path, [range(path.stat().st_size)])
                calibration = json.dumps(asdict(Calibration(path.stat().st_size, curve)))
                sql.execute(
                    "UPDATE blocks SET graph = ?, calibration = ? WHERE file = ?",
                    (path.name, calibration, segment.file),
                )
                touch(sql, part)


def _described(partition: Partition) -> dict[str, Any]:
    segments = partition.segments
    live = sum(len(segment.live_positions()) for segment in segments)
    curves = [segment.graph.curve for segment in segments if segment.graph]
    return {
        "key": json.loads(partition.key),
        "ids": live,
        "deleted": sum(segment.block.rows for segment in segments) - live,
        "blocks": sum(segment.file is not None for segment in segments),
        "tail": sum(segment.block.rows for segment in segments if segment.file is None),
        "graph": dict(curves[0]) if curves else None,
    }
