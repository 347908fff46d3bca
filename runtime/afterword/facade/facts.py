"""Storing and editing a fact for someone who wants to hear what became of it."""

from collections.abc import Sequence
from typing import Any

from afterword import rendering
from afterword.api import Memory
from afterword.capture import saving
from afterword.errors import NotFound, Refused, require
from afterword.sessions import consent, tracker
from afterword.store.records import Record
from afterword.text import quoting
from afterword.write import facts
from afterword.write.facts import Written

_MOST_OF_IT = 0.6


def remember(memory: Memory, **fact: Any) -> Written:
    """It takes the arguments of `Memory.remember`."""
    tracker.require_writable(memory.workspace)
    return saving.remember(memory.workspace, fact, compare=True)


def editable(record: Record) -> dict[str, Any]:
    """The fields that `Memory.edit` takes for this record, as they are."""
    if record.type in ("rule", "skill"):
        consent.require_person("edit a rule or a skill")
    return facts.fields_of(record)


def named(memory: Memory, ids: Sequence[str], text: str | None) -> list[Record]:
    """What a model asks to forget: by id or key, or the one fact that has these words. Likeness chooses nothing."""
    require(ids or text, "Give a fact's `id` or its `text`, or an entity's `category` and `name`.")
    found = [memory.get(id) for id in ids]
    if text and not ids:
        near = [hit.record for hit in memory.recall(text, 5, types=["fact"])]
        found = [
            one for one in near if f" {' '.join(quoting.words(text))} " in f" {' '.join(quoting.words(one.text))} "
        ]
        # A few of a fact's words may mean its opposite, or another fact.
        if len(found) != 1 or len(quoting.words(text)) < _MOST_OF_IT * len(quoting.words(found[0].text)):
            listed = "".join(f"\n- [{one.short_id}] {rendering.line(one.text, 200)}" for one in found or near)
            advice = f" Call again with the `id` of what the user means. These are stored notes:{listed}" * bool(listed)
            raise NotFound(f"No one fact has just those words, so nothing was archived.{advice}")
    if any(record.type in ("rule", "skill") for record in found):
        raise Refused("Only a person retires a rule or a skill. They can run `afterword forget ID` in their terminal.")
    return found
