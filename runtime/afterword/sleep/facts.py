"""Distilling the warm tier: merges, questions, rules for recurring lessons, and cooling."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from afterword import clock, rendering
from afterword.sleep.steps import Step, agent_of, stable_id
from afterword.store import records, upkeep
from afterword.store.records import FOREVER, Record
from afterword.text import likeness
from afterword.workspace import Workspace
from afterword.write.reconcile import Dispute, Draft, Keep, Neighbours, reconcile

_MOST_QUESTIONS = 5
_MOST_PROPOSALS = 3
_RECURRENCES = 3
_SHARED_WORDS = 0.6
_MOST_NEIGHBOURS = 200
_LONGEST_RULE = 2000


class Distillation:
    """`watermarks` give each agent's newest fact that a pass has seen. Only a newer one starts a comparison."""

    def __init__(self, workspace: Workspace, watermarks: Mapping[str, int]) -> None:
        self._workspace, self._db, self._project = workspace, workspace.db, workspace.project
        # A branch's facts wait until it lands.
        self._facts = sorted(
            (one for one in records.current(self._db, self._project, "fact") if not one.branch), key=_age
        )
        self._words = {fact.id: likeness.words(fact.text) for fact in self._facts}
        self._new = {fact.id for fact in self._facts if fact.doc > watermarks.get(agent_of(fact), 0)}
        self._disputed = {
            conflict.data.get(side)
            for conflict in records.current(self._db, self._project, "conflict")
            for side in ("fact", "rival")
        }
        self.watermarks = dict(watermarks)
        for fact in self._facts:
            self.watermarks[agent_of(fact)] = max(fact.doc, self.watermarks.get(agent_of(fact), 0))

    def steps(self) -> list[Step]:
        """Steps that only read their sources come first, because the others replace those rows."""
        merges = list(self._merges())
        gone = {record.id for step in merges for record in step.sources[1:]}
        left = [fact for fact in self._facts if fact.id not in gone]
        questions = list(islice(self._questions(left), _MOST_QUESTIONS))
        busy = {record.id for step in (*merges, *questions) for record in step.sources}
        return [*self._proposals(), *questions, *merges, *self._cooling(left, busy)]

    def _merges(self) -> Iterator[Step]:
        kept_apart = upkeep.ever_noted(self._db, self._project, "fact", "merged_into") | self._disputed
        groups: dict[object, list[Record]] = defaultdict(list)
        for fact in self._facts:
            if fact.id not in kept_apart and fact.valid_to is None:
                groups[agent_of(fact), fact.package, self._words[fact.id]].append(fact)
        for group in groups.values():
            if len(group) < 2 or not any(fact.id in self._new for fact in group):
                continue
            group.sort(key=lambda fact: (not fact.key, not fact.why, -len(fact.files), fact.kind == "fact"))
            while group:
                kept = group.pop(0)
                if same := [fact for fact in group if _adds_nothing(fact, kept)]:
                    group = [fact for fact in group if not _adds_nothing(fact, kept)]
                    yield Step("merge", kept.id, kept.text, [kept, *same])

    def _questions(self, facts: list[Record]) -> Iterator[Step]:
        subjects: dict[likeness.Words, list[tuple[str, Record]]] = defaultdict(list)
        for fact in facts:
            for subject, value in likeness.claims(self._words[fact.id]) if fact.kind != "question" else ():
                subjects[fact.package, *subject].append((value, fact))
        for claims in reversed(subjects.values()):
            latest = dict(claims)
            if len(latest) != 2:  # three values or more are a series, such as one fact for each release
                continue
            old, new = sorted(latest.values(), key=_age)
            pair = {old.id, new.id}
            id = stable_id("question", sorted(pair))
            if pair & self._new and _clash(new, old) and not pair & self._disputed and not self._was_made(id):
                self._disputed |= pair
                yield Step("question", id, self._say("question", old=old, new=new), [old, new])

    def _proposals(self) -> list[Step]:
        cited = upkeep.cited_by_rules(self._db, self._project)
        found: list[Step] = []
        for group in self._recurring():
            ids = {lesson.id for lesson in group}
            text, id = group[0].text, stable_id("propose", group[0].id)
            rules = (records.with_text(self._db, self._workspace.scopes, "rule", fact.text, -FOREVER) for fact in group)
            if not ids & cited and not any(rules) and not self._was_made(id):
                cited |= ids
                found.append(Step("propose", id, text, group, self._say("why", lessons=group)))
            if len(found) == _MOST_PROPOSALS:
                break
        return found

    def _recurring(self) -> Iterator[list[Record]]:
        """Lessons in much the same words, from several sessions. Those merged or cooled earlier count too."""
        earlier = records.current(self._db, self._project, "fact", kind="lesson", status="cold")
        earlier += upkeep.merged_lessons(self._db, self._project)
        lessons = [fact for fact in (*self._facts, *earlier) if fact.kind == "lesson"]
        lessons = sorted((lesson for lesson in lessons if len(lesson.text) <= _LONGEST_RULE), key=_age)
        said = [likeness.words(lesson.text) for lesson in lessons]
        gists = [likeness.gist(words) for words in said]
        # What must agree exactly: a lesson about another number, or the opposite lesson, is another lesson.
        stances = [(likeness.is_negative(words), {w for w in words if any(map(str.isdigit, w))}) for words in said]
        holders: dict[str, list[int]] = defaultdict(list)
        for at, gist in enumerate(gists):
            for word in gist:
                holders[word].append(at)
        for at, lesson in enumerate(lessons):
            if lesson.id not in self._new:
                continue
            telling = (holders[word] for word in gists[at] if len(holders[word]) <= _MOST_NEIGHBOURS)
            group = [
                lessons[other]
                for other in sorted({other for some in telling for other in some})
                if stances[other] == stances[at]
                and len(gists[at] & gists[other]) >= _SHARED_WORDS * len(gists[at] | gists[other])
            ]
            if len({fact.origin.get("session") or fact.valid_from // clock.DAY for fact in group}) >= _RECURRENCES:
                yield group

    def _cooling(self, facts: list[Record], busy: set[str]) -> list[Step]:
        """The longest unused go first, and only as many as bring the tier back to its budget."""
        settings = self._workspace.settings.sleep
        injected = upkeep.last_injected(self._db, self._project)
        before = self._db.now() - settings.unused_days * clock.DAY

        def last_used(fact: Record) -> float:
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
        return [Step("cool", fact.id, fact.text, [fact]) for fact in chosen]

    def _was_made(self, id: str) -> bool:
        return upkeep.ever_held(self._db, id)

    def _say(self, template: str, **values: object) -> str:
        return rendering.render(self._workspace.home, f"sleep/{template}.md", **values)


def _age(fact: Record) -> tuple[float, int]:
    return fact.valid_from, fact.doc


def _adds_nothing(fact: Record, kept: Record) -> bool:
    decided = reconcile(Draft.of(fact), Neighbours(alike=[kept]), "sleep")
    return isinstance(decided, Keep) and fact.data.get("loaded_by") == kept.data.get("loaded_by")


def _clash(new: Record, old: Record) -> bool:
    decided = reconcile(Draft.of(new), Neighbours(near=[(old, None)]), "sleep")
    return isinstance(decided, Dispute) and bool(decided.clashes)
