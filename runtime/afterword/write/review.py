"""Rules and skills: proposed by anyone, activated only by a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from afterword import config, rendering
from afterword.checks import Check, trial
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.store import USER, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record
from afterword.text.redaction import redact_value
from afterword.workspace import Workspace
from afterword.write import skills

REVIEWED = ("rule", "skill")


def listed(workspace: Workspace, type: str, status: str) -> list[Record]:
    """List the project's and the user's rules or skills, oldest first."""
    found = (records.current(workspace.db, project, type, status=status) for project in workspace.scopes)
    return sorted((record for scope in found for record in scope), key=lambda record: record.doc)


def find(workspace: Workspace, reference: str, first: str = "pending") -> Record:
    """Find a rule or a skill by its id, or a skill by its name. Of a skill's versions, `first` is preferred."""
    skill = skills.named(workspace.db, workspace.project, reference, first)
    record = skill or records.find(workspace.db, reference, workspace.project)
    if record.type not in REVIEWED:
        raise NotFound(f"{record.short_id} is a {record.type}, not a rule or a skill.")
    if record.withdrawn:
        raise NotFound(f"The {record.type} {record.short_id} has been withdrawn by its author.")
    if record.status in ("pending", "active") and record.valid_to is not None:
        raise NotFound(f"The {record.type} {record.short_id} has since been edited. Review the new version.")
    return record


def named(workspace: Workspace, approve: Sequence[str], reject: Sequence[str]) -> tuple[list[Record], list[Record]]:
    """Return the records to approve and to reject. "all" stands for those that wait and are not named."""
    approved, rejected = _by_id(workspace, approve), _by_id(workspace, reject)
    waiting = records.waiting(workspace.db, workspace.scopes)
    rest = {record.id: record for record in waiting if record.id not in approved and record.id not in rejected}
    if "all" in map(str.lower, approve):
        approved |= rest
    if "all" in map(str.lower, reject):
        rejected |= rest
    if both := approved.keys() & rejected.keys():
        raise InvalidInput(f"{min(both)[: records.SHORT_ID]} cannot be both approved and rejected.")
    return list(approved.values()), list(rejected.values())


def _by_id(workspace: Workspace, references: Sequence[str]) -> dict[str, Record]:
    found = (find(workspace, reference) for reference in references if reference.lower() != "all")
    return {record.id: record for record in found}


def rules_saying(db: Database, project: str, text: str, paths: Sequence[str]) -> list[Record]:
    """Find the rules, in any state, with these words and for at least these files."""
    found = records.with_text(db, (project, USER), "rule", text, -FOREVER)
    found = [rule for rule in found if not rule.withdrawn]
    return [rule for rule in found if not rule.paths or (paths and set(paths) <= set(rule.paths))]


def sound_check(check: Any) -> dict[str, Any]:
    """Return a check as it is stored, or raise InvalidInput with the cause."""
    sound = Check.parse(check).to_dict()
    try:
        return Check.parse(redact_value(sound)).to_dict()
    except InvalidInput as error:
        raise InvalidInput(f"What looks like a secret is never stored, and without it: {error}") from None


def propose_rule(
    change: Change,
    text: str,
    why: str,
    paths: list[str],
    *,
    user: bool = False,
    check: Mapping[str, Any] | None = None,
    preference: Record | None = None,
    is_private: bool = False,
) -> tuple[Record, bool]:
    """Return the rule and whether it is new. One that was rejected or retired is not proposed again.

    A known rule with another check gives a new one, which takes its place when it is approved. One that is made of a
    `preference` keeps the person's words, so it is private.
    """
    scope = USER if preference and preference.project == USER else change.project
    known = next(reversed(rules_saying(change.db, scope, text, paths)), None)
    is_said_anew = bool(known and preference and (known.valid_to or known.recorded_at) < preference.valid_from)
    if known and known.has_ended and is_said_anew:
        known = None
    if known and (not check or known.check == check or known.has_ended):
        if preference and known.status == "pending" and known.is_current and preference.id not in known.sources:
            known = change.restate(known, "updated", sources=[*known.sources, preference.id])
        return known, False
    if known and known.status == "pending":
        change.close(known)
    details: dict[str, Any] = {}
    if known:
        details, user = known.data, known.project == USER
    if preference:
        details |= {"quote": preference.quote or None, "said": preference.said or None, "sources": [preference.id]}
    details |= {"why": why or details.get("why", ""), "paths": known.paths if known else paths}
    rule = change.add(
        "rule",
        text,
        data=details,
        check=dict(check) if check else None,
        status="pending",
        project=USER if user else None,
        supersedes=known.id if known else None,
        audience="" if preference or is_private else None,
    )
    return rule, True


def propose_skill(change: Change, fields: Mapping[str, Any], supersedes: str | None = None) -> Record:
    """Propose a skill. A revision of an approved one keeps its other fields, and its host's folder."""
    origin = change.origin
    if approved := skills.approved_version(change.db, change.project, fields["name"]):
        fields = {**fields, **{name: getattr(approved, name) for name in fields if not (fields[name] or supersedes)}}
        origin = origin | {"host": approved.origin.get("host", "")}
    text = "\n".join([f"{fields['name']}: {fields['description']}", *fields["triggers"], *fields["steps"]])
    return change.add(
        "skill", text, key=fields["name"], data=fields, status="pending", supersedes=supersedes, origin=origin
    )


def approve(change: Change, record: Record) -> Record:
    """Activate a rule or a skill. The caller has made sure that a person asked for this."""
    if record.status == "active":
        return record
    if record.type == "rule":
        _take_the_place(change, record)
    elif earlier := skills.revised_by(change.db, record):
        change.close(earlier, by=record.id)
    return change.restate(record, "approved", status="active", valid_from=change.at, valid_to=None, source_gone=None)


def _take_the_place(change: Change, rule: Record) -> None:
    """End a rule's version that is in force, and the preference that it was made of. Retiring it revives neither."""
    earlier = records.get(change.db, rule.supersedes or "")
    while earlier and earlier.status == "pending":
        earlier = records.get(change.db, earlier.supersedes or "")
    if earlier and earlier.is_current:
        change.close(earlier, by=rule.id)
    for id in rule.sources:
        source = records.get(change.db, id)
        if source is None or source.kind != "preference":
            continue
        current = records.successor(change.db, source)  # another machine's twin may stand for it
        if (
            current
            and current.project == source.project
            and rule.project in (USER, current.project)  # or other projects would be left with neither
            and records.digest(current.text) == records.digest(source.text)
        ):
            change.archive(current, f"It is now the rule {rule.short_id}.")


def reject(change: Change, record: Record) -> Record:
    if record.status == "active":
        raise Refused(f"The {record.type} {record.short_id} is active. Retire it instead.")
    return change.archive(record, None) if record.status == "pending" else record


def question(workspace: Workspace, tool: str, arguments: Mapping[str, Any]) -> str | None:
    """Word what the person must be asked before a tool call may run, if anything."""
    from afterword.write.coercion import as_meant  # which imports pydantic

    if tool == "memory_review":
        verbs = ("approve", "reject")
        # Not "all", since more could be proposed between the question and the answer.
        chosen = {
            verb: [find(workspace, id) for id in _ids(as_meant(arguments.get(verb) or [], list[str]), verb)]
            for verb in verbs
        }
        if not any(chosen.values()):
            raise InvalidInput("Give the ids of the rules or skills in `approve` or `reject`.")
        return review_question(workspace, **chosen)
    if tool == "memory_configure" and arguments.get("settings"):
        settings = as_meant(arguments["settings"], dict[str, Any])
        if not isinstance(settings, dict):
            raise InvalidInput('`settings` must be an object, such as {"save.priorities_cap": 10}.')
        changes = config.check(settings)
        here_only = as_meant(arguments.get("project_only"), bool) in (True, 1)
        return rendering.render(workspace.home, "notices/ask-configure.md", changes=changes, here_only=here_only)
    return None


def review_question(workspace: Workspace, approve: Sequence[Record], reject: Sequence[Record] = ()) -> str:
    """Word the question that shows a person all that they would approve, with each one's `effects`."""
    checks = {record.id: effects(workspace, record) for record in approve}
    return rendering.render(workspace.home, "notices/ask-review.md", approve=approve, reject=reject, checks=checks)


def effects(workspace: Workspace, record: Record) -> list[str]:
    """Return what a person must see before they approve: the trial of a rule's check, or a revised skill's diff."""
    return trial.lines(workspace, record) or skills.diff(workspace, record)


def _ids(ids: Any, name: str) -> list[str]:
    if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids) or len(ids) > 20:
        raise InvalidInput(f"`{name}` must be a list of at most 20 ids.")
    return ids
