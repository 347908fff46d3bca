"""Ranked search over what a view may see."""

import math
from collections import Counter
from collections.abc import Collection

from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.store import keywords, records
from afterword.store.records import View
from afterword.store.terms import terms
from afterword.workspace import Workspace


class Searcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def search(self, query: str, view: View, limit: int) -> list[Hit]:
        db = self._workspace.db
        scores: Counter[int] = Counter()
        for term in terms(query, query=True):
            docs = [doc for shelf in keywords.shelves(db, view) for doc in keywords.postings(db, shelf, term, 5000)]
            for doc in docs:
                scores[doc] += math.log(1 + 5000 / len(docs))  # type: ignore[assignment]
        found = records.visible(db, view, [doc for doc, _ in scores.most_common()])[:limit]
        freshness = Freshness(self._workspace)
        return [freshness.label(Hit(r, scores[r.doc], {"keywords": scores[r.doc]})) for r in found]

    def relevant(self, prompt: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The few facts that a prompt calls for, or none."""
        hits = self.search(prompt, View(self._workspace.scopes, ("fact",), tiers=("warm",)), 10)
        return [hit for hit in hits if hit.id not in exclude and hit.score > 15][:3]

    def lesson_for(self, error: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The lesson that a failed command and its output call for, or none."""
        return [hit for hit in self.relevant(error, exclude) if hit.record.kind == "lesson"][:1]

    def near_duplicates(self, text: str) -> list[Hit]:
        """Current facts that say much the same in other words. It never waits for a model to load."""
        return []
