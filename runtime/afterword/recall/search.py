"""Ranked search over what a view may see."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from afterword import clock
from afterword.errors import AfterwordError
from afterword.recall import dates, gate, models, ranking, semantic
from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.recall.pool import Pool
from afterword.recall.query import Query, content, read
from afterword.recall.ranking import Candidate, Signals
from afterword.store import records
from afterword.store.records import USER, Record, View
from afterword.store.terms import terms
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.embeddings import Embeddings

_POOL = 40
_BACKLOG = 256
_BACKLOG_IN_A_HURRY = 16


class Searcher:
    def __init__(self, workspace: Workspace, model: Literal["load", "if loaded", "never"] = "load") -> None:
        self._workspace, self._db, self._model = workspace, workspace.db, model
        self._facts = View(workspace.scopes, ("fact",), tiers=("warm",))

    def search(self, query: str, view: View, limit: int) -> list[Hit]:
        asked = read(query)
        if not asked.weights:
            asked = asked._replace(weights=dict.fromkeys(terms(" ".join(asked.parts), query=True)[:8], 1.0))
        pool = self._pool(asked, view, max(_POOL, 2 * limit))
        period = dates.period(" ".join(asked.parts[:1]), clock.now())
        if period:
            pool.add_dated(*period)
        scored = ranking.in_context(pool.found, pool.add_neighbours(), asked.weights, period)
        return self._hits(pool.found, scored, limit)

    def relevant(self, prompt: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The few facts that a prompt calls for, or none."""
        return self._unasked(prompt, self._facts, exclude, 3)

    def lesson_for(self, error: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The lesson that a failed command and its output call for, or none."""
        return self._unasked(error, self._facts._replace(kinds=("lesson",)), exclude, 1)

    def near_duplicates(self, text: str) -> list[Hit]:
        """Current facts that say much the same in other words. It never waits for a model to load."""
        said = set(content(text))
        hits = []
        for record, *_ in self._pool(read(text), self._facts, 8).found.values():
            other = set(content(record.text[:5000]))
            if (overlap := len(said & other) / (len(said | other) or 1)) >= 0.6:
                hits.append(Hit(record, overlap, {"overlap": overlap}))
        return sorted(hits, key=lambda hit: -hit.score)[:3]

    def _pool(self, query: Query, view: View, size: int) -> Pool:
        return Pool(self._db, query, view, size, self._embeddings(load=self._model == "load") if query.parts else None)

    def _embeddings(self, *, load: bool) -> "Embeddings | None":
        """A small backlog is embedded here, so that meaning works with no server running."""
        name = self._workspace.settings.recall.model
        if self._model == "never" or models.is_off(name) or not (load or models.if_loaded(name)):
            return None
        try:
            embeddings = semantic.embeddings_of(self._db, name)
        except AfterwordError:  # `status` says why
            return None
        most = _BACKLOG if load else _BACKLOG_IN_A_HURRY
        with suppress(AfterwordError):
            if 0 < embeddings.pending(most + 1) <= most:
                embeddings.catch_up(wait=False, batches=2)
        return embeddings

    def _unasked(self, text: str, view: View, exclude: Collection[str], limit: int) -> list[Hit]:
        found = self._pool(read(text), view, _POOL // 2).found
        scored = ranking.alone(found.values())
        passed = {doc: scored[doc] for doc, one in found.items() if gate.reason(one) and not self._hidden(one.record)}
        return [hit for hit in self._hits(found, passed, limit) if hit.id not in exclude]

    def _hidden(self, record: Record) -> bool:
        """Whether the project has its own fact under the key of this one of the user's."""
        key = record.key if (record.project, record.type) == (USER, "fact") else None
        return bool(key and records.under_key(self._db, self._workspace.project, "fact", key))

    def _hits(self, found: dict[int, Candidate], scored: dict[int, Signals], limit: int) -> list[Hit]:
        """Checking a fact against the code reads files, so it stops once no later one could make the cut."""
        freshness = Freshness(self._workspace)
        hits: list[Hit] = []
        for score, doc in sorted(((sum(signals.values()), doc) for doc, signals in scored.items()), reverse=True):
            if len(hits) >= limit and sorted(hit.score for hit in hits)[-limit] >= score:
                break
            explain: dict[str, Any] = {name: round(value, 4) for name, value in scored[doc].items() if value}
            hit = freshness.label(Hit(found[doc].record, score, explain))
            if hit.stale:
                hit = hit._replace(score=score * ranking.STALE)
                explain["stale"] = round(hit.score - score, 4)
            hits.append(hit)
        return sorted(hits, key=lambda hit: -hit.score)[:limit]
