"""Bringing the rows into line with the decisions. Only what new decisions touch is resolved again."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from afterword.merge import journal, meaning, resolving
from afterword.merge.meaning import State
from afterword.store import decisions, notes
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record

CONTESTED = "decisions:contested"  # the versions that `questions` has yet to look at
_RESOLVED = "decisions:resolved"
_PAGE = 250
_INDEXED = ("why", "files", "cues")  # with the text, and like it never changed


class Resolved(NamedTuple):
    rows: dict[str, Record]  # each version's last row
    states: dict[str, State]
    clocks: set[float]


def resolved(db: Database, versions: Iterable[str]) -> Resolved:
    """These versions, and every one that bears on them."""
    rows: dict[str, Record] = {}
    waiting, slots = list(versions), set()
    while waiting:
        if (id := waiting.pop()) not in rows and (row := decisions.last_row(db, id)):
            rows[id] = row
            waiting += decisions.with_the_words_of(db, row)
            if (slot := (row.project, row.type, row.key)) not in slots:
                slots.add(slot)
                waiting += decisions.under_the_key_of(db, row)
    known = [(row, decisions.of(db, id)) for id, row in rows.items()]
    return Resolved(rows, resolving.resolve(known), {decision.clock for _, some in known for decision in some})


def is_behind(db: Database) -> bool:
    return bool(notes.get(db, _RESOLVED, 0) < decisions.last(db))


def settle_some(change: Change) -> list[Record]:
    """A page of what is unresolved. Like `settle`, it follows `journal.catch_up` in one transaction."""
    db = change.db
    new = decisions.after(db, notes.get(db, _RESOLVED, 0), _PAGE)
    if new:
        notes.put(db, _RESOLVED, new[-1][0])
    return settle(change, [*decisions.take_unresolved(db), *(version for _, version, _ in new)])


def settle(change: Change, versions: Collection[str]) -> list[Record]:
    """Returns the rows that it wrote or took back."""
    if not versions:
        return []
    db, written = change.db, []
    rows, states, clocks = resolved(db, versions)
    for id, row in rows.items():
        is_believed = row.retracted_at is None
        wanted = _as_row(states[id].record, row, clocks, change.at) if id in states else None
        if (wanted is None and not is_believed) or (wanted and is_believed and not meaning.differs(wanted, row)):
            continue
        if is_believed:
            change.retract(row, "updated" if wanted else "took back")
        else:
            change.counts["restored", row.type] += 1
        written.append(change.reassert(wanted) if wanted else row._replace(retracted_at=change.at))
    if contested := {id for id, state in states.items() if _is_contested(state)}:
        notes.put(db, CONTESTED, sorted(contested.union(notes.get(db, CONTESTED, ()))))
    journal.skip_written(db)
    return written


def _is_contested(state: State) -> bool:
    record = state.record
    return (record.type == "fact" or (record.type, record.kind) == ("state", "")) and (
        state.lost or len(set(state.heirs)) > 1
    )


def _as_row(wanted: Record, held: Record, clocks: set[float], now: float) -> Record:
    """What has happened by a clock that runs ahead has happened here too, and keeps the date that it first got."""

    def dated(time: float, before: float | None) -> float:
        if time <= now or time not in clocks:
            return time
        return now if before is None else min(before, now)

    start = dated(wanted.valid_from, held.valid_from)
    end = None if wanted.valid_to is None else max(start, dated(wanted.valid_to, held.valid_to))
    data = {name: value for name, value in wanted.data.items() if name not in _INDEXED}
    data |= {name: held.data[name] for name in _INDEXED if name in held.data}
    return wanted._replace(valid_from=start, valid_to=end, data=data)
