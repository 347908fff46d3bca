"""Whether a record is told in a place, and if not, why not.

A fact holds for the user, the project, a package of a monorepo, or a branch. Under one key, the narrowest fact that
holds in a place shadows the others there, and closes none. A record on a branch also shadows the ids in its `hides`.

`visibility` decides for one record. `View.sql` is its twin for queries, and a property test holds the two equal.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple

from afterword.scope import branch_records
from afterword.store import USER, marks, records
from afterword.store.database import Database
from afterword.store.records import BEGUN, ENDED, TYPES, TYPES_OF_TIER, Record, select, slot

# Of a row `{0}` at a time `{1}` that was asked for. Unlike BEGUN and ENDED, they make no allowance for clocks.
_BEGUN_THEN = "{0}.valid_from <= {1}"
_ENDED_THEN = "{0}.valid_to <= {1}"
# The rows of a list of `doc` numbers, in its order.
BY_DOC = "json_each(?) AS wanted CROSS JOIN records AS r ON r.doc = wanted.value"


def is_within(package: str, outer: str) -> bool:
    """Return whether a package is `outer` or lies under it. The empty package is the whole project."""
    return not outer or f"{package}/".startswith(f"{outer}/")


class Place(NamedTuple):
    """Where someone is working. `branch` is empty on a trunk.

    `inherited` are the `doc` numbers of the records of other branches whose work this one contains.
    `taken_back` are those of records whose work it has lost, and `restored` of the ended facts that so hold again.
    """

    project: str
    branch: str = ""
    package: str = ""
    inherited: tuple[int, ...] = ()
    clone: str = ""  # if the project has several. Each has its own copies of an enclosing project's facts
    taken_back: tuple[int, ...] = ()
    restored: tuple[int, ...] = ()

    def is_inside(self, package: str) -> bool:
        return is_within(self.package, package)

    def is_beside(self, package: str) -> bool:
        """Return whether a package is neither around this place nor under it."""
        return not self.is_inside(package) and not is_within(package, self.package)

    def has_branch_of(self, record: Record) -> bool:
        """Return whether a record is for every branch, for this one, or for one whose work this one contains."""
        if record.doc in self.taken_back and record.doc not in self.restored:
            return False
        return record.branch in ("", self.branch) or record.doc in self.inherited

    def is_in_scope_of(self, record: Record) -> bool:
        """Return whether this place is both on the record's branch and inside its package."""
        return self.has_branch_of(record) and self.is_inside(record.package)


# Why a record is not told.
Hidden = Literal[
    "other project", "ended", "pending", "not begun", "cold", "other branch", "taken back", "other clone", "shadowed"
]


class Visibility:
    def __init__(self, hidden: Hidden | None = None, shadowed_by: Record | None = None) -> None:
        self.hidden, self.shadowed_by = hidden, shadowed_by
        self.is_told = hidden is None


def visibility(db: Database, record: Record, place: Place) -> Visibility:
    """Decide whether an agent in a place is told a record without searching for it.

    Another package's fact is told, with that package's name, unless this package has its own under the same key.
    """
    if record.project not in (place.project, USER):
        return Visibility("other project")
    if record.doc in place.restored and record.retracted_at is None:
        record = reopened(record)
    if not record.is_current:
        return Visibility("ended")
    if record.status == "pending":
        return Visibility("pending")
    if not _has_begun(record, db.now()):
        return Visibility("not begun")
    if record.tier == "cold":
        return Visibility("cold")
    if record.type not in ("fact", "conflict"):
        return Visibility()
    if not place.has_branch_of(record):
        return Visibility("taken back" if record.branch in ("", place.branch) else "other branch")
    if place.clone and record.from_enclosing and record.origin.get("clone") != place.clone:
        return Visibility("other clone")
    if shadow := _narrower_fact(db, record, place) or _hiding_record(db, record, place):
        return Visibility("shadowed", shadow)
    return Visibility()


def reopened(fact: Record) -> Record:
    """Return an ended fact as it reads where it holds again. It is only for telling, since the store has it ended."""
    return fact._replace(status="active", valid_to=None, reason="", replaced_by="")


def _restored(db: Database, place: Place) -> list[Record]:
    clause = "WHERE doc IN (SELECT value FROM json_each(?)) AND retracted_at IS NULL AND +project = ?"
    found = select(db, clause, [json.dumps(place.restored), place.project]) if place.restored else []
    return [reopened(fact) for fact in found]


def _narrower_fact(db: Database, record: Record, place: Place) -> Record | None:
    """Return the narrowest fact under a record's key that holds in a place, if it is narrower than the record."""
    if record.key is None:
        return None
    now = db.now()
    rivals = [
        rival
        for rival in (*slot(db, place.project, "fact", record.key, now), *_restored(db, place))
        if rival.plain_key == record.plain_key
        and _holds(rival, now)
        and place.is_in_scope_of(rival)
        and _narrowness(rival, place) > _narrowness(record, place)
    ]
    if not place.is_inside(record.package):  # a fact for the whole project does not speak for another package
        rivals = [rival for rival in rivals if rival.package]
    return max(rivals, key=lambda rival: _narrowness(rival, place), default=None)


def _narrowness(record: Record, place: Place) -> tuple[int, bool, int, bool]:
    """Rank a fact by its package's depth, then this branch over an inherited one, then the project over the user."""
    depth = len(record.package) if place.is_inside(record.package) else 0
    is_on_this_branch = record.branch != "" and record.branch == place.branch
    order_among_branches = record.doc if record.branch else 0
    return depth, is_on_this_branch, order_among_branches, record.project != USER


def _hiding_record(db: Database, record: Record, place: Place) -> Record | None:
    """Return the record by which this branch replaced or retired a wider one, if there is any."""
    if not place.branch:
        return None
    for other in (*branch_records.held(db, place.project), *_restored(db, place)):
        if other.branch and record.id in other.hides and place.has_branch_of(other) and _holds(other, db.now()):
            return other
    return None


def _has_begun(record: Record, now: float) -> bool:
    return record.valid_from <= max(now, record.recorded_at)


def _holds(record: Record, now: float) -> bool:
    return _has_begun(record, now) and record.is_current


@cache
def _place_condition(
    holds: str, *, is_on_a_branch: bool, inherits: bool, is_a_clone: bool, has_lost_work: bool, elsewhere: bool
) -> tuple[str, list[str]]:
    """Return the tests that `visibility` makes of a place, as SQL on `records AS r`, and its parameters' names.

    `holds` says whether the row `n` holds at the time that is asked about.
    """

    def among(row: str, docs: str) -> str:
        return f"{row}.doc IN (SELECT value FROM json_each(:{docs}))"

    def has_branch(row: str) -> str:
        own = f"{row}.branch IN ('', :branch)"
        own = f"({own} OR {among(row, 'inherited')})" if inherits else own
        return f"({own} AND (NOT {among(row, 'taken_back')} OR {among(row, 'restored')}))" if has_lost_work else own

    def is_inside(row: str) -> str:
        return f"({row}.package = '' OR instr(:package || '/', {row}.package || '/') = 1)"

    def narrowness(row: str) -> str:
        return f"""(length({row}.package) * {is_inside(row)}, {row}.branch != '' AND {row}.branch = :branch,
                    {row}.doc * ({row}.branch != ''), {row}.project != '')"""

    has_ended = "r.valid_to <= :at"
    if has_lost_work:
        holds = f"({holds} OR n.retracted_at IS NULL AND {among('n', 'restored')})"
        has_ended += f" AND NOT {among('r', 'restored')}"
    holds_here = f"n.project = :project AND {holds} AND {has_branch('n')}"
    shadowed = f"""r.key IS NOT NULL AND EXISTS (
                       SELECT 1 FROM records AS n INDEXED BY records_by_plain_key
                       WHERE n.type = 'fact' AND n.key IS NOT NULL AND n.seq != r.seq AND {holds_here}
                       AND {records.plain_key_sql("n.key")} = {records.plain_key_sql("r.key")}
                       AND {is_inside("n")} AND {narrowness("n")} > {narrowness("r")}
                       AND (n.package != '' OR {is_inside("r")}))"""
    if is_on_a_branch:
        shadowed += f""" OR r.id IN (
            SELECT id.value FROM records AS n INDEXED BY records_on_branches, json_each(n.hides) AS id
            WHERE n.branch != '' AND {holds_here})"""
    if elsewhere:
        seen = f"NOT (({shadowed}) AND {has_branch('r')} AND {is_inside('r')})"
    else:
        seen = f"{has_branch('r')} AND NOT ({shadowed})"
    if is_a_clone:
        seen += " AND (r.from_enclosing = '' OR json_extract(r.origin, '$.clone') = :clone)"
    condition = f"(r.type NOT IN ('fact', 'conflict') OR {has_ended} OR {seen})"
    pieces = re.split(r":(\w+)", condition)
    return "?".join(pieces[::2]), pieces[1::2]


class View(NamedTuple):
    """Which records a search may see. What awaits approval or was rejected is in no view.

    With a `place`, facts and conflicts are those that hold there. `elsewhere` also lets through what holds only on
    another branch, or in another package under a key of this one's.
    """

    projects: tuple[str, ...]
    types: tuple[str, ...] = TYPES
    kinds: tuple[str, ...] = ()
    tiers: tuple[str, ...] = ("hot", "warm", "cold")
    as_of: float | None = None
    known_at: float | None = None
    since: float | None = None
    until: float | None = None
    place: Place | None = None
    elsewhere: bool = False

    def sql(self, now: float, *, anywhere: bool = False) -> tuple[str, list[Any]]:
        """Return a condition on `records AS r`, which at most one row of each version meets, and its parameters.

        `anywhere` leaves out the tests of where a record holds, so that an index alone can answer it.
        """
        terms = [f"+r.project IN ({marks(self.projects)})", f"+r.type IN ({marks(self.types)})"]
        values: list[Any] = [*self.projects, *self.types]

        def require(term: str, *parameters: Any) -> None:
            terms.append(term)
            values.extend(parameters)

        require("r.status NOT IN ('pending', 'rejected')")
        if self.kinds:
            require(f"+r.kind IN ({marks(self.kinds)})", *self.kinds)
        at, begun, ended = now, BEGUN, ENDED
        if self.known_at is None:
            require("r.retracted_at IS NULL")
        else:
            require("r.recorded_at <= ? AND ifnull(r.retracted_at > ?, 1)", self.known_at, self.known_at)
            at, begun, ended = self.known_at, _BEGUN_THEN, _ENDED_THEN
        if self.as_of is not None:
            at, begun, ended = self.as_of, _BEGUN_THEN, _ENDED_THEN
        require(begun.format("r", "?"), at)
        live_types = [type for tier in self.tiers for type in TYPES_OF_TIER.get(tier, ())]
        place = self.place
        if place and not (self.as_of is None and self.known_at is None):  # the past is told as it was
            place = place._replace(taken_back=(), restored=())
        if place and place.restored:
            ended = f"({ended} AND {{0}}.doc NOT IN ({', '.join(map(str, place.restored))}))"
        in_tier = f"""CASE WHEN {ended.format("r", "?")} THEN ? WHEN r.status = 'cold' THEN ?
                      ELSE r.type IN ({marks(live_types)}) END"""
        require(in_tier, at, "archive" in self.tiers, "cold" in self.tiers, *live_types)
        if self.since is not None:
            require("r.valid_from >= ?", self.since)
        if self.until is not None:
            require("r.valid_from <= ?", self.until)
        if place and not anywhere:
            term, parameters = self._in_place(place, at, begun, ended)
            require(term, *parameters)
        return " AND ".join(terms), values

    def _in_place(self, place: Place, at: float, begun: str, ended: str) -> tuple[str, list[Any]]:
        believed = "n.retracted_at IS NULL"
        if self.known_at is not None:
            believed = "n.recorded_at <= :known_at AND ifnull(n.retracted_at > :known_at, 1)"
        condition, names = _place_condition(
            f"n.valid_to > :at AND {begun.format('n', ':at')} AND NOT {ended.format('n', ':at')} AND {believed}",
            is_on_a_branch=bool(place.branch),
            inherits=bool(place.inherited),
            is_a_clone=bool(place.clone),
            has_lost_work=bool(place.taken_back),
            elsewhere=self.elsewhere,
        )
        values = place._asdict() | {"at": at, "known_at": self.known_at}
        values |= {name: json.dumps(values[name]) for name in ("inherited", "taken_back", "restored")}
        return condition, [values[name] for name in names]


def told_in(place: Place, types: tuple[str, ...] = TYPES) -> View:
    """Return the view of just those records that `visibility` says are told in a place."""
    return View((place.project, USER), types, tiers=("hot", "warm"), place=place)


def core_facts(db: Database, place: Place, limit: int) -> list[Record]:
    """Return the core facts of the project and the user, however many newer facts there are."""
    now = db.now()
    condition, values = told_in(place, ("fact",)).sql(now)
    clause = f"""INDEXED BY facts_of_core_reach WHERE type = 'fact' AND retracted_at IS NULL
                 AND reach = 'core' AND project = ? AND valid_to > ? AND {condition}
                 ORDER BY valid_to DESC, valid_from DESC LIMIT ?"""
    found = [one for project in (place.project, USER) for one in select(db, clause, [project, now, *values, limit])]
    return found + [fact for fact in holding_again(db, place) if fact.reach == "core"]


def holding_again(db: Database, place: Place) -> list[Record]:
    """Return the ended facts that are told in a place. The indexes of what is current do not have them."""
    return visible(db, told_in(place, ("fact",)), place.restored) if place.restored else []


def fact_under_key(db: Database, place: Place, key: str) -> Record | None:
    """Return the fact that holds under a key in a place. Failing that, another package's, if only one has the key."""
    docs = {record.doc for project in (place.project, USER) for record in slot(db, project, "fact", key, db.now())}
    docs |= {fact.doc for fact in _restored(db, place) if fact.plain_key == records.plain_key(key)}
    found = visible(db, View((place.project, USER), ("fact",), place=place), docs)
    own = [record for record in found if place.is_inside(record.package)]
    if own:
        return own[0]
    return found[0] if len(found) == 1 else None


def visible(db: Database, view: View, docs: Iterable[int], limit: int = -1) -> list[Record]:
    """Return the records with these `doc` numbers that the view may see, in the order given."""
    condition, values = view.sql(db.now())
    return select(db, f"WHERE {condition} LIMIT ?", [json.dumps(list(docs)), *values, limit], source=BY_DOC)


def about_files(db: Database, place: Place, paths: Iterable[str], *, folder: str = "", limit: int = 50) -> list[Record]:
    """Return the facts that are told in a place about these files or any under `folder`, latest first."""
    project, sql = place.project, "SELECT doc FROM record_files WHERE project = ? AND "
    docs = set()
    for path in paths:
        docs.update(db.column(sql + "path = ? ORDER BY doc DESC LIMIT ?", [project, path, limit * 4]))
    if not docs and not folder:
        return []
    if folder:
        docs.update(db.column(sql + "path > ? AND path < ? LIMIT 5000", [project, f"{folder}/", f"{folder}0"]))
    latest = sorted(docs, reverse=True)[: limit * 4]
    return visible(db, told_in(place, ("fact",)), latest, limit)


def current(
    db: Database, project: str, type: str, place: Place | None, *, kind: str | None = None, limit: int = -1
) -> list[Record]:
    """Return the active records of one type that hold now in a place, latest first."""
    if not records.any_in(db, [project], [type]):  # which is far quicker to ask
        return []
    where = View((project,), (type,), place=place).sql(db.now()) if place else None
    found = records.current(db, project, type, kind=kind, limit=limit, where=where)
    again = holding_again(db, place) if place and (project, type) == (place.project, "fact") else []
    return [*(fact for fact in again if kind in (None, fact.kind)), *found]
