"""What someone does to a stored record by naming it: find it, archive it, approve it or reject it.

Where a function takes `require_person`, it calls that with each step that an agent may not take.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from afterword.errors import NotFound, Refused
from afterword.host_specs import SKILL_FOLDERS
from afterword.scope import location
from afterword.sessions import consent
from afterword.store import USER, records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts, preferences, priorities, review, skills
from afterword.write.report import Report


def find(workspace: Workspace, reference: str) -> Record:
    """Find a record by its id or the start of it, a current fact by its key, or a skill by its name."""
    named = facts.by_key(workspace, reference) or skills.named(workspace.db, workspace.project, reference)
    return named or facts.by_id(workspace, reference)


def find_any_version(workspace: Workspace, reference: str) -> Record:
    """Find a record by its id or any kind of key, even if it has been forgotten or undone."""
    keys = [reference]
    if reference == documents.HANDOFF:
        keys.append(records.handoff_key(workspace.checkout.line_of_work, location.package(workspace)))
    named = facts.by_key(workspace, reference) or records.last_under_key(workspace.db, workspace.scopes, keys)
    return named or records.find(workspace.db, reference, workspace.project, undone=True)


def is_named_by_id(record: Record, reference: str) -> bool:
    """Say whether a reference is this record's id or the start of it, and not a key."""
    return record.id.startswith(reference.strip(" []").lower())


def is_forgotten(workspace: Workspace, record: Record) -> bool:
    """Say whether `forget` has nothing to do about a record."""
    return record.status in ("archived", "rejected") and not facts.holds_again(workspace, record)


def forget(
    workspace: Workspace,
    change: Change,
    chosen: Sequence[Record],
    reason: str | None,
    require_person: Callable[[str], None],
) -> list[Record]:
    """Move records to the archive, and return each of them once, as it then is."""
    by_id = {record.id: record for record in chosen}
    for record in list(by_id.values()):
        if is_forgotten(workspace, record):
            continue
        if facts.holds_again(workspace, record):
            by_id[record.id] = change.archive(facts.to_archive(location.place(workspace), record), reason)
            continue
        if record.has_ended and record.type in ("fact", *review.REVIEWED):
            # Archiving an old version would leave the present one, which whoever named it has not seen.
            later = records.successor(workspace.db, record)
            if later and later.id not in by_id:
                now = f"{later.short_id}: {consent.screened(later).text[:200]!r}"
                raise Refused(f"{record.short_id} has been replaced, so nothing was changed. It is now {now}.")
        if record.type in review.REVIEWED:
            verb = "retire" if record.status == "active" else "reject"
            require_person(f"{verb} a {record.type}")
        by_id[record.id] = change.archive(record, reason)
        if record.kind == preferences.KIND:
            preferences.withdraw_offers(change, record, besides=by_id)
        if record.quote and change.is_unseen and record.project != USER:  # the user's scope is always told of
            change.tell_the_person(record.project)
    if change.counts:
        priorities.update(workspace, change, Report())
        conflicts.follow_facts(change)
    return list(by_id.values())


def decide(
    workspace: Workspace, change: Change, approve: Sequence[Record], reject: Sequence[Record]
) -> tuple[list[Record], list[Record]]:
    """Approve and reject rules and skills in one transaction, and write the files of the approved skills."""
    written = []
    revised = {record.id: skills.revised_by(workspace.db, record) for record in approve}
    try:
        with change.applying():
            approved = [review.approve(change, review.find(workspace, record.id)) for record in approve]
            rejected = [review.reject(change, review.find(workspace, record.id)) for record in reject]
            for place, record in enumerate(approved):
                if record.type == "skill":
                    if earlier := revised[record.id]:
                        written += [record, earlier]
                        skills.follow(workspace, [earlier, record])
                    path = write_skill(workspace, record.id)
                    approved[place] = record.with_data(record.data | {"path": str(path)})
                    written.append(record)
    except BaseException:
        skills.follow(workspace, written)  # the store is as it was, and a host would load their files
        raise
    return approved, rejected


def write_skill(workspace: Workspace, reference: str) -> Path:
    """Write an approved skill's file from the store."""
    skill = review.find(workspace, reference, "active")
    if (skill.type, skill.status) != ("skill", "active"):
        raise NotFound(f"{reference} is not an approved skill.")
    try:
        return skills.write(workspace, skill)
    except Refused as error:
        raise Refused(f"The skill {skill.key} was not written: {error}.") from None


def skill_folders(root: Path) -> list[str]:
    """Return the hosts' own skill folders that a checkout has."""
    return [folder for folder in SKILL_FOLDERS if (root / folder).is_dir()]
