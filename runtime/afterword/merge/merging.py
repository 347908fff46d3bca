"""Taking in another store's versions. An import and a sync both come through here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from afterword.config import Settings
from afterword.index import maintenance
from afterword.merge import journal, meaning, questions, settling
from afterword.privacy import erase_words, purge, tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.store import batches, changes, decisions, exchange
from afterword.store.changes import Change
from afterword.store.decisions import Decision
from afterword.store.records import USER, Record
from afterword.text.quoting import same_but_for_blanks
from afterword.write import priorities, skills
from afterword.write.review import REVIEWED


class Version(NamedTuple):
    rows: list[Record]
    decisions: list[Decision]

    @property
    def size(self) -> int:
        """Roughly, in characters."""
        return len(self.rows[-1].text) * (1 + len(self.rows) + len(self.decisions))


class Merge:
    """`trust` lets approvals in. `via` is the channel, and with none this is an import, which a person asked for.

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
        """What was written here since the last merge is resolved too, or two stores would not end up alike."""
        journal.catch_up(self._db)
        while settling.is_behind(self._db):
            with self._writing():
                self._settle()
            if settling.is_behind(self._db):
                batches.give_way(self._db)

    def take(self, versions: Sequence[Version]) -> int:
        """In one transaction. Returns how many of them were news."""
        with self._writing():
            added: dict[str, Record] = {}
            news = sum(self._take(version, added) for version in versions)
            decisions.observe(self._db, max((one.clock for _, some in versions for one in some), default=0))
            journal.skip_written(self._db)
            self._settle(added)
            while settling.is_behind(self._db):
                self._settle(added)
        for row in added.values():
            self._on_added(row)
        return news

    def take_purge(self, tombstone: Tombstone) -> None:
        """It is carried out by `finish`. Nobody else can take away a rule that was approved here."""
        with self._writing():
            held = decisions.last_row(self._db, tombstone.version)
            if tombstone.withdrawn and held:
                is_own = not decisions.came_from_a_team(self._db, held.id)
                if is_own or _was_shared_after(decisions.of(self._db, held.id), tombstone.clock):
                    return
            if self._trust or not (held and held.type in REVIEWED and held.status == "active"):
                tombstones.put(self._db, [tombstone])
                decisions.observe(self._db, tombstone.clock)

    def finish(self) -> int:
        """Returns how many versions it erased. What a killed merge left undone is done by the next."""
        journal.catch_up(self._db)
        erased = purge.erase(self._db)
        maintenance.erase(self._db, erased.docs + self._dropped)
        skills.follow_everywhere(self._db, erased.versions, erased.blanked)
        self.ask(durable=bool(self.change.counts))
        self.prepare()
        return len(erased.ids)

    def ask(self, projects: Iterable[str] = (), *, durable: bool = False) -> None:
        with self._writing(durable=durable):
            self._settle()
            questions.ask(self.change, {*self._projects, *projects}, self._list_keys)

    @contextmanager
    def _writing(self, *, durable: bool = False) -> Iterator[None]:
        with self.change.applying(durable=durable):
            self.change.at = max(self.change.at, round(self._db.now() + 1e-6, 6))  # a long merge outlasts other saves
            journal.catch_up(self._db)
            yield

    def _settle(self, added: dict[str, Record] | None = None) -> None:
        for row in settling.settle_some(self.change):
            self._projects.add(row.project)
            if added and row.id in added:
                added[row.id] = row
            else:
                self._on_changed(row)

    def _take(self, version: Version, added: dict[str, Record]) -> bool:
        db, (rows, given) = self._db, version
        if spans := tombstones.spans_of(db, rows[-1].id):
            rows, given = version = Version(*erase_words.edited_version(rows, given, erase_words.eraser(spans)))
        last = rows[-1]
        adds = [decision.clock for decision in given if decision.verb == "add"]
        if not adds:
            return False
        if (withdrawn_at := tombstones.withdrawn_at(db, last.id)) is not None:
            is_own = self._trust and ("author" not in rows[0].origin or "source" in rows[0].origin)
            if is_own or _was_shared_after(given, withdrawn_at):
                tombstones.lift_withdrawal(db, last.id)
        if tombstones.covers(db, last, min(adds)):
            tombstones.put(db, [Tombstone(last.id, last.project)])  # a team is not told of a fact that never left
            return False
        held = decisions.last_row(db, last.id)
        if held and not same_but_for_blanks(*(f"{row.type} {row.key} {row.searchable}" for row in (held, last))):
            return False
        known = decisions.of(db, last.id) if held else []
        is_new = held is None or (not self._via and not meaning.for_others(known))
        if last.type in REVIEWED and not self._trust:
            if last.status in meaning.ENDED or last.valid_to is not None or last.retracted_at is not None:
                return False
            rows, given = as_proposal(version)
            if not is_new:
                is_teammates = decisions.came_from_a_team(db, last.id)
                given = [decision for decision in given if "proposed" in decision.data and is_teammates]
        is_news = False
        for decision in (*given, *self._accepting_again(known, given), *self._rejoining(known)):
            is_news |= decisions.put(db, last.id, decision, self.change.id, self._via)
        if is_new:
            if held:
                exchange.drop(db, held)
                self._dropped.append(held.doc)
                decisions.mark_unresolved(db, [held.id])
            for row in rows:
                retracted_by = None if row.retracted_at is None else self.change.id
                added[row.id] = self.change.insert(row._replace(changeset=self.change.id, retracted_by=retracted_by))
            self.change.counts["added", last.type] += 1
            self._projects.add(last.project)
        return is_news

    def _accepting_again(self, known: list[Decision], given: list[Decision]) -> list[Decision]:
        """Importing a file again takes back the undo of its earlier import."""
        declined = {} if self._via else meaning.declined(known)
        if not (undos := sorted({declined[one.changeset] for one in given if one.changeset in declined})):
            return []
        clock = decisions.next_clock(self._db, self.change.at)
        return [Decision(clock, self.change.id, meaning.LAST_STEP + 1, "undo", {"of": undos, "own": True})]

    def _rejoining(self, known: list[Decision]) -> list[Decision]:
        """Joining a team takes back the forgetting of its project, for the records that the team still has."""
        tidied = [one for one in meaning.standing(known) if one.data.get("private") and one.clock < self._joined_at]
        if not (forgettings := sorted({one.changeset for one in tidied if one.data.get("status") in meaning.ENDED})):
            return []
        clock = decisions.next_clock(self._db, self.change.at)
        return [Decision(clock, self.change.id, meaning.LAST_STEP + 1, "undo", {"of": forgettings, "private": True})]


def _was_shared_after(decided: Sequence[Decision], clock: float) -> bool:
    return any(decision.data.get("audience") and decision.clock > clock for decision in decided)


def after_undo(undo: Change, settings: Settings) -> None:
    """Within its transaction. What an undo uncovers may be another store's value."""
    db = undo.db
    if journal.is_kept(db):
        undo.log()
        journal.catch_up(db)
        written = settling.settle(undo, decisions.applied_in(db, undo.id))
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
