"""Rows as decisions, and decisions as the state of versions. Nothing here reads the store.

A decision's data holds the fields that it set. A time that was the moment of deciding is written as `NOW`, and means
the decision's clock, so that a correction ends what it corrects whatever the two machines' clocks say.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

from afterword.store import records
from afterword.store.decisions import Decision, approved_content
from afterword.store.records import FOREVER, Record
from afterword.text import likeness
from afterword.write.review import REVIEWED

NOW = "now"
LAST_STEP = 1_000_000  # for a decision that no row stands for
ENDED = ("archived", "rejected")
_FIELDS = ("status", "valid_from", "valid_to", "supersedes")
_LASTING = frozenset(("branch", "replaced_by", "merged_into"))  # details whose earlier values still bear on a state


@dataclass
class State:
    """`record` has the fields that the decisions give. The rest is what `resolving` needs to know of them."""

    record: Record
    added_by: str
    learned_at: float  # when it began to hold where it does
    ended_at: float = FOREVER  # when it was decided that it ends
    heirs: list[str] = field(default_factory=list)  # what was put in its place
    lost: bool = False  # nobody ended it, but another value came under its key

    @property
    def end(self) -> float:
        return FOREVER if self.record.valid_to is None else self.record.valid_to


def of_row(before: Record | None, row: Record, step: int, clock: float) -> Decision:
    data = {
        name: getattr(row, name) for name in _FIELDS if before is None or getattr(row, name) != getattr(before, name)
    }
    data |= {name: NOW for name in ("valid_from", "valid_to") if data.get(name) == row.recorded_at}
    if before and row.audience != before.audience:
        data["audience"] = row.audience
    old = before.data if before else {}
    data["notes"] = {name: value for name, value in row.data.items() if name not in old or old[name] != value}
    if dropped := sorted(old.keys() - row.data.keys()):
        data["dropped"] = dropped
    if before and (
        (before.status in ENDED and row.status not in ENDED) or (row.valid_to or FOREVER) > (before.valid_to or FOREVER)
    ):
        data["reopens"] = True
    if row.type in REVIEWED and data.get("status") == "active":
        data["approves"] = approved_content(row)
    return Decision(clock, row.changeset, step, "patch" if before else "add", data)


def of_history(rows: Sequence[Record], undoes: Mapping[str, str]) -> list[Decision]:
    """Turn the rows of an export that has no decisions into decisions. `undoes` gives each undo's target."""
    found: dict[tuple[str, int], Decision] = {}
    steps: Counter[str] = Counter()
    for before, row in zip([None, *rows], rows, strict=False):
        if row.changeset not in undoes or before is None:
            found[row.changeset, steps[row.changeset]] = of_row(before, row, steps[row.changeset], row.recorded_at)
            steps[row.changeset] += 1
        for changeset, at in ((row.changeset, row.recorded_at), (row.retracted_by or "", row.retracted_at or 0)):
            if changeset in undoes:
                found.setdefault((changeset, 0), Decision(at, changeset, 0, "undo", {"of": [undoes[changeset]]}))
    # An undo that had to leave a later handoff alone is not in that handoff's rows. The last row has the last word.
    decisions, last = list(found.values()), rows[-1]
    state = fold(last, decisions)
    if state and last.retracted_at is not None:
        decisions.append(taking_back(last, state.added_by))
    elif state and differs(state.record, last):
        decisions.append(of_row(state.record, last, LAST_STEP, last.recorded_at))
    return decisions


def taking_back(last: Record, added_by: str) -> Decision:
    return Decision(last.retracted_at or 0, last.retracted_by or last.changeset, LAST_STEP, "undo", {"of": [added_by]})


def differs(one: Record, other: Record) -> bool:
    return any(getattr(one, name) != getattr(other, name) for name in (*_FIELDS, "data", "audience"))


def standing(decisions: Sequence[Decision]) -> list[Decision]:
    """Return, in order, the decisions that no standing undo names."""
    void: set[str] = set()
    kept = []
    for decision in sorted(decisions, key=lambda decision: decision[:3], reverse=True):
        if decision.changeset not in void:
            kept.append(decision)
            void.update(decision.data.get("of", ()))
    return kept[::-1]


def declined(decisions: Sequence[Decision]) -> dict[str, str]:
    """Return the changesets that came by an import or a sync which was then undone, each with that undo."""
    own = [decision for decision in standing(decisions) if decision.data.get("own")]
    undos = {decision.changeset for decision in decisions if decision.data.get("own")}
    return {target: undo.changeset for undo in own for target in undo.data["of"] if target not in undos}


def for_others(decisions: Sequence[Decision]) -> list[Decision]:
    """Leave out what an undone import or sync brought, since that takes nothing back in the store it came from."""
    left_out = declined(decisions)
    return [one for one in decisions if not one.data.get("own") and one.changeset not in left_out]


def in_effect(decisions: Sequence[Decision], unsent: Collection[str], ours: Collection[str]) -> list[Decision]:
    """Return the few decisions that give the same state as all of them, to a store that has none or any of the rest.

    Each undo goes once, while its changeset is `unsent`. What was undone or overwritten is left out, until an undo here
    brings it back into this list. An undo elsewhere sends nothing from here, so only `ours` can overwrite `ours`.
    """
    kept = standing(decisions)
    void = {one.changeset for one in decisions} - {one.changeset for one in kept}
    if any(one.changeset in void and (one.verb == "add" or "audience" in one.data) for one in decisions):
        return list(decisions)  # these count even when they are undone
    found = [one for one in decisions if one.verb == "undo" and (one.changeset in unsent or one is kept[-1])]
    overwritten = defaultdict[bool, set[str]](set)
    for decision in reversed([one for one in kept if one.verb != "undo"]):
        data, later = decision.data, overwritten[decision.changeset in ours]
        names = {*data.get("notes", ()), *data.get("dropped", ()), *data.keys() - {"notes", "dropped"}}
        if decision.verb == "add" or data.get("status") in ENDED or not names <= later or decision is kept[-1]:
            found.append(decision)
        later |= names & {"status", *records.DETAILS} - _LASTING
    return sorted(found, key=lambda decision: decision[:3])


def fold(version: Record, decisions: Sequence[Decision]) -> State | None:
    """Work out a version's state. It has none if it was never added, or that was undone."""
    kept = standing(decisions)
    first = next((decision for decision in kept if decision.verb == "add"), None)
    if first is None:
        return None
    blank = version._replace(status="", valid_to=None, supersedes=None).with_data({})
    if any("audience" in decision.data for decision in decisions):  # so that undoing a share makes it private again
        blank = blank._replace(audience="")
    state, approved, withdrawn_at = State(blank, first.changeset, first.clock), "", None
    for decision in (first, *(decision for decision in kept if decision.verb == "patch")):
        _apply(state, decision)
        approved = decision.data.get("approves", approved)
        if "proposed" in decision.data:
            withdrawn_at = None if decision.data["proposed"] else decision.clock
    if withdrawn_at and state.record.status == "pending":  # it stops waiting, and what the person decided stands
        _apply(state, Decision(withdrawn_at, "", 0, "patch", {"valid_to": NOW, "notes": {"withdrawn": True}}))
    record = state.record
    state.learned_at = min(state.learned_at, record.written_at or FOREVER)  # a shared file may be read late
    if record.type in REVIEWED and record.status == "active" and approved != approved_content(record):
        state.record = record._replace(status="pending")
    return state


def _apply(state: State, decision: Decision) -> None:
    record, data = state.record, decision.data
    given = {name: data[name] for name in (*_FIELDS, "audience") if name in data}
    given |= {name: decision.clock for name in ("valid_from", "valid_to") if given.get(name) == NOW}
    notes = {name: value for name, value in record.data.items() if name not in data.get("dropped", ())}
    if not data.get("reopens"):  # so a forget beats a confirm that had not heard of it
        if record.status in ENDED:
            given.pop("status", None)
        if record.valid_to is not None and "valid_to" in given:
            given["valid_to"] = min(record.valid_to, given["valid_to"] or FOREVER)
    record = _with_times_of(record._replace(**given).with_data(notes | data.get("notes", {})), record)
    if record.status == "archived" and record.valid_to is None:
        record = record._replace(valid_to=decision.clock)
    if record.valid_to is None:
        state.ended_at = FOREVER
    else:
        record = record._replace(valid_to=max(record.valid_from, record.valid_to))
        state.ended_at = min(state.ended_at, decision.clock)
    if data.get("reopens") or record.branch != state.record.branch:
        state.learned_at = decision.clock
    if heir := data.get("notes", {}).get("replaced_by"):
        state.heirs.append(heir)
    state.record = record


def _with_times_of(record: Record, other: Record) -> Record:
    """Add the times when the other was said. Two machines may each have heard a preference again."""
    return record.changed(said=sorted({*record.said, *other.said})) if other.said else record


_KEYED = ("fact", "entity", "state", "skill")
_UNAPPROVED = {"rejected": 1, "pending": 2}


def resolve(versions: Iterable[tuple[Record, Sequence[Decision]]]) -> dict[str, State]:
    """Work out the states of versions that bear on each other, whatever order their decisions arrived in."""
    states = {version.id: state for version, decisions in versions if (state := fold(version, decisions))}
    by_words, by_key = defaultdict(list), defaultdict(list)
    for state in states.values():
        record = state.record
        if record.type not in ("entity", "state"):
            by_words[record.type, record.holds_in, records.digest(record.text)].append(state)
        if record.key and record.type in _KEYED and record.status not in _UNAPPROVED:
            by_key[record.type, record.holds_in, record.plain_key].append(state)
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
    states = [state for state in states if not ids & {*state.heirs, state.record.merged_into}]
    states.sort(key=_preference)
    pairs = [(kept, other) for kept, other in combinations(states, 2) if _are_duplicates(kept, other)]
    ends = {state.record.id: state.record for state in states}
    for kept, other in pairs:
        ended = ends[other.record.id]
        if ended.valid_to is not None and ended.valid_to < kept.end and ended.status not in _UNAPPROVED:
            how = {name: value for name in ("reason", "replaced_by", "answer") if (value := getattr(ended, name))}
            end = max(kept.record.valid_from, ended.valid_to)
            kept.record = kept.record.changed(status=ended.status, valid_to=end, **how)
    for kept, other in pairs:
        record = other.record
        kept.record = _with_times_of(kept.record, record)
        if record.status != "rejected" and (end := max(record.valid_from, kept.record.valid_from)) < other.end:
            other.record = record.changed(valid_to=end, replaced_by=record.replaced_by or kept.record.id)


def _preference(state: State) -> tuple[int, bool, bool, float, str]:
    """Rank duplicates: first what a person has ruled on, then what has their words or a key, then the latest."""
    record = state.record
    return _UNAPPROVED.get(record.status, 0), not record.quote, record.key is None, -state.learned_at, record.id


def _are_duplicates(one: State, other: State) -> bool:
    a, b = one.record, other.record
    if a.type in ("event", "episode") and not _are_one_happening(one, other):
        return False
    return (
        one.added_by != other.added_by
        and max(one.learned_at, other.learned_at) < min(one.ended_at, other.ended_at, FOREVER)
        and (a.plain_key == b.plain_key or not a.key or not b.key)
        and (a.fact, a.claim, a.paths) == (b.fact, b.claim, b.paths)
        and (a.type != "rule" or a.check == b.check)
        and (a.kind == b.kind or not (a.quote or b.quote))
        and likeness.same(a.text, b.text, loosely=True)
    )


def _are_one_happening(one: State, other: State) -> bool:
    """Say whether both are imports of one turn. Two that were recorded live are not, even if their clocks tie."""
    a, b = one.record, other.record
    is_same = (a.valid_from, a.key, a.text) == (b.valid_from, b.key, b.text)
    return is_same and a.valid_from not in (one.learned_at, other.learned_at)
