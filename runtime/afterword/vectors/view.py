"""Reading: what a live collection and a snapshot have in common, and the plan of a search.

For each block, a search picks the graph, the sign bits or a plain scan. Filters apply before the top-k cut.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from afterword.errors import InvalidInput, StoreError
from afterword.vectors.block import Block, DamagedBlock, IdSet
from afterword.vectors.embedders import EmbeddingProvider
from afterword.vectors.inputs import Floats, Id, Mask, Schema, checked_count, checked_ids, checked_recall, unit_query
from afterword.vectors.partitions import Partition, Segment, Settings
from afterword.vectors.scan import Query, Scored, least_kth_cosine, nearest, rows_scanned, scored

DEFAULT_RECALL = 0.98
_DAMAGED_SNAPSHOT = "One of the snapshot's files is damaged. Take a new snapshot."
T = TypeVar("T")


class View(ABC):
    def __init__(self, schema: Schema, embedder: EmbeddingProvider | None) -> None:
        self._schema = schema
        self._embedder = embedder

    @abstractmethod
    def _current(self, keys: list[str] | None) -> tuple[list[Partition], Settings]: ...

    @abstractmethod
    def _repair(self, keys: list[str] | None) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(s.block.rows if s.alive is None else int(np.count_nonzero(s.alive)) for s in self._segments())

    def __bool__(self) -> bool:
        return True  # or `if collection:` would count its rows

    @property
    def dim(self) -> int:
        return self._schema.dim

    @property
    def space(self) -> str | None:
        """Return the name of the embedding space that the vectors belong to, if it has one."""
        return self._current([])[1].space

    def search(
        self,
        query: ArrayLike,
        top_k: int = 10,
        *,
        where: Mapping[str, object] | None = None,
        allow: Iterable[Id] | Mask | None = None,
        target_recall: float | None = None,
        explain: bool = False,
    ) -> dict[str, Any]:
        """Return the nearest rows by cosine, best first, as lists under "ids" and "scores".

        `where` maps a column to a value or a list of values. `allow` is the ids that may be returned, or a bool array
        indexed by id. Both apply before the cut. A `target_recall` of 1.0 is exact.
        """
        prepared = Query(unit_query(query, self._schema.dim))
        top_k = checked_count(top_k, "top_k", least=0)
        keys, filters = self._schema.split_where(where)
        allowed = _checked_allow(allow)
        asked = None if target_recall is None else checked_recall(target_recall)

        def run(partitions: list[Partition], settings: Settings) -> dict[str, Any]:
            target = asked or settings.target_recall or DEFAULT_RECALL
            return _search_partitions(partitions, prepared, top_k, filters, allowed, target, explain)

        return self._read(keys if top_k else [], run)

    def search_text(self, text: str, top_k: int = 10, **options: Any) -> dict[str, Any]:
        """Search as `search` does, with the query embedded by the attached embedder."""
        return self.search(self._attached().embed_query(text), top_k, **options)

    def get(self, ids: Iterable[Id]) -> dict[Id, Floats]:
        """Return the stored unit vectors of those ids that exist, in the order asked."""
        asked = checked_ids(ids)
        wanted = IdSet(asked)

        def gather(partitions: list[Partition], _: Settings) -> dict[Id, Floats]:
            found: dict[Id, Floats] = {}
            for segment in (segment for partition in partitions for segment in partition.segments):
                mask = segment.block.holding(wanted)
                positions = np.flatnonzero(mask if segment.alive is None else mask & segment.alive)
                found.update(zip(segment.block.ids(positions), segment.block.vectors(positions).copy(), strict=True))
            return {row_id: found[row_id] for row_id in asked if row_id in found}

        return self._read(None, gather)

    def ids(self) -> list[Id]:
        """List every id, in no set order. This reads no vectors."""
        return [row_id for segment in self._segments() for row_id in segment.block.ids(segment.live_positions())]

    def _read(self, keys: list[str] | None, use: Callable[[list[Partition], Settings], T]) -> T:
        """Use these partitions, and deal with the damage that shows only when a block is used."""
        try:
            return use(*self._current(keys))
        except DamagedBlock:
            self._repair(keys)
            return use(*self._current(keys))

    def _segments(self) -> list[Segment]:
        return [segment for partition in self._current(None)[0] for segment in partition.segments]

    def _attached(self) -> EmbeddingProvider:
        if self._embedder is None:
            raise InvalidInput("No embedder is attached. Pass embedder= when you create or open the collection.")
        return self._embedder


class Snapshot(View):
    """A collection as of one commit. It keeps its files open, so no write or compaction disturbs it."""

    def __init__(
        self, schema: Schema, embedder: EmbeddingProvider | None, partitions: list[Partition], settings: Settings
    ) -> None:
        super().__init__(schema, embedder)
        self._partitions: dict[str, Partition] | None = {partition.key: partition for partition in partitions}
        self._settings = settings

    def close(self) -> None:
        self._partitions = None

    def _repair(self, keys: list[str] | None) -> None:
        raise DamagedBlock(_DAMAGED_SNAPSHOT)

    def _current(self, keys: list[str] | None) -> tuple[list[Partition], Settings]:
        held = self._partitions
        if held is None:
            raise StoreError("The snapshot is closed.")
        found = [held[key] for key in (held if keys is None else keys) if key in held]
        if not all(partition.intact() for partition in found):
            raise DamagedBlock(_DAMAGED_SNAPSHOT)
        return found, self._settings


# The sign bits and the scan's quicker margin are statistical, and can each miss a few rows in a thousand.
EXACT_ABOVE = 0.99


def _checked_allow(allow: Iterable[Id] | Mask | None) -> IdSet | Mask | None:
    if allow is None:
        return None
    if isinstance(allow, np.ndarray) and allow.dtype == np.bool_:
        if allow.ndim != 1:
            raise InvalidInput(f"An allow mask has one dimension, not shape {allow.shape}.")
        return np.append(allow, False)
    return IdSet(checked_ids(allow))


def _search_partitions(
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
