"""Where a fact holds: for the user, the project, a package of a monorepo, or a branch.

Under one key, the narrowest fact that holds in a place shadows the others there, and closes none. A record on a branch
also shadows the ids in its `hides`.
"""

import json
import re
from functools import cache
from typing import Any, NamedTuple


class Scope(NamedTuple):
    """Where a record holds. An empty `branch` is every branch, and an empty `package` the whole project."""

    project: str
    branch: str = ""
    package: str = ""

    @property
    def data(self) -> dict[str, str]:
        """As a record's data has it."""
        return {name: value for name, value in (("branch", self.branch), ("package", self.package)) if value}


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
