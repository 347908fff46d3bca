"""What memory holds, how it grew and what it cost, by local day."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from itertools import accumulate

from afterword import clock
from afterword.store.database import Database
from afterword.store.records import TIERS, TYPES_OF_TIER, marks

# Every time zone's midnight falls on a quarter hour, so SQL can sum by those and leave the calendar to Python.
_QUARTER = 900
_TIER_OF = {type: tier for tier, types in TYPES_OF_TIER.items() for type in types}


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


def total(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*map(astuple, costs), strict=True)))


def last_days(count: int) -> list[str]:
    """Earliest first, ending with today."""
    today = date.fromtimestamp(clock.now())
    return [str(today - timedelta(days=back)) for back in reversed(range(count))]


def holdings(db: Database, projects: Sequence[str]) -> dict[str, Counter[str]]:
    """The number of records of each type in each tier, and under "pending" of those that await approval."""
    held: dict[str, Counter[str]] = {name: Counter() for name in (*TIERS, "pending")}
    sql = f"""SELECT type, status, count(*), sum(valid_to > ?) FROM records INDEXED BY believed_by_type
              WHERE project IN ({marks(projects)}) AND retracted_at IS NULL GROUP BY project, type, status"""
    for type, status, every, holding in db.rows(sql, [db.now(), *projects]):
        if status == "pending":
            held["pending"][type] += holding
        elif status != "rejected":
            held["cold" if status == "cold" else _TIER_OF[type]][type] += holding
            held["archive"][type] += every - holding
    return {name: +counts for name, counts in held.items()}


def growth(db: Database, projects: Sequence[str], days: Sequence[str]) -> dict[str, list[int]]:
    """How many records held at the end of each day, by the tier that they are in or were last in."""
    start, end = clock.parse(days[0]), min(clock.parse(days[-1], end_of_day=True), db.now())
    steps: dict[str, Counter[str]] = {tier: Counter() for tier in TYPES_OF_TIER}
    for edge, sign in (("valid_from", 1), ("valid_to", -1)):
        sql = f"""SELECT type, status, CAST(max({edge}, ?) / {_QUARTER} AS INTEGER), count(*)
                  FROM records INDEXED BY believed_by_type WHERE project IN ({marks(projects)})
                  AND retracted_at IS NULL AND status NOT IN ('pending', 'rejected') AND {edge} <= ? GROUP BY 3, 1, 2"""
        for type, status, quarter, number in db.rows(sql, [start, *projects, end]):
            steps["cold" if status == "cold" else _TIER_OF[type]][clock.day(quarter * _QUARTER)] += sign * number
    return {tier: list(accumulate(by_day[day] for day in days)) for tier, by_day in steps.items()}


def costs(db: Database, projects: Sequence[str], days: Sequence[str]) -> dict[str, Cost]:
    by_day = {day: Cost() for day in days}
    window = [clock.parse(days[0]), clock.parse(days[-1], end_of_day=True), *projects]
    among = f"BETWEEN ? AND ? AND project IN ({marks(projects)})"
    sql = f"SELECT CAST(at / {_QUARTER} AS INTEGER), sum(tokens) FROM injections WHERE at {among} GROUP BY 1"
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
        elif kind == "trace":
            cost.traces += status == "saved"
        elif status in ("saved", "missed", "dropped"):
            setattr(cost, status, getattr(cost, status) + 1)
            cost.uncounted += not (fresh or cached or output)
    return by_day
