"""What Afterword does at each event, whichever the host.

Imports that only some events need are made where they are needed, because a hook is a new process each time.
"""

import os
from collections.abc import Callable

from afterword.hosts.events import Answer, Event, Host
from afterword.hosts.moment import Moment
from afterword.sessions import guard, tracker
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.store import activity, records, sessions
from afterword.store.database import Database
from afterword.store.sessions import Session, Span


def handle(db: Database, host: Host, event: Event) -> Answer:
    moment, session = Moment(db, host, event), sessions.get(db, event.session)
    if session and session.awaits_lineage and os.path.exists(event.transcript):
        from afterword.hosts import starting

        starting.adopt_lineage(moment)
    return _HANDLERS[event.kind](moment)


def _start(moment: Moment) -> Answer:
    from afterword.hosts import starting

    return starting.start(moment)


def _subagent_start(moment: Moment) -> Answer:
    from afterword.hosts import starting

    return starting.start_subagent(moment)


def _command(moment: Moment) -> Answer:
    from afterword.hosts import commands

    return commands.run(moment)


def _prompt(moment: Moment) -> Answer:
    event, workspace = moment.event, moment.workspace
    if not event.typed:
        return Answer()
    is_ours = event.text.lstrip().startswith(("/afterword:", "/capture", "/save"))
    with moment.tracking() as tracked:
        tracked.set(guard="", previewing=False)
        if (span := tracked.span) and span.kind in ("manual", "save"):  # its turn was cut short by Esc
            tracked.lapse(excused=True)
            tracked.set(span="")
        if not tracked.session.is_paused and not is_ours:
            tracked.count("prompt")
            activity.note(moment.db, tracked.session, "prompt", event.text)
    session = tracked.session
    tracker.set_flag(workspace.home, session.id, "hush", False)
    if workspace.home.live(session.id, "unbriefed").exists():  # it started while the runtime was being set up
        tracker.set_flag(workspace.home, session.id, "unbriefed", False)
        return _start(Moment(moment.db, moment.host, event._replace(kind="start", name="startup")))
    if is_ours or not workspace.settings.recall.on_prompt:
        return Answer()
    from afterword.recall import unasked

    return Answer(context=unasked.on_prompt(workspace, session, event.text))


def _before_tool(moment: Moment) -> Answer:
    event, tool = moment.event, moment.event.tool
    with moment.tracking() as tracked:
        session, span = tracked.session, tracked.span
    verdict = guard.judge(session.guard, tool.role, subagent=bool(event.subagent))
    if verdict == "deny" and span and span.kind == "auto" and moment.host.continued_by_another(session, span):
        with moment.tracking() as tracked:
            tracked.lapse(excused=True)
            tracked.set(guard="")
        verdict = guard.judge("", tool.role, subagent=False)
    if verdict == "deny":
        return Answer(verdict="deny", reason=moment.say("notices/denied.md", guard=session.guard))
    if not tool.role.startswith("ours_"):
        return Answer(verdict=verdict)
    given = {name: value for name, value in tool.arguments.items() if name not in (SESSION_ARGUMENT, PROOF_ARGUMENT)}
    arguments = given | {SESSION_ARGUMENT: session.id}
    if verdict == "allow":
        return Answer(verdict="allow", arguments=arguments)

    from afterword.capture import review
    from afterword.errors import InvalidInput, NotFound
    from afterword.sessions import consent

    if not event.can_ask:
        return Answer(verdict="deny", reason=moment.say("notices/cannot-ask.md"))
    try:
        question = review.question(moment.workspace, tool.name, given) or ""
    except (InvalidInput, NotFound) as error:
        return Answer(verdict="deny", reason=str(error))
    proof = consent.issue(moment.db, tool.name, given)
    return Answer(verdict="ask", reason=question, arguments=arguments | {PROOF_ARGUMENT: proof})


def _after_tool(moment: Moment) -> Answer:
    event, tool, workspace = moment.event, moment.event.tool, moment.workspace
    if tool.role == "entry" or tool.role.startswith("ours_"):
        return Answer()
    paths = [workspace.checkout.relative(os.path.join(event.folder, file)) for file in tool.files]
    with moment.tracking() as tracked:
        session = tracked.session
        if not moment.host.counts_in_shell:
            tracked.count("edit" if tool.role == "edit" else "other")
        if not session.is_paused:
            for path in paths:
                activity.note(moment.db, session, "edit" if tool.role == "edit" else "read", path)
            if tool.role == "shell":
                activity.note(moment.db, session, "command", tool.command)
    if not paths or not workspace.settings.recall.on_file:
        return Answer()
    from afterword.recall import unasked

    return Answer(context=unasked.on_file(workspace, session, paths, event.subagent))


def _tool_failed(moment: Moment) -> Answer:
    event = moment.event
    with moment.tracking() as tracked:
        if not moment.host.counts_in_shell and not event.tool.role.startswith("ours_"):
            tracked.count("other")
    if event.tool.role != "shell" or not moment.workspace.settings.recall.on_failure:
        return Answer()
    from afterword.recall import unasked

    error = f"{event.tool.command[:300]}\n{event.text}"
    return Answer(context=unasked.on_failure(moment.workspace, tracked.session, error, event.subagent))


def _display(moment: Moment) -> Answer:
    is_capturing = moment.workspace.home.live(moment.event.session, "hush").exists()
    return Answer(hide=is_capturing and moment.event.text.strip() == ".")


def _stop(moment: Moment) -> Answer:
    event = moment.event
    metered = _meter(moment)
    excused = bool(metered and metered[1].status == "offered" and moment.host.continued_by_another(*metered))
    with moment.tracking() as tracked:
        session, earlier = tracked.session, tracked.span
        was_saving = session.previewing or bool(earlier and earlier.kind in ("manual", "save"))
        tracked.lapse(excused=excused)
        tracked.set(guard="", previewing=False, announced=session.span)
        if not event.continued:
            tracked.set(span="")
        span = tracked.consider(
            continued=event.continued or was_saving,
            planning=event.planning,
            waiting=event.busy or event.text.rstrip(" \n*_`\"')”").endswith(("?", "？")),
        )
    if span:
        tracker.set_flag(moment.workspace.home, session.id, "hush", True)
    is_news = earlier and earlier.is_quiet and earlier.changeset and earlier.token != session.announced
    return Answer(offer=span.token if span else "", notice=_announcement(moment, session.span) if is_news else "")


def _meter(moment: Moment) -> tuple[Session, Span] | None:
    """Record what the latest capture cost. The transcript lags, so this runs at its stop and again after it."""
    session = sessions.get(moment.db, moment.event.session)
    span = sessions.span(moment.db, session.span) if session and session.span else None
    if not session or not span or span.kind != "auto" or span.status == "withdrawn":
        return None
    sessions.set_usage(moment.db, span.token, *moment.host.usage(session, span))
    return session, span


def _announcement(moment: Moment, token: str) -> str:
    """The conflicts and proposals of a quiet capture. The code shows them, so they appear whatever the model says."""
    db, project = moment.db, moment.workspace.project
    conflicts = [record for record in records.current(db, project, "conflict") if record.origin.get("span") == token]
    waiting = records.waiting(db, moment.workspace.scopes)
    parts = [moment.say("notices/conflicts.md", conflicts=conflicts[::-1])] if conflicts else []
    if any(record.origin.get("span") == token for record in waiting):
        parts.append(moment.say("notices/waiting.md", waiting=waiting))
    return "\n".join(parts)


def _stop_failed(moment: Moment) -> Answer:
    is_rate_limit = moment.event.name == "rate_limit"
    with moment.tracking() as tracked:
        tracked.lapse(excused=is_rate_limit)
        tracked.set(guard="", previewing=False)
        if is_rate_limit:
            tracker.note_rate_limit(moment.db, moment.host.name)
    return Answer()


def _before_compact(moment: Moment) -> Answer:
    from afterword.hosts import leftovers

    with moment.tracking() as tracked:
        session = tracked.session
    leftovers.keep_digest(moment.workspace, moment.host, session)
    return Answer()


def _end(moment: Moment) -> Answer:
    _meter(moment)
    with moment.tracking() as tracked:
        span = tracked.end()
    tracker.set_flag(moment.workspace.home, tracked.session.id, "hush", False)
    if span:
        from afterword.hosts import leftovers

        leftovers.hand_over(moment.workspace, span)
    return Answer()


_HANDLERS: dict[str, Callable[[Moment], Answer]] = {
    "start": _start,
    "prompt": _prompt,
    "command": _command,
    "before_tool": _before_tool,
    "after_tool": _after_tool,
    "tool_failed": _tool_failed,
    "display": _display,
    "stop": _stop,
    "stop_failed": _stop_failed,
    "subagent_start": _subagent_start,
    "before_compact": _before_compact,
    "end": _end,
}
