"""Rows as SQLite holds them. SQLite checks the shape of its pages and not what is in them, so each row has a CRC-32."""

import sqlite3
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from afterword.vectors.inputs import Floats, Id, Schema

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
