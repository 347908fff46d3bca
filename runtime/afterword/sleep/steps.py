"""What a pass decides to do. Steps are resolved without the write lock, and written afterwards."""

import json
from typing import Any, Literal, NamedTuple

from afterword.sleep import queries
from afterword.store import audiences
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.write import conflicts


class Step(NamedTuple):
    """One thing to do. `id` and `text` are of the fact that is kept or cooled, or of the record that is made."""

    action: Literal["merge", "cool", "digest", "propose", "question"]
    id: str
    text: str
    sources: list[Record]
    why: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {"action": self.action, "id": self.id, "text": self.text, "sources": [row.id for row in self.sources]}


def agent_of(record: Record | queries.Outline) -> str:
    return record.origin.get("agent") or record.origin.get("host", "")


def stable_id(*parts: object) -> str:
    return short_hash(json.dumps(parts), 8)


def write(change: Change, step: Step) -> bool:
    """Carry out a step. If a source has changed since it was resolved, write nothing and return False."""
    if not queries.are_believed(change.db, step.sources):
        return False
    first, *others = step.sources
    ids = [record.id for record in step.sources]
    origin = {"agent": agent_of(first)} if agent_of(first) else {}
    match step.action:
        case "merge":
            change.restate(first, "kept", sources=[*first.sources, *ids[1:]])
            for record in others:
                reason = f"Merged into {first.short_id}"
                change.restate(
                    record, "merged", merged_into=first.id, reason=reason, status="archived", valid_to=change.at
                )
        case "cool":
            change.restate(first, "cooled", status="cold")
        case "digest":
            body = {"summary": step.text, "sources": ids}
            at = step.sources[-1].valid_from
            change.add(
                "event", step.text, kind="digest", body=body, sources=ids, valid_from=at, id=step.id, origin=origin
            )
            for record in step.sources:
                change.restate(record, "digested", digested_in=step.id, status="cold")
        case "propose":
            audience = audiences.after(change.db, step.sources)
            proposal = {"why": step.why, "paths": [], "sources": ids}
            change.add("rule", step.text, data=proposal, status="pending", id=step.id, origin=origin, audience=audience)
        case "question":
            rival = others[0]
            conflicts.ask(
                change,
                step.text,
                first.holds_in,
                fact=first.id,
                claim=rival.text,
                rival=rival.id,
                id=step.id,
                origin=origin,
            )
    return True
