"""The state of versions that bear on each other: those under one key, and those with the same words. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

from afterword.merge import meaning
from afterword.merge.meaning import State
from afterword.store import records
from afterword.store.decisions import Decision
from afterword.store.records import FOREVER, Record
from afterword.text import likeness

_KEYED = ("fact", "entity", "state", "skill")
_UNAPPROVED = {"rejected": 1, "pending": 2}


def resolve(versions: Iterable[tuple[Record, Sequence[Decision]]]) -> dict[str, State]:
    """By id, less those whose adding was undone. The order in which decisions arrived makes no difference."""
    states = {version.id: state for version, decisions in versions if (state := meaning.fold(version, decisions))}
    by_words, by_key = defaultdict(list), defaultdict(list)
    for state in states.values():
        record = state.record
        if record.type not in ("entity", "state"):
            by_words[record.type, record.holds_in, records.digest(record.text)].append(state)
        if record.key and record.type in _KEYED and record.status not in _UNAPPROVED:
            by_key[record.type, record.holds_in, record.key].append(state)
    for duplicates in by_words.values():
        _close_together(duplicates)
    for under_key in by_key.values():
        slot = [state for state in under_key if state.end > state.record.valid_from]
        slot.sort(key=lambda state: (state.record.valid_from, state.learned_at, state.record.id))
        if any("author" in state.record.origin for state in slot):  # a teammate cannot see a preference, or replace it
            slot.sort(key=lambda state: state.end == FOREVER and not state.record.suits_a_team)
        for state, later in pairwise(slot):
            if state.end > later.record.valid_from:
                state.lost = state.record.valid_to is None
                state.record = state.record._replace(valid_to=max(state.record.valid_from, later.record.valid_from))
    return states


def _close_together(states: list[State]) -> None:
    """Of duplicates that two machines learned apart, one holds, and it ends when any of them is ended."""
    ids = {state.record.id for state in states}
    # One that was replaced by its own words, or merged into them, has not been found wrong.
    states = [state for state in states if not ids & {*state.heirs, state.record.data.get("merged_into")}]
    states.sort(key=_preference)
    pairs = [(kept, other) for kept, other in combinations(states, 2) if _are_duplicates(kept, other)]
    ends = {state.record.id: state.record for state in states}
    for kept, other in pairs:
        ended = ends[other.record.id]
        if ended.valid_to is not None and ended.valid_to < kept.end and ended.status not in _UNAPPROVED:
            notes = {name: ended.data[name] for name in ("reason", "replaced_by", "answer") if name in ended.data}
            kept.record = kept.record._replace(
                status=ended.status, valid_to=max(kept.record.valid_from, ended.valid_to), data=kept.record.data | notes
            )
    for kept, other in pairs:
        record = other.record
        if record.status != "rejected" and (end := max(record.valid_from, kept.record.valid_from)) < other.end:
            other.record = record._replace(valid_to=end, data={"replaced_by": kept.record.id} | record.data)


def _preference(state: State) -> tuple[int, bool, float, str]:
    """What a person has ruled on, then what has a key, then the latest."""
    record = state.record
    return _UNAPPROVED.get(record.status, 0), record.key is None, -state.learned_at, record.id


def _are_duplicates(one: State, other: State) -> bool:
    a, b = one.record, other.record
    if a.type in ("event", "episode") and not _are_one_happening(one, other):
        return False
    return (
        one.added_by != other.added_by
        and max(one.learned_at, other.learned_at) < min(one.ended_at, other.ended_at, FOREVER)
        and (a.key == b.key or not a.key or not b.key)
        and all((a.data.get(name) or None) == (b.data.get(name) or None) for name in ("fact", "claim", "paths"))
        and likeness.same(a.text, b.text, loosely=True)
    )


def _are_one_happening(one: State, other: State) -> bool:
    """As two imports of a turn are. One that was recorded as it happened is dated by its clock, and clocks can tie."""
    a, b = one.record, other.record
    is_same = (a.valid_from, a.key, a.text) == (b.valid_from, b.key, b.text)
    return is_same and a.valid_from not in (one.learned_at, other.learned_at)
