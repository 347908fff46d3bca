"""Ranked search over what a view may see."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from afterword import clock
from afterword.errors import AfterwordError
from afterword.index import models
from afterword.recall import gate, ranking
from afterword.recall.pool import Pool
from afterword.recall.query import Query, read, shortened
from afterword.recall.quotes import Log
from afterword.recall.ranking import Candidate, Signals
from afterword.scope import location
from afterword.scope.hits import Hit, is_filler
from afterword.store import searching
from afterword.store.records import Record, View
from afterword.text.languages import content, is_small_talk
from afterword.text.terms import terms
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.index.embeddings import Embeddings

_MOST = 1_000_000
_POOL = 40
_PAGED = 500  # longer lists all come from a pool of this size, so that their pages agree
_NEAR = 5
_WORDS_OF_A_FACT = 40
_LESSONS_TRIED = 300
_SHORTEST_LOG = 20
_BACKLOG = 256
_BACKLOG_IN_A_HURRY = 16


class Searcher:
    """Cheap to make. `model` says whether it may load the embedding model, use it only if loaded, or not at all."""

    def __init__(self, workspace: Workspace, model: Literal["load", "if loaded", "never"] = "load") -> None:
        self._workspace, self._db, self._model = workspace, workspace.db, model

    @cached_property
    def _facts(self) -> View:
        return View(self._workspace.scopes, ("fact",), tiers=("warm",), place=location.place(self._workspace))

    def search(self, query: str, view: View, limit: int) -> list[Hit]:
        from afterword.recall import authors, dates  # a prompt's hook has no use for these

        asked, limit = read(query), min(limit, _MOST)
        if not asked.weights:  # only stop words, which may be just what is wanted
            asked = asked._replace(weights=dict.fromkeys(terms(" ".join(asked.parts), query=True)[:8], 1.0))
        if not asked.parts or not (asked.weights or asked.asides):
            return []
        first, *others = asked.parts
        known = [name for project in view.projects for name in searching.authors(self._db, project)]
        named, subject = authors.named(first, known if "episode" in view.types else ())
        size = _POOL if limit + 10 <= _POOL else max(limit, _PAGED) + 10
        pool = self._pool(asked._replace(parts=[subject.strip() or first, *others]), view, size)
        if asked.whole and "fact" in view.types:
            self._add_quoted(pool, query, view)
        if period := dates.period(first, clock.now()):
            pool.add_dated(*period)
        scored = ranking.in_context(pool.found, pool.add_neighbours(), named, period, balanced=bool(asked.whole))
        shown = gate.searched(pool.found, scored, is_gibberish=pool.is_gibberish)
        return self._hits(pool.found, {doc: scored[doc] for doc in shown}, limit, view)

    def relevant(self, prompt: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The few facts that a prompt calls for, or none."""
        return self._unasked(prompt, self._facts, exclude, 3)

    def for_task(self, prompt: str, limit: int) -> list[Hit]:
        """The facts that the work in a prompt may need, best first. None unless it is about the project."""
        return self._unasked(prompt, self._facts, (), limit, gate.for_a_task)

    def candidate(self, prompt: str, fact: Record) -> Candidate | None:
        """How one fact matches a prompt, however poorly."""
        pool = self._pool(read(prompt), self._facts, 1)
        pool.add([fact.doc])
        return pool.found.get(fact.doc)

    def conversation_for(self, prompt: str) -> Hit | None:
        """The turn or the trace of another session that plainly fits a prompt, if any."""
        if not searching.has_conversations(self._db, self._workspace.project) or is_small_talk(prompt):
            return None
        view, query = View(self._workspace.scopes, ("episode", "event"), tiers=("cold",)), read(prompt)
        own = self._workspace.origin.get("session")
        found = {
            doc: one
            for doc, one in self._pool(query, view, gate.CROWD).found.items()
            if (one.record.type == "episode" or one.record.kind == "session_trace") and gate.plainly_fits(one)
            if not own or own not in (one.record.key, one.record.origin.get("session"))
        }
        return next(iter(self._hits(found, ranking.alone(found.values()), 1, view)), None)

    def lesson_for(self, error: str, exclude: Collection[str] = ()) -> list[Hit]:
        """The lesson that a failed command and its output call for, or none."""
        error = re.sub(r"(?im)^(?:error: )?exit code:? \d+$", "", error)  # the host says so of every failure
        return self._unasked(error, self._facts._replace(kinds=("lesson",)), exclude, 1)

    def related(self, texts: Sequence[str], limit: int) -> list[Hit]:
        """The current facts nearest to any of the texts, taking each text's best in turn."""
        ranked = [pair for text in texts for pair in enumerate(self.search(text, self._facts, limit))]
        return list({hit.id: hit for _, hit in sorted(ranked, key=lambda pair: pair[0])}.values())[:limit]

    def near(self, text: str, cues: Sequence[str] = ()) -> list[tuple[Record, float | None]]:
        """The facts nearest to a new one, each with its cosine if there is a model. It only uses one that is loaded."""
        # Only rare words are looked up, so that a save costs the same in a store of any size.
        about = "\n".join([text[:1000], *cues[:5]])
        query = Query([about], {}, content(about)[:_WORDS_OF_A_FACT], frozenset(), [])
        found = Pool(
            self._db, query, self._facts, _NEAR, self._embeddings(load=False, backlog=_BACKLOG_IN_A_HURRY)
        ).found
        scores = {doc: sum(signals.values()) for doc, signals in ranking.alone(found.values()).items()}
        return [
            (found[doc].record, found[doc].cosine)
            for doc in sorted(scores, key=scores.__getitem__, reverse=True)[:_NEAR]
        ]

    def _unasked(
        self,
        text: str,
        view: View,
        exclude: Collection[str],
        limit: int,
        passing: Callable[[Collection[Candidate]], dict[int, str]] = gate.unasked,
    ) -> list[Hit]:
        """A fact that the reader already has keeps its place, so that asking again does not bring the next best."""
        query, is_task = read(text), passing is not gate.unasked
        if (not query.weights and not query.asides) or is_small_talk(text):
            return []
        pool = self._pool(query, view, _POOL if limit > 3 else gate.CROWD)
        self._add_quoted(pool, text, view)
        found = pool.found
        scored, reasons = ranking.alone(found.values(), balanced=is_task or bool(query.whole)), passing(found.values())
        hits = self._hits(found, {doc: scored[doc] for doc in reasons if not is_filler(found[doc].record)}, limit, view)
        if hits and not query.whole:  # a short prompt is about one thing, and its best match shows what a good one is
            hits = [
                hit
                for hit in hits
                if reasons[hit.record.doc] != gate.LESSER or hit.score >= gate.OF_THE_BEST * hits[0].score
            ]
        return [
            hit._replace(explain=hit.explain | {"shown for": reasons[hit.record.doc]})
            for hit in hits
            if hit.id not in exclude
        ]

    def _add_quoted(self, pool: Pool, text: str, view: View) -> None:
        """An error is too small a part of a long log to be found by its words, so the latest lessons are tried."""
        has_lessons = any(one.record.kind == "lesson" and one.terms for one in pool.found.values())
        if len(text) < _SHORTEST_LOG or not (has_lessons or "\n" in text):
            return
        log = Log(shortened(text))
        latest = searching.quoting_lessons(self._db, view.projects, _LESSONS_TRIED) if "\n" in text else []
        pool.add(doc for doc, lesson in latest if log.has_quote_of(lesson))
        for doc, one in pool.found.items():
            said = one.record.text
            if one.record.kind == "lesson" and (
                log.has_quote_of(said) or (len(one.terms) > 1 and log.has_words_of(said))
            ):
                pool.found[doc] = one._replace(is_quoted=True)

    def _pool(self, query: Query, view: View, size: int) -> Pool:
        load = self._model == "load"
        embeddings = self._embeddings(load=load, backlog=_BACKLOG if load else _BACKLOG_IN_A_HURRY)
        return Pool(self._db, query, view, size, embeddings if query.parts else None)

    def _embeddings(self, *, load: bool, backlog: int) -> "Embeddings | None":
        """A small backlog is embedded here, so that meaning works with no server running."""
        name = self._workspace.settings.recall.model
        if self._model == "never" or models.is_off(name) or not (load or models.if_loaded(name)):
            return None
        if not searching.last_doc(self._db):
            return None
        from afterword.index import maintenance

        try:
            embeddings = maintenance.embeddings_of(self._db, name)
        except AfterwordError:  # `status` says why
            return None
        with suppress(AfterwordError):  # a read-only home can still be searched
            if 0 < embeddings.pending(backlog + 1) <= backlog:
                embeddings.catch_up(wait=False, batches=2)
        return embeddings

    def _hits(self, found: dict[int, Candidate], scored: dict[int, Signals], limit: int, view: View) -> list[Hit]:
        """Checking a fact against the code reads files, so it stops once no later one could make the cut."""
        if not scored:
            return []
        from afterword.scope.freshness import Freshness

        freshness = Freshness(self._workspace, view.place)
        hits: list[Hit] = []
        for score, doc in sorted(((sum(signals.values()), doc) for doc, signals in scored.items()), reverse=True):
            if len(hits) >= limit and sorted(hit.score for hit in hits)[-limit] >= score:
                break
            explain: dict[str, Any] = {name: round(value, 4) for name, value in scored[doc].items() if value}
            if found[doc].terms:
                explain["terms"] = " ".join(found[doc].terms)
            hit = freshness.label(Hit(found[doc].record, score, explain))
            if hit.stale:
                hit = hit._replace(score=score * ranking.STALE)
                explain["stale"] = round(hit.score - score, 4)
            elif freshness.is_elsewhere(hit.record):
                rivals = [
                    sum(scored[one.doc].values()) for one in freshness.instead_of(hit.record) if one.doc in scored
                ]
                hit = hit._replace(score=min([score, *(rival * ranking.STALE for rival in rivals)]) * ranking.ELSEWHERE)
                explain["elsewhere"] = round(hit.score - score, 4)
            hits.append(hit)
        return sorted(hits, key=lambda hit: -hit.score)[:limit]
