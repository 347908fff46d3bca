"""A block: an immutable run of one partition's rows, laid out for scanning.

The file holds the f32 vectors, then their i8 codes, then one array for each per-row field, the text ids, the
filter columns' values and a closing mark. Only the part after the f32 vectors is mapped.
"""

import io
import json
import mmap
import os
import resource
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from afterword.errors import StoreError
from afterword.vectors.inputs import Floats, Id, Mask, Positions, Schema

try:
    import numkong as numkong
except ImportError:  # it has no wheel for some Pythons, and numpy gives the same scores
    numkong = None  # type: ignore[assignment]

MARK = b"afterword block\n"
CHUNK_ROWS = 1024
# Smaller blocks are read into memory, so that many tiny partitions hold no file descriptors.
MAPPED_ROWS = 256
# numkong's packed kernel is twice as fast while the codes fit the processor's cache, and no faster beyond it.
PACKED_BYTES = range(1 << 20, 8 << 20)


class DamagedBlock(StoreError):
    """A block's file is missing or cut short."""


@dataclass(frozen=True)
class Layout:
    rows: int
    size: int
    error: float  # the longest distance between a vector and its i8 form


class IdSet:
    """Ids prepared once for looking up in many blocks."""

    def __init__(self, ids: list[Id]) -> None:
        self.texts = {i for i in ids if isinstance(i, str)}
        self.numbers = np.sort(np.array([i for i in ids if isinstance(i, int)], np.int64))


def quantize(vectors: Floats) -> tuple[NDArray[np.int8], Floats, float]:
    """Codes, each row's step between codes, and the longest rounding error."""
    steps = np.abs(vectors).max(axis=1) / 127
    scaled = vectors / steps[:, None]
    codes = np.rint(scaled)
    return codes.astype(np.int8), steps, float((np.linalg.norm(scaled - codes, axis=1) * steps).max())


def _aligned(offset: int) -> int:
    return -(-offset // 64) * 64


def write_block(file: BinaryIO, schema: Schema, count: int, rows: sqlite3.Cursor) -> Layout:
    """Stream `count` rows of (seq, id, filters, vector) into a file."""
    codes_at = _aligned(count * schema.dim * 4)
    seqs, numbers = np.zeros((2, count), np.int64)
    text_ends = np.zeros(count + 1, np.int64)
    steps = np.zeros(count, np.float32)
    columns = np.zeros((len(schema.filter_columns), count), np.int32)
    values: list[dict[str, int]] = [{} for _ in schema.filter_columns]
    text = bytearray()
    error = 0.0
    for start in range(0, count, CHUNK_ROWS):
        chunk_seqs, ids, filters, blobs = zip(*rows.fetchmany(CHUNK_ROWS), strict=True)
        here = slice(start, start + len(ids))
        raw = b"".join(blobs)
        codes, steps[here], chunk_error = quantize(np.frombuffer(raw, np.float32).reshape(-1, schema.dim))
        error = max(error, chunk_error)
        file.seek(start * schema.dim * 4)
        file.write(raw)
        file.seek(codes_at + start * schema.dim)
        file.write(codes.tobytes())
        seqs[here] = chunk_seqs
        for position, row_id in enumerate(ids, start):
            if isinstance(row_id, str):
                text += row_id.encode()
            else:
                numbers[position] = row_id
            text_ends[position + 1] = len(text)
        split = [line.split("\n") for line in filters]
        for column, known in enumerate(values):
            columns[column, here] = [known.setdefault(tokens[column], len(known)) for tokens in split]
    for array in (seqs, numbers, text_ends, steps, columns, np.frombuffer(text, np.uint8)):
        file.write(bytes(-file.tell() % 64) + array.tobytes())
    file.write(bytes(-file.tell() % 64) + json.dumps(values).encode() + MARK)
    return Layout(count, file.tell(), error)


class OpenFile:
    """A descriptor that lives as long as its last user, so a search or snapshot outlives the file's name."""

    def __init__(self, path: Path, size: int) -> None:
        self.size = size
        self.fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.fd)
        # A mapped block holds two descriptors, and the usual soft limit is as low as 256.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < self.fd * 2:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (soft * 2 if hard < 0 else min(soft * 2, hard), hard))

    def intact(self) -> bool:
        """Touching a mapping past the end of its file kills the process, so ask this first."""
        return os.lseek(self.fd, 0, os.SEEK_END) == self.size


class Block:
    def __init__(self, schema: Schema, layout: Layout, source: bytes | OpenFile) -> None:
        self.rows, self.error, self._dim = layout.rows, layout.error, schema.dim
        self._source = source
        at = _aligned(self.rows * self._dim * 4)
        buffer: bytes | mmap.mmap
        if isinstance(source, bytes):
            buffer = source
        else:
            skipped = at - at % mmap.ALLOCATIONGRANULARITY
            buffer = mmap.mmap(source.fd, layout.size - skipped, access=mmap.ACCESS_READ, offset=skipped)
            at -= skipped

        def section(dtype: DTypeLike, count: int) -> NDArray[Any]:
            nonlocal at
            array = np.frombuffer(buffer, dtype, count, at)
            at = _aligned(at + array.nbytes)
            return array

        self.codes: NDArray[np.int8] = section(np.int8, self.rows * self._dim).reshape(self.rows, self._dim)
        self.seqs = section(np.int64, self.rows)
        self._numbers = section(np.int64, self.rows)
        self._text_ends = section(np.int64, self.rows + 1)
        self.steps: Floats = section(np.float32, self.rows)
        self._columns = section(np.int32, len(schema.filter_columns) * self.rows).reshape(-1, self.rows)
        self._text = section(np.uint8, int(self._text_ends[-1])).data
        self._buffer = buffer
        self._values_json = memoryview(buffer)[at : -len(MARK)]

    @classmethod
    def open(cls, path: Path, schema: Schema, layout: Layout) -> "Block":
        try:
            file = OpenFile(path, layout.size)
        except FileNotFoundError:
            raise DamagedBlock(f"{path} is missing.") from None
        if not file.intact() or os.pread(file.fd, len(MARK), layout.size - len(MARK)) != MARK:
            raise DamagedBlock(f"{path} is damaged.")
        return cls(schema, layout, file if layout.rows >= MAPPED_ROWS else os.pread(file.fd, layout.size, 0))

    @classmethod
    def in_memory(cls, schema: Schema, count: int, rows: sqlite3.Cursor) -> "Block":
        file = io.BytesIO()
        layout = write_block(file, schema, count, rows)
        return cls(schema, layout, file.getvalue())

    def intact(self) -> bool:
        return isinstance(self._source, bytes) or self._source.intact()

    def vectors(self, positions: Positions) -> Floats:
        if isinstance(self._source, bytes):
            return np.frombuffer(self._source, np.float32, self.rows * self._dim).reshape(-1, self._dim)[positions]
        # Read, not mapped: the kernel maps many neighbouring pages for each one touched, and they stay resident.
        fd, width = self._source.fd, self._dim * 4
        raw = b"".join([os.pread(fd, width, position * width) for position in positions.tolist()])
        return np.frombuffer(raw, np.float32).reshape(-1, self._dim)

    def ids(self, positions: Positions) -> list[Id]:
        ids: list[Id] = self._numbers[positions].tolist()
        if self._text:
            spans = zip(self._text_ends[positions].tolist(), self._text_ends[positions + 1].tolist(), strict=True)
            return [str(self._text[a:b], "utf-8") if a < b else i for i, (a, b) in zip(ids, spans, strict=True)]
        return ids

    def matching(self, column: int, tokens: list[str]) -> Mask:
        known = self._values[column]
        wanted = [known[token] for token in tokens if token in known]
        if len(wanted) == 1:
            return np.asarray(self._columns[column] == wanted[0])
        table = np.zeros(len(known), np.bool_)
        table[wanted] = True
        return np.asarray(table.take(self._columns[column]))

    def allowed_by(self, table: Mask) -> Mask:
        """Look each id up in a table whose last entry is False and stands for every id outside it."""
        return table.take(self._slots, mode="clip")

    def holding(self, wanted: IdSet) -> Mask:
        found = np.zeros(self.rows, np.bool_)
        if len(wanted.numbers):
            numbers, positions = self._sorted_numbers
            if len(numbers):
                near = wanted.numbers[wanted.numbers.searchsorted(numbers[0]) :]
                near = near[: near.searchsorted(numbers[-1], "right")]
                at = numbers.searchsorted(near)
                found[positions[at[numbers[at] == near]]] = True
        if wanted.texts and self._text:
            found[[self._text_positions[text] for text in self._text_positions.keys() & wanted.texts]] = True
        return found

    @cached_property
    def packed(self) -> Any:
        """The codes copied into numkong's own layout, or None for a size that would gain nothing."""
        if numkong is None or self.codes.nbytes not in PACKED_BYTES:
            return None
        # With a ragged number of rows, the kernel takes a path that is four times slower.
        packed = numkong.dots_pack(np.pad(self.codes, ((0, -self.rows % 16), (0, 0))), dtype="int8")
        if isinstance(self._buffer, mmap.mmap):
            self._buffer.madvise(mmap.MADV_DONTNEED)  # or the codes would be resident twice
        return packed

    @cached_property
    def _values(self) -> list[dict[str, int]]:
        values: list[dict[str, int]] = json.loads(bytes(self._values_json))
        return values

    @cached_property
    def _slots(self) -> NDArray[np.int64]:
        outside = (self._numbers < 0) | (np.diff(self._text_ends) > 0)
        return np.where(outside, np.iinfo(np.int64).max, self._numbers) if outside.any() else self._numbers

    @cached_property
    def _sorted_numbers(self) -> tuple[NDArray[np.int64], Positions]:
        positions = np.flatnonzero(np.diff(self._text_ends) == 0)
        positions = positions[self._numbers[positions].argsort()]
        return self._numbers[positions], positions

    @cached_property
    def _text_positions(self) -> dict[str, int]:
        spans = enumerate(pairwise(self._text_ends.tolist()))
        return {str(self._text[a:b], "utf-8"): position for position, (a, b) in spans if a < b}


def chunks(positions: Positions) -> Iterator[Positions]:
    """Runs short enough that what is gathered for one stays in the processor's cache."""
    return (positions[start : start + CHUNK_ROWS] for start in range(0, len(positions), CHUNK_ROWS))
