"""What two machines decided at once and a rule cannot settle alone: conflicts to ask, and lists to join.

These are ordinary writes, whose ids are derived, so that every machine that makes one makes the same.
"""

import json
from collections.abc import Collection, Sequence
from itertools import pairwise

from afterword import rendering
from afterword.merge import journal, meaning, settling
from afterword.merge.meaning import State
from afterword.privacy import tombstones
from afterword.store import decisions, lineage, notes, records
from afterword.store.changes import Change
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.text import likeness
from afterword.text.hashing import short_hash
from afterword.write import conflicts, documents, priority_list
from afterword.write.priority_list import Item


def ask(change: Change, projects: Collection[str], list_keys: Sequence[str]) -> None:
    """Once everything has arrived, since the decision that answers a question may be the next to come."""
    db = change.db
    for id in notes.take(db, settling.CONTESTED) or ():
        states = settling.resolved(db, [id]).states
        if (state := states.get(id)) is None:
            continue
        if state.record.type == "fact":
            _ask_which(change, state, _winner(state, states))
        elif state.record.key in list_keys and (winner := _winner(state, states)):
            _join_lists(change, state.record, winner, states)
            journal.catch_up(db)
    for project in projects:
        conflicts.follow_facts(change, project=project)
        for conflict in records.current(db, project, "conflict"):
            if "claim_of" in conflict.data and "restored" not in conflict.data and not _still_stands(change, conflict):
                notes_ = {"reason": "One of the two was taken back."}
                change.restate(conflict, "closed", notes_, status="archived", valid_to=change.at)
    journal.catch_up(db)


def _winner(state: State, states: dict[str, State]) -> Record | None:
    slot = (state.record.type, state.record.key, state.record.holds_in)
    found = (one.record for one in states.values() if one.record.valid_to is None)
    return next((one for one in found if state.lost and (one.type, one.key, one.holds_in) == slot), None)


def _ask_which(change: Change, state: State, winner: Record | None) -> None:
    if winner:
        _add_conflict(change, winner, state.record, {})
    heirs = (records.get(change.db, id) for id in state.heirs)
    current = {now.id: now for heir in heirs if heir and (now := lineage.successor(change.db, heir))}
    for one, other in pairwise(current[id] for id in sorted(current)):  # two corrections of one fact, with no key
        _add_conflict(change, one, other, {"rival": other.id})


def _add_conflict(change: Change, holding: Record, other: Record, more: dict[str, str]) -> None:
    db, id = change.db, _derived_id("conflict", other.id)
    if likeness.same(holding.text, other.text, loosely=True) or decisions.last_row(db, id) or tombstones.has(db, id):
        return
    data = {"fact": holding.id, "claim": other.text, "claim_of": other.id, **more, **holding.holds_in.data}
    question = rendering.render(db.home, "notices/set-twice.md")
    change.add("conflict", question, data=data, project=holding.project, id=id)


def _still_stands(change: Change, conflict: Record) -> bool:
    return all(records.get(change.db, conflict.data[side]) for side in ("fact", "claim_of"))


def _join_lists(change: Change, loser: Record, winner: Record, states: dict[str, State]) -> None:
    """What the loser added, changed or removed since the two parted is done to the winner too."""
    ours, theirs = priority_list.items_of(winner.body), priority_list.items_of(loser.body)
    if ours is None or theirs is None:
        return
    shared = _ancestors(winner, states)
    base = next((states[id].record for id in _ancestors(loser, states) if id in shared), None)
    joined = _joined((base and priority_list.items_of(base.body)) or [], ours, theirs)
    db, body = change.db, priority_list.shaped(winner.body, joined)
    id = _derived_id("list", loser.id, winner.id, body)
    if joined != ours and (held := records.get(db, winner.id)) and not decisions.last_row(db, id):
        change.close(held)
        text, data = documents.state_content(str(winner.key), body)
        change.add("state", text, key=winner.key, data=data, project=winner.project, supersedes=winner.id, id=id)
    closing = Decision(
        decisions.next_clock(db, change.at), change.id, meaning.LAST_STEP, "patch", {"valid_to": meaning.NOW}
    )
    decisions.put(db, loser.id, closing, change.id)


def _ancestors(record: Record, states: dict[str, State]) -> list[str]:
    found = [record.id]
    while (earlier := states[found[-1]].record.supersedes) in states and earlier not in found:
        found.append(earlier)
    return found


def _joined(base: list[Item], ours: list[Item], theirs: list[Item]) -> list[Item]:
    before, kept, other = ({priority_list.identity(item): item for item in items} for items in (base, ours, theirs))

    def is_changed(item: Item, name: str) -> bool:
        return name not in before or item | {"rank": 0} != before[name] | {"rank": 0}

    for name, item in other.items():
        if is_changed(item, name) and (not is_changed(kept[name], name) if name in kept else name not in before):
            kept[name] = item
    left = [item for name, item in kept.items() if name in other or name not in before]
    return [item | {"rank": rank} if "rank" in item else item for rank, item in enumerate(left, 1)]


def _derived_id(*parts: object) -> str:
    return short_hash(json.dumps(parts, sort_keys=True), 8)
