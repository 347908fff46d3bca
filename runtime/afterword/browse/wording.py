"""Words for counts and for a record's status."""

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
