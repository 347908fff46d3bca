"""A person's edit of a rule or a skill: a new version in place of the old one, approved only if that was."""

from collections.abc import Mapping
from typing import Any

from afterword.errors import InvalidInput, Refused
from afterword.store.changes import Change
from afterword.store.records import USER, Record
from afterword.workspace import Workspace
from afterword.write import inputs, review, skills


class _Skill(inputs.Skill):
    body: inputs.Prose = ""  # an imported skill has its procedure as one text


def revise(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    """Fields that `edits` leaves out stay. An edit that changes nothing returns the record as it is."""
    if record.status not in ("pending", "active") or record.valid_to is not None:
        raise Refused(f"The {record.type} {record.short_id} is no longer waiting, so it cannot be edited.")
    new = _rule(change, record, edits) if record.type == "rule" else _skill(workspace, change, record, edits)
    return review.approve(change, new) if record.status == "active" else new


def _rule(change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    before = {"text": record.text, "why": record.why, "paths": record.data.get("paths", []), "scope": record.scope}
    rule = inputs.parse(inputs.Rule, inputs.clean(before | dict(edits), "The rule"))
    if rule.model_dump() == before:
        return record
    for duplicate in review.rules_saying(change.db, change.project, rule.text, rule.paths):
        was_edited_away = duplicate.status in ("pending", "active") and duplicate.valid_to is not None
        if duplicate.id != record.id and not was_edited_away:
            raise Refused(f"The {duplicate.status} rule {duplicate.short_id} already says this.")
    change.close(record)
    # A host that loads the old words from its own file does not load the new ones.
    kept = {name: value for name, value in record.data.items() if name != "loaded_by" or rule.text == record.text}
    return change.add(
        "rule",
        rule.text,
        data=kept | {"why": rule.why, "paths": rule.paths},
        status="pending",
        project=USER if rule.scope == "user" else change.project,
        supersedes=record.id,
    )


def _skill(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    before = {name: record.data.get(name, field.default) for name, field in _Skill.model_fields.items()}
    skill = inputs.parse(_Skill, inputs.clean(before | dict(edits), "The skill"))
    if skill.model_dump() == before:
        return record
    if record.status == "active":
        raise Refused(
            f"The skill {record.key} is approved, so its file is the skill. Edit {skills.path_of(workspace, record)}."
        )
    change.close(record)  # first, or the checks would take the new version for its duplicate
    steps = skill.steps + [line for line in skill.body.splitlines() if line.strip()]
    try:
        skills.check(workspace, skill.name, skill.description, steps, record.origin.get("host", ""))
    except Refused as error:
        raise InvalidInput(f"The skill was not changed: {error}.") from None
    change.origin |= {"host": record.origin["host"]} if "host" in record.origin else {}  # whose folder it goes to
    return review.propose_skill(change, record.data | skill.model_dump(), supersedes=record.id)
