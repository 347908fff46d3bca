"""The events of one turn: the prompt, the agent's replies, and the stop at which a capture may be offered."""

from afterword.hooks import notices
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, lines, paragraphs
from afterword.sessions import prompts, state
from afterword.sessions.state import Session, Span
from afterword.sessions.tracker import Tracker
from afterword.store import news

_MOST_BRANCH_CHANGES = 50


def prompt(hook: HookContext) -> Answer:
    """Log a prompt, and give the model what memory has for it."""
    event = hook.event
    if not event.typed:
        session = state.get(hook.db, event.session)
        if session and session.was_ended_at_save:
            with hook.tracking() as tracked:
                tracked.set(guard="")
        return Answer()
    from afterword.scope import location

    is_ours = prompts.is_ours(prompts.as_typed(event.text))
    words = prompts.own_words(event.text, prompts.templates_of(hook.host.name))
    branch = "" if is_ours else location.branch(hook.workspace)
    with hook.tracking() as tracked:
        previous_prompt_at = tracked.session.prompted_at
        was_capturing = _is_in_quiet_capture(tracked)
        _close_previous_turn(tracked)
        if not (is_ours or event.automatic or _may_be_paused(tracked)):
            _log_prompt(tracked, words, branch)
    hook.set_flag("hush", False)
    if hook.has_flag("unbriefed"):  # it started while the runtime was being set up
        from afterword.hooks import starting

        hook.set_flag("unbriefed", False)
        as_start = event._replace(kind="start", name="startup")
        return starting.start(HookContext(hook.db, hook.host, as_start, hook.workspace.environment))
    if is_ours:
        return Answer()
    interrupted = hook.say("notices/interrupted.md") if was_capturing else ""
    recalled = _recall(hook, tracked.session, words, previous_prompt_at)
    return recalled._replace(context=paragraphs(interrupted, recalled.context))


def _is_in_quiet_capture(tracked: Tracker) -> bool:
    if tracked.session.guard != "capture" or tracked.session.was_ended_at_save:
        return False
    span = tracked.span
    return span is not None and span.is_quiet


def _close_previous_turn(tracked: Tracker) -> None:
    tracked.lower_guard()
    span = tracked.span
    if span and span.was_asked_for:  # its turn was cut short by Esc
        tracked.lapse(excused=True)
        tracked.set(span="")


def _may_be_paused(tracked: Tracker) -> bool:
    """Say whether a session is paused, or is a fork that does not know its parent yet while some session is."""
    session = tracked.session
    if session.is_paused:
        return True
    return session.awaits_lineage and any(other.is_paused for other in state.latest(tracked.db, session.project, 20))


def _log_prompt(tracked: Tracker, words: str, branch: str) -> None:
    tracked.count("prompt")
    tracked.log("prompt", words)
    tracked.set(prompted_at=tracked.now)
    if branch != tracked.session.latest_branch:
        tracked.set(branches=[*tracked.session.branches[-_MOST_BRANCH_CHANGES:], (tracked.now, branch)])


def _recall(hook: HookContext, session: Session, words: str, previous_prompt_at: float) -> Answer:
    from afterword.recall import reminders, standing, unasked

    workspace = hook.workspace
    hook.refresh("search")
    arrived = _arrivals(hook, session)
    context = [arrived.context, standing.changes(workspace, session)]
    task = words or prompts.approved_plan(hook.event.text)
    if task and workspace.settings.recall.on_prompt:
        context.append(unasked.on_prompt(workspace, session, task))
        context.append(reminders.of_weighed_options(workspace, session, task))
    if not (session.is_paused or hook.event.automatic):
        context.append(reminders.to_settle(workspace, session, words, previous_prompt_at))
    return Answer(context=paragraphs(*context), notice=lines(arrived.notice, notices.synced(hook)))


def _arrivals(hook: HookContext, session: Session) -> Answer:
    """Tell what a sync or a review has changed since the session was last told."""
    arrived_at = news.last_arrival(hook.db)
    if arrived_at <= max(session.synced_at, session.started_at):
        return Answer()
    from afterword.recall import arrivals

    with hook.tracking() as tracked:
        tracked.set(synced_at=arrived_at)
    context = arrivals.since_briefing(hook.workspace, session, hook.host.context_cap)
    return Answer(context=context, notice=notices.corrections(hook))


def display(hook: HookContext) -> Answer:
    """Hide the full stop with which a quiet capture ends."""
    return Answer(hide=hook.has_flag("hush") and hook.event.text.strip() == ".")


def reply(hook: HookContext) -> Answer:
    """Log a reply, and flag a question for a host whose stop comes without the reply."""
    with hook.tracking() as tracked:
        tracked.log("answer", hook.event.text)
    hook.set_flag("asking", _is_question(hook.event.text))
    return Answer()


def _is_question(reply: str) -> bool:
    return reply.rstrip(" \n*_`\"')”").endswith(("?", "？"))


def stop(hook: HookContext) -> Answer:
    """Close the turn, offer a capture if one is due, and show the person what they have not seen."""
    event = hook.event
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
    is_news = earlier and earlier.kind == "auto" and earlier.changeset and earlier.token != before.announced
    saved = notices.kept(hook, earlier) if earlier and is_news else ""
    return Answer(offer=offer.token if offer else "", notice=lines(saved, notices.after_a_turn(hook, before, earlier)))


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
    return Answer(ending=lines(notices.kept(hook, span), notices.after_a_turn(hook, session, span)))


def meter_capture(hook: HookContext) -> tuple[Session, Span] | None:
    """Record what the latest quiet capture cost, and return it with its session.

    The transcript lags, so this runs at the capture's stop and again after it.
    """
    session = state.get(hook.db, hook.event.session)
    span = state.latest_offer(hook.db, session) if session else None
    if not session or not span or span.kind != "auto" or span.status == "withdrawn":
        return None
    state.set_usage(hook.db, span.token, *hook.host.usage(session, span))
    return session, span


def stop_failed(hook: HookContext) -> Answer:
    """Close a turn in which the model's call failed."""
    is_rate_limit = hook.event.name == "rate_limit"
    with hook.tracking() as tracked:
        tracked.lapse(excused=is_rate_limit)
        tracked.lower_guard()
        if is_rate_limit:
            state.note_rate_limit(hook.db, hook.host.name)
    return Answer()
