"""Storing a fact for a person, who wants to hear what became of it."""

from typing import Any, NamedTuple

from afterword.memory import Memory
from afterword.store.records import Record


class Remembered(NamedTuple):
    record: Record
    is_new: bool  # else it repeated a stored fact, which is `record`
    replaced: Record | None


def remember(memory: Memory, **fact: Any) -> Remembered:
    """It takes the arguments of `Memory.remember`."""
    started = memory.workspace.db.now()
    record = memory.remember(**fact)
    is_new = record.recorded_at >= started
    return Remembered(record, is_new, memory.get(record.supersedes) if is_new and record.supersedes else None)
