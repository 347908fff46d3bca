"""Distilling the warm tier: merges, questions, rules for recurring lessons, and cooling."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, islice

from afterword import clock, rendering
from afterword.index import lists
from afterword.scope.visibility import View
from afterword.sleep import queries
from afterword.sleep.queries import Outline
from afterword.sleep.steps import Step, agent_of, stable_id
from afterword.store import records
from afterword.store.records import FOREVER, Record
from afterword.text import likeness
from afterword.workspace import Workspace
from afterword.write import conflicts
from afterword.write.reconcile import Draft, Neighbours, Repeat, reconcile

SHARED_WORDS = 0.6  # of those in either set
MOST_HOLDERS = 200  # two sets must share a word that no more than this many have


class Overlaps:
    """An index of word sets. Two that share enough must share one of the rarest words of each, so it holds those."""

    def __init__(self, sets: Iterable[Iterable[str]]) -> None:
        self._sets = [list(map(sys.intern, words)) for words in sets]
        self._counts = Counter(chain.from_iterable(self._sets))
        rank = {word: at for at, word in enumerate(sorted(self._counts, key=self._counts.__getitem__))}
        self._holders: dict[str, list[int]] = defaultdict(list)
        for at, words in enumerate(self._sets):
            words.sort(key=rank.__getitem__)
            for word in self._rarest(words):
                self._holders[word].append(at)

    def near(self, at: int) -> list[int]:
        """Return the positions of the sets that are like this one, in order. Its own is among them, if any is."""
        sets, own = self._sets, set(self._sets[at])
        return sorted(
            other
            for other in set().union(*map(self._holders.__getitem__, self._rarest(sets[at])))
            if (shared := len(own.intersection(sets[other]))) >= SHARED_WORDS * (len(own) + len(sets[other]) - shared)
        )

    def _rarest(self, words: list[str]) -> list[str]:
        may_lack = len(words) - math.ceil(SHARED_WORDS * len(words))
        return [word for word in words[: may_lack + 1] if self._counts[word] <= MOST_HOLDERS]


_MOST_QUESTIONS = 5
_MOST_PROPOSALS = 3
_RECURRENCES = 3
_LONGEST_RULE = 2000


class Distillation:
    """One look at a project's facts. Only a fact past its agent's watermark starts a comparison."""

    def __init__(self, workspace: Workspace, watermarks: Mapping[str, int]) -> None:
        self._workspace, self._db, self._project = workspace, workspace.db, workspace.project
        self._seen, self.watermarks = watermarks, dict(watermarks)
        still_open = records.current(self._db, self._project, "conflict")
        self._disputed = {id for conflict in still_open for id in (conflict.fact, conflict.rival)}

    def steps(self) -> list[Step]:
        """Decide what to do. Steps that only read their sources come first, because the others replace those rows."""
        found, unused = self._compare()  # the outlines are let go before what may be as many whole records are read
        return found + [Step("cool", fact.id, fact.text, [fact]) for fact in queries.whole(self._db, unused)]

    def _compare(self) -> tuple[list[Step], list[int]]:
        """Return every step but cooling, and the rows to cool. A branch's facts wait until it lands."""
        facts = sorted(queries.warm_facts(self._db, self._project), key=_age)
        for fact in facts:
            agent = agent_of(fact)
            self.watermarks[agent] = max(fact.doc, self.watermarks.get(agent, 0))
        wordings, claims = _hashes([fact for fact in facts if fact.kind != "preference"])  # a capture tidies those
        merges = list(self._merges(wordings))
        gone = {record.id for step in merges for record in step.sources[1:]}
        questions = list(islice(self._questions(one for one in claims if one[2].id not in gone), _MOST_QUESTIONS))
        busy = {record.id for step in (*merges, *questions) for record in step.sources}
        left = [fact for fact in facts if fact.id not in gone]
        return [*self._proposals(facts), *questions, *merges], self._cooling(left, busy)

    def _merges(self, wordings: Iterable[tuple[int, Outline]]) -> Iterator[Step]:
        kept_apart = queries.ever_set(self._db, self._project, "merged_into") | self._disputed
        groups: dict[int, list[Outline]] = defaultdict(list)
        for wording, fact in wordings:
            if fact.id not in kept_apart and fact.valid_to is None:
                groups[wording].append(fact)
        for alike in groups.values():
            if len(alike) < 2 or not any(map(self._is_new, alike)):
                continue
            group = self._whole(alike)
            group.sort(key=lambda fact: (not fact.key, not fact.why, -len(fact.files), fact.kind == "fact"))
            while group:
                kept = group.pop(0)
                if same := [fact for fact in group if _adds_nothing(fact, kept)]:
                    group = [fact for fact in group if not _adds_nothing(fact, kept)]
                    yield Step("merge", kept.id, kept.text, [kept, *same])

    def _questions(self, claims: Iterable[tuple[int, str, Outline]]) -> Iterator[Step]:
        """Ask about pairs of facts that are the same but for one number."""
        subjects: dict[int, dict[str, Outline]] = defaultdict(dict)
        for subject, value, fact in claims:
            subjects[subject][value] = fact
        earlier = lists.newest(self._db, View((self._project,), ("conflict",), tiers=("archive",)), lists.Narrowing())
        asked = [{conflict.fact, conflict.rival} for conflict in earlier]
        for latest in reversed(subjects.values()):
            # Three values or more are a series, such as one fact for each release.
            if len(latest) != 2 or not any(map(self._is_new, latest.values())):
                continue
            if len(both := self._whole(sorted(latest.values(), key=_age))) != 2:
                continue
            old, new = both
            pair = {old.id, new.id}
            id = stable_id("question", sorted(pair))
            if _share_files(new, old) and not pair & self._disputed and pair not in asked and not self._was_made(id):
                self._disputed |= pair
                yield Step("question", id, conflicts.which_holds(self._db, old, new), [old, new])

    def _proposals(self, facts: list[Outline]) -> list[Step]:
        cited = queries.cited_by_rules(self._db, self._project)
        found: list[Step] = []
        for alike in self._recurring(facts):
            ids = {lesson.id for lesson in alike}
            if ids & cited or len(group := self._whole(alike)) != len(alike):
                continue
            text, id = group[0].text, stable_id("propose", group[0].id)
            rules = (records.with_text(self._db, self._workspace.scopes, "rule", fact.text, -FOREVER) for fact in group)
            if not any(rules) and not self._was_made(id):
                cited |= ids
                why = rendering.render(self._workspace.home, "sleep/why.md", lessons=group)
                found.append(Step("propose", id, text, group, why))
            if len(found) == _MOST_PROPOSALS:
                break
        return found

    def _recurring(self, facts: list[Outline]) -> Iterator[list[Outline]]:
        """Group the lessons that several sessions put in much the same words. Merged and cooled ones count too."""
        lessons = [fact for fact in facts if fact.kind == "lesson"]
        if not (new := {lesson.id for lesson in lessons if self._is_new(lesson)}):
            return
        lessons += map(Outline.of, records.current(self._db, self._project, "fact", kind="lesson", status="cold"))
        lessons += map(Outline.of, queries.merged_lessons(self._db, self._project))
        lessons = sorted((lesson for lesson in lessons if len(lesson.text) <= _LONGEST_RULE), key=_age)
        overlaps = Overlaps(likeness.gist(likeness.words(lesson.text)) for lesson in lessons)

        @cache
        def stance(at: int) -> tuple[bool, set[str]]:
            """Return what must agree exactly: one about another number, or the opposite one, is another lesson."""
            said = likeness.words(lessons[at].text)
            return likeness.is_negative(said), {word for word in said if any(map(str.isdigit, word))}

        for at, lesson in enumerate(lessons):
            if lesson.id not in new or len(near := overlaps.near(at)) < _RECURRENCES:
                continue
            group = [lessons[other] for other in near if stance(other) == stance(at)]
            if len({fact.origin.get("session") or fact.valid_from // clock.DAY for fact in group}) >= _RECURRENCES:
                yield group

    def _cooling(self, facts: list[Outline], busy: set[str]) -> list[int]:
        """Choose the longest unused facts, and only as many as bring the tier back to its budget."""
        settings = self._workspace.settings.sleep
        injected = queries.last_injected(self._db, self._project)
        before = self._db.now() - settings.unused_days * clock.DAY

        def last_used(fact: Outline) -> float:
            return max(fact.recorded_at, fact.valid_from, injected.get(fact.id, 0.0))

        unused = [
            fact
            for fact in facts
            if last_used(fact) < before
            and fact.kind != "preference"
            and fact.id not in busy
            and fact.id not in self._disputed
        ]
        chosen = sorted(unused, key=last_used)[: max(0, len(facts) - settings.warm_budget)]
        return [fact.seq for fact in chosen]

    def _is_new(self, fact: Outline) -> bool:
        return fact.doc > self._seen.get(agent_of(fact), 0)

    def _whole(self, facts: Iterable[Outline]) -> list[Record]:
        return queries.whole(self._db, (fact.seq for fact in facts))

    def _was_made(self, id: str) -> bool:
        return queries.ever_held(self._db, id)


def _hashes(facts: list[Outline]) -> tuple[list[tuple[int, Outline]], list[tuple[int, str, Outline]]]:
    """Hash the wordings, and the sentences around numbers, that occur more than once."""
    wordings, claims = [], []
    for fact in facts:
        wordings.append(hash((agent_of(fact), fact.package, likeness.words(fact.text))))
        if fact.kind != "question":
            claims += [(hash((fact.package, rest)), number, fact) for rest, number in likeness.numbers(fact.text)]
    repeated, subjects = Counter(wordings), Counter(claim[0] for claim in claims)
    return (
        [(wording, fact) for wording, fact in zip(wordings, facts, strict=True) if repeated[wording] > 1],
        [claim for claim in claims if subjects[claim[0]] > 1],
    )


def _age(fact: Outline) -> tuple[float, int]:
    return fact.valid_from, fact.doc


def _adds_nothing(fact: Record, kept: Record) -> bool:
    decided = reconcile(Draft.of(fact, fact.valid_from), Neighbours(alike=[kept]), "sleep")
    return isinstance(decided, Repeat) and fact.loaded_by == kept.loaded_by


def _share_files(one: Record, other: Record) -> bool:
    """Say whether two facts may be about the same code. One with no files may be about any."""
    return not (one.files and other.files) or bool(set(one.files) & set(other.files))
