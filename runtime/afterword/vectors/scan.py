"""Top-k search in two passes: rough scores from the i8 codes, then true scores for the rows near the cut."""

import math
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from afterword.vectors.block import Block, chunks, numkong
from afterword.vectors.database import CHUNK_ROWS
from afterword.vectors.inputs import Floats, Id, Positions

# Copying rows out costs about four times as much as scoring them in place.
GATHER_BELOW = 0.2

# The positions are None for the whole block. The scores are rough cosines, in units of the query's step.
Scored = tuple[Block, Positions | None, Floats]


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


def scored(block: Block, positions: Positions | None, query: Query) -> Scored:
    if positions is not None and rows_scanned(block, positions) < block.rows:
        scores = np.empty(len(positions), np.float32)
        for start in range(0, len(positions), CHUNK_ROWS):
            here = slice(start, start + CHUNK_ROWS)
            _dots(query, block.codes.take(positions[here], axis=0), scores[here])
        scores *= block.steps.take(positions)
        return block, positions, scores
    if block.packed is None:
        scores = np.empty(block.rows, np.float32)
        _dots(query, block.codes, scores)
        scores *= block.steps
    else:
        scores = block.packed.scores(query.codes)
    return block, positions, scores if positions is None else scores.take(positions)


def nearest(sources: Sequence[Scored], query: Query, top_k: int, exact: bool) -> tuple[list[Id], list[float]]:
    if not sources:
        return [], []
    together = sources[0][2] if len(sources) == 1 else np.concatenate([rough for _, _, rough in sources])
    cut, margin = -math.inf, math.inf
    if top_k < len(together):
        margin = max(_margin(block, query, exact) for block, _, _ in sources)
        cut = kth_highest(together, top_k) - margin / query.step
    found: list[tuple[Id, float]] = []
    for block, positions, rough in sources:
        for near in chunks((rough >= cut).nonzero()[0]):
            chunk = near if positions is None else positions[near]
            true = block.vectors(chunk).dot(query.unit).tolist()
            # Where many coordinates are equal, their rounding errors add up, and only the bound holds.
            pairs = zip(rough[near].tolist(), true, strict=True)
            if not exact and max([abs(guess * query.step - score) for guess, score in pairs]) > margin:
                return nearest(sources, query, top_k, exact=True)
            found += zip(block.ids(chunk), true, strict=True)
    best = sorted(found, key=itemgetter(1), reverse=True)[:top_k]
    return [row_id for row_id, _ in best], [score for _, score in best]


def kth_highest(scores: Floats, k: int) -> float:
    """Return the k-th highest score.

    It is no lower than the k-th highest of the maxima of groups, and those are ten times as quick to find.
    """
    groups = 16 * k + 128
    if len(scores) > 8 * groups:
        maxima = scores[len(scores) % groups :].reshape(-1, groups).max(axis=0)
        scores = scores[scores >= kth_highest(maxima, k)]
    ordered = scores.copy()
    ordered.partition(-k)
    return float(ordered[-k])


def least_kth_cosine(block: Block, query: Query, top_k: int, positions: Positions) -> float:
    """Return a floor for the k-th cosine among these rows: that of the codes, less what rounding may have added."""
    return kth_highest(scored(block, positions, query)[2], top_k) * query.step - _margin(block, query, exact=False)


def _margin(block: Block, query: Query, exact: bool) -> float:
    """Return how far under the k-th rough score a row of the true top k can lie."""
    # Cauchy-Schwarz bounds each rough score's error; both the row's and the k-th's can be off.
    bound = 2 * (block.error + query.error * (1 + block.error)) + 1e-5
    if exact:
        return bound
    # Rounding errors are spread evenly over a step, so they mostly cancel: four standard deviations.
    return min(bound, 4 * math.hypot(block.widest_step, query.step) / math.sqrt(12) + 1e-5)


def _dots(query: Query, codes: NDArray[np.int8], out: Floats) -> None:
    if numkong:
        numkong.cdist(query.codes, codes, metric="dot", out=out[None])
    else:
        np.einsum("ij,j->i", codes, query.codes[0], dtype=np.float32, out=out)
