"""Ranked search over what a view may see, from the keyword index and the vectors."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from afterword import clock
from afterword.index import meaning, queries
from afterword.index.meaning import Meaning
from afterword.recall import ranking
from afterword.recall.lexical import Matches
from afterword.recall.query import Query, authors_named, read, shortened
from afterword.recall.ranking import Candidate, Log, Signals
from afterword.scope import location, visibility
from afterword.scope.visibility import View
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.languages import content, is_small_talk
from afterword.text.terms import terms
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.scope.freshness import Hit

_SEEDS = 20  # the episodes whose neighbours are looked up
_FEW = 3  # an identifier that more records hold points to none of them


class Pool:
    """A query's candidates. Each index gives about `size` that the view may see, and then both score them all."""

    def __init__(self, db: Database, query: Query, view: View, size: int, by_meaning: Meaning) -> None:
        self._db, self._query, self._view, self._size, self._meaning = db, query, view, size, by_meaning
        self.found: dict[int, Candidate] = {}
        with by_meaning.preparing(query.parts, query.whole):
            self._matches = Matches(db, query, view)
            loaded, docs = self._matches.best(view, size)
        self.add(docs + by_meaning.nearest(self._matches.partitions, view, size), loaded)

    @property
    def is_gibberish(self) -> bool:
        """Whether no candidate holds any of the query's words, and the model knows fewer than half of them."""
        if any(one.terms for one in self.found.values()):
            return False
        words = list(self._query.weights)[:8]
        return 2 * self._meaning.count_known(words) < len(words)

    def add_dated(self, start: float, end: float) -> None:
        """Add the period's best keyword matches, and its latest records for a query that has no other subject."""
        view = self._view._replace(since=max(start, self._view.since or start), until=min(end, self._view.until or end))
        loaded, docs = self._matches.best(view, self._size)
        self.add(docs + queries.dated(self._db, view, start, end, self._size), loaded)

    def add_neighbours(self) -> ranking.Around:
        episodes = [one.record for one in self.found.values() if one.record.type == "episode" and one.record.key]
        own = ranking.alone(self.found.values()) if episodes else {}
        episodes.sort(key=lambda episode: -sum(own[episode.doc].values()))
        around = {one.doc: queries.around(self._db, one, len(ranking.NEIGHBOURS)) for one in episodes[:_SEEDS]}
        self.add(doc for sides in around.values() for side in sides for doc in side)
        return around

    def add(self, docs: Iterable[int], loaded: Sequence[Record] = ()) -> None:
        """Add those of some `doc` numbers that the view may see, and records that it is known to see."""
        matches, visible = self._matches, [record for record in loaded if record.doc not in self.found]
        if new := set(docs).difference(self.found, (record.doc for record in loaded)):
            visible += visibility.visible(self._db, self._view, new)
        if not visible:
            return
        cosines = self._meaning.cosines(visible)
        for record, held in zip(visible, matches.held_by(visible).values(), strict=True):
            names = [term for term in held if term in self._query.names and self._is_rare(term)]
            shares, evidence = matches.shares(record, held), matches.evidence(held)
            self.found[record.doc] = Candidate(record, shares, evidence, names, self._cosine(record, cosines))

    def _cosine(self, record: Record, cosines: dict[int, list[float]]) -> float | None:
        """Return a record's cosine. For a paste, that is halfway between its nearest part's and its start's."""
        found = cosines.get(record.doc)
        if not found:
            return None
        return (max(found[:-1]) + found[-1]) / 2 if self._query.whole and len(found) > 1 else max(found)

    def _is_rare(self, name: str) -> bool:
        """Return whether few records hold a name. Superseded versions are in the index too, and do not count."""
        docs = self._matches.holders.get(name, ())
        return 0 < len(docs) <= _FEW or 0 < len(queries.seen(self._db, self._view, docs, _FEW + 1)) <= _FEW


_MOST = 1_000_000
_POOL = 40
_PAGED = 500  # longer lists all come from a pool of this size, so that their pages agree
_NEAR = 5
_WORDS_OF_A_FACT = 40
_LESSONS_TRIED = 300
_SHORTEST_LOG = 20


class Searcher:
    """Searches one workspace, and is cheap to make. With "if loaded" it loads no model in this process."""

    def __init__(self, workspace: Workspace, model: Literal["load", "if loaded"] = "load") -> None:
        self._workspace, self._db, self._model = workspace, workspace.db, model

    @cached_property
    def _facts(self) -> View:
        return visibility.told_in(location.place(self._workspace), ("fact",))

    def search(self, query: str, view: View, limit: int) -> list["Hit"]:
        from afterword.recall import dates  # a prompt's hook has no use for this

        asked, limit = read(query), min(limit, _MOST)
        if not asked.weights:  # only stop words, which may be just what is wanted
            asked = asked._replace(weights=dict.fromkeys(terms(" ".join(asked.parts), query=True)[:8], 1.0))
        if not asked.parts or not (asked.weights or asked.asides):
            return []
        first, *others = asked.parts
        has_turns = "episode" in view.types and records.any_in(self._db, view.projects, ["episode"])
        known = [name for project in view.projects for name in queries.authors(self._db, project)] if has_turns else []
        named, subject = authors_named(first, known)
        size = _POOL if limit + 10 <= _POOL else max(limit, _PAGED) + 10
        pool = self._pool(asked._replace(parts=[subject.strip() or first, *others]), view, size)
        if asked.whole and "fact" in view.types:
            self._add_quoted(pool, query, view)
        if period := dates.period(first, clock.now()):
            pool.add_dated(*period)
        scored = ranking.in_context(pool.found, pool.add_neighbours(), named, period, balanced=bool(asked.whole))
        shown = ranking.searched(pool.found, scored, is_gibberish=pool.is_gibberish)
        return self._hits(pool.found, {doc: scored[doc] for doc in shown}, limit, view)

    def relevant(self, prompt: str) -> list["Hit"]:
        """Return the few facts that a prompt calls for, or none."""
        return self._unasked(prompt, self._facts, 3)

    def for_task(self, prompt: str, limit: int) -> list["Hit"]:
        """Return the facts that the work in a prompt may need, best first, if it is about the project."""
        return self._unasked(prompt, self._facts, limit, is_task=True)

    def candidate(self, prompt: str, fact: Record) -> Candidate | None:
        """Return how one fact matches a prompt, however poorly."""
        pool = self._pool(read(prompt), self._facts, 1)
        pool.add([fact.doc])
        return pool.found.get(fact.doc)

    def conversation_for(self, prompt: str) -> "Hit | None":
        """Return the turn or the trace of another session that plainly fits a prompt, if any."""
        if not queries.has_conversations(self._db, self._workspace.project) or is_small_talk(prompt):
            return None
        view, query = View(self._workspace.scopes, ("episode", "event"), tiers=("cold",)), read(prompt)
        own = self._workspace.origin.get("session")
        found = {
            doc: one
            for doc, one in self._pool(query, view, ranking.CROWD).found.items()
            if (one.record.type == "episode" or one.record.kind == "session_trace") and ranking.plainly_fits(one)
            if not own or own not in (one.record.key, one.record.origin.get("session"))
        }
        hits = self._hits(found, ranking.alone(found.values()), 1, view)
        return hits[0] if hits else None

    def lesson_for(self, error: str) -> list["Hit"]:
        """Return the lesson that a failed command and its output call for, or none."""
        error = re.sub(r"(?im)^(?:error: )?exit code:? \d+$", "", error)  # the host says so of every failure
        return self._unasked(error, self._facts._replace(kinds=("lesson",)), 1)

    def related(self, texts: Sequence[str], limit: int) -> list["Hit"]:
        """Return the current facts nearest to any of the texts, taking each text's best in turn."""
        ranked = [pair for text in texts for pair in enumerate(self.search(text, self._facts, limit))]
        return list({hit.id: hit for _, hit in sorted(ranked, key=lambda pair: pair[0])}.values())[:limit]

    def near(self, text: str, cues: Sequence[str] = ()) -> list[tuple[Record, float | None]]:
        """Return the facts nearest to a new one, each with its cosine if this process or a server has a model."""
        # Only rare words are looked up, so that a save costs the same in a store of any size.
        about = "\n".join([text[:1000], *cues[:5]])
        query = Query([about], {}, content(about)[:_WORDS_OF_A_FACT], frozenset(), [])
        found = Pool(self._db, query, self._facts, _NEAR, Meaning(self._workspace, meaning.IN_A_HURRY)).found
        scores = {doc: sum(signals.values()) for doc, signals in ranking.alone(found.values()).items()}
        nearest = sorted(found.values(), key=lambda one: -scores[one.record.doc])[:_NEAR]
        return [(one.record, one.cosine) for one in nearest]

    def _unasked(self, text: str, view: View, limit: int, *, is_task: bool = False) -> list["Hit"]:
        """Return the facts that are worth giving unasked, each with the reason. A task gets lesser matches too."""
        query = read(text)
        if (not query.weights and not query.asides) or is_small_talk(text):
            return []
        pool = self._pool(query, view, _POOL if limit > 3 else ranking.CROWD)
        self._add_quoted(pool, text, view)
        found = pool.found
        scored = ranking.alone(found.values(), balanced=is_task or bool(query.whole))
        reasons = ranking.for_a_task(found.values()) if is_task else ranking.unasked(found.values())
        if not reasons:
            return []
        from afterword.scope.freshness import is_filler

        hits = self._hits(found, {doc: scored[doc] for doc in reasons if not is_filler(found[doc].record)}, limit, view)
        if hits and not query.whole:  # a short prompt is about one thing, and its best match shows what a good one is
            hits = [
                hit
                for hit in hits
                if reasons[hit.record.doc] != ranking.LESSER or hit.score >= ranking.OF_THE_BEST * hits[0].score
            ]
        return [hit._replace(explain=hit.explain | {"shown for": reasons[hit.record.doc]}) for hit in hits]

    def _add_quoted(self, pool: Pool, text: str, view: View) -> None:
        """Mark the lessons whose error is in a text. A long log drowns its words, so the latest are tried too."""
        has_lessons = any(one.record.kind == "lesson" and one.terms for one in pool.found.values())
        if len(text) < _SHORTEST_LOG or not (has_lessons or "\n" in text):
            return
        log = Log(shortened(text))
        latest = queries.quoting_lessons(self._db, view.projects, _LESSONS_TRIED) if "\n" in text else []
        pool.add(doc for doc, lesson in latest if log.has_quote_of(lesson))
        for one in pool.found.values():
            said = one.record.text
            if one.record.kind == "lesson" and (
                log.has_quote_of(said) or (len(one.terms) > 1 and log.has_words_of(said))
            ):
                one.is_quoted = True

    def _pool(self, query: Query, view: View, size: int) -> Pool:
        pace = meaning.FOR_A_SEARCH if self._model == "load" else meaning.IN_A_HURRY
        return Pool(self._db, query, view, size, Meaning(self._workspace, pace))

    def _hits(self, found: dict[int, Candidate], scored: dict[int, Signals], limit: int, view: View) -> list["Hit"]:
        """Return the best, checked against the code. That reads files, so it stops once no later one could be in."""
        if not scored:
            return []
        from afterword.scope.freshness import Freshness, Hit  # here and above, since most prompts call for no fact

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
