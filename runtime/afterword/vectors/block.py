"""A block: an immutable run of one partition's rows, laid out for scanning.

The file holds the f32 vectors, then their i8 codes, then one array for each per-row field, the text ids, the
filter columns' values and a closing mark. Only the part after the f32 vectors is mapped.

A large block's sign bits come before its first text id. A block from version 0.1 has none.
"""

import io
import json
import mmap
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from afterword.errors import StoreError
from afterword.vectors import signs
from afterword.vectors.database import CHUNK_ROWS, Chunk, are_units
from afterword.vectors.files import OpenFile
from afterword.vectors.inputs import Floats, Id, Mask, Positions, Schema

try:
    import numkong as numkong
except ImportError:  # it has no wheel for some Pythons, and numpy gives the same scores
    numkong = None  # type: ignore[assignment, unused-ignore]

# numkong's packed kernel is twice as fast while the codes fit the processor's cache, and no faster beyond it.
PACKED_BYTES = range(1 << 20, 8 << 20)
# Making the copy takes about as long as it saves in this many searches.
REPEATS = 8


class Packed:
    def __init__(self, codes: NDArray[np.int8], steps: Floats, positions: Positions | None) -> None:
        self.positions = positions  # None means every row
        self._steps = steps if positions is None else steps.take(positions)
        rows = np.arange(len(codes)) if positions is None else positions
        # With a ragged number of rows, the kernel takes a path that is four times slower.
        self._codes = numkong.dots_pack(codes.take(np.pad(rows, (0, -len(rows) % 16)), axis=0), dtype="int8")

    def scores(self, query: NDArray[np.int8]) -> Floats:
        scores = np.asarray(numkong.dots_packed(query, self._codes))[0, : len(self._steps)].astype(np.float32)
        scores *= self._steps
        return scores


@dataclass
class LastFilter:
    """Known by the rows that it lets through, so a deletion or a mask changed in place makes it another filter."""

    shown: bytes = b""
    uses: int = 0
    packed: Packed | None = None

    def used(self, mask: Mask) -> "LastFilter":
        shown = np.packbits(mask).tobytes()
        last = self if shown == self.shown else LastFilter(shown)
        last.uses += 1
        return last


MARK = b"afterword block\n"
# Smaller blocks are read into memory, so that many tiny partitions hold no file descriptors.
MAPPED_ROWS = 256


class DamagedBlock(StoreError):
    """A block's file is missing, or is not as it was written."""


@dataclass(frozen=True)
class Layout:
    rows: int
    size: int
    error: float  # the longest distance between a vector and its i8 form

    def parts(self, dim: int) -> tuple[range, range, range]:
        """Return the bytes of the f32 vectors, of the codes, and of the rest. Each is checked when first needed."""
        codes_at = _aligned(self.rows * dim * 4)
        rest_at = codes_at + self.rows * dim
        return range(codes_at), range(codes_at, rest_at), range(rest_at, self.size)


class IdSet:
    """Ids prepared once for looking up in many blocks."""

    def __init__(self, ids: list[Id]) -> None:
        self.texts = {i for i in ids if isinstance(i, str)}
        self.numbers = np.sort(np.array([i for i in ids if isinstance(i, int)], np.int64))


def quantize(vectors: Floats) -> tuple[NDArray[np.int8], Floats, float]:
    """Return codes, each row's step between codes, and the longest rounding error."""
    steps = np.abs(vectors).max(axis=1) / 127
    scaled = vectors / steps[:, None]
    codes = np.rint(scaled)
    return codes.astype(np.int8), steps, float((np.linalg.norm(scaled - codes, axis=1) * steps).max())


def _aligned(offset: int) -> int:
    return -(-offset // 64) * 64


def write_block(file: BinaryIO, schema: Schema, count: int, rows: Iterable[Chunk]) -> Layout:
    """Stream `count` rows into a file."""
    codes_at = _aligned(count * schema.dim * 4)
    seqs, numbers = np.zeros((2, count), np.int64)
    text_ends = np.zeros(count + 1, np.int64)
    steps = np.zeros(count, np.float32)
    columns = np.zeros((len(schema.filter_columns), count), np.int32)
    values: list[dict[str, int]] = [{} for _ in schema.filter_columns]
    text = bytearray()
    planes = signs.empty_planes(count, schema.dim)
    error, end = 0.0, 0
    for chunk_seqs, ids, split, vectors in rows:
        start, end = end, end + len(ids)
        here = slice(start, end)
        codes, steps[here], chunk_error = quantize(vectors)
        error = max(error, chunk_error)
        file.seek(start * schema.dim * 4)
        file.write(vectors.tobytes())
        file.seek(codes_at + start * schema.dim)
        file.write(codes.tobytes())
        signs.fill_planes(planes, start, vectors)
        seqs[here] = chunk_seqs
        for position, row_id in enumerate(ids, start):
            if isinstance(row_id, str):
                text += row_id.encode()
            else:
                numbers[position] = row_id
            text_ends[position + 1] = len(text)
        for column, known in enumerate(values):
            columns[column, here] = [known.setdefault(tokens[column], len(known)) for tokens in split]
    if end != count:
        raise sqlite3.DatabaseError("rows are missing")
    for array in (seqs, numbers, text_ends + planes.nbytes, steps, columns, planes, np.frombuffer(text, np.uint8)):
        file.write(bytes(-file.tell() % 64) + array.tobytes())
    file.write(bytes(-file.tell() % 64) + json.dumps(values).encode() + MARK)
    return Layout(count, file.tell(), error)


class Block:
    def __init__(self, schema: Schema, layout: Layout, source: bytes | OpenFile) -> None:
        self.rows, self.error, self._dim = layout.rows, layout.error, schema.dim
        self._source = source
        self._parts = layout.parts(schema.dim)
        self._matched: dict[int, tuple[list[str], Mask]] = {}
        self._last_filter = LastFilter()
        self._codes_checked = isinstance(source, bytes)
        at = self._parts[1].start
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

        self._codes: NDArray[np.int8] = section(np.int8, self.rows * self._dim).reshape(self.rows, self._dim)
        self.seqs = section(np.int64, self.rows)
        self._numbers = section(np.int64, self.rows)
        self._text_ends = section(np.int64, self.rows + 1)
        self.steps: Floats = section(np.float32, self.rows)
        self._columns = section(np.int32, len(schema.filter_columns) * self.rows).reshape(-1, self.rows)
        self._text = section(np.uint8, int(self._text_ends[-1])).data
        planes = np.frombuffer(self._text[: self._text_ends[0]], np.uint64)
        self.signs = signs.Signs(planes.reshape(self._dim, -1), self.rows) if len(planes) else None
        self._has_texts = len(self._text) > planes.nbytes
        self._buffer = buffer
        self._values_json = memoryview(buffer)[at : -len(MARK)]

    @classmethod
    def open(cls, path: Path, schema: Schema, layout: Layout) -> "Block":
        parts = layout.parts(schema.dim)
        try:
            file = OpenFile(path, parts)
        except FileNotFoundError:
            raise DamagedBlock(f"{path} is missing.") from None
        with suppress(ValueError):  # the lengths in it make no sense
            if file.intact() and (not file.checksums or file.matches(parts[2])):
                block = cls(schema, layout, file)
                if file.checksums or block._looks_whole():
                    if layout.rows >= MAPPED_ROWS:
                        return block
                    block.check()
                    return cls(schema, layout, os.pread(file.fd, layout.size, 0))
        raise DamagedBlock(f"{path} is damaged.")

    @classmethod
    def in_memory(cls, schema: Schema, count: int, rows: Iterable[Chunk]) -> "Block":
        file = io.BytesIO()
        layout = write_block(file, schema, count, rows)
        return cls(schema, layout, file.getvalue())

    def intact(self) -> bool:
        return isinstance(self._source, bytes) or self._source.intact()

    def check(self) -> None:
        """Read all of the file, and raise if any is damaged."""
        self._check_codes()
        if isinstance(self._source, OpenFile) and self._source.checksums:
            _require(self._source.matches(self._parts[0]))
        else:
            for chunk in chunks(np.arange(self.rows)):
                self.vectors(chunk)

    @property
    def codes(self) -> NDArray[np.int8]:
        if not self._codes_checked:
            self._check_codes()
        return self._codes

    def vectors(self, positions: Positions) -> Floats:
        if isinstance(self._source, bytes):
            return np.frombuffer(self._source, np.float32, self.rows * self._dim).reshape(-1, self._dim)[positions]
        # Read, not mapped: the kernel maps many neighbouring pages for each one touched, and they stay resident.
        fd, width = self._source.fd, self._dim * 4
        raw = b"".join([os.pread(fd, width, position * width) for position in positions.tolist()])
        _require(len(raw) == width * len(positions))
        vectors = np.frombuffer(raw, np.float32).reshape(-1, self._dim)
        _require(are_units(vectors))
        return vectors

    def ids(self, positions: Positions) -> list[Id]:
        ids: list[Id] = self._numbers[positions].tolist()
        if self._has_texts:
            spans = zip(self._text_ends[positions].tolist(), self._text_ends[positions + 1].tolist(), strict=True)
            return [str(self._text[a:b], "utf-8") if a < b else i for i, (a, b) in zip(ids, spans, strict=True)]
        return ids

    def matching(self, column: int, tokens: list[str]) -> Mask:
        """Mark the rows that have one of these tokens.

        The last answer for each column is kept, since a filter tends to be used again.
        """
        asked, mask = self._matched.get(column, (None, None))
        if mask is None or asked != tokens:
            known, values = self._values[column], self._narrow_columns[column]
            wanted = [known[token] for token in tokens if token in known]
            if 0 < len(wanted) <= 16 // values.itemsize:
                mask = np.asarray(values == wanted[0])
                for value in wanted[1:]:
                    mask |= values == value
            else:
                table = np.zeros(len(known), np.bool_)
                table[wanted] = True
                mask = table.take(values)
            self._matched[column] = tokens, mask
        return mask

    def packed_slice(self, mask: Mask) -> Packed | None:
        """Return the rows of a narrow filter, once it has been used several times running.

        Another filter drops them.
        """
        if numkong is None or self._codes.nbytes < PACKED_BYTES.start:
            return None
        last = self._last_filter = self._last_filter.used(mask)
        if last.uses == REPEATS and 0 < np.count_nonzero(mask) < min(self.rows / 2, PACKED_BYTES.stop / self._dim):
            last.packed = Packed(self.codes, self.steps, mask.nonzero()[0])
        return last.packed

    def allowed_by(self, table: Mask) -> Mask:
        """Look each id up in a table whose last entry is False and stands for every id outside it."""
        if self._run is not None and self._run.stop <= len(table):
            return table[self._run]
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
        if wanted.texts and self._has_texts:
            found[[self._text_positions[text] for text in self._text_positions.keys() & wanted.texts]] = True
        return found

    def _check_codes(self) -> None:
        if isinstance(self._source, OpenFile) and self._source.checksums:
            _require(self._source.matches(self._parts[1]))
        else:
            lengths = np.sqrt(np.einsum("ij,ij->i", self._codes, self._codes, dtype=np.float32)) * self.steps
            _require(np.abs(lengths - 1).max() <= self.error + 1e-3)
        self._codes_checked = True

    def _looks_whole(self) -> bool:
        """Check what can be told of the per-row arrays in a file without checksums."""
        columns = zip(self._columns, self._values, strict=True)
        return bool(
            self._buffer[-len(MARK) :] == MARK
            and self.signs is None
            and self.seqs[0] > 0
            and (self.seqs[1:] > self.seqs[:-1]).all()
            and (self._text_ends[1:] >= self._text_ends[:-1]).all()
            and np.count_nonzero((self._numbers == 0) & (self._text_ends[1:] == self._text_ends[:-1])) <= 1
            and ((self.steps > 0) & (self.steps < 1)).all()
            and all(0 <= column.min() <= column.max() < len(known) for column, known in columns)
            and "\0" * 64 not in str(self._text, "utf-8")
        )

    @cached_property
    def packed(self) -> Packed | None:
        """Return a packed copy of the codes, or None for a size that would gain nothing."""
        if numkong is None or self._codes.nbytes not in PACKED_BYTES:
            return None
        packed = Packed(self.codes, self.steps, None)
        if isinstance(self._buffer, mmap.mmap):
            self._buffer.madvise(mmap.MADV_DONTNEED)  # or the codes would be resident twice
        return packed

    @cached_property
    def widest_step(self) -> float:
        return float(self.steps.max())

    @cached_property
    def _values(self) -> list[dict[str, int]]:
        values: list[dict[str, int]] = json.loads(bytes(self._values_json))
        return values

    @cached_property
    def _narrow_columns(self) -> list[NDArray[Any]]:
        """Return the columns in the narrowest type that holds them, which is the quickest to compare."""
        columns = zip(self._columns, self._values, strict=True)
        return [column.astype(np.min_scalar_type(len(known))) for column, known in columns]

    @cached_property
    def _slots(self) -> NDArray[np.int64]:
        outside = (self._numbers < 0) | (np.diff(self._text_ends) > 0)
        return np.where(outside, np.iinfo(np.int64).max, self._numbers) if outside.any() else self._numbers

    @cached_property
    def _run(self) -> slice | None:
        """Return the ids, if they count up by one."""
        first = int(self._slots[0])
        return slice(first, first + self.rows) if (np.diff(self._slots) == 1).all() else None

    @cached_property
    def _sorted_numbers(self) -> tuple[NDArray[np.int64], Positions]:
        positions = np.flatnonzero(np.diff(self._text_ends) == 0)
        positions = positions[self._numbers[positions].argsort()]
        return self._numbers[positions], positions

    @cached_property
    def _text_positions(self) -> dict[str, int]:
        spans = enumerate(pairwise(self._text_ends.tolist()))
        return {str(self._text[a:b], "utf-8"): position for position, (a, b) in spans if a < b}


def _require(is_sound: object) -> None:
    if not is_sound:
        raise DamagedBlock("A block's file is damaged.")


def chunks(positions: Positions) -> Iterator[Positions]:
    """Split positions into runs short enough that what is gathered for one stays in the processor's cache."""
    return (positions[start : start + CHUNK_ROWS] for start in range(0, len(positions), CHUNK_ROWS))
