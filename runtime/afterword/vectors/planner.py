"""Chooses, for each block, between the graph, the sign bits and a plain scan. Filters apply before the top-k cut."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from afterword.errors import InvalidInput
from afterword.vectors import signs
from afterword.vectors.block import Block, IdSet
from afterword.vectors.inputs import Id, Mask, Positions, checked_ids
from afterword.vectors.partitions import Partition, Segment
from afterword.vectors.scan import Query, Rows, least_cosines, nearest, rows_scanned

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
    sources: list[Rows] = []
    graphs = scanned = 0
    for partition in partitions:
        for segment in partition.segments:
            mask = _visible(segment, filters, allow)
            positions = None
            if segment.graph is not None and target < 1:
                positions = segment.graph.candidates(query, top_k, target, segment.block.rows, mask)
                graphs += positions is not None
            narrowed = _by_signs(segment.block, mask, query, top_k, target) if positions is None else None
            if positions is None:
                positions = mask.nonzero()[0] if narrowed is None and mask is not None else narrowed
            if positions is None or len(positions):
                sources.append((segment.block, positions))
                scanned += rows_scanned(segment.block, positions if narrowed is None else None)
    ids, scores = nearest(sources, query, top_k, exact=target > EXACT_ABOVE)
    found: dict[str, Any] = {"ids": ids, "scores": scores}
    if explain:
        found["explain"] = {
            "plan": "graph" if graphs else "scatter_gather" if len(partitions) > 1 else "partition_scan",
            "partitions": [json.loads(partition.key) for partition in partitions],
            "rows_scanned": scanned,
            "target_recall": target,
        }
    return found


def _by_signs(block: Block, mask: Mask | None, query: Query, top_k: int, target: float) -> Positions | None:
    if block.planes is None or target > EXACT_ABOVE:
        return None
    cosines = partial(least_cosines, block, query)
    return signs.candidates(block.planes, block.rows, mask, query.unit, top_k, target, cosines)


def _visible(segment: Segment, filters: dict[int, list[str]], allow: IdSet | Mask | None) -> Mask | None:
    block, mask = segment.block, segment.alive
    narrowed = [block.matching(column, tokens) for column, tokens in filters.items()]
    if allow is not None:
        narrowed.append(block.holding(allow) if isinstance(allow, IdSet) else block.allowed_by(allow))
    for other in narrowed:
        mask = other if mask is None else mask & other
    return mask
