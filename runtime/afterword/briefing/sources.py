"""What a briefing's sections draw on. A template gets this as `memory`, and pays only for what it uses.

Nothing here depends on usage or on the time of day, so the same memory gives the same bytes.
"""

from functools import cached_property
from typing import Any, NamedTuple

from afterword import clock, priority_list
from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.store import records
from afterword.store.records import USER, Record
from afterword.workspace import Workspace

_MOST_FACTS = 100
# How much a fact of each kind matters to a new session. It halves every `_HALF_LIFE` back from the newest fact.
_WEIGHTS = {"preference": 3.0, "lesson": 2.0, "decision": 2.0, "question": 1.5, "fact": 1.0}
_HALF_LIFE = 30 * clock.DAY


class Handoff(NamedTuple):
    branch: str
    at: float
    summary: str
    forward: list[Any]
    warnings: list[Any]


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
    def handoff(self) -> Handoff | None:
        """Where this branch left off."""
        record = records.under_key(self._db, self.workspace.project, "state", records.handoff_key(self.branch))
        return self._handoff(record) if record else None

    @cached_property
    def other_branches(self) -> list[Handoff]:
        latest = self._current(self.workspace.project, "state", kind="handoff", limit=6)
        recent = [record for record in latest if self._is_recent(record.valid_from, self._settings.next_steps_days)]
        return [self._handoff(record) for record in recent if record.data.get("branch") != self.branch][:5]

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
        found = disputes(self.workspace, 20)
        return [
            dispute for dispute in found if self._is_recent(dispute.conflict.valid_from, self._settings.conflict_days)
        ]

    @cached_property
    def entities(self) -> list[Record]:
        return self._current(self.workspace.project, "entity", limit=8)

    @cached_property
    def facts(self) -> list[Hit]:
        """Those about the current folder's and the branch's files first, then by kind and age. Stale ones last."""
        checkout, project = self.workspace.checkout, self.workspace.project
        others = [
            record
            for scope in self.workspace.scopes
            for kind in _WEIGHTS
            for record in self._current(scope, "fact", kind=kind, limit=_MOST_FACTS)
        ]
        if not others:
            return []
        folder = checkout.relative(str(checkout.folder)) if checkout.folder != checkout.root else ""
        near = records.about_files(
            self._db, project, checkout.branch_files()[:200], folder=folder, limit=_MOST_FACTS // 2
        )
        newest = max(record.valid_from for record in others)

        def weight(record: Record) -> tuple[float, int]:
            age = 0 if record.kind == "preference" else newest - record.valid_from
            return _WEIGHTS[record.kind] * 0.5 ** (age / _HALF_LIFE), record.doc

        chosen = {record.id: record for record in (*near, *sorted(others, key=weight, reverse=True))}
        kept, room = [], self._settings.tokens * 6  # half again what could fit, since stale ones go last
        for record in filter(self._is_news, chosen.values()):
            kept.append(record)
            if (room := room - min(len(record.text), 400) - 14) < 0:
                break
        return sorted(map(Freshness(self.workspace).hit, kept), key=lambda hit: hit.stale)

    def latest_facts(self, limit: int) -> list[Record]:
        return self._current(self.workspace.project, "fact", limit=limit)

    def _current(self, project: str, type: str, *, kind: str | None = None, limit: int) -> list[Record]:
        return list(filter(self._is_news, records.current(self._db, project, type, kind=kind, limit=limit)))

    def _is_news(self, record: Record) -> bool:
        """False for what the host loads by itself, and for a user's fact that the project overrides by key."""
        if record.is_loaded_by(self.workspace.origin.get("host", "")):
            return False
        is_shared = record.project == USER and record.type == "fact"
        return not (
            is_shared and record.key and records.under_key(self._db, self.workspace.project, "fact", record.key)
        )

    def _handoff(self, record: Record) -> Handoff:
        body = record.body if isinstance(record.body, dict) else {}

        def unexpired(name: str, days: int) -> list[Any]:
            items = body.get(name) or []
            written = record.data.get("since", {}).get(name, record.valid_from)
            return (items if isinstance(items, list) else [items]) if self._is_recent(written, days) else []

        return Handoff(
            record.data.get("branch", ""),
            record.valid_from,
            str(body.get("summary", record.text) or ""),
            unexpired("forward", self._settings.next_steps_days),
            unexpired("warnings", self._settings.warning_days),
        )

    def _is_recent(self, timestamp: float, days: int) -> bool:
        return self._now - timestamp <= days * clock.DAY


def disputes(workspace: Workspace, limit: int) -> list[Dispute]:
    """Open conflicts, latest first. One whose fact has since been replaced or retired has answered itself."""
    found = [
        Dispute(conflict, records.get(workspace.db, conflict.data.get("fact") or ""))
        for conflict in records.current(workspace.db, workspace.project, "conflict", limit=limit)
    ]
    return [dispute for dispute in found if dispute.fact is None or dispute.fact.tier != "archive"]
