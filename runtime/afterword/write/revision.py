"""A person's edit of a fact, a rule or a skill: a new version in place of the old one."""

from collections.abc import Callable, Mapping
from typing import Any

from afterword.errors import InvalidInput, Refused
from afterword.scope import branch_records, location, visibility
from afterword.scope.visibility import Place
from afterword.sessions import consent
from afterword.store import USER, records
from afterword.store.changes import Change
from afterword.store.records import Record, Scope
from afterword.workspace import Workspace
from afterword.write import conflicts, facts, inputs, preferences, review, skills
from afterword.write.facts import Source
from afterword.write.reconcile import Draft

_OF_A_PREFERENCE = ("quote", "said", "is_mistake", "check", "sources")


def fields_of(record: Record) -> dict[str, Any]:
    """Return the fields that can be edited, as they are."""
    if record.type == "fact":
        fields: dict[str, Any] = {"text": record.text, "why": record.why, "kind": record.kind, "key": record.key or ""}
        return fields | {"reach": record.reach, "files": record.files, "cues": record.cues}
    if record.type == "rule":
        fields = {"text": record.text, "why": record.why, "paths": record.paths, "scope": record.scope}
        return fields | {"check": record.check or None}
    if record.type == "skill":
        editable = set(inputs.EditedSkill.model_fields) - {"frequency"}
        return {name: value for name, value in record.data.items() if name in editable}
    raise InvalidInput(f"{record.short_id} is a {record.type}. Only a fact, a rule or a skill can be edited.")


def editable_fields(record: Record) -> dict[str, Any]:
    """Return the fields to show in an editor. An agent's shell is not shown a rule's or a skill's."""
    if record.type in review.REVIEWED:
        consent.require_person("edit a rule or a skill")
    return fields_of(record)


def edit(
    workspace: Workspace,
    change: Change,
    record: Record,
    edits: Mapping[str, Any],
    require_person: Callable[[str], None],
) -> tuple[Record, list[str]]:
    """Write a corrected version. Return it, and notices of what the editor would not expect."""
    known = fields_of(record)
    if unknown := sorted(edits.keys() - known.keys()):
        raise InvalidInput(f"A {record.type} has no {unknown[0]}. Its fields are {', '.join(known)}.")
    if record.type != "fact":
        require_person("edit a rule or a skill")
    elif record.quote:
        require_person("edit what they said")
    edited = revise(workspace, change, record, edits)
    notices = []
    if "files" in edits:
        notices += [f"There is no file {path}." for path in facts.missing_files(workspace.checkout, edited.files)]
    if change.counts["closed", "conflict"]:
        notices.append("The open conflict about it is closed.")
    return edited, notices


def require_editable(workspace: Workspace, record: Record) -> None:
    """Refuse a version that has ended. A fact that holds again can be edited on the branch that it is for."""
    if record.type in review.REVIEWED and (record.status not in ("pending", "active") or record.valid_to is not None):
        raise Refused(f"The {record.type} {record.short_id} is no longer waiting, so it cannot be edited.")
    if record.type == "skill" and record.status == "active":
        raise Refused(
            f"The skill {record.key} is approved, so its file is the skill. Edit {skills.path_of(workspace, record)}."
        )
    if record.type != "fact" or not record.has_ended:
        return
    if not facts.holds_again(workspace, record) or location.branch(workspace) != record.branch:
        raise Refused(f"{facts.already_replaced(workspace, record)} Nothing was changed.")


def revise(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    """Write a new version, which holds where the old one did and is approved only if that was.

    A changed check waits for approval, and the old version holds until then. Fields that `edits` leaves out stay. An
    edit that changes nothing returns the record as it is.
    """
    require_editable(workspace, record)
    if record.type == "fact":
        return _fact(workspace, change, record, edits)
    new = _rule(change, record, edits) if record.type == "rule" else _skill(workspace, change, record, edits)
    return review.approve(change, new) if record.status == "active" and not _has_new_check(new.check, record) else new


def _has_new_check(check: Mapping[str, Any] | None, record: Record) -> bool:
    return bool(check) and check != record.check


def _fact(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    replaced = facts.to_replace(change.db, location.place(workspace), record) if record.has_ended else record
    before = fields_of(record)
    new = inputs.parse(inputs.Fact, inputs.clean(before | dict(edits), "The fact", inputs.Fact))
    changed = {name for name in before if getattr(new, name) != before[name]}
    if not changed:
        return record
    if record.has_ended:  # and holds again here
        record = visibility.reopened(record).changed(work=None)
    elif changed == {"reach"}:
        return change.restate(record, "updated", reach=new.reach, status="active")
    holder = visibility.fact_under_key(change.db, Place(*record.holds_in), new.key) if "key" in changed else None
    if holder and holder.id != record.id:
        raise Refused(f"The key {new.key!r} is taken by {holder.short_id}. Edit or forget that fact instead.")

    details = record.data_without(records.OF_ITS_SOURCE)
    if record.kind == "preference":
        details |= _as_a_preference(record) if new.kind == "preference" else dict.fromkeys(_OF_A_PREFERENCE)
    if changed & {"text", "files"}:
        details |= facts.link_to_files(workspace.checkout, new.text, new.files)
    else:
        details |= {name: getattr(record, name) or None for name in ("files", "code", "code_on_branches")}
    draft = Draft(
        new.text,
        record.holds_in,
        max(change.at, record.valid_from),
        key=new.key or None,
        kind=new.kind or record.kind,
        why=new.why,
        cues=new.cues,
        reach=new.reach if new.reach and "reach" in changed else "",
        supersedes=[replaced],
        details=details,
    )
    # An edit would take over the end of a fact that was retired, so that one is stated afresh.
    source = Source("person" if replaced.has_ended else "edit", stems_from=[record])
    written = facts.put_fact(change, draft, source).record
    for hiding in branch_records.held(change.db, record.project):
        if record.id in hiding.hides:  # a branch that had replaced or retired it has not changed its mind
            change.restate(hiding, "updated", hides=[*hiding.hides, written.id])
    conflicts.follow_facts(change)
    preferences.move_offer(change, record, written)
    return written


def _as_a_preference(record: Record) -> dict[str, Any]:
    """Return the details that a preference's next version keeps."""
    kept = {name: getattr(record, name) or None for name in _OF_A_PREFERENCE}
    return kept | {"sources": preferences.ids_of(record)}


def widen(workspace: Workspace, change: Change, record: Record) -> Record:
    """Move a fact to the user's scope, where every project sees it. Its files are this project's, and stay behind."""
    if record.has_ended:
        raise Refused(facts.already_replaced(workspace, record))
    if record.project == USER:
        return record
    draft = Draft.of(record, change.at)._replace(scope=Scope(USER), files=(), supersedes=[record])
    if record.kind == "preference":
        draft = draft._replace(details=_as_a_preference(record))
    widened = facts.put_fact(change, draft, Source("edit")).record
    preferences.move_offer(change, record, widened)
    return widened


def _rule(change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    before = fields_of(record)
    rule = inputs.parse(inputs.Rule, inputs.clean(before | dict(edits), "The rule"))
    if rule.model_dump() == before:
        return record
    check = review.sound_check(rule.check) if rule.check else None
    own = {version.id for version in records.versions(change.db, record) if version.is_current} | {record.id}
    for duplicate in review.rules_saying(change.db, change.project, rule.text, rule.paths):
        was_edited_away = duplicate.status in ("pending", "active") and duplicate.valid_to is not None
        if duplicate.id not in own and not was_edited_away:
            raise Refused(f"The {duplicate.status} rule {duplicate.short_id} already says this.")
    if record.status == "pending" or not _has_new_check(check, record):
        change.close(record)
    if rule.text != record.text:  # a host that loads the old words from its own file does not load the new ones
        record = record.changed(loaded_by=None)
    return change.add(
        "rule",
        rule.text,
        data=record.changed(check=check).data,
        why=rule.why,
        paths=rule.paths,
        status="pending",
        project=USER if rule.scope == "user" else change.project,
        supersedes=record.id,
    )


def _skill(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    before = {name: getattr(record, name) for name in inputs.EditedSkill.model_fields} | {"body": record.body or ""}
    skill = inputs.parse(inputs.EditedSkill, inputs.clean(before | dict(edits), "The skill"))
    if skill.model_dump() == before:
        return record
    change.close(record)  # first, or the checks would take the new version for its duplicate
    steps = skill.steps + [line for line in skill.body.splitlines() if line.strip()]
    try:
        skills.check(workspace, skill.name, skill.description, steps, record.origin.get("host", ""))
    except Refused as error:
        raise InvalidInput(f"The skill was not changed: {error}.") from None
    if "host" in record.origin:  # whose folder it goes to
        change.origin["host"] = record.origin["host"]
    return review.propose_skill(change, record.data | skill.model_dump(), supersedes=record.id)
