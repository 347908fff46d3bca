"""Whether memory helps: how often the person repeated themselves, what rules stopped, and which notes were used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

from afterword import clock
from afterword.sessions import consent, stops
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record, marks
from afterword.write import preferences, repeats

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


def of(db: Database, projects: Sequence[str], day_count: int) -> Effects:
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
        _rules(db, projects, since),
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


def _rules(db: Database, projects: Sequence[str], since: float) -> list[tuple[Record, Stopped]]:
    by_rule: dict[str, Stopped] = {}
    for project in projects:
        by_rule |= {rule.id: Stopped() for rule in records.current(db, project, "rule") if rule.check}
    latest: dict[str, str] = {}
    logged = (stop for project in projects for stop in stops.listed(db, project) if stop.at >= since)
    for stop in sorted(logged, key=lambda stop: stop.at):
        if stop.rule not in latest:
            latest[stop.rule] = _latest_id(db, stop.rule)
        did = by_rule.setdefault(latest[stop.rule], Stopped())
        if stop.outcome == "stopped":
            did.stopped += 1
        elif stop.outcome == "asked":
            did.asked += 1
        else:
            did.overruled_at.append(stop.at)
    found = [(consent.screened(rule), did) for id, did in by_rule.items() if (rule := records.get(db, id))]
    return sorted(found, key=lambda pair: -pair[1].stopped)
