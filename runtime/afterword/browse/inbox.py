"""What waits for a person, and the check that a decision is about what they were shown."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from afterword import rendering
from afterword.branches import landing
from afterword.browse import changesets, details
from afterword.browse.chosen_project import ChosenProject
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.index import lists
from afterword.recall.sources import Dispute, disputes
from afterword.refresh import AT_LEISURE, refresh
from afterword.scope import location
from afterword.scope.freshness import Freshness
from afterword.sessions import consent, state
from afterword.store import USER, records
from afterword.store.database import Database
from afterword.store.records import SHORT_ID, Record
from afterword.write import conflicts, facts, settling, skills

UNCHANGED = " Nothing was changed."


class Outdated(Refused):
    """What a person decided on is no longer as they saw it."""


class Shown(NamedTuple):
    """What a decision was offered on."""

    marks: list[str]
    branch: str | None = None  # which was checked out. It is empty for a trunk
    deleted: str = ""  # the name of a deleted branch, if the records are all that it left


def marks(shown: Iterable[Record | None]) -> list[str]:
    """Name each record as it now stands. Any write to a record gives it another mark."""
    return [f"{record.id}.{record.seq}" for record in shown if record]


def require_unchanged(chosen: ChosenProject, shown: Shown) -> None:
    """Refuse, and say what has changed, unless all is as it was shown."""
    for find_change in (_change_of_deleted_branch, _change_of_checkout, _change_of_records):
        if change := find_change(chosen, shown):
            raise Outdated(change + UNCHANGED)


def _change_of_deleted_branch(chosen: ChosenProject, shown: Shown) -> str:
    name = shown.deleted
    if not name:
        return ""
    refresh(chosen.workspace, "list", seconds=AT_LEISURE)
    found = {one.status: one for one in landing.list_branches(chosen.workspace) if one.name == name}
    aside = found.get("set aside")
    if not aside:
        return f"The branch {name} has come back." if found else f"The facts of {name} are no longer set aside."
    if set(marks(aside.facts + aside.hidden)) != set(shown.marks):
        return f"What the branch {name} would add or replace has changed since you looked."
    return ""


def _change_of_checkout(chosen: ChosenProject, shown: Shown) -> str:
    if shown.branch in (None, location.branch(chosen.workspace)):
        return ""
    return f"The checkout has moved from {shown.branch or 'the trunk'} to {chosen.workspace.checkout.line_of_work}."


def _change_of_records(chosen: ChosenProject, shown: Shown) -> str:
    for mark in shown.marks:
        id = mark.partition(".")[0]
        now = records.get(chosen.workspace.db, id)
        if now is None:
            return f"The record {id[:SHORT_ID]} has been taken back or erased."
        if mark in marks([now]):
            continue
        if now.type == "fact" and now.has_ended:
            return facts.already_replaced(chosen.workspace, now)
        how = "has been closed" if now.has_ended else "has changed"
        return f"The {now.type} {now.short_id} {how} since you looked, by the changeset {now.changeset[:SHORT_ID]}."
    return ""


_MOST_CONFLICTS = 500
# Staleness is found by reading files and asking git, so one page looks only so far, and offers to go on.
_CHECKED_FACTS = 300
_CHECKING_SECONDS = 1.0


class Waiting(NamedTuple):
    proposals: list[Record]
    conflicts: list[Dispute]
    branches: list[landing.BranchFacts]  # deleted ones, whose facts were set aside
    held: list[Record]  # an agent meant these for every project. They stay in this one until a person decides

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(items) for name, items in self._asdict().items()}


class Proposal(NamedTuple):
    record: Record
    first: Record  # as it was proposed, before any edit
    session: state.Session | None = None
    summary: str = ""  # of the work in which it came up
    prompts: tuple[str, ...] = ()
    file: str = ""  # a skill's, as it would be written
    path: str = ""
    obstacle: str = ""
    diff: Sequence[str] = ()  # against the approved skill that it revises


class Outcome(NamedTuple):
    """What a decision did, in words for the person."""

    text: str
    changeset: str | None


def waiting(chosen: ChosenProject) -> Waiting:
    workspace = chosen.workspace
    aside = [branch for branch in landing.list_branches(workspace) if branch.status == "set aside"]
    return Waiting(
        records.waiting(workspace.db, workspace.scopes),
        disputes(workspace, _MOST_CONFLICTS),
        aside,
        lists.meant_for_the_user(workspace.db, chosen.id),
    )


def keep_here(chosen: ChosenProject, id: str) -> Outcome:
    """Keep a fact that was meant for every project in this one. The other answer is `widen`."""
    chosen.require_person("decide where a preference holds")
    with chosen.workspace.change("edit").applying() as change:
        record = change.restate(chosen.memory.get(id), "updated", meant_for=None)
    return Outcome(f"Kept {record.short_id} in this project alone.", record.changeset)


def proposal(chosen: ChosenProject, record: Record) -> Proposal:
    workspace, db = chosen.workspace, chosen.workspace.db
    first = record
    while (earlier := records.get(db, first.supersedes or "")) and earlier.status == "pending":
        first = earlier
    first = details.beliefs(db, first.id, 1)[0]
    found = Proposal(record, first, state.get(db, first.origin.get("session", "")))
    if consent.in_agent_shell():  # the evidence tends to repeat the words that are being withheld
        return found
    entry = changesets.last_written(db, first.changeset)
    is_a_save = entry and entry.kind in ("capture", "session_save") and isinstance(entry.body, dict)
    found = found._replace(
        summary=str(entry.body.get("summary") or "") if entry and is_a_save else "",
        prompts=tuple(_prompts_before(db, first.origin.get("session", ""), first.recorded_at, 3)),
    )
    if record.type == "rule":
        return found
    found = found._replace(file=skills.render(workspace, record), diff=skills.diff(workspace, record))
    try:
        chosen.require_checkout()
        return found._replace(path=workspace.checkout.relative(str(skills.path_of(workspace, record))))
    except Refused as error:
        return found._replace(obstacle=str(error))


def to_edit(chosen: ChosenProject, id: str) -> Record:
    """Find a record to edit, and refuse if that needs files that are not on this machine."""
    record = skills.named(chosen.workspace.db, chosen.id, id, "pending") or chosen.memory.get(id)
    if record.type == "skill" or record.files:
        chosen.require_checkout()
    return record


def stale(chosen: ChosenProject, before: int | None, limit: int | None = None) -> tuple[list[Record], int | None]:
    """Return the stale facts found, and the `before` to go on from if some were left unchecked."""
    if chosen.folder is None:
        return [], None
    facts = _about_code(chosen.workspace.db, chosen.id, before, _CHECKED_FACTS + 1)
    freshness, deadline = Freshness(chosen.workspace), time.monotonic() + _CHECKING_SECONDS
    found: list[Record] = []
    for place, fact in enumerate(facts):
        if place == _CHECKED_FACTS or len(found) == limit or (place and time.monotonic() > deadline):
            return found, fact.doc + 1
        if freshness.hit(fact).stale and freshness.holds_here(fact):
            found.append(fact)
    return found, None


def choices(conflict: Record, fact: Record | None) -> list[str]:
    """List the choices that can settle a conflict with no words of the person's own."""
    can_both_hold = fact and not conflicts.is_a_denial(conflict, fact)
    return ["stored", "claim", "both"] if can_both_hold else ["stored", "claim"]


def settle(chosen: ChosenProject, id: str, choice: str, text: str = "") -> Outcome:
    """Settle a conflict. A person who keeps the trunk's stored fact has also confirmed it."""
    conflict = chosen.memory.get(id)
    if (conflict.type, conflict.status) != ("conflict", "active"):
        raise NotFound(f"{conflict.short_id} is not an open conflict.")
    if choice == "other" and not text.strip():
        raise InvalidInput("Write the fact that holds first. Nothing was written.")
    stored = records.get(chosen.workspace.db, conflict.fact)
    is_confirmed = choice == "stored" and chosen.folder and not conflict.branch
    return decide(
        chosen,
        f"Answered the conflict {conflict.short_id}",
        settle=[{"conflict": conflict.id, "choice": choice, "text": text}],
        confirm=[stored.id] if stored and is_confirmed else [],
    )


def decide(chosen: ChosenProject, act: str, **plan: Any) -> Outcome:
    """Save a person's decision, and tell what it did to each fact and conflict, from the save's own report.

    `act` goes into the journal. It names a record by its id alone, so that purging it leaves none of its words.
    """
    report = chosen.memory.save({"acted": [act], **plan})
    if report.dry_run:
        raise Refused("This is a preview, so nothing was written.")
    if any(entry.note == settling.STILL_OPEN for entry in report.entries):
        raise Refused("\n".join(report.flags))
    told = rendering.render(chosen.workspace.home, "notices/decided.md", report=report)
    return Outcome(told, report.changeset)


def review(chosen: ChosenProject, approve: Sequence[str] = (), reject: Sequence[str] = ()) -> Outcome:
    """Approve and reject rules and skills, as one changeset."""
    decided = chosen.memory.review(approve, reject)
    approved, rejected = decided
    values = {"approved": approved, "rejected": rejected, "notices": decided.notices}
    changeset = next((record.changeset for record in (*approved, *rejected)), None)
    return Outcome(rendering.render(chosen.workspace.home, "reviewed.md", **values), changeset)


def keep_branch(chosen: ChosenProject, name: str) -> Outcome:
    """Keep a deleted branch's facts, and say what that did."""
    done = chosen.memory.keep_branch(name)
    return Outcome(f"Kept, as if it had been merged: {done.text.rpartition(': ')[2]}.", done.id)


def drop_branch(chosen: ChosenProject, name: str) -> Outcome:
    """Drop a deleted branch's facts, and say so."""
    return Outcome("Dropped. Its facts stay in the archive.", chosen.memory.drop_branch(name).id)


def widen(chosen: ChosenProject, id: str) -> Outcome:
    """Give a fact to every project, and name the fact of theirs that it replaces."""
    key, db = chosen.memory.get(id).key, chosen.workspace.db
    before = records.under_key(db, USER, "fact", key) if key else None
    record = chosen.memory.widen(id)
    said = f"Every project now knows {record.short_id}."
    if before and before.id != record.id:
        said += f" It replaced {before.short_id}: {before.text[:200]}"
    return Outcome(said, record.changeset)


def _about_code(db: Database, project: str, before: int | None, limit: int) -> list[Record]:
    """Return current facts about files, latest first, from those with a `doc` under `before`."""
    clause = """INDEXED BY records_by_doc
                WHERE doc IN (SELECT doc FROM record_files WHERE project = :project AND ifnull(doc < :before, 1))
                AND type = 'fact' AND status = 'active' AND retracted_at IS NULL AND valid_to > :now
                ORDER BY doc DESC LIMIT :limit"""
    return records.select(db, clause, {"project": project, "before": before, "now": db.now(), "limit": limit})


def _prompts_before(db: Database, session: str, timestamp: float, limit: int) -> list[str]:
    """Return what the person last typed in a session before a time, earliest first."""
    sql = """SELECT substr(text, 1, 2000) FROM activity WHERE session = ? AND kind = 'prompt' AND at <= ?
             ORDER BY at DESC LIMIT ?"""
    return db.column(sql, [session, timestamp, limit])[::-1]
