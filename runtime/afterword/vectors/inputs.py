"""Checks what callers pass in, and turns it into the one form that the rest of the library uses."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from afterword.errors import InvalidInput

Id = int | str
Floats = NDArray[np.float32]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


def scope_key(*parts: str | int | float | bool | None) -> str:
    """Join values into one partition key. Different parts never give the same key."""
    if not parts:
        raise InvalidInput("scope_key needs at least one part.")
    return "[" + ",".join(map(token, parts)) + "]"


def token(value: object) -> str:
    """Write a metadata value as JSON, so that 1, "1" and True stay apart."""
    if type(value) is int:  # ten times as fast, for a filter with many values
        return str(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        return json.dumps(int(value) if value.is_integer() else value)
    if value is None or isinstance(value, str | int):
        return json.dumps(value)
    raise InvalidInput(f"A metadata value must be a string, a finite number, a bool or None, not {value!r}.")


def checked_name(value: object, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidInput(f"{what} must be a non-empty string, not {value!r}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{what} must be valid Unicode, not {value!r}.") from None
    return str.__str__(value)


def checked_count(value: object, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InvalidInput(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def checked_recall(value: object) -> float:
    if not isinstance(value, int | float | np.floating) or not 0 < value <= 1:
        raise InvalidInput(f"target_recall must be above 0 and at most 1, not {value!r}.")
    return float(value)


def checked_list(values: object, what: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidInput(f"{what} must be a list, not a single {type(values).__name__}.")
    return list(values.tolist() if isinstance(values, np.ndarray) else values)


def checked_ids(ids: Iterable[Id]) -> list[Id]:
    return [i if type(i) is int and -(2**63) <= i < 2**63 else _checked_id(i) for i in checked_list(ids, "ids")]


def _checked_id(value: object) -> Id:
    if isinstance(value, str):
        return checked_name(value, "An id")
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and -(2**63) <= int(value) < 2**63:
        return int(value)
    raise InvalidInput(f"An id must be a string or a 64-bit integer, not {value!r}.")


def checked_texts(texts: Iterable[str]) -> list[str]:
    listed = checked_list(texts, "texts")
    for text in listed:
        if not isinstance(text, str):
            raise InvalidInput(f"A text must be a string, not {type(text).__name__}.")
    return listed


def unit_rows(vectors: ArrayLike, dim: int) -> Floats:
    """Return a copy of the vectors, each scaled to length 1."""
    rows = _numbers(vectors)
    if rows.shape == (0,):
        return np.empty((0, dim), np.float32)
    if rows.ndim == 1:
        rows = rows[None]
    if rows.ndim != 2 or rows.shape[1] != dim:
        raise InvalidInput(f"Expected vectors of dimension {dim}, got an array of shape {rows.shape}.")
    rows = rows.astype(np.result_type(rows, np.float32), copy=False)
    peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    if not np.isfinite(peaks).all():
        raise InvalidInput(f"Vector {np.isfinite(peaks).argmin()} holds a NaN or an infinity.")
    if not peaks.all():
        raise InvalidInput(f"Vector {peaks.argmin()} is a zero vector, which has no direction.")
    # Dividing by the peak first keeps the squares from overflowing or vanishing.
    units: Floats = np.ascontiguousarray(rows / peaks[:, None], np.float32)
    units /= np.sqrt(np.einsum("ij,ij->i", units, units))[:, None]
    return units


def unit_query(query: ArrayLike, dim: int) -> Floats:
    vector = _numbers(query)
    if vector.shape == (dim,) and vector.dtype == np.float32:
        wide = vector.astype(np.float64)
        length = math.sqrt(wide.dot(wide))
        if 1e-30 < length < 1e30:
            return np.asarray(vector / length)
    rows = unit_rows(vector, dim)
    if len(rows) != 1:
        raise InvalidInput(f"A query is one vector, not {len(rows)}.")
    return rows.reshape(dim)


def _numbers(vectors: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(vectors)
    except ValueError:
        raise InvalidInput("The vectors do not all have the same dimension.") from None
    if array.dtype.kind not in "fiub":
        raise InvalidInput(f"Vectors must hold real numbers, not {array.dtype}.")
    return array


@dataclass(frozen=True)
class Schema:
    dim: int
    partition_by: str | None
    filter_columns: tuple[str, ...]

    def split_row(self, row: Mapping[str, object] | None) -> tuple[str, str]:
        """Return a row's partition key, and its filter values with one token on each line."""
        row = self._known({} if row is None else row)
        if self.partition_by is not None and self.partition_by not in row:
            raise InvalidInput(f"Every row's metadata needs the partition key {self.partition_by!r}.")
        key = "null" if self.partition_by is None else token(row[self.partition_by])
        return key, "\n".join(token(row.get(column)) for column in self.filter_columns)

    def split_where(self, where: Mapping[str, object] | None) -> tuple[list[str] | None, dict[int, list[str]]]:
        """Return the partition keys that a filter names (None for all), and the tokens for each other column."""
        keys = None
        filters = {}
        for column, wanted in self._known({} if where is None else where).items():
            values = wanted if isinstance(wanted, list | tuple | set | frozenset | np.ndarray) else [wanted]
            tokens = list(dict.fromkeys(map(token, values)))
            if column == self.partition_by:
                keys = tokens
            else:
                filters[self.filter_columns.index(column)] = tokens
        return keys, filters

    def _known(self, row: Mapping[str, object]) -> Mapping[str, object]:
        if not isinstance(row, Mapping):
            raise InvalidInput(f"Expected a dict of column names and values, not {type(row).__name__}.")
        for column in row:
            if column not in self.filter_columns and (column != self.partition_by or self.partition_by is None):
                known = [name for name in (self.partition_by, *self.filter_columns) if name]
                raise InvalidInput(f"Unknown filter column {column!r}. This collection has {known}.")
        return row


def checked_schema(dim: object, partition_by: str | None, filter_columns: Iterable[str]) -> Schema:
    if partition_by is not None:
        checked_name(partition_by, "partition_by")
    columns = {checked_name(name, "A filter column") for name in checked_list(filter_columns, "filter_columns")}
    return Schema(checked_count(dim, "dim"), partition_by, tuple(sorted(columns - {partition_by})))
