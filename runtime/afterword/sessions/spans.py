"""When a capture is offered. Pure: a session and what just happened go in, and the session comes out.

counting --enough activity, agent stops--> offered --the save commits--> saved
                                              |
                     missed: offered once more at a later stop; missed again: dropped

Where a mod can fork the conversation, the first offer goes to a fork. The second is always a quiet turn, so a mod that
fails loses nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.config import Capture
from afterword.sessions.state import Session, Span

WEIGHTS = {"edit": 3, "prompt": 2, "other": 1}
FORK_SECONDS = 120  # for one request
_FORK_LOST_SECONDS = 2 * FORK_SECONDS + 60
_UNCLAIMED_SECONDS = 30
_CACHED_WEIGHT, _OUTPUT_WEIGHT = 0.1, 5
_UNPACED = 8  # captures a day, or a third of the cap, may come as close together as the work calls for


class Stop(NamedTuple):
    """What is known when the agent stops."""

    now: float
    continued: bool = False  # a hook had already continued this turn
    planning: bool = False
    waiting: bool = False  # the reply ends in a question, or background tasks are running
    offers_today: int = 0
    latest_offer_at: float | None = None  # in any session
    seconds_left_today: float = 0.0
    rate_limited_at: float | None = None


def lapse(session: Session, span: Span, *, excused: bool) -> tuple[Session, Span]:
    """Close an offer whose turn ended with no save. It is `excused` if a rate limit or another hook took the turn."""
    if span.kind == "idle" and not excused:  # nothing was due yet, so there is no retry
        return session, span._replace(status="missed")
    if span.kind not in ("auto", "background"):
        return session, span._replace(status="withdrawn")
    if excused:
        return session._replace(last_offer_at=None), span._replace(status="withdrawn")
    if not session.retry:
        return session._replace(retry=True), span._replace(status="missed")
    dropped = session._replace(retry=False, offered_upto=max(session.offered_upto, span.upto))
    return dropped, span._replace(status="dropped")


def consider(session: Session, stop: Stop, limits: Capture) -> tuple[Session, bool]:
    """Decide whether this stop gets an offer."""
    if not _may_capture(session, stop, limits) or stop.continued or stop.planning:
        return session, False
    has_enough = session.activity - session.offered_upto >= limits.threshold
    is_too_soon = within(session.last_offer_at, limits.min_gap_seconds, stop.now)
    if not session.retry and (is_too_soon or not has_enough):
        return session, False
    if stop.waiting and session.deferrals < limits.max_deferrals:
        return session._replace(deferrals=session.deferrals + 1), False
    return session._replace(deferrals=0, last_offer_at=stop.now), True


def consider_idle(session: Session, stop: Stop, limits: Capture) -> tuple[Session, bool]:
    """Decide whether a session that has gone quiet gets a capture: one, if the person has spoken since the last."""
    covered_at = session.saved_at if session.covered_at is None else session.covered_at
    has_spoken = session.prompted_at > max(covered_at, session.last_offer_at or 0)
    if not (has_spoken and limits.background and _may_capture(session, stop, limits)):
        return session, False
    return session._replace(deferrals=0, last_offer_at=stop.now), True


def _may_capture(session: Session, stop: Stop, limits: Capture) -> bool:
    if not limits.enabled or session.headless or session.is_paused or stop.offers_today >= limits.daily_cap:
        return False
    if not session.retry and _is_ahead_of_pace(stop, limits):
        return False
    return not within(stop.rate_limited_at, limits.rate_limit_pause_seconds, stop.now)


def _is_ahead_of_pace(stop: Stop, limits: Capture) -> bool:
    """Spread a busy day's remaining captures until midnight, or its morning would leave none for its afternoon."""
    if stop.offers_today < max(_UNPACED, limits.daily_cap // 3):
        return False
    spacing = stop.seconds_left_today / (limits.daily_cap - stop.offers_today)
    return within(stop.latest_offer_at, spacing, stop.now)


def cost(input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
    """Give a cost in input tokens. Cached and output tokens are weighed as the price list does."""
    return input_tokens + _CACHED_WEIGHT * cached_tokens + _OUTPUT_WEIGHT * output_tokens


def can_afford_fork(session: Session, earlier: Iterable[Span], limits: Capture) -> bool:
    """Say whether a session may start a fork. Its cost is not known beforehand, so the last one can overshoot."""
    spent = sum(cost(span.input_tokens, span.cached_tokens, span.output_tokens) for span in earlier if span.is_fork)
    return 100 * spent <= limits.background_percent * session.cost


def is_lost(session: Session, fork: Span, now: float) -> bool:
    """Say whether a mod has had its time to fetch a span, or to answer for it."""
    return not within(fork.offered_at, _FORK_LOST_SECONDS if session.forked == fork.token else _UNCLAIMED_SECONDS, now)


def saved(session: Session, upto: int, at: float, transcript_offset: int) -> Session:
    """Move the markers. A late save of an old span never moves them back."""
    return session._replace(
        offered_upto=max(session.offered_upto, upto),
        saved_upto=max(session.saved_upto, upto),
        saved_at=max(session.saved_at, at),
        saved_offset=max(session.saved_offset, transcript_offset),
        retry=False,
        deferrals=0,
    )


def within(start: float | None, seconds: float, now: float) -> bool:
    """Say whether a period is running. A clock that has jumped back past its start ends it, so that nothing sticks."""
    return start is not None and start <= now < start + seconds
