"""What a pass decides to do. Steps are resolved without the write lock, and written afterwards."""

import json
from typing import Any, Literal, NamedTuple

from afterword.sleep import queries
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.text.hashing import short_hash


class Step(NamedTuple):
    """`id` and `text` are those of the fact that is kept or cooled, or of the record that is made from `sources`."""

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
    """False, with nothing written, if a source has changed since the step was resolved."""
    if not queries.are_believed(change.db, step.sources):
        return False
    first, *others = step.sources
    ids = [record.id for record in step.sources]
    origin = {"agent": agent_of(first)} if agent_of(first) else {}
    match step.action:
        case "merge":
            change.restate(first, "kept", {"sources": [*first.data.get("sources", ()), *ids[1:]]})
            for record in others:
                notes = {"merged_into": first.id, "reason": f"Merged into {first.short_id}"}
                change.restate(record, "merged", notes, status="archived", valid_to=change.at)
        case "cool":
            change.restate(first, "cooled", status="cold")
        case "digest":
            data = {"body": {"summary": step.text, "sources": ids}, "sources": ids}
            at = step.sources[-1].valid_from
            change.add("event", step.text, kind="digest", data=data, valid_from=at, id=step.id, origin=origin)
            for record in step.sources:
                change.restate(record, "digested", {"digested_in": step.id}, status="cold")
        case "propose":
            audience = records.audience_after(step.sources)
            proposal = {"why": step.why, "paths": [], "sources": ids}
            change.add("rule", step.text, data=proposal, status="pending", id=step.id, origin=origin, audience=audience)
        case "question":
            dispute = {"fact": first.id, "claim": others[0].text, "rival": others[0].id, **first.holds_in.data}
            change.add("conflict", step.text, data=dispute, id=step.id, origin=origin)
    return True
