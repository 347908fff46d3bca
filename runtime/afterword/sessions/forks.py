"""What background captures cost, beside what their sessions cost.

A cost is in input tokens. Cached and output tokens are weighed as the price list does.
"""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.sessions import state
from afterword.sessions.state import Session
from afterword.store import marks
from afterword.store.database import Database

_CACHED_WEIGHT, _OUTPUT_WEIGHT = 0.1, 5


class Spending(NamedTuple):
    captures: int
    cost: float
    sessions_cost: float

    @property
    def percent(self) -> int:
        return round(100 * self.cost / self.sessions_cost) if self.sessions_cost else 0


def cost(input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
    return input_tokens + _CACHED_WEIGHT * cached_tokens + _OUTPUT_WEIGHT * output_tokens


def is_within_budget(db: Database, session: Session, percent: int) -> bool:
    """Say whether a session may start another. Its cost is not known beforehand, so the last one can overshoot."""
    forks = [span for span in state.spans_of(db, session.id) if span.is_fork]
    spent = sum(cost(span.input_tokens, span.cached_tokens, span.output_tokens) for span in forks)
    return 100 * spent <= percent * session.cost


def spending(db: Database, projects: Sequence[str], since: float) -> Spending:
    """Sum over the projects' sessions that have been active since a time."""
    sessions = f"FROM sessions WHERE project IN ({marks(projects)}) AND seen_at >= ?"
    sql = f"""SELECT count(*), total(input_tokens), total(cached_tokens), total(output_tokens) FROM spans
              WHERE kind IN ('background', 'idle') AND input_tokens + cached_tokens > 0
              AND session IN (SELECT id {sessions})"""
    ((captures, *tokens),) = db.rows(sql, [*projects, since])
    return Spending(captures, cost(*tokens), db.value(f"SELECT total(cost) {sessions}", [*projects, since]))
