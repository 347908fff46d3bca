"""A usearch HNSW graph over one block's i8 codes. It only proposes rows; the scan scores them."""

import ctypes
import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from afterword.vectors.block import Block, numkong
from afterword.vectors.files import OpenFile
from afterword.vectors.inputs import Mask, Positions
from afterword.vectors.scan import Query, nearest, scored

if TYPE_CHECKING:
    from usearch.index import Index

CALIBRATION_K = 10
CALIBRATION_QUERIES = 256
BREADTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
# Queries unlike the stored rows are harder than the calibration's: on source code they needed twice the breadth.
HEADROOM = 2


@dataclass(frozen=True)
class Calibration:
    size: int  # of the file
    curve: list[tuple[int, float]]  # candidates asked for, and the recall@10 that they gave


def has_library() -> bool:
    """Say whether usearch is installed. It is missing wherever numkong is, and every search is then a scan."""
    return bool(numkong and find_spec("usearch"))


@cache
def _index_class() -> "type[Index]":
    # usearch's Linux wheel has its own copy of the C++ library, which spoils the system's locale tables unless the
    # system's comes first. A later import of onnxruntime would then kill the process.
    with suppress(OSError):
        ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    from usearch.index import Index

    index_class: type[Index] = Index
    return index_class


def _widest(rows: int) -> int:
    """Return the number of candidates past which a scan is about as fast."""
    return max(256, rows // 100)


def _propose(index: "Index", query: Query, count: int) -> Positions:
    # usearch widens its search to `count`, so the shared expansion_search never has to change.
    return np.sort(index.search(query.codes[0], count, threads=1).keys.astype(np.intp))


def build_graph(block: Block) -> tuple["Index", list[tuple[int, float]]]:
    """Build the graph, and measure its recall against exact search."""
    index = _index_class()(ndim=block.codes.shape[1], metric="cos", dtype="i8", expansion_search=BREADTHS[0])
    # A row that is already in the graph is an easy query, so the test rows go in last.
    order = np.random.default_rng(0).permutation(block.rows)
    held, rest = np.split(order, [min(CALIBRATION_QUERIES, block.rows // 10)])
    _insert(index, block, rest)
    curve = _calibrate(index, block, held, np.sort(rest)) if len(held) else []
    _insert(index, block, held)
    return index, curve


def _insert(index: "Index", block: Block, positions: Positions) -> None:
    for start in range(0, len(positions), 16384):
        chunk = positions[start : start + 16384]
        index.add(chunk, block.codes[chunk])


def _calibrate(index: "Index", block: Block, held: Positions, rest: Positions) -> list[tuple[int, float]]:
    queries = [Query(vector) for vector in block.vectors(held)]
    # Compared by score, so that one of two equal rows counts as well as the other.
    truths = [nearest([scored(block, rest, query)], query, CALIBRATION_K, exact=True)[1] for query in queries]
    curve = []
    for breadth in (breadth for breadth in BREADTHS if breadth * HEADROOM <= _widest(block.rows)):
        recalls = []
        for query, truth in zip(queries, truths, strict=True):
            proposed = scored(block, _propose(index, query, breadth), query)
            _, scores = nearest([proposed], query, CALIBRATION_K, exact=False)
            recalls.append(sum(score >= truth[-1] - 1e-6 for score in scores) / len(truth))
        # Less two standard errors and one miss: a sample can be lucky, and never proves a recall of 1.
        doubt = 2 * np.std(recalls) / math.sqrt(len(recalls)) + 1 / (len(recalls) * CALIBRATION_K)
        curve.append((breadth, float(np.mean(recalls) - doubt)))
    return curve


class Graph:
    def __init__(self, path: Path, calibration: Calibration, file: OpenFile) -> None:
        self.name = path.name
        self._path = path
        self.curve = calibration.curve
        self._whole = range(calibration.size)
        self._file = file
        self._lock = threading.Lock()  # each call to usearch uses the same scratch space

    @classmethod
    def open(cls, path: Path, calibration: Calibration) -> "Graph | None":
        """Open a graph, or return None if its file is lost or cut short. The scan then finds the same rows."""
        with suppress(FileNotFoundError):
            if has_library() and (file := OpenFile(path, [range(calibration.size)])).intact():
                return cls(path, calibration, file)
        return None

    def is_sound(self) -> bool:
        """Check all of the file. usearch follows the links in it unchecked, so damage would kill the process."""
        if self._file.checksums:
            return self._file.matches(self._whole)
        return not any(bytes(2048) in piece for piece in self._file.pieces(self._whole))

    @cached_property
    def _index(self) -> "Index | None":
        with suppress(RuntimeError, ValueError):
            if self.is_sound():
                path = self._path if self._path.exists() else f"/dev/fd/{self._file.fd}"  # a snapshot outlives it
                return _index_class().restore(path, view=True, expansion_search=BREADTHS[0], enable_key_lookups=False)
        return None

    def candidates(self, query: Query, top_k: int, target: float, rows: int, mask: Mask | None) -> Positions | None:
        """Return the rows worth scoring, or None when the graph cannot be trusted to meet the target."""
        breadth = next((breadth for breadth, recall in self.curve if recall >= target), None)
        share = 1.0 if mask is None else np.count_nonzero(mask) / rows
        if breadth is None or share < 0.5:
            return None
        breadth = math.ceil(breadth * HEADROOM * max(1, top_k / CALIBRATION_K))
        count = round(breadth / share)
        if count > _widest(rows):
            return None
        with self._lock:
            if not self._file.intact() or self._index is None:
                self._index = None
                return None
            found = _propose(self._index, query, count)
        if mask is not None:
            found = found[mask[found]]
        # Few survivors mean that the filter hides the query's neighbourhood, which calibration never saw.
        return found if len(found) >= breadth * 0.75 else None
