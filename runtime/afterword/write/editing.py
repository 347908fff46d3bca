"""A person's correction of a fact: a new version that keeps every field that they did not change."""

from collections.abc import Mapping
from typing import Any

from afterword.errors import InvalidInput, Refused
from afterword.scope import branch_records
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.places import Place
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import conflicts, facts, inputs, links

_OF_ITS_SOURCE = (
    "why",
    "cues",
    "files",
    "code",
    "code_on_branches",
    "loaded_by",
    "shared",
    "written_at",
    records.COPY_OF,
)


def fields_of(record: Record) -> dict[str, Any]:
    """Those that can be edited, as they are."""
    if record.type == "fact":
        fields = {"text": record.text, "why": record.why, "kind": record.kind, "key": record.key or ""}
        return fields | {"reach": record.reach, "files": record.files, "cues": record.data.get("cues", [])}
    if record.type == "rule":
        return {"text": record.text, "why": record.why, "paths": record.data.get("paths", []), "scope": record.scope}
    if record.type == "skill":
        names = [*inputs.Skill.model_fields, "body"]
        return {name: record.data[name] for name in names if name in record.data and name != "frequency"}
    raise InvalidInput(f"{record.short_id} is a {record.type}. Only a fact, a rule or a skill can be edited.")


def fact(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    """It holds where the old one did. An edit that changes nothing returns the record as it is."""
    if record.tier == "archive":
        raise Refused(f"{facts.already_replaced(workspace, record)} Nothing was changed.")
    before = fields_of(record)
    new = inputs.parse(inputs.Fact, inputs.clean(before | dict(edits), "The fact", inputs.Fact))
    changed = {name for name in before if getattr(new, name) != before[name]}
    if changed <= {"reach"}:
        return change.restate(record, "updated", {"reach": new.reach}, status="active") if changed else record
    if "key" in changed and (holder := records.fact_under_key(change.db, Place(*record.holds_in), new.key)):
        raise Refused(f"The key {new.key!r} is taken by {holder.short_id}. Edit or forget that fact instead.")
    data = {name: value for name, value in record.data.items() if name not in _OF_ITS_SOURCE}
    data |= {"why": new.why or None, "cues": new.cues or None} | ({"reach": new.reach} if "reach" in changed else {})
    if changed & {"text", "files"}:
        data |= links.take(workspace.checkout, new.text, new.files)
    else:
        data |= {name: record.data.get(name) for name in ("files", "code", "code_on_branches")}
    change.close(record, by=(id := records.new_id()))
    written = change.add(
        "fact",
        new.text,
        kind=new.kind or record.kind,
        key=new.key or None,
        data=data,
        project=record.project,
        valid_from=max(change.at, record.valid_from),
        valid_to=record.valid_to,
        supersedes=record.id,
        id=id,
    )
    for hiding in branch_records.held(change.db, record.project):
        if record.id in hiding.hides:  # a branch that had replaced or retired it has not changed its mind
            change.restate(hiding, "updated", {"hides": [*hiding.hides, id]})
    conflicts.follow_facts(change)
    return written
