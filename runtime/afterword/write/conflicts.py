"""Contradictions that wait for a person's answer."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from afterword import rendering
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.text import likeness

if TYPE_CHECKING:
    from afterword.write.report import Report


def add(change: Change, question: str, data: dict[str, Any]) -> tuple[Record, bool]:
    """Returns the conflict, and whether it is new."""
    for record in records.with_text(change.db, (change.project,), "conflict", question, change.at):
        is_visible = record.branch in ("", data.get("branch"))
        if is_visible and all(record.data.get(name) == data.get(name) for name in ("fact", "claim")):
            return record, False
    return change.add("conflict", question, data=data), True


def between(change: Change, old: Record, new: Record, data: dict[str, Any]) -> Record:
    """Ask which of two facts holds. `rival` in `data` says that the second is current too."""
    question = rendering.render(change.db.home, "sleep/question.md", old=old, new=new)
    return add(change, question, {"fact": old.id, "claim": new.text, "claim_of": new.id, **data})[0]


def denial(fact: Record) -> str:
    """Word the claim that a fact has ended, with nothing in its place."""
    return f"It is no longer so that: {fact.text}"


def is_a_denial(conflict: Record, fact: Record | None) -> bool:
    return fact is not None and conflict.data["claim"] == denial(fact)


def ask_again(change: Change, conflict: Record, side: Record, later: Record) -> Record:
    """Put a later fact in the place of one of a conflict's sides."""
    if side.id == conflict.data.get("rival"):
        return change.restate(conflict, "updated", {"rival": later.id, "claim": later.text})
    claim = denial(later) if is_a_denial(conflict, side) else conflict.data["claim"]
    first = conflict.data.get("first_fact", side.id)
    return change.restate(conflict, "updated", {"fact": later.id, "first_fact": first, "claim": claim})


def follow_facts(
    change: Change,
    report: "Report | None" = None,
    answered: Collection[str] = (),
    confirmed: Collection[str] = (),
    project: str | None = None,
) -> None:
    """Close each conflict whose fact has gone, with the reason.

    If the fact went because another conflict about it was `answered`, this one is asked against the new value.
    """
    db = change.db
    for conflict in records.current(db, change.project if project is None else project, "conflict"):
        fact, rival = (records.get(db, conflict.data.get(side) or "") for side in ("fact", "rival"))
        gone = next((side for side in (fact, rival) if side and side.tier == "archive"), None)
        later = records.successor(db, gone) if gone else None
        if gone is None and not (fact and rival and fact.id in confirmed and conflict.changeset != change.id):
            continue
        if gone is None:
            reason = "Both facts hold."
        elif later is None:
            reason = f"The fact {gone.short_id} was retired."
        elif gone == fact and (gone.id in answered or later.text == gone.text) and _still_disputes(conflict, later):
            conflict = ask_again(change, conflict, gone, later)
            if report:
                report.tell("keep", conflict, note=f"now asked against {later.short_id}")
            continue
        else:
            reason = f"The fact {gone.short_id} was replaced by {later.short_id}."
        change.restate(conflict, "closed", {"reason": reason}, status="archived", valid_to=change.at)
        if report:
            report.tell("close", conflict, note=reason)


def _still_disputes(conflict: Record, fact: Record) -> bool:
    return not likeness.same(conflict.data["claim"], fact.text, loosely=True)
