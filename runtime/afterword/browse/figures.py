"""What memory holds, how it grew and what it cost, by local day."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import date, timedelta
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

from afterword import clock
from afterword.browse import effects
from afterword.index import maintenance
from afterword.recall import listing
from afterword.sessions import forks
from afterword.store import projects
from afterword.store.database import Database
from afterword.store.records import FOREVER, TIERS, TYPES, TYPES_OF_TIER, USER, marks
from afterword.sync import channels
from afterword.workspace import Workspace

# Every time zone's midnight falls on a quarter hour, so SQL can sum by those and leave the calendar to Python.
_QUARTER = 900
_IN_FORCE = ("active", "cold", "archived")  # now or once


@dataclass
class Cost:
    """`injected_tokens_estimate` is our own guess. The other token counts are the host's, where it gives any."""

    injected_tokens_estimate: int = 0
    saved: int = 0
    missed: int = 0
    dropped: int = 0
    traces: int = 0
    digests: int = 0
    uncounted: int = 0  # captures for which the host gave no token count
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0


def total_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*map(astuple, costs), strict=True)))


def last_days(count: int) -> list[str]:
    """List the latest days, earliest first and ending with today."""
    today = date.fromtimestamp(clock.now())
    return [str(today - timedelta(days=back)) for back in reversed(range(count))]


def holdings(db: Database, projects: Sequence[str]) -> dict[str, Counter[str]]:
    """Count the records of each type in each tier, and under "pending" those that await approval."""
    held: dict[str, Counter[str]] = {name: Counter() for name in (*TIERS, "pending")}
    now = db.now()
    for type in TYPES:
        for status in (*_IN_FORCE, "pending"):
            run, values = _stretch(projects, type, status)
            tier = status if status == "pending" else _tier(type, status)
            held[tier][type] += db.value(f"SELECT count(*) {run} AND valid_to > ?", [*values, now])
            if status != "pending":
                held["archive"][type] += db.value(f"SELECT count(*) {run} AND valid_to <= ?", [*values, now])
    return {name: +counts for name, counts in held.items()}


def growth(db: Database, projects: Sequence[str], days: Sequence[str]) -> dict[str, list[int]]:
    """Count the records that held at the end of each day, by the tier that they are in or were last in."""
    now = db.now()
    ends = [min(clock.parse(day, end_of_day=True), now) for day in days]
    periods = json.dumps([*pairwise([-FOREVER, *ends])])
    steps = {tier: [0] * (len(days) + 1) for tier in TYPES_OF_TIER}  # the last place is for what is yet to come
    for type, status in product(TYPES, _IN_FORCE):
        run, values = _stretch(projects, type, status)
        step = steps[_tier(type, status)]
        if not db.value(f"SELECT 1 {run} LIMIT 1", values):
            continue
        # Open windows are nearly all of them, and lie in the index by their start, so each day is one range to count.
        sql = f"""SELECT (SELECT count(*) {run} AND valid_to = {FOREVER}
                          AND valid_from > json_extract(day.value, '$[0]')
                          AND valid_from <= json_extract(day.value, '$[1]')) FROM json_each(?) AS day"""
        for place, number in enumerate(db.column(sql, [*values, periods])):
            step[place] += number
        sql = f"SELECT valid_from, valid_to {run} AND valid_to > ? AND valid_to < {FOREVER}"
        for start, end in db.rows(sql, [*values, ends[0]]):
            step[bisect_left(ends, start)] += 1
            step[bisect_left(ends, end)] -= 1
    return {tier: list(accumulate(step[:-1])) for tier, step in steps.items()}


def _stretch(projects: Sequence[str], type: str, status: str) -> tuple[str, list[str]]:
    """Return SQL for one stretch of an index. Counting these one by one is several times quicker than GROUP BY."""
    sql = f"""FROM records INDEXED BY believed_by_type
              WHERE project IN ({marks(projects)}) AND records.type = ? AND status = ? AND retracted_at IS NULL"""
    return sql, [*projects, type, status]


def _tier(type: str, status: str) -> str:
    return "cold" if status == "cold" else next(tier for tier, types in TYPES_OF_TIER.items() if type in types)


def costs_by_day(db: Database, projects: Sequence[str], days: Sequence[str]) -> dict[str, Cost]:
    by_day = {day: Cost() for day in days}
    window = [clock.parse(days[0]), clock.parse(days[-1], end_of_day=True), *projects]
    among = f"BETWEEN ? AND ? AND project IN ({marks(projects)})"
    sql = f"""SELECT CAST(at / {_QUARTER} AS INTEGER), sum(tokens)
              FROM injections WHERE tokens AND at {among} GROUP BY 1"""
    for quarter, tokens in db.rows(sql, window):
        by_day[clock.day(quarter * _QUARTER)].injected_tokens_estimate += tokens
    sql = f"""SELECT offered_at, kind, status, input_tokens, cached_tokens, output_tokens
              FROM spans WHERE offered_at {among}"""
    for at, kind, status, fresh, cached, output in db.rows(sql, window):
        cost = by_day[clock.day(at)]
        cost.input_tokens += fresh
        cost.cached_tokens += cached
        cost.output_tokens += output
        if kind == "digest":
            cost.digests += 1
        elif kind == "trace" and status == "saved":
            cost.traces += 1
        elif kind != "trace" and status in ("saved", "missed", "dropped"):
            setattr(cost, status, getattr(cost, status) + 1)
            if not (fresh or cached or output):
                cost.uncounted += 1
    return by_day


def background(workspace: Workspace, projects: Sequence[str], days: Sequence[str]) -> dict[str, int]:
    """Count the background captures, with their share of what those days' sessions used, and the budget for it."""
    spent = forks.spending(workspace.db, projects, clock.parse(days[0]))
    budget = workspace.settings.capture.background_percent
    return {"captures": spent.captures, "percent": spent.percent, "budget_percent": budget}


class Overview(NamedTuple):
    days: list[str]  # earliest first, ending with today
    held: dict[str, Counter[str]]  # by tier, then by type
    growth: dict[str, list[int]]  # by tier, a count for each day
    costs: dict[str, Cost]  # by day
    total: Cost


def overview(workspace: Workspace, day_count: int) -> Overview:
    """Gather the figures for the project and the user's own scope together."""
    db, scopes, days = workspace.db, workspace.scopes, last_days(day_count)
    costs = costs_by_day(db, scopes, days)
    total = total_cost(list(costs.values()))
    return Overview(days, holdings(db, scopes), growth(db, scopes, days), costs, total)


def status(workspace: Workspace, day_count: int, *, every_project: bool) -> dict[str, Any]:
    """Return what `afterword status --json` prints."""
    db, home = workspace.db, workspace.home
    scopes = workspace.scopes
    if every_project:
        scopes = (*(project.id for project in listing.readable_projects(workspace)), USER)
    held, costs = holdings(db, scopes), costs_by_day(db, scopes, last_days(day_count))
    advice = maintenance.advice(workspace)
    return {
        "project": None if every_project else projects.get(db, workspace.project).name,
        "off": workspace.switch.off_by() or None,
        "home": str(home.path),
        "store_bytes": sum(file.stat().st_size for file in home.path.glob("memory.db*")),
        "search": maintenance.describe(workspace),
        "advice": f"{advice} To switch: {maintenance.SWITCH}" if advice else None,
        "problem": home.problem() or None,
        "sync": channels.statuses(db),
        "records": {tier: dict(held[tier].most_common()) for tier in TIERS},
        "pending": dict(held["pending"]),
        "days": [{"day": day, **asdict(cost)} for day, cost in costs.items()],
        "total": asdict(total_cost(list(costs.values()))),
        "background": background(workspace, scopes, list(costs)),
        **effects.of(db, scopes, day_count).to_dict(),
    }
