"""Holding a person's decision to what they were shown, since a page or a question may stay open for days."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.branches import deciding, noticing
from afterword.errors import Refused
from afterword.facade.projects import ChosenProject
from afterword.scope import location
from afterword.store import records
from afterword.store.records import SHORT_ID, Record
from afterword.write import facts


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


def branch(chosen: ChosenProject) -> str:
    """Return the branch that a decision made now would hold on, or nothing on a trunk."""
    return location.branch(chosen.workspace)


def require_unchanged(chosen: ChosenProject, shown: Shown) -> None:
    """Refuse, and say what has changed, unless all is as it was shown."""
    if change := _of_the_deleted_branch(chosen, shown) or _of_the_checkout(chosen, shown) or _of_records(chosen, shown):
        raise Outdated(f"{change} Nothing was changed.")


def _of_the_deleted_branch(chosen: ChosenProject, shown: Shown) -> str:
    if not (name := shown.deleted):
        return ""
    noticing.notice(chosen.workspace, noticing.AT_LEISURE)
    found = {one.status: one for one in deciding.listed(chosen.workspace) if one.name == name}
    if not (aside := found.get("set aside")):
        return f"The branch {name} has come back." if found else f"The facts of {name} are no longer set aside."
    if set(marks(aside.facts + aside.hidden)) != set(shown.marks):
        return f"What the branch {name} would add or replace has changed since you looked."
    return ""


def _of_the_checkout(chosen: ChosenProject, shown: Shown) -> str:
    if shown.branch in (None, branch(chosen)):
        return ""
    return f"The checkout has moved from {shown.branch or 'the trunk'} to {chosen.workspace.checkout.line_of_work}."


def _of_records(chosen: ChosenProject, shown: Shown) -> str:
    for mark in shown.marks:
        id = mark.partition(".")[0]
        if (now := records.get(chosen.workspace.db, id)) is None:
            return f"The record {id[:SHORT_ID]} has been taken back or erased."
        if mark in marks([now]):
            continue
        if now.type == "fact" and now.tier == "archive":
            return facts.already_replaced(chosen.workspace, now)
        how = "has been closed" if now.tier == "archive" else "has changed"
        return f"The {now.type} {now.short_id} {how} since you looked, by the changeset {now.changeset[:SHORT_ID]}."
    return ""
