"""A prompt: logging it, and giving the model what memory has for it."""

from afterword.hooks.context import HookContext
from afterword.hooks.events import REMINDER_MARK, Answer, lines, paragraphs
from afterword.recall import reminders, standing, unasked
from afterword.scope import location
from afterword.sessions import prompts, state
from afterword.sessions.state import Session
from afterword.sessions.tracker import Tracker
from afterword.store import news

_MOST_BRANCH_CHANGES = 50


def prompt(hook: HookContext) -> Answer:
    """Log a prompt, and give the model what memory has for it."""
    event = hook.event
    if REMINDER_MARK in event.text and hook.has_flag("reminded"):
        return Answer()
    if hook.has_flag("unchecked"):  # the session may have moved to another project
        from afterword.store import check_flags

        check_flags.settle(hook.db, event.session, hook.workspace.project)
    if not event.typed:
        session = state.get(hook.db, event.session)
        if session and session.was_ended_at_save:
            with hook.tracking() as tracked:
                tracked.set(guard="")
        return Answer()
    hook.set_flag("reminded", False)  # an interrupted turn may have had no stop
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
    return Answer(context=paragraphs(*context), notice=lines(arrived.notice, _synced(hook)))


def _synced(hook: HookContext) -> str:
    if not news.is_waiting(hook.db, hook.workspace.scopes):
        return ""
    from afterword.hooks import notices

    return notices.synced(hook)


def _arrivals(hook: HookContext, session: Session) -> Answer:
    """Tell what a sync or a review has changed since the session was last told."""
    arrived_at = news.last_arrival(hook.db)
    if arrived_at <= max(session.synced_at, session.started_at):
        return Answer()
    from afterword.hooks import notices
    from afterword.recall import arrivals

    with hook.tracking() as tracked:
        tracked.set(synced_at=arrived_at)
    context = arrivals.since_briefing(hook.workspace, session, hook.host.context_cap)
    return Answer(context=context, notice=notices.corrections(hook))
