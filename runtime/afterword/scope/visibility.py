"""Where a fact holds: for the user, the project, a package of a monorepo, or a branch.

Under one key, the narrowest fact that holds in a place shadows the others there, and closes none. A record on a branch
also shadows the ids in its `hides`.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import BEGUN, ENDED, TYPES, TYPES_OF_TIER, USER, Record, marks, select, slot


class Place(NamedTuple):
    """Where someone is working. `branch` is empty on a trunk.

    `inherited` are the `doc` numbers of the records of other branches whose work this one contains.
    """

    project: str
    branch: str = ""
    package: str = ""
    inherited: tuple[int, ...] = ()
    clone: str = ""  # if the project has several. Each has its own copies of an enclosing project's facts

    def is_inside(self, package: str) -> bool:
        return not package or f"{self.package}/".startswith(f"{package}/")

    def has_branch(self, branch: str, doc: int) -> bool:
        return branch in ("", self.branch) or doc in self.inherited

    def sql(self, holds: str, times: dict[str, Any], *, elsewhere: bool) -> tuple[str, list[Any]]:
        """A condition on `records AS r`. `holds` is one on the row `n`, with the named parameters in `times`.

        `elsewhere` lets through what holds only on another branch, or in another package under a key of this one's.
        """
        condition, names = _condition(holds, bool(self.branch), bool(self.inherited), elsewhere, bool(self.clone))
        values = self._asdict() | {"inherited": json.dumps(self.inherited)} | times
        return condition, [values[name] for name in names]


@cache
def _condition(
    holds: str, is_on_a_branch: bool, inherits: bool, elsewhere: bool, is_a_clone: bool
) -> tuple[str, list[str]]:
    """With the names of its parameters, in order."""
    on_branch = "{0}.branch IN ('', :branch)"
    if inherits:
        on_branch = f"({on_branch} OR {{0}}.doc IN (SELECT value FROM json_each(:inherited)))"
    inside = "({0}.package = '' OR instr(:package || '/', {0}.package || '/') = 1)"
    narrowness = f"""(length({{0}}.package) * {inside}, {{0}}.branch != '' AND {{0}}.branch = :branch,
                      {{0}}.doc * ({{0}}.branch != ''), {{0}}.project != '')"""
    here = f"n.project = :project AND {holds} AND {on_branch.format('n')}"
    shadowed = f"""r.key IS NOT NULL AND EXISTS (
                       SELECT 1 FROM records AS n INDEXED BY records_by_key
                       WHERE n.type = 'fact' AND n.key = r.key AND n.seq != r.seq AND {here}
                       AND {inside.format("n")} AND {narrowness.format("n")} > {narrowness.format("r")}
                       AND (n.package != '' OR {inside.format("r")}))"""
    if is_on_a_branch:
        shadowed += f""" OR r.id IN (
            SELECT id.value FROM records AS n INDEXED BY records_on_branches, json_each(n.data, '$.hides') AS id
            WHERE n.branch != '' AND {here})"""
    if elsewhere:
        seen = f"NOT (({shadowed}) AND {on_branch.format('r')} AND {inside.format('r')})"
    else:
        seen = f"{on_branch.format('r')} AND NOT ({shadowed})"
    if is_a_clone:
        seen += " AND (json_extract(r.data, '$.from_enclosing') IS NULL OR json_extract(r.origin, '$.clone') = :clone)"
    condition = f"(r.type NOT IN ('fact', 'conflict') OR r.valid_to <= :at OR {seen})"
    return re.sub(r":\w+", "?", condition), re.findall(r":(\w+)", condition)


class View(NamedTuple):
    """Which records a search may see. What awaits approval or was rejected is in no view.

    With a `place`, facts and conflicts are those that hold there, and with `elsewhere` those of other branches too.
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

    def sql(self, now: float) -> tuple[str, list[Any]]:
        """A condition on `records AS r`, which at most one row of each version meets."""
        terms = [f"+r.project IN ({marks(self.projects)})", f"+r.type IN ({marks(self.types)})"]
        values: list[Any] = [*self.projects, *self.types]

        def require(term: str, *parameters: Any) -> None:
            terms.append(term)
            values.extend(parameters)

        require("r.status NOT IN ('pending', 'rejected')")
        if self.kinds:
            require(f"+r.kind IN ({marks(self.kinds)})", *self.kinds)
        if self.known_at is None:
            require("r.retracted_at IS NULL")
        else:
            require("r.recorded_at <= ? AND ifnull(r.retracted_at > ?, 1)", self.known_at, self.known_at)
        at = next(timestamp for timestamp in (self.as_of, self.known_at, now) if timestamp is not None)
        live = [kind for tier in self.tiers for kind in TYPES_OF_TIER.get(tier, ())]
        is_now = self.as_of is None and self.known_at is None
        begun, ended = (BEGUN, ENDED) if is_now else ("{0}.valid_from <= {1}", "{0}.valid_to <= {1}")
        is_live = f"r.type IN ({marks(live)})"
        in_tier = f"CASE WHEN {ended.format('r', '?')} THEN ? WHEN r.status = 'cold' THEN ? ELSE {is_live} END"
        require(f"{begun.format('r', '?')} AND {in_tier}", at, at, "archive" in self.tiers, "cold" in self.tiers, *live)
        if self.since is not None:
            require("r.valid_from >= ?", self.since)
        if self.until is not None:
            require("r.valid_from <= ?", self.until)
        if self.place:
            believed = "n.recorded_at <= :known_at AND ifnull(n.retracted_at > :known_at, 1)"
            holds = f"""n.valid_to > :at AND {begun.format("n", ":at")} AND NOT {ended.format("n", ":at")}
                        AND {"n.retracted_at IS NULL" if self.known_at is None else believed}"""
            term, parameters = self.place.sql(holds, {"at": at, "known_at": self.known_at}, elsewhere=self.elsewhere)
            require(term, *parameters)
        return " AND ".join(terms), values


def core_facts(db: Database, place: Place, limit: int) -> list[Record]:
    """Those of the project and the user that were given that reach, however many newer facts there are."""
    condition, values = View((place.project, USER), ("fact",), tiers=("warm",), place=place).sql(now := db.now())
    clause = f"""INDEXED BY core_facts WHERE type = 'fact' AND retracted_at IS NULL
                 AND json_extract(data, '$.reach') = 'core' AND project = ? AND valid_to > ? AND {condition}
                 ORDER BY valid_to DESC, valid_from DESC LIMIT ?"""
    return [one for project in (place.project, USER) for one in select(db, clause, [project, now, *values, limit])]


def fact_under_key(db: Database, place: Place, key: str) -> Record | None:
    """The one that holds in a place. Failing that, another package's, if only one has the key."""
    docs = {record.doc for project in (place.project, USER) for record in slot(db, project, "fact", key, db.now())}
    found = visible(db, View((place.project, USER), ("fact",), place=place), docs)
    own = [record for record in found if place.is_inside(record.package)]
    return own[0] if own else found[0] if len(found) == 1 else None


def visible(db: Database, view: View, docs: Iterable[int]) -> list[Record]:
    """Those of the index numbers that the view may see, in the order given."""
    condition, values = view.sql(db.now())
    clause = f"JOIN json_each(?) AS wanted ON r.doc = wanted.value WHERE {condition} ORDER BY wanted.key"
    return select(db, clause, [json.dumps(list(docs)), *values])


def about_files(db: Database, place: Place, paths: Iterable[str], *, folder: str = "", limit: int = 50) -> list[Record]:
    """The facts that hold in a place about these files or any under `folder`, latest first."""
    project, sql = place.project, "SELECT doc FROM record_files WHERE project = ? AND "
    docs = set()
    for path in paths:
        docs.update(db.column(sql + "path = ? ORDER BY doc DESC LIMIT ?", [project, path, limit * 4]))
    if not docs and not folder:
        return []
    if folder:
        docs.update(db.column(sql + "path > ? AND path < ? LIMIT 5000", [project, f"{folder}/", f"{folder}0"]))
    return visible(
        db, View((project,), ("fact",), tiers=("warm",), place=place), sorted(docs, reverse=True)[: limit * 4]
    )[:limit]


def current(db: Database, project: str, type: str, place: Place | None, **more: Any) -> list[Record]:
    """Return the records of one type that hold now in a place, latest first."""
    where = View((project,), (type,), place=place).sql(db.now()) if place else None
    return records.current(db, project, type, where=where, **more)
