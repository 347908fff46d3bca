"""What a briefing's sections draw on, and which facts it holds.

Nothing here depends on usage or on the time of day, so the same memory gives the same bytes.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from afterword import clock
from afterword.recall import talk
from afterword.recall.host_files import HostFiles
from afterword.scope import branch_records, location, visibility
from afterword.scope.freshness import Freshness, Hit, is_filler
from afterword.scope.visibility import Place, View
from afterword.sessions import activity
from afterword.store import records
from afterword.store.records import FACT_KINDS, USER, Record
from afterword.workspace import Workspace
from afterword.write import documents, priority_list
from afterword.write.documents import Handoff

# A topic fact's value halves with this much age, counted back from the newest fact.
_HALF_LIFE = 30 * clock.DAY
_USUAL_BYTES = 200
_MOST_PREFERENCES = 8
_KINDS = {"lesson": 1.1, "question": 0.5}


def in_order(facts: Sequence[Record], near: Collection[str]) -> Iterator[Record]:
    """Core facts, then those about the files at hand, then the rest. Each group is by value for its tokens.

    Of the preferences that are core only by a guess, the latest few come third. A one-off needs its file at hand.
    """
    newest = max((fact.valid_from for fact in facts), default=0)

    guessed = [fact for fact in facts if fact.kind == "preference" and "reach" not in fact.data]
    surplus = {fact.id for fact in sorted(guessed, key=lambda fact: -fact.doc)[_MOST_PREFERENCES:]}

    def rank(fact: Record) -> tuple[int, float, int]:
        is_core = fact.reach == "core" and fact.id not in surplus
        group = (
            3
            if is_core and ("reach" in fact.data or fact.kind != "preference")
            else 2
            if fact.id in near
            else int(is_core)
        )
        age = 0 if is_core else (newest - fact.valid_from) / _HALF_LIFE
        cost = max(len(f"{fact.text[:400]}{fact.why[:200]}".encode(errors="replace")) / _USUAL_BYTES, 1)
        return group, round(_KINDS.get(fact.kind, 1) * 0.5**age / cost**0.5, 3), fact.doc

    ranked = (fact for fact in sorted(facts, key=rank, reverse=True) if fact.reach != "once" or fact.id in near)
    return (fact for fact in ranked if not is_filler(fact))


def outlasts_its_code(hit: Hit) -> bool:
    """An edit to a file is when its lesson matters, and a core fact is better checked than missed."""
    return hit.record.reach == "core" or (hit.record.kind == "lesson" and hit.record.reach == "topic")


IN_THE_HOSTS_MEMORY = "host memory"  # why a session counts as told a fact that we never sent it
_MOST_FACTS = 100
_MOST_REMARKS = 3


class Dispute(NamedTuple):
    conflict: Record
    fact: Record | None


class Sources:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.project = workspace.checkout.main_root.name
        self._db, self._settings = workspace.db, workspace.settings.briefing
        self._now = workspace.db.now()

    @cached_property
    def branch(self) -> str:
        return self.workspace.checkout.line_of_work

    @cached_property
    def rules(self) -> list[Record]:
        """Approved rules, oldest first, and those for certain paths last."""
        found = [rule for project in self.workspace.scopes for rule in self._current(project, "rule", limit=300)]
        return sorted(found, key=lambda rule: (bool(rule.data.get("paths")), rule.doc))

    @cached_property
    def place(self) -> Place:
        return location.place(self.workspace)

    @cached_property
    def handoff(self) -> Handoff | None:
        """Where this branch and package left off, with the warnings of the packages around it and of the trunk."""
        found = [documents.read_handoff(self.workspace, record) for record in self._handoffs]
        warnings = {str(warning): warning for handoff in found for warning in handoff.warnings}
        for trunk in self._trunk_handoffs():
            warnings |= {str(one): f"{one} (from {trunk.branch})" for one in trunk.warnings if str(one) not in warnings}
        own = found[0] if found else Handoff(self.branch, self._now, "", [], [])
        return own._replace(warnings=list(warnings.values())) if found or warnings else None

    def _trunk_handoffs(self) -> list[Handoff]:
        trunk = self.workspace.checkout.default_branch if self.place.branch else ""
        return [
            documents.read_handoff(self.workspace, one)
            for one in documents.handoffs_here(self.workspace, trunk, self.place)
            if trunk
        ]

    @cached_property
    def _handoffs(self) -> list[Record]:
        """A branch that has landed gave its own to the trunk."""
        found = documents.handoffs_here(self.workspace, self.branch, self.place)
        if found or not self.place.branch:
            return found
        known = branch_records.living(self._db, self.workspace.project, self.branch)
        return documents.handoffs_here(self.workspace, known.landed_on, self.place) if known and known.landed_on else []

    @cached_property
    def other_branches(self) -> list[Handoff]:
        """At the root, also where each package left off."""
        latest = records.current(self._db, self.workspace.project, "state", kind="handoff", limit=30)
        return [
            documents.read_handoff(self.workspace, record)
            for record in latest
            if self._is_recent(record.valid_from, self._settings.next_steps_days)
            and record not in self._handoffs
            and self._is_news(record)
        ][:5]

    @cached_property
    def talk(self) -> list[talk.Remark]:
        """What the person said in other sessions that no capture covered. Each has an `at` and a `text`."""
        return talk.uncovered(self.workspace, self.place, _MOST_REMARKS)

    @cached_property
    def priorities(self) -> list[dict[str, Any]]:
        """Each has a `title` and says whether it is `stale`."""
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
            and self._is_news(dispute.conflict)
        ]

    @cached_property
    def entities(self) -> list[Record]:
        return self._current(self.workspace.project, "entity", limit=8)

    @cached_property
    def facts(self) -> list[Hit]:
        """Best first, and somewhat more than could fit."""
        checkout = self.workspace.checkout
        latest = [
            record
            for scope in self.workspace.scopes
            if records.any_in(self._db, [scope])
            for kind in FACT_KINDS
            for record in self._current(scope, "fact", kind=kind, limit=_MOST_FACTS)
        ]
        if not latest:
            return []
        folder = checkout.relative(str(checkout.folder)) if checkout.folder != checkout.root else ""
        files = checkout.branch_files(is_trunk=not self.place.branch)[:200]
        near = visibility.about_files(self._db, self.place, files, folder=folder, limit=_MOST_FACTS // 2)
        found = {one.id: one for one in (*visibility.core_facts(self._db, self.place, _MOST_FACTS), *near, *latest)}
        freshness, kept, room = Freshness(self.workspace, self.place), [], self._settings.tokens * 5
        ordered = in_order(list(filter(self._is_news, found.values())), {one.id for one in near})
        for record in islice(ordered, _MOST_FACTS * 2):
            hit = freshness.hit(record)
            if not hit.stale or outlasts_its_code(hit):
                kept.append(hit)
                if (room := room - min(len(record.text), 400) - 14) < 0:
                    break
        return kept

    def latest_facts(self, limit: int) -> list[Record]:
        return self._current(self.workspace.project, "fact", limit=limit)

    def _current(self, project: str, type: str, *, kind: str | None = None, limit: int) -> list[Record]:
        place = self.place if type == "fact" else None
        return list(
            filter(self._is_news, visibility.current(self._db, project, type, kind=kind, limit=limit, place=place))
        )

    @cached_property
    def _host_files(self) -> HostFiles:
        return HostFiles(self.workspace.checkout, self.workspace.origin.get("host", ""))

    @cached_property
    def _in_the_hosts_memory(self) -> set[str]:
        return set(activity.injected_for(self._db, self.workspace.origin.get("session", ""), IN_THE_HOSTS_MEMORY))

    def _is_news(self, record: Record) -> bool:
        """False for what the host loads by itself, and for a package beside this one or that is not there."""
        if self._host_files.hold(record) or record.id in self._in_the_hosts_memory:
            return False
        if record.package and not (self.workspace.checkout.root / record.package).is_dir():
            return False
        is_below = f"{record.package}/".startswith(f"{self.place.package}/".lstrip("/")) if record.package else True
        return is_below or self.place.is_inside(record.package)

    def _is_recent(self, timestamp: float, days: int) -> bool:
        return self._now - timestamp <= days * clock.DAY


def disputes(workspace: Workspace, limit: int, place: Place | None = None) -> list[Dispute]:
    """Open conflicts about facts that hold, latest first. With a place, those that hold there."""
    db, found = workspace.db, []
    view = View(workspace.scopes, ("fact",), place=place)
    own = visibility.current(db, workspace.project, "conflict", limit=limit, place=place)
    for conflict in [*own, *records.current(db, USER, "conflict", limit=limit - len(own))]:  # a merge opens those
        fact, rival = (records.get(db, conflict.data.get(side) or "") for side in ("fact", "rival"))
        docs = {side.doc for side in (fact, rival) if side}
        if len(visibility.visible(db, view, docs)) == len(docs):
            found.append(Dispute(conflict, fact))
    return found
