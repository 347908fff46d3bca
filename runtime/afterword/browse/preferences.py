"""The list of preferences as the person sees it, and what they can do to one: drop it, or make it a rule."""

from collections.abc import Mapping
from typing import Any

from afterword.browse.chosen_project import ChosenProject
from afterword.browse.inbox import Outcome
from afterword.errors import NotFound, Refused
from afterword.scope import location
from afterword.sessions import writing
from afterword.store import news, records
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import facts, preferences, review


def listed(workspace: Workspace) -> list[Record]:
    """List the preferences that hold here, in the order in which an agent is told them."""
    return preferences.listed(workspace.db, location.place(workspace))


def find(chosen: ChosenProject, id: str) -> Record:
    """Find a current preference by its id, or by that of its offer as a rule.

    One that has been reworded since is refused, because the person has not seen the new words.
    """
    record, db = chosen.memory.get(id), chosen.workspace.db
    if record.type == "rule" and record.status != "active":
        sources = filter(None, (records.get(db, source) for source in record.sources))
        record = next((one for one in sources if one.is_current), record)
    if record.kind != preferences.KIND:
        raise NotFound(f"{record.short_id} is a {record.type}, not a preference.")
    if not record.has_ended or facts.holds_again(chosen.workspace, record):
        return record
    if later := records.successor(db, record):
        raise Refused(f"{record.short_id} is now {later.short_id}: {later.text[:200]!r}. Nothing was changed.")
    for rule in preferences.rules_from(db, record):
        if rule.status == "active" and rule.is_current:
            raise Refused(f"{record.short_id} has become the rule {rule.short_id}. Nothing was changed.")
    raise Refused(f"{record.short_id} has been dropped already.")


def drop(chosen: ChosenProject, ids: list[str]) -> Outcome:
    """Move preferences to the archive, as one changeset."""
    chosen.require_person("drop a preference")
    gone = chosen.memory.forget_all([find(chosen, id).id for id in ids], "Dropped by the user")
    news.note_arrival(chosen.workspace.db)
    said = [f"Dropped {record.short_id}: {record.text[:200]}" for record in gone]
    return Outcome("\n".join(said), gone[0].changeset)


def as_a_rule(chosen: ChosenProject, id: str) -> Record:
    """Return the rule that `make_rule` would approve, and write nothing."""
    with chosen.workspace.change("approve").applying(dry_run=True) as change:
        return preferences.propose_as_rule(change, find(chosen, id))


def make_rule(chosen: ChosenProject, id: str, shown_check: Mapping[str, Any]) -> Outcome:
    """Make a preference an approved rule, as one changeset. It refuses any check but the one that was shown."""
    chosen.require_person("make a preference a rule")
    workspace = chosen.workspace
    writing.require_writable(workspace, even_if_paused=True)
    with workspace.change("approve").applying() as change:
        rule = preferences.propose_as_rule(change, find(chosen, id))
        if rule.check and rule.check != shown_check:
            raise Refused(f"The rule {rule.short_id} says this, with a check that you have not been shown.")
        rule = review.approve(change, rule)
    news.note_arrival(workspace.db)
    return Outcome(f"It is now the rule {rule.short_id}: {rule.text[:300]}", change.id if change.counts else None)
