"""When a capture is offered. Pure: a session and what just happened go in, and the session comes out.

counting --enough activity, agent stops--> offered --the save commits--> saved
                                              |
                     missed: offered once more at a later stop; missed again: dropped
"""

from typing import NamedTuple

from afterword.config import Capture
from afterword.sessions.state import Session, Span

WEIGHTS = {"edit": 3, "prompt": 2, "other": 1}


class Stop(NamedTuple):
    """What is known when the agent stops."""

    now: float
    continued: bool = False  # a hook had already continued this turn
    planning: bool = False
    waiting: bool = False  # the reply ends in a question, or background tasks are running
    offers_today: int = 0
    rate_limited_at: float | None = None


def lapse(session: Session, span: Span, *, excused: bool) -> tuple[Session, Span]:
    """Close an offer whose turn ended with no save. It is `excused` if a rate limit or another hook took the turn."""
    if span.kind != "auto":
        return session, span._replace(status="withdrawn")
    if excused:
        return session._replace(last_offer_at=None), span._replace(status="withdrawn")
    if not session.retry:
        return session._replace(retry=True), span._replace(status="missed")
    dropped = session._replace(retry=False, offered_upto=max(session.offered_upto, span.upto))
    return dropped, span._replace(status="dropped")


def consider(session: Session, stop: Stop, limits: Capture) -> tuple[Session, bool]:
    """Decide whether this stop gets an offer."""
    if not limits.enabled or session.headless or session.is_paused or stop.continued or stop.planning:
        return session, False
    if stop.offers_today >= limits.daily_cap or within(stop.rate_limited_at, limits.rate_limit_pause_seconds, stop.now):
        return session, False
    has_enough = session.activity - session.offered_upto >= limits.threshold
    is_too_soon = within(session.last_offer_at, limits.min_gap_seconds, stop.now)
    if not session.retry and (is_too_soon or not has_enough):
        return session, False
    if stop.waiting and session.deferrals < limits.max_deferrals:
        return session._replace(deferrals=session.deferrals + 1), False
    return session._replace(deferrals=0, last_offer_at=stop.now), True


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
