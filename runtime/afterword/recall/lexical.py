"""BM25 over the keyword index, at a cost that does not grow with the store."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from afterword.index import queries
from afterword.recall.query import Query
from afterword.scope.visibility import View, visible
from afterword.store import keywords
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.terms import stem, terms

# A term with more than its share of these in one partition is common, and its postings are not read to the end.
_POSTINGS = 4000
_MOST_FOR_A_TERM = 600
_MOST_FOR_AN_ASIDE = 40
_ASIDE = 0.7  # the weight of a term from the bulk of a paste
_PHRASE = 0.3  # and of one made by joining words
_UNSEEN = 20  # records added to the count, so that a store of three facts has rare words too
_CHANCE = 0.7
_CHANCE_PER_WEIGHT = 0.1
_LENGTH = 0.15  # how much of a score depends on the record's length

_terms = lru_cache(maxsize=512)(terms)


class Matches:
    """One query's look-ups. A term counts once in a record, since records are short."""

    def __init__(self, db: Database, query: Query, view: View) -> None:
        self._db = db
        self.partitions = queries.partitions(db, view)
        self.size = sum(partition.docs for partition in self.partitions)
        self._usual_length = sum(partition.characters for partition in self.partitions) / (self.size or 1) or 1
        self.rarest = self._rarity(1)
        self.weights: dict[str, float] = {}
        self.counts: dict[str, int] = {}
        self.holders: dict[str, list[int]] = {}  # of each term that is not common
        self._rough: defaultdict[int, float] = defaultdict(float)
        self._common: dict[str, str] = {}
        self._look_up(query.weights, min(_POSTINGS // (len(query.weights) or 1), _MOST_FOR_A_TERM), optional=False)
        self.total = sum(self.weights.values())
        optional = dict.fromkeys(query.phrases, _PHRASE) | dict.fromkeys(query.asides, _ASIDE)
        self._look_up(optional, _MOST_FOR_AN_ASIDE, optional=True)
        self._ranked = sorted(sorted(self._rough, reverse=True), key=self._rough.__getitem__, reverse=True)
        self._chance = max(_CHANCE * self.rarest, _CHANCE_PER_WEIGHT * sum(self.weights.values()))

    def best(self, view: View, count: int) -> tuple[list[Record], list[int]]:
        """Return the likeliest that the view may see: records with rare terms, and numbers of some with common ones."""
        found = visible(self._db, view, self._ranked[: 3 * count], count)
        if len(found) < count and len(self._ranked) > 3 * count:
            found += visible(self._db, view, self._ranked[3 * count :], count - len(found))
        docs = [record.doc for record in found]
        common = sorted(self._common, key=self.counts.__getitem__)[:4]
        tries = [common[:size] for size in range(len(common), 1, -1)] + [[term] for term in common]
        more: list[int] = []
        for wanted in tries:
            for partition in self.partitions:
                more += queries.holding_all(self._db, partition.number, wanted, view, max(count - len(docs), 10))
            if len({*docs, *more}) >= count:
                break
        return found, more

    def held_by(self, records: Sequence[Record]) -> dict[int, list[str]]:
        """Return the terms that each record holds. Common ones are looked for in its text."""
        held: dict[int, list[str]] = {record.doc: [] for record in records}
        for term, docs in self.holders.items():
            for doc in held.keys() & docs:
                held[doc].append(term)
        if not self._common:
            return held
        initials = frozenset(stemmed[0] for stemmed in self._common.values())
        for record in records:
            stems = {stem(term) for term in _terms(record.searchable[:5000]) if term[0] in initials}
            held[record.doc] += [term for term, stemmed in self._common.items() if stemmed in stems]
        return held

    def shares(self, record: Record, held: list[str]) -> dict[str, float]:
        """Return each term's BM25 score, as a share of what a record of the usual length gets for the whole query."""
        stretch = 1 - _LENGTH + _LENGTH * keywords.length(record) / self._usual_length
        return {term: self.weights[term] / stretch / (self.total or self.rarest) for term in held}

    def evidence(self, held: list[str]) -> float:
        """Return how many rare words' worth of the query a record holds, beyond what one would by chance.

        One shared word is a coincidence, and a long query has more of those.
        """
        return max(sum(self.weights[term] for term in held) - self._chance, 0) / self.rarest

    def _look_up(self, wanted: dict[str, float], most: int, *, optional: bool) -> None:
        """Read these terms' postings and weigh them. An optional term counts only if it is there and is rare."""
        by_partition = [
            keywords.postings(self._db, partition.number, list(wanted), most) for partition in self.partitions if wanted
        ]
        stems = set()
        for (term, weight), lists in zip(wanted.items(), zip(*by_partition, strict=True), strict=False):
            is_common = most in map(len, lists)
            docs = [] if is_common else list(chain(*lists))
            # The index stems its terms, so two forms of one word count once.
            if stem(term) in stems or (optional and not docs):
                continue
            stems.add(stem(term))
            self.counts[term] = self._estimate(lists, most) if is_common else len(docs)
            self.weights[term] = weight * self._rarity(self.counts[term])
            if is_common:
                self._common[term] = stem(term)
                continue
            self.holders[term] = docs
            for doc in docs:
                self._rough[doc] += self.weights[term]

    def _estimate(self, lists: tuple[list[int], ...], most: int) -> int:
        """Estimate how many records hold a common term, from how soon its first postings were used up."""
        last, total = queries.last_doc(self._db), 0
        for partition, docs in zip(self.partitions, lists, strict=True):
            if len(docs) < most:
                total += len(docs)
            else:
                total += min(partition.docs, most * (last - docs[0] + 1) // (docs[-1] - docs[0] + 1))
        return total

    def _rarity(self, count: int) -> float:
        return math.log((self.size + _UNSEEN) / (max(count, 1) + 0.5))
