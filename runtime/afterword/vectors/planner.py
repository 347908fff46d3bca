"""Chooses, for each block, between the graph, the sign bits and a plain scan. Filters apply before the top-k cut."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from afterword.errors import InvalidInput
from afterword.vectors.block import Block, IdSet
from afterword.vectors.inputs import Id, Mask, checked_ids
from afterword.vectors.partitions import Partition, Segment
from afterword.vectors.scan import Query, Scored, least_kth_cosine, nearest, rows_scanned, scored

# The sign bits and the scan's quicker margin are statistical, and can each miss a few rows in a thousand.
EXACT_ABOVE = 0.99


def checked_allow(allow: Iterable[Id] | Mask | None) -> IdSet | Mask | None:
    if allow is None:
        return None
    if isinstance(allow, np.ndarray) and allow.dtype == np.bool_:
        if allow.ndim != 1:
            raise InvalidInput(f"An allow mask has one dimension, not shape {allow.shape}.")
        return np.append(allow, False)
    return IdSet(checked_ids(allow))


def search(
    partitions: Sequence[Partition],
    query: Query,
    top_k: int,
    filters: dict[int, list[str]],
    allow: IdSet | Mask | None,
    target: float,
    explain: bool,
) -> dict[str, Any]:
    sources: list[Scored] = []
    graphs = scanned = 0
    for partition in partitions:
        for segment in partition.segments:
            block, mask = segment.block, _visible(segment, filters, allow)
            proposed = None
            if segment.graph is not None and target < 1:
                proposed = segment.graph.candidates(query, top_k, target, block.rows, mask)
            if proposed is None:
                source, rows = _scan(block, mask, query, top_k, target)
            else:
                source, rows = scored(block, proposed, query), rows_scanned(block, proposed)
                graphs += 1
            if source is not None:
                sources.append(source)
                scanned += rows
    ids, scores = nearest(sources, query, top_k, exact=target > EXACT_ABOVE)
    found: dict[str, Any] = {"ids": ids, "scores": scores}
    if explain:
        found["explain"] = {
            "plan": _plan_name(graphs, len(partitions)),
            "partitions": [json.loads(partition.key) for partition in partitions],
            "rows_scanned": scanned,
            "target_recall": target,
        }
    return found


def _plan_name(graphs: int, partitions: int) -> str:
    if graphs:
        return "graph"
    return "scatter_gather" if partitions > 1 else "partition_scan"


def _scan(block: Block, mask: Mask | None, query: Query, top_k: int, target: float) -> tuple[Scored | None, int]:
    """Score the rows that may be among the nearest, and how many were looked at."""
    if mask is not None and (packed := block.packed_slice(mask)) is not None:
        scores = packed.scores(query.codes)
        return (block, packed.positions, scores), len(scores)
    if block.signs is not None and target <= EXACT_ABOVE:
        kth_cosine = partial(least_kth_cosine, block, query, top_k)
        if (left := block.signs.candidates(mask, query.unit, top_k, target, kth_cosine)) is not None:
            return scored(block, left, query), block.rows
    positions = None if mask is None else mask.nonzero()[0]
    if positions is not None and not len(positions):
        return None, 0
    return scored(block, positions, query), rows_scanned(block, positions)


def _visible(segment: Segment, filters: dict[int, list[str]], allow: IdSet | Mask | None) -> Mask | None:
    block, mask = segment.block, segment.alive
    narrowed = [block.matching(column, tokens) for column, tokens in filters.items()]
    if allow is not None:
        narrowed.append(block.holding(allow) if isinstance(allow, IdSet) else block.allowed_by(allow))
    for other in narrowed:
        mask = other if mask is None else mask & other
    return mask
