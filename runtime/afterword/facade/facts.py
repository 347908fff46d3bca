"""Storing a fact for a person, who wants to hear what became of it."""

from typing import Any

from afterword.capture import remembering
from afterword.memory import Memory
from afterword.sessions import tracker
from afterword.write.facts import Written


def remember(memory: Memory, **fact: Any) -> Written:
    """It takes the arguments of `Memory.remember`."""
    tracker.require_writable(memory.workspace)
    return remembering.remember(memory.workspace, fact, compare=True)
