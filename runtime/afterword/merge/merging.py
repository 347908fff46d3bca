"""Taking in another store's versions, and asking about what no rule can settle. Imports and syncs come here."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

from afterword import rendering
from afterword.config import Settings
from afterword.index import maintenance
from afterword.merge import journal, resolving
from afterword.merge.resolving import State
from afterword.privacy import erase_words, purge, tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.store import USER, audiences, changes, decisions, exchange, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.text import likeness
from afterword.text.hashing import short_hash
from afterword.text.quoting import same_but_for_blanks
from afterword.write import conflicts, documents, handoffs, priorities, priority_list, skills
from afterword.write.priority_list import Item
from afterword.write.review import REVIEWED

INHERITED = "?"  # the audience of a version from an earlier format, until the records that it stems from are looked up
_PAGE = 250
_OWN_WORDS = ("quote", "said")


class Resolved(NamedTuple):
    rows: dict[str, Record]  # each version's last row
    states: dict[str, State]
    clocks: set[float]


def resolved(db: Database, versions: Iterable[str]) -> Resolved:
    """Resolve these versions, and every one that bears on them."""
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
    return decisions.progress(db).resolved < decisions.last(db)


def settle_some(change: Change) -> list[Record]:
    """Settle a page of what is unresolved. Like `settle`, it must follow `journal.catch_up` in one transaction."""
    db = change.db
    new = decisions.after(db, decisions.progress(db).resolved, _PAGE)
    if new:
        decisions.set_progress(db, resolved=new[-1].seq)
    return settle(change, [*decisions.dequeue(db, "unresolved"), *(stored.version for stored in new)])


def settle(change: Change, versions: Collection[str]) -> list[Record]:
    """Bring these versions' rows into line with their decisions, and return the rows that changed."""
    if not versions:
        return []
    db, written = change.db, []
    rows, states, clocks = resolved(db, versions)
    for id, row in rows.items():
        is_believed = row.retracted_at is None
        wanted = _as_row(states[id].record, row, clocks, change.at) if id in states else None
        if (wanted is None and not is_believed) or (wanted and is_believed and not resolving.differs(wanted, row)):
            continue
        if is_believed:
            change.retract(row, "updated" if wanted else "took back")
        else:
            change.counts["restored", row.type] += 1
        written.append(change.reassert(wanted) if wanted else row._replace(retracted_at=change.at))
    decisions.enqueue(db, "contested", (id for id, state in states.items() if _is_contested(state)))
    journal.skip_written(db)
    return written


def _is_contested(state: State) -> bool:
    return state.record.type in ("fact", "state") and (state.lost or len(set(state.heirs)) > 1)


def _as_row(wanted: Record, held: Record, clocks: set[float], now: float) -> Record:
    """Date a resolved state for this machine. What has happened by a clock that runs ahead has happened here too."""

    def dated(time: float, before: float | None) -> float:
        if time <= now or time not in clocks:
            return time
        return now if before is None else min(before, now)

    start = dated(wanted.valid_from, held.valid_from)
    end = None if wanted.valid_to is None else max(start, dated(wanted.valid_to, held.valid_to))
    indexed = {name: held.data.get(name) for name in records.details_that_are(records.INDEXED)}
    return wanted.changed(valid_from=start, valid_to=end, **indexed)


def ask_questions(change: Change, projects: Collection[str], list_keys: Sequence[str]) -> None:
    """Open conflicts and join lists. Call it once all has arrived, since the next decision may answer a question."""
    db = change.db
    for id in decisions.dequeue(db, "contested"):
        states = resolved(db, [id]).states
        if (state := states.get(id)) is None:
            continue
        if state.record.type == "fact":
            _ask_which(change, state, _winner(state, states))
        elif state.record.kind == "handoff" or state.record.plain_key in set(map(records.plain_key, list_keys)):
            if winner := _winner(state, states):
                _join(change, state.record, winner, states)
            journal.catch_up(db)
    for project in projects:
        conflicts.follow_facts(change, project=project)
        for conflict in records.current(db, project, "conflict"):
            if conflict.claim_of and not _still_stands(change, conflict):
                reason = "One of the two was taken back."
                change.restate(conflict, "closed", reason=reason, status="archived", valid_to=change.at)
    journal.catch_up(db)


def _winner(state: State, states: dict[str, State]) -> Record | None:
    slot = (state.record.type, state.record.plain_key, state.record.holds_in)
    found = (one.record for one in states.values() if one.record.valid_to is None)
    return next((one for one in found if state.lost and (one.type, one.plain_key, one.holds_in) == slot), None)


def _ask_which(change: Change, state: State, winner: Record | None) -> None:
    if winner:
        _add_conflict(change, winner, state.record)
    heirs = (records.get(change.db, id) for id in state.heirs)
    current = {now.id: now for heir in heirs if heir and (now := records.successor(change.db, heir))}
    for one, other in pairwise(current[id] for id in sorted(current)):  # two corrections of one fact, with no key
        _add_conflict(change, one, other, rival=other.id)


def _add_conflict(change: Change, holding: Record, other: Record, rival: str | None = None) -> None:
    db, id = change.db, _derived_id("conflict", other.id)
    if likeness.same(holding.text, other.text, loosely=True) or decisions.last_row(db, id) or tombstones.has(db, id):
        return
    question = rendering.render(db.home, "notices/set-twice.md")
    conflicts.ask(
        change, question, holding.holds_in, id=id, fact=holding.id, claim=other.text, claim_of=other.id, rival=rival
    )


def _still_stands(change: Change, conflict: Record) -> bool:
    """Say whether neither side has been taken back. A restored fact's question ends when that holds again."""
    claimed = records.get(change.db, conflict.claim_of)
    if conflict.restored:
        return claimed is None or claimed.has_ended
    return bool(claimed and records.get(change.db, conflict.fact))


def _join(change: Change, loser: Record, winner: Record, states: dict[str, State]) -> None:
    """Do to the winning list or handoff what the loser has added, changed or removed since the two parted."""
    db, shared, is_handoff = change.db, _ancestors(winner, states), winner.kind == "handoff"
    base = next((states[id].record for id in _ancestors(loser, states) if id in shared), None)
    text, data = (handoffs.join if is_handoff else _join_lists)(base, winner, loser) or ("", {})
    id = _derived_id("list", loser.id, winner.id, data.get("body"))
    if data and (held := records.get(db, winner.id)) and not decisions.last_row(db, id):
        change.close(held)
        data |= {"kind": winner.kind, "origin": winner.origin if is_handoff else None}  # for the commits since then
        change.add("state", text, key=winner.key, project=winner.project, supersedes=winner.id, id=id, **data)
    closing = Decision(
        decisions.next_clock(db, change.at), change.id, resolving.LAST_STEP, "patch", {"valid_to": resolving.NOW}
    )
    decisions.put(db, loser.id, closing, change.id)


def _join_lists(base: Record | None, winner: Record, loser: Record) -> tuple[str, dict[str, Any]] | None:
    ours, theirs = priority_list.items_of(winner.body), priority_list.items_of(loser.body)
    if ours is None or theirs is None:
        return None
    joined = _joined((base and priority_list.items_of(base.body)) or [], ours, theirs)
    return (
        None if joined == ours else documents.state_content(str(winner.key), priority_list.shaped(winner.body, joined))
    )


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
    """Return an id that every machine which makes this write gives it."""
    return short_hash(json.dumps(parts, sort_keys=True), 8)


class Version(NamedTuple):
    rows: list[Record]
    decisions: list[Decision]

    @property
    def size(self) -> int:
        """Its rough size in characters."""
        return len(self.rows[-1].text) * (1 + len(self.rows) + len(self.decisions))


def without_own_words(version: Version) -> Version:
    """Leave out the person's words. A team is not sent them, and only a trusted store can send any."""
    rows = [row.changed(**dict.fromkeys(_OWN_WORDS)) for row in version.rows]
    decided = []
    for decision in version.decisions:
        data = dict(decision.data)
        if "notes" in data:
            data["notes"] = {name: value for name, value in data["notes"].items() if name not in _OWN_WORDS}
        decided.append(decision._replace(data=data))
    return version._replace(rows=rows, decisions=decided)


class Merge:
    """Takes in another store's versions and purges, as one changeset.

    `trust` lets approvals in. `via` is the channel, and with none this is an import, which a person asked for.
    `joined_at` is when the channel was added, if it is a team's.
    `on_added` and `on_changed` are told each version's row as it then is.
    """

    def __init__(
        self,
        change: Change,
        settings: Settings,
        *,
        trust: bool = False,
        via: str = "",
        joined_at: float = 0.0,
        on_added: Callable[[Record], object] = lambda row: None,
        on_changed: Callable[[Record], object] = lambda row: None,
    ) -> None:
        self.change, self._db, self._trust, self._via = change, change.db, trust, via
        self._joined_at = joined_at
        self._on_added, self._on_changed = on_added, on_changed
        self._list_keys = (settings.save.priorities_key, priorities.BACKLOG)
        self._projects = {USER}
        self._dropped: list[int] = []
        change.origin[changes.MERGED] = "1"

    def prepare(self) -> None:
        """Resolve what was written here since the last merge, or two stores would not end up alike."""
        journal.catch_up(self._db)
        while is_behind(self._db):
            with self._writing():
                self._settle()
            if is_behind(self._db):
                changes.give_way(self._db)

    def take(self, versions: Sequence[Version]) -> int:
        """Merge versions in one transaction, and return how many of them were news."""
        with self._writing():
            added: dict[str, Record] = {}
            news = sum(self._take(version, added) for version in versions)
            decisions.observe(self._db, max((one.clock for _, some in versions for one in some), default=0))
            journal.skip_written(self._db)
            self._settle(added)
            while is_behind(self._db):
                self._settle(added)
        for row in added.values():
            self._on_added(row)
        return news

    def take_purge(self, tombstone: Tombstone) -> None:
        """Note a purge for `finish` to carry out. Nobody else can take away a rule that was approved here."""
        with self._writing():
            held = decisions.last_row(self._db, tombstone.version)
            if tombstone.withdrawn and held:
                if _was_shared_after(decisions.of(self._db, held.id), tombstone.clock):
                    return
                if not decisions.came_from_a_team(self._db, held.id):
                    self._keep_private(held, tombstone)
                    return
            may_be_approved = tombstone.is_for_heirs or (held and held.type in REVIEWED and held.status == "active")
            if self._trust or not may_be_approved:
                tombstones.put(self._db, [tombstone])
                decisions.observe(self._db, tombstone.clock)

    def _keep_private(self, own: Record, withdrawal: Tombstone) -> None:
        """Hold to this person's own withdrawal, which a restored store may not know the reason for."""
        if own.project == withdrawal.project and own.audience:
            changeset = _derived_id("withdrawal", own.id, withdrawal.clock)
            decision = Decision(withdrawal.clock, changeset, 0, "patch", {"audience": ""})
            decisions.put(self._db, own.id, decision, self.change.id, self._via)

    def _inherited_audience(self, first_row: Record) -> str:
        """Return that of the records which a version stems from. If one of those is not here, it is private."""
        ids = [*filter(None, [first_row.supersedes]), *first_row.sources]
        sources = [row for id in ids if (row := decisions.last_row(self._db, id))]
        written = changes.get(self._db, first_row.changeset)
        if len(sources) < len(ids) or (written and written.kind == "learn"):
            return ""
        audience = audiences.after(self._db, sources)
        return audiences.of_project(self._db, first_row.project) if audience is None else audience

    def finish(self) -> int:
        """Carry out purges and ask questions, also those of a killed merge. Return how many versions were erased."""
        journal.catch_up(self._db)
        erased = purge.erase(self._db)
        maintenance.erase(self._db, erased.docs + self._dropped)
        skills.follow_everywhere(self._db, erased.versions, erased.blanked, is_asked=not self._via)
        self.ask(durable=bool(self.change.counts))
        self.prepare()
        return len(erased.ids)

    def ask(self, projects: Iterable[str] = (), *, durable: bool = False) -> None:
        with self._writing(durable=durable):
            self._settle()
            ask_questions(self.change, {*self._projects, *projects}, self._list_keys)

    @contextmanager
    def _writing(self, *, durable: bool = False) -> Iterator[None]:
        with self.change.applying(durable=durable):
            self.change.at = max(self.change.at, round(self._db.now() + 1e-6, 6))  # a long merge outlasts other saves
            journal.catch_up(self._db)
            yield

    def _settle(self, added: dict[str, Record] | None = None) -> None:
        for row in settle_some(self.change):
            self._projects.add(row.project)
            if added and row.id in added:
                added[row.id] = row
            else:
                self._on_changed(row)

    def _take(self, version: Version, added: dict[str, Record]) -> bool:
        """Store a version's decisions, and its rows if it is new. Return whether any of that was news."""
        db, id = self._db, version.rows[-1].id
        if spans := tombstones.spans_of(db, id):
            version = Version(*erase_words.edited_version(*version, erase_words.eraser(spans)))
        if not any(decision.verb == "add" for decision in version.decisions) or self._was_purged(version):
            return False
        last, held = version.rows[-1], decisions.last_row(db, id)
        if held and not same_but_for_blanks(*(f"{row.type} {row.key} {row.searchable}" for row in (held, last))):
            return False
        known = decisions.of(db, id)
        is_new = held is None or (not self._via and not resolving.for_others(known))
        rows, given = version
        if last.type in REVIEWED and not self._trust:
            if last.status in resolving.ENDED or last.valid_to is not None or last.retracted_at is not None:
                return False
            rows, given = as_proposal(version)
            if not is_new:
                is_teammates = decisions.came_from_a_team(db, id)
                given = [decision for decision in given if "proposed" in decision.data and is_teammates]
        is_news = False
        for decision in (*given, *self._accepting_again(known, given), *self._rejoining(known)):
            is_news |= decisions.put(db, id, decision, self.change.id, self._via)
        if is_new:
            added[id] = self._insert(rows, held)
        return is_news

    def _was_purged(self, version: Version) -> bool:
        """Say whether a purge covers it. A withdrawal spares its author's own, and what they have shared again."""
        db, first, last = self._db, version.rows[0], version.rows[-1]
        withdrawn_at = tombstones.withdrawn_at(db, last.id)
        if withdrawn_at is not None:
            is_own = self._trust and ("author" not in first.origin or "source" in first.origin)
            if is_own or _was_shared_after(version.decisions, withdrawn_at):
                tombstones.lift_withdrawal(db, last.id)
        learned_at = min(decision.clock for decision in version.decisions if decision.verb == "add")
        if not tombstones.covers(db, last, learned_at):
            return False
        tombstones.put_covered(db, last)  # a team is not told of a fact that never left
        return True

    def _insert(self, rows: list[Record], undone: Record | None) -> Record:
        """Write a new version's rows, in place of any that an undone import left. Return the last of them."""
        if undone:
            decisions.mark_unresolved(self._db, [undone])
            exchange.drop(self._db, undone)
            self._dropped.append(undone.doc)
        if rows[-1].audience == INHERITED:
            audience = self._inherited_audience(rows[0])
            rows = [row._replace(audience=audience) for row in rows]
        for row in rows:
            retracted_by = None if row.retracted_at is None else self.change.id
            last = self.change.insert(row._replace(changeset=self.change.id, retracted_by=retracted_by))
        self.change.counts["added", last.type] += 1
        self._projects.add(last.project)
        return last

    def _accepting_again(self, known: list[Decision], given: list[Decision]) -> list[Decision]:
        """Importing a file again takes back the undo of its earlier import."""
        declined = {} if self._via else resolving.declined(known)
        if not (undos := sorted({declined[one.changeset] for one in given if one.changeset in declined})):
            return []
        clock = decisions.next_clock(self._db, self.change.at)
        return [Decision(clock, self.change.id, resolving.LAST_STEP + 1, "undo", {"of": undos, "own": True})]

    def _rejoining(self, known: list[Decision]) -> list[Decision]:
        """Joining a team takes back the forgetting of its project, for the records that the team still has."""
        tidied = [one for one in resolving.standing(known) if one.data.get("private") and one.clock < self._joined_at]
        if not (forgettings := sorted({one.changeset for one in tidied if one.data.get("status") in resolving.ENDED})):
            return []
        clock = decisions.next_clock(self._db, self.change.at)
        return [Decision(clock, self.change.id, resolving.LAST_STEP + 1, "undo", {"of": forgettings, "private": True})]


def _was_shared_after(decided: Sequence[Decision], clock: float) -> bool:
    return any((one.data.get("audience") or one.data.get("proposed")) and one.clock > clock for one in decided)


def after_undo(undo: Change, settings: Settings) -> None:
    """Resolve what an undo touched, in its transaction, since it may uncover another store's value."""
    db = undo.db
    if journal.is_kept(db):
        undo.log()
        journal.catch_up(db)
        written = settle(undo, decisions.applied_in(db, undo.id))
        Merge(Change(db, undo.project, "sync", {}), settings).ask({undo.project, *(row.project for row in written)})


def as_proposal(version: Version) -> Version:
    """Return a rule or a skill as it was proposed, with only what says whether it still is."""
    first = min((one for one in version.decisions if one.verb == "add"), key=lambda one: one[:3])
    data = {name: value for name, value in first.data.items() if name != "approves"}
    row = version.rows[-1]._replace(status="pending")
    later = [one for one in version.decisions if one.verb == "patch" and {"proposed", "audience"} & one.data.keys()]
    kept = [
        one._replace(data={name: one.data[name] for name in ("proposed", "audience") if name in one.data})
        for one in later
    ]
    return Version([row], [first._replace(data=data), *kept])
