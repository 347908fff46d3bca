"""What a briefing's sections draw on, and which facts are its candidates.

Nothing here depends on usage or on the time of day, so the same memory gives the same bytes.
"""

import copy
from collections.abc import Collection, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from afterword import clock
from afterword.recall.host_files import IN_THE_HOSTS_MEMORY, HostFiles
from afterword.repo.checkout import is_commit
from afterword.scope import known_branches, location, visibility
from afterword.scope.freshness import Freshness, Hit, is_filler
from afterword.scope.visibility import Place
from afterword.sessions import activity
from afterword.store import USER, records
from afterword.store.records import FACT_KINDS, Record
from afterword.text.encoding import byte_length
from afterword.workspace import Workspace
from afterword.write import handoffs, preferences, priority_list
from afterword.write.handoffs import Handoff

# A topic fact's value halves with this much age, counted back from the newest fact.
_HALF_LIFE = 30 * clock.DAY
_USUAL_BYTES = 200
_WORTH_OF_KIND = {"lesson": 1.1, "question": 0.5}
_MOST_PREFERENCES = 150
_FOR_UNVOUCHED = 750  # bytes, for the preferences that have no quote and were not marked as core
_MOST_FACTS = 100
_AROUND_A_FACT = 14  # characters of its line that are not its text


class _Group(IntEnum):
    """Facts come by group, the highest first."""

    IMPORTED = -1  # from a document, which is dated by its checkout and often says what the code does
    REST = 0
    AT_HAND = 1  # about the current folder or the branch's files
    CORE = 2


def _best_first(facts: Sequence[Record], at_hand: Collection[str]) -> list[Record]:
    """Sort facts by group, and within a group by their worth for their tokens."""
    newest = max((fact.valid_from for fact in facts if not _is_from_a_document(fact)), default=0)

    def rank(fact: Record) -> tuple[_Group, float, int]:
        if is_core(fact):
            group = _Group.CORE
        elif fact.id in at_hand:
            group = _Group.AT_HAND
        else:
            group = _Group.IMPORTED if _is_from_a_document(fact) else _Group.REST
        age = 0 if is_core(fact) else max(newest - fact.valid_from, 0) / _HALF_LIFE
        cost = max(byte_length(fact.text[:400] + fact.why[:200]) / _USUAL_BYTES, 1)
        return group, round(_WORTH_OF_KIND.get(fact.kind, 1) * 0.5**age / cost**0.5, 3), fact.doc

    return sorted(facts, key=rank, reverse=True)


def _is_from_a_document(fact: Record) -> bool:
    return fact.origin.get("source") in ("instructions", "memory-bank", "serena", "codex-memory", "mcp-memory")


def _for_the_list(ranked: Sequence[Record]) -> list[Record]:
    """Choose the preferences that are told as a list. The others compete with the facts.

    Those of an older store have no quote and are long, so they get a part of the list until captures have tidied them.
    """
    chosen, room = [], _FOR_UNVOUCHED
    for record in ranked:
        if record.quote or record.is_mistake or record.stated_reach == "core":
            chosen.append(record)
        elif not record.stated_reach and not is_filler(record) and byte_length(record.text) <= room:
            chosen.append(record)
            room -= byte_length(record.text)
    return chosen


def is_core(fact: Record) -> bool:
    """Say whether a fact is briefed before others. A preference among the facts found no place in the list."""
    return fact.reach == "core" and fact.kind != "preference"


def _outlasts_its_code(fact: Record) -> bool:
    """An edit to a file is when its lesson matters, and a core fact is better checked than missed."""
    return fact.reach == "core" or (fact.kind == "lesson" and fact.reach == "topic")


class Dispute(NamedTuple):
    conflict: Record
    fact: Record | None


class Since(NamedTuple):
    commits: list[str]  # their subjects, latest first
    traces: list[Record]  # of the sessions that were not captured, earliest first


class Sources:
    """The `memory` that a section is given. `in_host_memory` defaults to what the session's start found there."""

    talk = ()  # always empty. A user's section that was written for an earlier release may ask for it

    def __init__(self, workspace: Workspace, in_host_memory: Collection[str] | None = None) -> None:
        self.workspace = workspace
        self.project = workspace.checkout.main_root.name
        self._db, self._settings = workspace.db, workspace.settings.briefing
        self._now = workspace.db.now()
        if in_host_memory is None:
            in_host_memory = activity.injected_for(self._db, workspace.origin.get("session", ""), IN_THE_HOSTS_MEMORY)
        self._host_files = HostFiles(workspace.checkout, workspace.origin.get("host", ""), in_host_memory)

    def with_only(self, name: str, chosen: Sequence[object]) -> "Sources":
        """Return a copy in which one list, such as `facts`, has only the chosen items."""
        narrowed = copy.copy(self)
        setattr(narrowed, name, chosen)
        return narrowed

    @cached_property
    def branch(self) -> str:
        return self.workspace.checkout.line_of_work

    @cached_property
    def rules(self) -> list[Record]:
        """Approved rules, oldest first, and those for certain paths last."""
        found = [rule for project in self.workspace.scopes for rule in self._current(project, "rule", limit=300)]
        return sorted(found, key=lambda rule: (bool(rule.paths), rule.doc))

    @cached_property
    def all_preferences(self) -> list[Hit]:
        """The list of preferences, by how often and how lately they were said."""
        freshness = Freshness(self.workspace, self.place)
        return [freshness.hit(record) for record in _for_the_list(self._untold_preferences)[:_MOST_PREFERENCES]]

    @cached_property
    def _untold_preferences(self) -> list[Record]:
        """The preferences that neither a rule nor the host tells."""
        in_rules = {records.digest(rule.text) for rule in self.rules if not rule.paths}
        return [
            record
            for record in preferences.listed(self._db, self.place, latest=_MOST_PREFERENCES)
            if not (in_rules and records.digest(record.text) in in_rules) and self._is_for_this_reader(record)
        ]

    @cached_property
    def preferences(self) -> list[Hit]:
        """Those that were found in what the person typed."""
        return [hit for hit in self.all_preferences if hit.record.quote]

    @cached_property
    def habits(self) -> list[Hit]:
        """The others: the agent's own recurring mistakes, and preferences with no quote."""
        return [hit for hit in self.all_preferences if not hit.record.quote]

    @cached_property
    def place(self) -> Place:
        return location.place(self.workspace)

    @cached_property
    def handoff(self) -> Handoff | None:
        """Where this branch and package left off, with the warnings of the packages around it and of the trunk."""
        reaching = handoffs.open_here(self.workspace)
        own = handoffs.read(self.workspace, self._handoffs[0]) if self._handoffs else Handoff(self.branch, self._now)
        lines = [line for line in own.lines if line.part != "warnings"]
        for one in reaching:
            label = "" if one.branch == self.branch else f" (from {one.branch})"
            lines += [line._replace(words=f"{line.words}{label}") for line in one.lines if line.part == "warnings"]
        return own._replace(lines=lines) if lines or self._handoffs else None

    @cached_property
    def since_handoff(self) -> Since:
        """What has happened here that the handoff does not know of."""
        if not self._handoffs:
            return Since([], [])
        record, checkout = self._handoffs[0], self.workspace.checkout
        summarised_at = record.since.get("summary", record.valid_from)
        commit, commits = record.origin.get("commit", ""), None
        if is_commit(commit) and commit != checkout.head()[1]:
            commits = checkout.git("log", "--format=%s", f"{commit}..HEAD", "--")
        later = ("valid_from > ?", [summarised_at])
        traces = records.current(self._db, record.project, "event", kind="session_trace", limit=50, where=later)
        here = {
            trace.origin.get("session"): trace
            for trace in traces[::-1]
            if trace.origin.get("branch", "") == checkout.branch
        }
        return Since((commits or "").splitlines(), sorted(here.values(), key=lambda trace: trace.valid_from))

    @cached_property
    def _handoffs(self) -> list[Record]:
        """The handoffs for this place. A branch that has landed has none left, and is told the trunk's."""
        found = handoffs.around(self.workspace, self.branch, self.place.package)
        if found or not self.place.branch:
            return found
        known = known_branches.living(self._db, self.workspace.project, self.branch)
        return handoffs.around(self.workspace, known.landed_on, self.place.package) if known and known.landed_on else []

    @cached_property
    def other_branches(self) -> list[Handoff]:
        """Where other branches left off, and at the root also where each package did."""
        latest = records.current(self._db, self.workspace.project, "state", kind="handoff", limit=30)
        return [
            handoffs.read(self.workspace, record)
            for record in latest
            if self._is_recent(record.valid_from, self._settings.next_steps_days)
            and record not in self._handoffs
            and self._is_for_this_reader(record)
        ][:5]

    @cached_property
    def priorities(self) -> list[dict[str, Any]]:
        """The priorities in order. Each has a `title` and says whether it is `stale`."""
        key = self.workspace.settings.save.priorities_key
        record = records.under_key(self._db, self.workspace.project, "state", key)
        return [
            item
            | {
                "title": priority_list.title(item),
                "stale": priority_list.idle_days(item, self._now) > priority_list.STALE_DAYS,
            }
            for item in (priority_list.items_of(record.body) if record else None) or ()
        ]

    @cached_property
    def conflicts(self) -> list[Dispute]:
        found = disputes(self.workspace, 20, self.place)
        return [
            dispute
            for dispute in found
            if self._is_recent(dispute.conflict.valid_from, self._settings.conflict_days)
            and self._is_for_this_reader(dispute.conflict)
        ]

    @cached_property
    def entities(self) -> list[Record]:
        return self._current(self.workspace.project, "entity", limit=8)

    @cached_property
    def facts_at_hand(self) -> dict[str, Record]:
        """The facts about the current folder and the branch's files, by id."""
        checkout = self.workspace.checkout
        folder = checkout.relative(str(checkout.folder)) if checkout.folder != checkout.root else ""
        files = checkout.branch_files(is_trunk=not self.place.branch)[:200]
        found = visibility.about_files(self._db, self.place, files, folder=folder, limit=_MOST_FACTS // 2)
        return {fact.id: fact for fact in found}

    @cached_property
    def facts(self) -> list[Hit]:
        """The facts that may be briefed, best first, and somewhat more than could fit."""
        latest = [
            record
            for scope in self.workspace.scopes
            for kind in FACT_KINDS
            if kind != "preference"
            for record in self._current(scope, "fact", kind=kind, limit=_MOST_FACTS)
        ]
        listed = {hit.id for hit in self.all_preferences}
        latest += [record for record in self._untold_preferences if record.id not in listed][:_MOST_FACTS]
        if not latest:
            return []
        at_hand = self.facts_at_hand
        core = visibility.core_facts(self._db, self.place, _MOST_FACTS)
        found = {
            fact.id: fact
            for fact in (*core, *at_hand.values())
            if fact.kind != "preference" and self._is_for_this_reader(fact)
        }
        found |= {fact.id: fact for fact in latest}
        ordered = [
            fact
            for fact in _best_first(list(found.values()), at_hand)
            if (fact.reach != "once" or fact.id in at_hand) and not is_filler(fact)
        ]
        return self._still_true(ordered[: _MOST_FACTS * 2])

    def _still_true(self, facts: list[Record]) -> list[Hit]:
        """Check facts against the code. That reads files, so it stops once there are more than could fit."""
        freshness, kept, room = Freshness(self.workspace, self.place), [], self._settings.tokens * 5
        for fact in facts:
            hit = freshness.hit(fact)
            if hit.stale and not _outlasts_its_code(fact):
                continue
            kept.append(hit)
            room -= min(len(fact.text), 400) + _AROUND_A_FACT
            if room < 0:
                break
        return kept

    def latest_facts(self, limit: int) -> list[Record]:
        return self._current(self.workspace.project, "fact", limit=limit)

    def _current(self, project: str, type: str, *, kind: str | None = None, limit: int) -> list[Record]:
        told = visibility.current(self._db, project, type, self.place, kind=kind, limit=limit)
        if kind and len(told) >= limit and any(record.origin.get("source") for record in told):
            # A large import must not take the places of what sessions learned before it.
            holds, values = visibility.View((project,), (type,), place=self.place).sql(self._now)
            learned = f"({holds}) AND json_extract(r.origin, '$.source') IS NULL", values
            told += records.current(self._db, project, type, kind=kind, limit=limit, where=learned)
        return [record for record in told if self._is_for_this_reader(record)]

    def _is_for_this_reader(self, record: Record) -> bool:
        """Leave out what the host loads by itself, and a package that is beside this one or is not there."""
        if self._host_files.hold(record) or self.place.is_beside(record.package):
            return False
        return not record.package or (self.workspace.checkout.root / record.package).is_dir()

    def _is_recent(self, timestamp: float, days: int) -> bool:
        return self._now - timestamp <= days * clock.DAY


def disputes(workspace: Workspace, limit: int, place: Place | None = None) -> list[Dispute]:
    """Return the open conflicts about facts that hold, latest first. With a place, only those that hold there."""
    db, found = workspace.db, []
    view = visibility.View(workspace.scopes, ("fact",), place=place)
    own = visibility.current(db, workspace.project, "conflict", place, limit=limit)
    for conflict in [*own, *records.current(db, USER, "conflict", limit=limit - len(own))]:  # a merge opens those
        fact, rival = records.get(db, conflict.fact), records.get(db, conflict.rival)
        docs = {side.doc for side in (fact, rival) if side}
        if len(visibility.visible(db, view, docs)) == len(docs):
            found.append(Dispute(conflict, fact))
    return found
