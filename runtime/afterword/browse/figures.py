"""What memory holds, how it grew and what it cost, by local day, and whether it helps, by week."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from datetime import date, timedelta
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

from afterword import clock
from afterword.index import maintenance
from afterword.recall import listing
from afterword.sessions import consent, spans, stops
from afterword.store import USER, marks, projects, records
from afterword.store.database import Database
from afterword.store.records import FOREVER, TIERS, TYPES, TYPES_OF_TIER, Record
from afterword.sync import channels
from afterword.workspace import Workspace
from afterword.write import preferences, repeats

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


def total_cost(by_day: Mapping[str, Cost]) -> Cost:
    return Cost(*map(sum, zip(*map(astuple, by_day.values()), strict=True)))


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
    db, values = workspace.db, [*projects, clock.parse(days[0])]
    sessions = f"FROM sessions WHERE project IN ({marks(projects)}) AND seen_at >= ?"
    sql = f"""SELECT count(*), total(input_tokens), total(cached_tokens), total(output_tokens) FROM spans
              WHERE kind IN ('background', 'idle') AND input_tokens + cached_tokens > 0
              AND session IN (SELECT id {sessions})"""
    ((captures, *tokens),) = db.rows(sql, values)
    used = db.value(f"SELECT total(cost) {sessions}", values)
    percent = round(100 * spans.cost(*tokens) / used) if used else 0
    return {"captures": captures, "percent": percent, "budget_percent": workspace.settings.capture.background_percent}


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
        "total": asdict(total_cost(costs)),
        "background": background(workspace, scopes, list(costs)),
        **effects(db, scopes, day_count).to_dict(),
    }


_FEWEST_WEEKS = 8  # a trend needs more than the two weeks that costs are shown for


@dataclass
class Week:
    monday: str
    sessions: int = 0
    repeats: int = 0
    although_told: int = 0  # of those repeats, in a session that had been told the preference


class Tally(NamedTuple):
    record: Record
    times: int


@dataclass
class Stopped:
    """What a rule's check did. `asked` counts the times that the agent insisted and the person was asked."""

    stopped: int = 0
    asked: int = 0
    overruled_at: list[float] = field(default_factory=list)  # earliest first


class Effects(NamedTuple):
    """`used` and `wrong` are the capturing model's word, which nobody has checked."""

    weeks: list[Week]  # earliest first, ending with this one
    although_told: list[Tally]
    rules: list[tuple[Record, Stopped]]
    used: list[Tally]
    wrong: list[Tally]

    @property
    def repeats(self) -> int:
        return sum(week.repeats for week in self.weeks)

    def to_dict(self) -> dict[str, Any]:
        def listed(tallies: list[Tally]) -> list[dict[str, Any]]:
            return [{"id": record.id, "text": record.text, "times": times} for record, times in tallies]

        rules = [
            {"id": rule.id, "text": rule.text, **asdict(did), "overruled_at": list(map(clock.iso, did.overruled_at))}
            for rule, did in self.rules
        ]
        return {
            "weeks": [asdict(week) for week in self.weeks],
            "repeated_although_told": listed(self.although_told),
            "stops": rules,
            "models_word": {"used": listed(self.used), "wrong": listed(self.wrong)},
        }


def effects(db: Database, projects: Sequence[str], day_count: int) -> Effects:
    """Gather the figures for these projects, over whole weeks that cover at least this many days."""
    weeks = _last_weeks(max(_FEWEST_WEEKS, -(-day_count // 7)))
    since = clock.parse(next(iter(weeks)))
    sql = f"SELECT started_at FROM sessions WHERE project IN ({marks(projects)}) AND started_at >= ?"
    for started_at in db.column(sql, [*projects, since]):
        _week_of(weeks, started_at).sessions += 1
    although_told, used, wrong = Counter[str](), Counter[str](), Counter[str]()
    for project in projects:
        for repeat in repeats.listed(db, project, since):
            week = _week_of(weeks, repeat.at)
            week.repeats += 1
            if repeat.was_told:
                week.although_told += 1
                although_told[_latest_id(db, repeat.preference)] += 1
        used.update(repeats.verdicts(db, project, "used", since))
        wrong.update(repeats.verdicts(db, project, "wrong", since))
    return Effects(
        _since_first_use(list(weeks.values())),
        _tallies(db, although_told),
        _stops_by_rule(db, projects, since),
        _tallies(db, used),
        _tallies(db, wrong),
    )


def _last_weeks(count: int) -> dict[str, Week]:
    this_monday = _monday_before(clock.now())
    mondays = (str(this_monday - timedelta(weeks=back)) for back in reversed(range(count)))
    return {monday: Week(monday) for monday in mondays}


def _monday_before(at: float) -> date:
    day = date.fromtimestamp(at)
    return day - timedelta(days=day.weekday())


def _week_of(weeks: Mapping[str, Week], at: float) -> Week:
    """Find the week of a time. One that a clock ahead of this one wrote counts as this week's."""
    return weeks[str(_monday_before(min(at, clock.now())))]


def _since_first_use(weeks: list[Week]) -> list[Week]:
    """Leave out the weeks before the first in which anything happened, which would look like good ones."""
    while len(weeks) > 1 and not (weeks[0].sessions or weeks[0].repeats):
        weeks = weeks[1:]
    return weeks


def _latest_id(db: Database, id: str) -> str:
    """Follow a preference or a rule to its present wording, or to the rule that it has become."""
    record = records.get(db, id)
    if record is None:
        return id
    rules = (rule for rule in preferences.rules_from(db, record) if rule.status == "active" and rule.is_current)
    return (records.successor(db, record) or next(rules, record)).id


def _tallies(db: Database, counts: Counter[str]) -> list[Tally]:
    """Give each count its record, highest first. One whose record has been erased or taken back is left out."""
    found = ((records.get(db, id), times) for id, times in counts.most_common())
    return [Tally(consent.screened(record), times) for record, times in found if record]


def _stops_by_rule(db: Database, projects: Sequence[str], since: float) -> list[tuple[Record, Stopped]]:
    by_rule: dict[str, Stopped] = {}
    for project in projects:
        by_rule |= {rule.id: Stopped() for rule in records.current(db, project, "rule") if rule.check}
    latest: dict[str, str] = {}
    for rule_id, at, outcome in stops.listed(db, projects, since):
        if rule_id not in latest:
            latest[rule_id] = _latest_id(db, rule_id)
        did = by_rule.setdefault(latest[rule_id], Stopped())
        if outcome == "stopped":
            did.stopped += 1
        elif outcome == "asked":
            did.asked += 1
        else:
            did.overruled_at.append(at)
    found = [(consent.screened(rule), did) for id, did in by_rule.items() if (rule := records.get(db, id))]
    return sorted(found, key=lambda pair: -pair[1].stopped)
