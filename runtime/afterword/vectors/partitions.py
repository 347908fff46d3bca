"""A process's copy of a collection's partitions: loaded on first use, and refreshed when anyone commits."""

import json
import sqlite3
import threading
from dataclasses import dataclass

import numpy as np

from afterword.errors import NotFound
from afterword.vectors.block import Block, DamagedBlock, Layout
from afterword.vectors.database import Database, count_rows, read_rows
from afterword.vectors.graph import Calibration, Graph
from afterword.vectors.inputs import Mask, Positions, Schema
from afterword.vectors.sealing import Sealer, tail_start


@dataclass(frozen=True)
class Segment:
    """A block as it was when it was read."""

    file: str | None  # None for the tail
    block: Block
    alive: Mask | None = None  # None when no row is deleted
    graph: Graph | None = None

    def live_positions(self) -> Positions:
        return np.arange(self.block.rows) if self.alive is None else np.flatnonzero(self.alive)


@dataclass(frozen=True)
class Partition:
    """Never changed once made, so a search needs no lock and a snapshot needs no copy."""

    key: str
    id: int
    version: int
    segments: tuple[Segment, ...]
    last_tombstone: int

    def intact(self) -> bool:
        return all(segment.block.intact() for segment in self.segments)


@dataclass(frozen=True)
class Settings:
    space: str | None
    min_rows: int | None
    target_recall: float | None


def read_settings(sql: sqlite3.Connection, collection: int) -> Settings:
    row = sql.execute("SELECT space, min_rows, target_recall FROM collections WHERE id = ?", (collection,)).fetchone()
    if row is None:
        raise NotFound("The collection has been dropped.")
    return Settings(*row)


class PartitionCache:
    def __init__(self, database: Database, collection: int, schema: Schema) -> None:
        self._database = database
        self._collection = collection
        self._schema = schema
        self._lock = threading.Lock()
        self._stamp: int | None = None
        self._settings = Settings(None, None, None)
        self._listed: dict[str, tuple[int, int]] = {}
        self._loaded: dict[str, Partition] = {}

    def current(self, keys: list[str] | None) -> tuple[list[Partition], Settings]:
        """Return the partitions with these keys, or all of them, as of one commit."""
        with self._lock:
            stamp = self._database.stamp()
            if stamp == self._stamp and (found := self._cached(keys)) is not None:
                return found, self._settings
            self._stamp = None
            try:
                with self._database.read() as sql:
                    found = self._refresh(sql, keys)
                self._stamp = stamp
            except DamagedBlock:
                self.repair(keys)
                with self._database.write() as sql:
                    found = self._refresh(sql, keys)
            return found, self._settings

    def repair(self, keys: list[str] | None) -> int:
        """Repair these partitions.

        Under the write lock, a missing file is really lost, and has not just been replaced.
        """
        sealer = Sealer(self._database, self._schema)
        with self._database.write() as sql:
            parts = sql.execute("SELECT id, key FROM partitions WHERE collection = ?", (self._collection,)).fetchall()
            return sum(sealer.repair(sql, part) for part, key in parts if keys is None or key in keys)

    def clear(self) -> None:
        with self._lock:
            self._loaded = {}

    def _wanted(self, keys: list[str] | None) -> list[str]:
        return list(self._listed) if keys is None else [key for key in keys if key in self._listed]

    def _fresh(self, key: str) -> Partition | None:
        known = self._loaded.get(key)
        return known if known and (known.id, known.version) == self._listed[key] and known.intact() else None

    def _cached(self, keys: list[str] | None) -> list[Partition] | None:
        found = []
        for key in self._wanted(keys):
            if (partition := self._fresh(key)) is None:
                return None
            found.append(partition)
        return found

    def _refresh(self, sql: sqlite3.Connection, keys: list[str] | None) -> list[Partition]:
        self._settings = read_settings(sql, self._collection)
        rows = sql.execute("SELECT key, id, version FROM partitions WHERE collection = ?", (self._collection,))
        self._listed = {key: (part, version) for key, part, version in rows}
        self._loaded = {key: known for key, known in self._loaded.items() if key in self._listed}
        wanted = self._wanted(keys)
        for key in wanted:
            self._loaded[key] = self._fresh(key) or self._load(sql, key)
        return [self._loaded[key] for key in wanted]

    def _load(self, sql: sqlite3.Connection, key: str) -> Partition:
        part, version = self._listed[key]
        before = self._loaded.get(key)
        known = {s.file: s for s in before.segments if s.block.intact()} if before else {}
        query = "SELECT file, layout, graph, calibration FROM blocks WHERE part = ? ORDER BY first"
        blocks = sql.execute(query, (part,)).fetchall()
        since = before.last_tombstone if before and all(row[0] in known for row in blocks) else 0
        query = "SELECT id, seq FROM tombstones WHERE part = ? AND id > ? ORDER BY id"
        tombstones = np.array(sql.execute(query, (part, since)).fetchall(), np.int64).reshape(-1, 2)
        segments = []
        for file, layout, graph_file, calibration in blocks:
            old = known.get(file) or Segment(
                file, Block.open(self._database.derived / file, self._schema, Layout(**json.loads(layout)))
            )
            graph = old.graph if old.graph and old.graph.name == graph_file else None
            if graph is None and graph_file is not None:
                graph = Graph.open(self._database.derived / graph_file, Calibration(**json.loads(calibration)))
            segments.append(Segment(file, old.block, _without(old, tombstones[:, 1]), graph))
        first = tail_start(sql, part)
        if count := count_rows(sql, part, first):
            tail = Block.in_memory(self._schema, count, read_rows(sql, self._schema, part, first))
            segments.append(Segment(None, tail))
        return Partition(key, part, version, tuple(segments), int(tombstones[-1, 0]) if len(tombstones) else since)


def _without(segment: Segment, dead: Positions) -> Mask | None:
    seqs = segment.block.seqs
    dead = dead[(dead >= seqs[0]) & (dead <= seqs[-1])]
    if not len(dead):
        return segment.alive
    alive = np.ones(len(seqs), np.bool_) if segment.alive is None else segment.alive.copy()
    alive[seqs.searchsorted(dead)] = False
    return alive
