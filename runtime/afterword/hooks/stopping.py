"""How a turn ends: the agent's replies, the stop at which a capture may be offered, and the session's end."""

from contextlib import suppress

from afterword.errors import StoreError
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, lines
from afterword.sessions import state, stops
from afterword.sessions.state import Session, Span
from afterword.store import news


def answer(hook: HookContext) -> Answer:
    handlers = {"display": _display, "reply": _reply, "stop": _stop, "stop_failed": _stop_failed, "end": _end}
    return handlers[hook.event.kind](hook)


def _display(hook: HookContext) -> Answer:
    """Hide the full stop with which a quiet capture ends."""
    return Answer(hide=hook.has_flag("hush") and hook.event.text.strip() == ".")


def _reply(hook: HookContext) -> Answer:
    """Log a reply, and flag a question for a host whose stop comes without the reply."""
    with hook.tracking() as tracked:
        tracked.log("answer", hook.event.text)
    hook.set_flag("asking", _is_question(hook.event.text))
    return Answer()


def _is_question(reply: str) -> bool:
    return reply.rstrip(" \n*_`\"')”").endswith(("?", "？"))


def _stop(hook: HookContext) -> Answer:
    """Close the turn, offer a capture if one is due, and show the person what they have not seen."""
    event, owed = hook.event, stops.owed(hook.db, hook.event.session)
    if hook.has_flag("reminded"):  # an agent is reminded once, and our own reminder is no reason to put a capture off
        hook.set_flag("reminded", False)
        stops.release(hook.db, event.session, owed)
        event = event._replace(continued=False)
    elif owed:
        from afterword.hooks import enforcing

        if reminder := enforcing.before_finishing(hook, owed):
            return reminder
    if not hook.can_write:  # a later stop makes the offer
        hook.set_flag("guard", False)
        return Answer()
    metered = meter_capture(hook)
    is_excused = False
    if metered:
        session, span = metered
        is_excused = span.status == "offered" and hook.host.continued_by_another(session, span)
    with hook.tracking() as tracked:
        before, earlier = tracked.session, tracked.span
        was_saving = before.previewing or (earlier is not None and earlier.was_asked_for)
        tracked.lapse(excused=is_excused)
        tracked.lower_guard()
        tracked.set(announced=before.span)
        if not event.continued:
            tracked.set(span="")
        offer = tracked.consider(
            continued=event.continued or was_saving,
            planning=event.planning or not event.has_tools,
            waiting=event.busy or _is_question(event.text),
            can_fork=event.forks,
        )
    if offer:
        hook.set_flag("hush", True)
    return Answer(offer=offer.token if offer else "", notice=_notices(hook, before, earlier))


def _notices(hook: HookContext, session: Session, span: Span | None) -> str:
    """Show what is new. Nothing can be, unless memory has changed since the last stop or a sync has left news."""
    is_unannounced = span and span.changeset and span.token != session.announced
    version = news.version(hook.db)
    if not (version != session.noticed or is_unannounced or news.is_waiting(hook.db, hook.workspace.scopes)):
        return ""
    from afterword.hooks import notices

    saved = notices.kept(hook, span) if span and is_unannounced and span.kind == "auto" else ""
    found = notices.after_a_turn(hook, session, span)
    with suppress(StoreError):  # the next stop then looks again
        state.note_noticed(hook.db, session.id, version)
    return lines(saved, found)


def end_at_save(hook: HookContext) -> Answer:
    """End a capture whose save left nothing to do, which spares a request. The host then skips the stop."""
    session = state.get(hook.db, hook.event.session)
    if not session or session.guard != "capture" or session.completed != session.span or session.was_ended_at_save:
        return Answer()
    span = state.latest_offer(hook.db, session)
    if not span or session.prompted_at > span.offered_at or hook.event.subagent or not hook.can_write:
        return Answer()
    if hook.host.continued_by_another(session, span):
        return Answer()
    meter_capture(hook)
    with hook.tracking() as tracked:
        tracked.lapse(excused=False)
        tracked.set(guard="capture", previewing=False, announced=span.token)
    hook.set_flag("hush", False)
    from afterword.hooks import notices

    return Answer(ending=lines(notices.kept(hook, span), notices.after_a_turn(hook, session, span)))


def meter_capture(hook: HookContext) -> tuple[Session, Span] | None:
    """Record what the latest quiet capture cost, and return it with its session.

    The transcript lags, so this runs at the capture's stop and again after it.
    """
    session = state.get(hook.db, hook.event.session)
    span = state.latest_offer(hook.db, session) if session else None
    if not session or not span or span.kind != "auto" or span.status == "withdrawn":
        return None
    if usage := hook.host.usage(session, span):
        state.set_usage(hook.db, span.token, *usage)
    return session, span


def _stop_failed(hook: HookContext) -> Answer:
    """Close a turn in which the model's call failed."""
    is_rate_limit = hook.event.name == "rate_limit"
    with hook.tracking() as tracked:
        tracked.lapse(excused=is_rate_limit)
        tracked.lower_guard()
        if is_rate_limit:
            state.note_rate_limit(hook.db, hook.host.name)
    return Answer()


def _end(hook: HookContext) -> Answer:
    """Close the session, and leave its uncaptured work to another process."""
    meter_capture(hook)
    for flag in ("unchecked", "reminded"):
        hook.set_flag(flag, False)
    with hook.tracking() as tracked:
        span = tracked.end()
    if span:
        from afterword.hooks import uncaptured

        uncaptured.hand_over(hook.workspace, span)
    return Answer()
