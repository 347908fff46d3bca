"""Contradictions that wait for a person's answer. Every one is opened by `ask`."""

from collections.abc import Collection
from typing import Any, NamedTuple

from afterword import rendering
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record, Scope
from afterword.text import likeness


def ask(
    change: Change, question: str, scope: Scope, *, fact: str | None, claim: str, id: str | None = None, **more: Any
) -> tuple[Record, bool]:
    """Open a conflict between a stored fact, if any, and a claim. Return it, and whether it is new.

    One that is open already is not asked again, unless the caller has an `id` for it. `more` goes to `Change.add`:
    `rival` is a current fact that makes the claim, and `claim_of` an ended one.
    """
    if id is None:
        for asked in records.with_text(change.db, (scope.project,), "conflict", question, change.at):
            if asked.branch in ("", scope.branch) and (asked.fact, asked.claim) == (fact or "", claim):
                return asked, False
    details = {**more, **scope.data}
    return change.add("conflict", question, project=scope.project, id=id, fact=fact, claim=claim, **details), True


def ask_between(change: Change, holding: Record, other: Record) -> Record:
    """Ask whether a fact that holds is right, or the one that it has replaced."""
    question = which_holds(change.db, holding, other)
    return ask(change, question, holding.holds_in, fact=holding.id, claim=other.text, claim_of=other.id)[0]


def which_holds(db: Database, one: Record, other: Record) -> str:
    return rendering.render(db.home, "sleep/question.md", old=one, new=other)


def denial(fact: Record) -> str:
    """Word the claim that a fact has ended, with nothing in its place."""
    return f"It is no longer so that: {fact.text}"


def is_a_denial(conflict: Record, fact: Record | None) -> bool:
    return fact is not None and conflict.claim == denial(fact)


def ask_again(change: Change, conflict: Record, side: Record, later: Record) -> Record:
    """Put a later fact in the place of one of a conflict's sides."""
    if side.id == conflict.rival:
        return change.restate(conflict, "updated", rival=later.id, claim=later.text)
    claim = denial(later) if is_a_denial(conflict, side) else conflict.claim
    return change.restate(conflict, "updated", fact=later.id, first_fact=conflict.first_fact or side.id, claim=claim)


class Followed(NamedTuple):
    conflict: Record  # closed, or asked again
    note: str


def follow_facts(
    change: Change, *, answered: Collection[str] = (), confirmed: Collection[str] = (), project: str | None = None
) -> list[Followed]:
    """Close each conflict that has lost a side, or whose fact was `confirmed` beside its rival, and say why.

    If the fact went because another conflict about it was `answered`, this one is asked against the new value.
    """
    db, followed = change.db, []
    for conflict in records.current(db, change.project if project is None else project, "conflict"):
        fact, rival = records.get(db, conflict.fact), records.get(db, conflict.rival)
        gone = next((side for side in (fact, rival) if side and side.has_ended), None)
        if gone:
            followed.append(_follow(change, conflict, gone, is_answered=gone.id in answered))
        elif fact and rival and fact.id in confirmed and conflict.changeset != change.id:
            followed.append(_close(change, conflict, "Both facts hold."))
    return followed


def _follow(change: Change, conflict: Record, gone: Record, *, is_answered: bool) -> Followed:
    later = records.successor(change.db, gone)
    if later is None:
        return _close(change, conflict, f"The fact {gone.short_id} was retired.")
    still_disputes = not likeness.same(conflict.claim, later.text, loosely=True)
    if gone.id == conflict.fact and (is_answered or later.text == gone.text) and still_disputes:
        return Followed(ask_again(change, conflict, gone, later), f"now asked against {later.short_id}")
    return _close(change, conflict, f"The fact {gone.short_id} was replaced by {later.short_id}.")


def _close(change: Change, conflict: Record, reason: str) -> Followed:
    return Followed(change.restate(conflict, "closed", reason=reason, status="archived", valid_to=change.at), reason)
