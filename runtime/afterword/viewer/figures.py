"""What memory holds, how it grew and what it cost."""

from collections import Counter
from dataclasses import asdict
from typing import Any, NamedTuple

from afterword.index import maintenance
from afterword.store import projects, records
from afterword.store.records import TIERS, USER
from afterword.sync import channels
from afterword.viewer import ledger
from afterword.viewer.ledger import Cost
from afterword.workspace import Workspace


class Overview(NamedTuple):
    days: list[str]  # earliest first, ending with today
    held: dict[str, Counter[str]]  # by tier, then by type
    growth: dict[str, list[int]]  # by tier, a count for each day
    costs: dict[str, Cost]  # by day
    total: Cost


def overview(workspace: Workspace, day_count: int) -> Overview:
    """For the project and the user's own scope together."""
    db, scopes, days = workspace.db, workspace.scopes, ledger.last_days(day_count)
    costs = ledger.costs(db, scopes, days)
    total = ledger.total(list(costs.values()))
    return Overview(days, ledger.holdings(db, scopes), ledger.growth(db, scopes, days), costs, total)


def status(workspace: Workspace, day_count: int, *, every_project: bool) -> dict[str, Any]:
    """What `afterword status --json` prints."""
    db, home = workspace.db, workspace.home
    scopes = (*(project.id for project in projects.every(db)), USER) if every_project else workspace.scopes
    held, costs = ledger.holdings(db, scopes), ledger.costs(db, scopes, ledger.last_days(day_count))
    return {
        "project": None if every_project else projects.get(db, workspace.project).name,
        "off": workspace.switch.off_by() or None,
        "home": str(home.path),
        "store_bytes": sum(file.stat().st_size for file in home.path.glob("memory.db*")),
        "search": maintenance.describe(workspace),
        "advice": f"{advice} To switch: {maintenance.SWITCH}" if (advice := maintenance.advice(workspace)) else None,
        "problem": home.problem() or None,
        "sync": channels.statuses(db),
        "records": {tier: dict(held[tier].most_common()) for tier in TIERS},
        "pending": dict(held["pending"]),
        "days": [{"day": day, **asdict(cost)} for day, cost in costs.items()],
        "total": asdict(ledger.total(list(costs.values()))),
    }


def is_empty(workspace: Workspace) -> bool:
    """Whether there is nothing for a search to find, in the project or in the user's own scope."""
    return not records.any_in(workspace.db, workspace.scopes)
