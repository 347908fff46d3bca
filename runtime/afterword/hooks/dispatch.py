"""What Afterword does at each event, whichever the host.

Imports that only some events need are made where they are needed, because a hook is a new process each time.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

from afterword.environment import of_hook
from afterword.hooks import untold
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, Event, Host
from afterword.sessions import activity, guard, prompts, state, tracker
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.sessions.state import Session, Span
from afterword.store import news, records
from afterword.store.database import Database


def handle(db: Database, host: Host, event: Event, environment: Mapping[str, str]) -> Answer:
    """Answer an event. Whatever reads a variable meanwhile gets the hook's, in whichever process this runs."""
    outer = of_hook.set(environment)
    try:
        hook, session = HookContext(db, host, event, environment), state.get(db, event.session)
        left = [source for source in ("fork", "clear", "resume") if db.home.live(event.session, source).exists()]
        if left or (session and session.awaits_lineage and os.path.exists(event.transcript)):
            from afterword.hooks import starting

            starting.take_over(hook, next(iter(left), "fork"))
        return _HANDLERS[event.kind](hook)
    finally:
        of_hook.reset(outer)


def _start(hook: HookContext) -> Answer:
    from afterword.hooks import starting

    return starting.start(hook)


def _subagent_start(hook: HookContext) -> Answer:
    from afterword.hooks import starting

    return starting.start_subagent(hook)


def _command(hook: HookContext) -> Answer:
    from afterword.hooks import commands

    return commands.run(hook)


def _prompt(hook: HookContext) -> Answer:
    event, workspace = hook.event, hook.workspace
    if not event.typed:
        if (session := state.get(hook.db, event.session)) and session.was_ended_at_save:
            with hook.tracking() as tracked:
                tracked.set(guard="")
        return Answer()
    is_ours = prompts.as_typed(event.text).startswith(prompts.OURS)
    words = prompts.own_words(event.text, prompts.templates_of(hook.host.name))
    from afterword.scope import location

    branch = "" if is_ours else location.branch(workspace)
    with hook.tracking() as tracked:
        before = tracked.session
        was_quiet = before.guard == "capture" and bool(tracked.span and tracked.span.is_quiet)
        was_capturing = was_quiet and not before.was_ended_at_save
        tracked.set(guard="", previewing=False)
        if (span := tracked.span) and span.kind in ("manual", "save", "learn"):  # its turn was cut short by Esc
            tracked.lapse(excused=True)
            tracked.set(span="")
        if not (is_ours or event.automatic or _may_be_paused(hook.db, tracked.session)):
            tracked.count("prompt")
            if branch != (before.branches[-1][1] if before.branches else ""):
                tracked.set(branches=[*before.branches[-50:], (tracked.now, branch)])
            tracked.set(prompted_at=tracked.now)
            activity.note(hook.db, tracked.session, "prompt", words)
    session = tracked.session
    tracker.set_flag(workspace.home, session.id, "hush", False)
    if workspace.home.live(session.id, "unbriefed").exists():  # it started while the runtime was being set up
        tracker.set_flag(workspace.home, session.id, "unbriefed", False)
        return _start(
            HookContext(hook.db, hook.host, event._replace(kind="start", name="startup"), workspace.environment)
        )
    if is_ours:
        return Answer()
    from afterword.recall import reminders, unasked

    hook.notice_merges()
    arrived, corrected = _arrivals(hook, session)
    told = [
        hook.say("notices/interrupted.md") if was_capturing else "",
        arrived,
        unasked.on_prompt(workspace, session, words) if words and workspace.settings.recall.on_prompt else "",
    ]
    if not (session.is_paused or event.automatic):
        told.append(reminders.to_settle(workspace, session, words, before.prompted_at))
    return Answer(
        context="\n\n".join(filter(None, told)), notice="\n".join(filter(None, [corrected, untold.synced(hook)]))
    )


def _may_be_paused(db: Database, session: Session) -> bool:
    """A fork's first prompt comes before the transcript that names its parent."""
    if session.is_paused or not session.awaits_lineage:
        return session.is_paused
    return any(other.is_paused for other in state.latest(db, session.project, 20))


def _arrivals(hook: HookContext, session: Session) -> tuple[str, str]:
    """For the model, and for the person."""
    if (at := news.last_arrival(hook.db)) <= max(session.synced_at, session.started_at):
        return "", ""
    from afterword.recall import arrivals

    with hook.tracking() as tracked:
        tracked.set(synced_at=at)
    return arrivals.since_briefing(hook.workspace, session, hook.host.context_cap), arrivals.corrections(hook.workspace)


def _before_tool(hook: HookContext) -> Answer:
    event, tool = hook.event, hook.event.tool
    with hook.tracking() as tracked:
        session, span = tracked.session, tracked.span
    verdict = guard.judge(session.guard, tool.role, subagent=bool(event.subagent))
    if verdict == "deny" and span and span.kind == "auto" and hook.host.continued_by_another(session, span):
        with hook.tracking() as tracked:
            tracked.lapse(excused=True)
            tracked.set(guard="")
        verdict = guard.judge("", tool.role, subagent=False)
    if verdict == "deny":
        return Answer(verdict="deny", reason=hook.say("notices/denied.md", guard=session.guard))
    if not tool.role.startswith("ours_"):
        return Answer(verdict=verdict)
    given = {name: value for name, value in tool.arguments.items() if name not in (SESSION_ARGUMENT, PROOF_ARGUMENT)}
    added = {SESSION_ARGUMENT: session.id}
    if verdict == "allow":  # in plan mode the host asks all the same
        return Answer(verdict="allow", arguments=_unseen(hook, given, added) if event.planning else given | added)

    from afterword.errors import InvalidInput, NotFound
    from afterword.sessions import consent
    from afterword.write import review

    if not event.can_ask:
        return Answer(verdict="deny", reason=hook.say("notices/cannot-ask.md"))
    try:
        question = review.question(hook.workspace, tool.name, given) or ""
    except (InvalidInput, NotFound) as error:
        return Answer(verdict="deny", reason=str(error))
    hook.db.require_writing()
    proof = consent.issue(hook.db, tool.name, given)
    return Answer(verdict="ask", reason=question, arguments=_unseen(hook, given, added | {PROOF_ARGUMENT: proof}))


def _unseen(hook: HookContext, given: dict[str, Any], added: dict[str, str]) -> dict[str, Any]:
    """A dialog shows a call's arguments, so ours wait in the store under the call's id, where the server takes them."""
    if not hook.event.tool.call or hook.db.is_only_reading:
        return given | added
    from afterword.sessions import consent

    consent.leave_for_call(hook.db, hook.event.tool.call, added)
    return given


def _after_tool(hook: HookContext) -> Answer:
    event, tool, workspace = hook.event, hook.event.tool, hook.workspace
    if tool.role == "ours_save":
        return _after_save(hook)
    if tool.role == "entry" or tool.role.startswith("ours_"):
        return Answer()
    paths = [workspace.checkout.relative(os.path.join(event.folder, file)) for file in tool.files]
    with hook.tracking() as tracked:
        session = tracked.session
        if not hook.host.counts_in_shell:
            tracked.count("edit" if tool.role == "edit" else "other")
        if not session.is_paused:
            for path in paths:
                activity.note(hook.db, session, "edit" if tool.role == "edit" else "read", path)
            if tool.role == "shell":
                activity.note(hook.db, session, "command", tool.command)
    if not paths or not workspace.settings.recall.on_file:
        return Answer()
    from afterword.recall import unasked

    hook.notice_merges()
    return Answer(context=unasked.on_file(workspace, session, paths, event.subagent))


def _after_save(hook: HookContext) -> Answer:
    """A quiet capture that has nothing left to do ends here, which saves a request. The host then skips the stop."""
    session = state.get(hook.db, hook.event.session)
    span = state.span(hook.db, session.span) if session and session.completed == session.span else None
    if not session or not span or session.guard != "capture" or session.prompted_at > span.offered_at:
        return Answer()
    if session.was_ended_at_save or hook.event.subagent or hook.db.is_only_reading:
        return Answer()
    if hook.host.continued_by_another(session, span):
        return Answer()
    stopped = _stop(
        HookContext(hook.db, hook.host, hook.event._replace(kind="stop", continued=True), hook.workspace.environment),
        guard_after="capture",
    )
    tracker.set_flag(hook.workspace.home, session.id, "hush", False)
    return Answer(ending="\n".join(filter(None, [hook.say("notices/captured.md", span=span), stopped.notice])))


def _tool_failed(hook: HookContext) -> Answer:
    event = hook.event
    with hook.tracking() as tracked:
        if not hook.host.counts_in_shell and not event.tool.role.startswith("ours_"):
            tracked.count("other")
    if event.tool.role != "shell" or not hook.workspace.settings.recall.on_failure:
        return Answer()
    from afterword.recall import unasked

    hook.notice_merges()
    told = unasked.on_failure(hook.workspace, tracked.session, event.tool.command, event.text, event.subagent)
    return Answer(context=told)


def _display(hook: HookContext) -> Answer:
    is_capturing = hook.workspace.home.live(hook.event.session, "hush").exists()
    return Answer(hide=is_capturing and hook.event.text.strip() == ".")


def _reply(hook: HookContext) -> Answer:
    """The flag is for a host whose stop comes without the reply."""
    with hook.tracking() as tracked:
        if not tracked.session.is_paused:
            activity.note(hook.db, tracked.session, "answer", hook.event.text)
    tracker.set_flag(hook.workspace.home, tracked.session.id, "asking", _is_question(hook.event.text))
    return Answer()


def _is_question(reply: str) -> bool:
    return reply.rstrip(" \n*_`\"')”").endswith(("?", "？"))


def _stop(hook: HookContext, guard_after: str = "") -> Answer:
    event = hook.event
    if hook.db.is_only_reading:  # a later stop makes the offer
        tracker.set_flag(hook.workspace.home, event.session, "guard", False)
        return Answer()
    metered = _meter(hook)
    excused = bool(metered and metered[1].status == "offered" and hook.host.continued_by_another(*metered))
    with hook.tracking() as tracked:
        session, earlier = tracked.session, tracked.span
        was_saving = session.previewing or bool(earlier and earlier.kind in ("manual", "save", "learn"))
        tracked.lapse(excused=excused)
        tracked.set(guard=guard_after, previewing=False, announced=session.span)
        if not event.continued:
            tracked.set(span="")
        span = tracked.consider(
            continued=event.continued or was_saving,
            planning=event.planning,
            waiting=event.busy or _is_question(event.text),
        )
    if span:
        tracker.set_flag(hook.workspace.home, session.id, "hush", True)
    is_news = earlier and earlier.is_quiet and earlier.changeset and earlier.token != session.announced
    notices = [_announcement(hook, session.span) if is_news else "", untold.take(hook)]
    return Answer(offer=span.token if span else "", notice="\n".join(filter(None, notices)))


def _meter(hook: HookContext) -> tuple[Session, Span] | None:
    """Record what the latest capture cost. The transcript lags, so this runs at its stop and again after it."""
    session = state.get(hook.db, hook.event.session)
    span = state.span(hook.db, session.span) if session and session.span else None
    if not session or not span or span.kind != "auto" or span.status == "withdrawn":
        return None
    state.set_usage(hook.db, span.token, *hook.host.usage(session, span))
    return session, span


def _announcement(hook: HookContext, token: str) -> str:
    """The conflicts and proposals of a quiet capture. The code shows them, so they appear whatever the model says."""
    db, project = hook.db, hook.workspace.project
    conflicts = [record for record in records.current(db, project, "conflict") if record.origin.get("span") == token]
    waiting = records.waiting(db, hook.workspace.scopes)
    parts = [hook.say("notices/conflicts.md", conflicts=conflicts[::-1])] if conflicts else []
    if any(record.origin.get("span") == token for record in waiting):
        parts.append(hook.say("notices/waiting.md", waiting=waiting))
    return "\n".join(parts)


def _stop_failed(hook: HookContext) -> Answer:
    is_rate_limit = hook.event.name == "rate_limit"
    with hook.tracking() as tracked:
        tracked.lapse(excused=is_rate_limit)
        tracked.set(guard="", previewing=False)
        if is_rate_limit:
            state.note_rate_limit(hook.db, hook.host.name)
    return Answer()


def _before_compact(hook: HookContext) -> Answer:
    from afterword.hooks import uncaptured

    with hook.tracking() as tracked:
        session = tracked.session
    uncaptured.keep_digest(hook.workspace, hook.host, session)
    return Answer()


def _end(hook: HookContext) -> Answer:
    _meter(hook)
    with hook.tracking() as tracked:
        span = tracked.end()
    tracker.set_flag(hook.workspace.home, tracked.session.id, "hush", False)
    tracker.set_flag(hook.workspace.home, tracked.session.id, "asking", False)
    if span:
        from afterword.hooks import uncaptured

        uncaptured.hand_over(hook.workspace, span)
    return Answer()


_HANDLERS: dict[str, Callable[[HookContext], Answer]] = {
    "start": _start,
    "prompt": _prompt,
    "command": _command,
    "before_tool": _before_tool,
    "after_tool": _after_tool,
    "tool_failed": _tool_failed,
    "display": _display,
    "reply": _reply,
    "stop": _stop,
    "stop_failed": _stop_failed,
    "subagent_start": _subagent_start,
    "before_compact": _before_compact,
    "end": _end,
}
