"""Top-k search in two passes: rough scores from the i8 codes, then true scores for the rows near the cut."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.vectors.block import Block, chunks, numkong
from afterword.vectors.inputs import Floats, Id, Positions
from afterword.vectors.rows import CHUNK_ROWS

# Copying rows out costs about four times as much as scoring them in place.
GATHER_BELOW = 0.2

Rows = tuple[Block, Positions | None]  # None means the whole block


class Query:
    def __init__(self, unit: Floats) -> None:
        self.unit = unit
        self.step = float(np.abs(unit).max()) / 127
        scaled = unit / self.step
        rounded = np.rint(scaled)
        scaled -= rounded
        self.codes = rounded.astype(np.int8)[None]
        self.error = math.sqrt(scaled.dot(scaled)) * self.step


def rows_scanned(block: Block, positions: Positions | None) -> int:
    return len(positions) if positions is not None and len(positions) < block.rows * GATHER_BELOW else block.rows


def nearest(sources: Sequence[Rows], query: Query, top_k: int, exact: bool) -> tuple[list[Id], list[float]]:
    if not sources:
        return [], []
    rough = [_rough_scores(block, positions, query) for block, positions in sources]
    return _rescored(sources, rough, query, top_k, exact)


def _rescored(
    sources: Sequence[Rows], rough: list[Floats], query: Query, top_k: int, exact: bool
) -> tuple[list[Id], list[float]]:
    together = rough[0] if len(rough) == 1 else np.concatenate(rough)
    cut, margin = -math.inf, math.inf
    if top_k < len(together):
        margin = max(_margin(block, query, exact) for block, _ in sources)
        cut = float(np.partition(together, -top_k)[-top_k]) - margin / query.step
    ids: list[Id] = []
    scores: list[float] = []
    for (block, positions), block_scores in zip(sources, rough, strict=True):
        close = (block_scores >= cut).nonzero()[0]
        for near in chunks(close):
            chunk = near if positions is None else positions[near]
            true = block.vectors(chunk).dot(query.unit)
            # Where many coordinates are equal, their rounding errors add up, and only the bound holds.
            if not exact and max(map(abs, (block_scores[near] * query.step - true).tolist())) > margin:
                return _rescored(sources, rough, query, top_k, exact=True)
            best = (-true).argsort(kind="stable")[:top_k]
            ids += block.ids(chunk[best])
            scores += true[best].tolist()
    order = sorted(range(len(ids)), key=scores.__getitem__, reverse=True)[:top_k]
    return [ids[i] for i in order], [scores[i] for i in order]


def least_cosines(block: Block, query: Query, positions: Positions) -> Floats:
    """From the codes alone, less what rounding may have added."""
    scores = _rough_scores(block, positions, query)
    scores *= query.step
    scores -= _margin(block, query, exact=False)
    return scores


def _margin(block: Block, query: Query, exact: bool) -> float:
    """How far under the k-th rough score a row of the true top k can lie."""
    # Cauchy-Schwarz bounds each rough score's error; both the row's and the k-th's can be off.
    bound = 2 * (block.error + query.error * (1 + block.error)) + 1e-5
    if exact:
        return bound
    # Rounding errors are spread evenly over a step, so they mostly cancel: four standard deviations.
    return min(bound, 4 * math.hypot(block.widest_step, query.step) / math.sqrt(12) + 1e-5)


def _rough_scores(block: Block, positions: Positions | None, query: Query) -> Floats:
    """Cosines, in units of the query's step."""
    if positions is not None and rows_scanned(block, positions) < block.rows:
        scores = np.empty(len(positions), np.float32)
        for index, chunk in enumerate(chunks(positions)):
            _dots(query, block.codes.take(chunk, axis=0), scores[index * CHUNK_ROWS :][: len(chunk)])
        scores *= block.steps.take(positions)
        return scores
    if block.packed is None:
        scores = np.empty(block.rows, np.float32)
        _dots(query, block.codes, scores)
    else:
        scores = np.asarray(numkong.dots_packed(query.codes, block.packed))[0, : block.rows].astype(np.float32)
    scores *= block.steps
    return scores if positions is None else scores.take(positions)


def _dots(query: Query, codes: NDArray[np.int8], out: Floats) -> None:
    if numkong:
        numkong.cdist(query.codes, codes, metric="dot", out=out[None])
    else:
        np.einsum("ij,j->i", codes, query.codes[0], dtype=np.float32, out=out)
