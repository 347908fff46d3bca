"""Rules and skills: proposed by anyone, activated only by a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from afterword import config, rendering
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import FOREVER, USER, Record
from afterword.workspace import Workspace

REVIEWED = ("rule", "skill")


def listed(workspace: Workspace, type: str, status: str) -> list[Record]:
    """List the project's and the user's rules or skills, oldest first."""
    found = (records.current(workspace.db, project, type, status=status) for project in workspace.scopes)
    return sorted((record for scope in found for record in scope), key=lambda record: record.doc)


def find(workspace: Workspace, reference: str) -> Record:
    """Find a rule or a skill by its id, or a skill by its name."""
    skill = records.under_key(workspace.db, workspace.project, "skill", reference)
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


def propose_rule(change: Change, text: str, why: str, paths: list[str], *, user: bool = False) -> tuple[Record, bool]:
    """Return the rule and whether it is new. One that was rejected or retired is not proposed again."""
    if known := rules_saying(change.db, change.project, text, paths):
        return known[-1], False
    return change.add("rule", text, why=why, paths=paths, status="pending", project=USER if user else None), True


def propose_skill(change: Change, fields: Mapping[str, Any], supersedes: str | None = None) -> Record:
    text = "\n".join([f"{fields['name']}: {fields['description']}", *fields["triggers"], *fields["steps"]])
    return change.add("skill", text, key=fields["name"], data=fields, status="pending", supersedes=supersedes)


def approve(change: Change, record: Record) -> Record:
    """Activate a rule or a skill. The caller has made sure that a person asked for this."""
    if record.status == "active":
        return record
    return change.restate(record, "approved", status="active", valid_from=change.at, valid_to=None, source_gone=None)


def reject(change: Change, record: Record) -> Record:
    if record.status == "active":
        raise Refused(f"The {record.type} {record.short_id} is active. Retire it instead.")
    return change.archive(record, None) if record.status == "pending" else record


def question(workspace: Workspace, tool: str, arguments: Mapping[str, Any]) -> str | None:
    """Word what the person must be asked before a tool call may run, if anything."""
    if tool == "memory_review":
        verbs = ("approve", "reject")
        # Not "all", since more could be proposed between the question and the answer.
        chosen = {verb: [find(workspace, id) for id in _ids(arguments, verb)] for verb in verbs}
        if not any(chosen.values()):
            raise InvalidInput("Give the ids of the rules or skills in `approve` or `reject`.")
        return rendering.render(workspace.home, "notices/ask-review.md", **chosen)
    if tool == "memory_configure" and arguments.get("settings"):
        if not isinstance(arguments["settings"], dict):
            raise InvalidInput('`settings` must be an object, such as {"save.priorities_cap": 10}.')
        changes = config.check(arguments["settings"])
        here_only = bool(arguments.get("project_only"))
        return rendering.render(workspace.home, "notices/ask-configure.md", changes=changes, here_only=here_only)
    return None


def _ids(arguments: Mapping[str, Any], name: str) -> list[str]:
    ids = arguments.get(name) or []
    if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids) or len(ids) > 20:
        raise InvalidInput(f"`{name}` must be a list of at most 20 ids.")
    return ids
