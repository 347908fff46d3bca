"""The candidates for one query, gathered from the keyword index and the vectors."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from afterword.errors import AfterwordError
from afterword.recall import ranking
from afterword.recall.lexical import Matches
from afterword.recall.query import Query
from afterword.recall.ranking import Candidate
from afterword.store import records, searching
from afterword.store.database import Database
from afterword.store.records import Record, View

if TYPE_CHECKING:
    from afterword.index.embeddings import Embeddings

T = TypeVar("T")

_SEEDS = 20  # the episodes whose neighbours are looked up
_FEW = 3  # an identifier that more records hold points to none of them


class Pool:
    """Each index gives about `size` records that the view may see, and then both score them all."""

    def __init__(self, db: Database, query: Query, view: View, size: int, embeddings: "Embeddings | None") -> None:
        self._db, self._query, self._view, self._size = db, query, view, size
        self._embeddings = embeddings
        self.found: dict[int, Candidate] = {}
        if not self._by_meaning(lambda index: index.reads(query.whole or " ".join(query.parts)), False):
            self._embeddings = None  # its cosines would say only that two texts are in one script
        texts = [*query.parts, *filter(None, [query.whole])]
        embedded = self._embeddings.start_embedding(texts) if self._embeddings else list
        self._matches = Matches(db, query, view)
        docs = self._matches.best(view, size)
        self._vectors = vectors = embedded()
        near: list[int] = self._by_meaning(
            lambda index: index.nearest(vectors, self._matches.partitions, view, size), []
        )
        self.add(docs + near)

    @property
    def is_gibberish(self) -> bool:
        """Whether the model knows fewer than half of the query's words."""
        words = list(self._query.weights)[:8]
        return 2 * self._by_meaning(lambda index: sum(map(index.model.knows, words)), 0) < len(words)

    def add_dated(self, start: float, end: float) -> None:
        """The period's best keyword matches, and its latest records for a query that has no other subject."""
        view = self._view._replace(since=max(start, self._view.since or start), until=min(end, self._view.until or end))
        self.add([*self._matches.best(view, self._size), *searching.dated(self._db, view, start, end, self._size)])

    def add_neighbours(self) -> ranking.Around:
        episodes = [one.record for one in self.found.values() if one.record.type == "episode" and one.record.key]
        own = ranking.alone(self.found.values()) if episodes else {}
        episodes.sort(key=lambda episode: -sum(own[episode.doc].values()))
        around = {one.doc: searching.around(self._db, one, len(ranking.NEIGHBOURS)) for one in episodes[:_SEEDS]}
        self.add(doc for sides in around.values() for side in sides for doc in side)
        return around

    def add(self, docs: Iterable[int]) -> None:
        matches, new = self._matches, set(docs) - set(self.found)
        if not new:
            return
        cosines: dict[int, list[float]] = self._by_meaning(lambda index: index.cosines(self._vectors, new), {})
        visible = records.visible(self._db, self._view, new)
        for record, held in zip(visible, matches.held_by(visible).values(), strict=True):
            names = [term for term in held if term in self._query.names and self._is_rare(term)]
            shares, evidence = matches.shares(record, held), matches.evidence(held)
            self.found[record.doc] = Candidate(record, shares, evidence, names, self._cosine(record, cosines))

    def _cosine(self, record: Record, cosines: dict[int, list[float]]) -> float | None:
        """For a paste, halfway between the cosine of its nearest part and that of its start as a whole."""
        found = cosines.get(record.doc)
        if not found or not self._by_meaning(lambda index: index.reads(record.text[:600]), False):
            return None
        return (max(found[:-1]) + found[-1]) / 2 if self._query.whole and len(found) > 1 else max(found)

    def _is_rare(self, name: str) -> bool:
        """Superseded versions are in the index too, and must not make a name common."""
        docs = self._matches.holders.get(name, ())
        return 0 < len(docs) <= _FEW or 0 < len(searching.seen(self._db, self._view, docs, _FEW + 1)) <= _FEW

    def _by_meaning(self, ask: "Callable[[Embeddings], T]", otherwise: T) -> T:
        """Trouble with the vectors leaves a search its keywords."""
        if self._embeddings is not None:
            try:
                return ask(self._embeddings)
            except AfterwordError as error:
                self._db.home.log(f"A search went by keywords only. {error}")
                self._embeddings = None
        return otherwise
