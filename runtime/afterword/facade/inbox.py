"""What waits for a person: proposals with their evidence, conflicts, and facts that need a decision."""

import time
from typing import Any, NamedTuple

from afterword.branches import deciding, noticing
from afterword.briefing.sources import Dispute, disputes
from afterword.errors import NotFound, Refused
from afterword.facade.projects import ChosenProject
from afterword.recall.freshness import Freshness
from afterword.sessions import consent
from afterword.store import browsing, lineage, listing, records, sessions
from afterword.store.records import Record
from afterword.write import facts, skills

_MOST_CONFLICTS = 500
# Staleness is found by reading files and asking git, so one page looks only so far, and offers to go on.
_CHECKED_FACTS = 300
_CHECKING_SECONDS = 1.0


class Waiting(NamedTuple):
    proposed: list[Record]
    conflicts: list[Dispute]
    branches: list[deciding.BranchFacts]  # deleted ones, whose facts were set aside


class Proposal(NamedTuple):
    record: Record
    first: Record  # as it was proposed, before any edit
    session: sessions.Session | None = None
    summary: str = ""  # of the work in which it came up
    prompts: tuple[str, ...] = ()
    file: str = ""  # a skill's, as it would be written
    path: str = ""
    obstacle: str = ""


def waiting(chosen: ChosenProject) -> Waiting:
    workspace = chosen.workspace
    aside = [branch for branch in deciding.listed(workspace) if branch.status == "set aside"]
    return Waiting(records.waiting(workspace.db, workspace.scopes), disputes(workspace, _MOST_CONFLICTS), aside)


def held(chosen: ChosenProject) -> list[Record]:
    """The facts that an agent meant for every project, and that stay in this one until a person says otherwise."""
    return listing.meant_for_the_user(chosen.workspace.db, chosen.id)


def keep_here(chosen: ChosenProject, id: str) -> Record:
    """The other answer is `Memory.widen`."""
    consent.require_person("decide where a preference holds")
    require_current(chosen, id)
    with chosen.workspace.change("edit").applying() as change:
        return change.restate(chosen.memory.get(id), "updated", {"meant_for": None})


def rival(chosen: ChosenProject, conflict: Record) -> Record | None:
    """The stored fact that makes a conflict's claim, if it is between two, as a teammate's is."""
    return records.get(chosen.workspace.db, conflict.data.get("rival") or "")


def revision(chosen: ChosenProject) -> object:
    """Differs after any write to the store, and after a commit or a checkout."""
    return browsing.last_change(chosen.workspace.db), chosen.workspace.checkout.head()


def follow_branches(chosen: ChosenProject) -> None:
    noticing.notice(chosen.workspace)


def require_current(chosen: ChosenProject, id: str) -> None:
    """A page may have been open while its fact changed."""
    record = chosen.memory.get(id)
    if record.type == "fact" and record.tier == "archive":
        raise Refused(f"{facts.already_replaced(chosen.workspace, record)} Nothing was changed.")


def proposal(chosen: ChosenProject, record: Record) -> Proposal:
    workspace, db = chosen.workspace, chosen.workspace.db
    first = lineage.versions(db, record)[0] if record.supersedes else record
    first = browsing.beliefs(db, first.id, 1)[0]
    found = Proposal(record, first, sessions.get(db, first.origin.get("session", "")))
    if consent.in_agent_shell():  # the evidence tends to repeat the words that are being withheld
        return found
    entry = browsing.last_written(db, first.changeset)
    is_a_save = entry and entry.kind in ("capture", "session_save") and isinstance(entry.body, dict)
    found = found._replace(
        summary=str(entry.body.get("summary") or "") if entry and is_a_save else "",
        prompts=tuple(browsing.prompts_before(db, first.origin.get("session", ""), first.recorded_at, 3)),
    )
    if record.type == "rule":
        return found
    found = found._replace(file=skills.render(workspace, record))
    try:
        chosen.require_checkout()
        return found._replace(path=workspace.checkout.relative(str(skills.path_of(workspace, record))))
    except Refused as error:
        return found._replace(obstacle=str(error))


def to_edit(chosen: ChosenProject, id: str) -> Record:
    """A record by its id or a skill by its name, unless editing it needs files that are not on this machine."""
    record = records.under_key(chosen.workspace.db, chosen.id, "skill", id) or chosen.memory.get(id)
    if record.type == "skill" or record.files:
        chosen.require_checkout()
    return record


def stale(chosen: ChosenProject, before: int | None, limit: int | None = None) -> tuple[list[Record], int | None]:
    """The stale facts found, and the `before` to go on from if some were left unchecked."""
    if chosen.folder is None:
        return [], None
    facts = browsing.about_code(chosen.workspace.db, chosen.id, before, _CHECKED_FACTS + 1)
    freshness, deadline = Freshness(chosen.workspace), time.monotonic() + _CHECKING_SECONDS
    found: list[Record] = []
    for place, fact in enumerate(facts):
        if place == _CHECKED_FACTS or len(found) == limit or (place and time.monotonic() > deadline):
            return found, fact.doc + 1
        if freshness.hit(fact).stale and freshness.holds_here(fact):
            found.append(fact)
    return found, None


def settling_plan(chosen: ChosenProject, id: str, side: str | None, answer: str, seen: str) -> dict[str, Any]:
    """The plan that settles a conflict: for the side "fact" or "claim", or else with the person's own answer.

    A chosen side is answered in its own words, so that nothing has to be guessed. `seen` is the id
    of the fact that the page showed.
    """
    conflict = chosen.memory.get(id)
    if conflict.type == "conflict" and "answer" not in conflict.data:
        for shown in (seen or conflict.data.get("first_fact") or conflict.data.get("fact"), conflict.data.get("rival")):
            if shown and records.get(chosen.workspace.db, shown):
                require_current(chosen, shown)
    if (conflict.type, conflict.status) != ("conflict", "active"):
        raise NotFound(f"{conflict.short_id} is not an open conflict.")
    disputed = records.get(chosen.workspace.db, conflict.data.get("fact") or "")
    plan: dict[str, Any] = {}
    if side == "fact" and disputed:
        answer, plan = disputed.text, {"confirm": [disputed.id] if chosen.folder and not conflict.branch else []}
    elif side == "claim":
        answer = conflict.data["claim"]
    return {"settle": [{"conflict": conflict.id, "answer": answer}], **plan}
