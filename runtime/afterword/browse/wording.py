"""Words for counts and for a record's status."""

from collections.abc import Sequence

from afterword import clock
from afterword.store.records import Record


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, which may be a type of record: "1 fact", "2 state documents"."""
    if noun == "state":
        noun = "state document"
    if number == 1:
        return f"1 {noun}"
    plural = "entities" if noun == "entity" else f"{noun}s"
    return f"{number:,} {plural}"


def repeated(by_week: Sequence[int]) -> str:
    """Say how often the person had to repeat themselves, given a count for each week up to this one."""
    if not any(by_week):
        return "No capture has found you repeating yourself."
    this_week = f"You had to repeat yourself {_times(by_week[-1])} this week"
    if not by_week[-1]:
        this_week = "You have not had to repeat yourself this week"
    if len(by_week) == 1:
        return f"{this_week}."
    return f"{this_week}. Last week: {_times(by_week[-2]) if by_week[-2] else 'not once'}."


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def standing(record: Record) -> str:
    """Say in a word or two how a version stands, given the last belief about it."""
    if record.retracted_at:
        return "undone"
    if record.status == "pending" and record.valid_to is not None:
        return "edited"
    if record.status == "archived" and record.answer:
        return "settled"
    if record.set_aside:
        return "set aside"
    if record.status != "active":
        return record.status
    if record.tier == "archive":
        return "replaced"
    return "future" if record.valid_from > clock.now() + 1 else "current"
