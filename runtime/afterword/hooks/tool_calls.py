"""The events around a tool call: the guard and the checks before it, and the log and recall after it."""

import os
from typing import Any

from afterword.errors import InvalidInput, NotFound
from afterword.hooks import enforcing
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, paragraphs
from afterword.scope import neighbours
from afterword.sessions import activity, guard, stops
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.sessions.state import Session
from afterword.switch import Switch


def answer(hook: HookContext) -> Answer:
    if hook.event.kind == "before_tool":
        verdict = _before(hook)
        return _for_a_subagent(hook) if verdict == Answer() and hook.host.tells_subagents_before_calls else verdict
    if hook.event.kind == "after_tool":
        return _after(hook)
    return _failed(hook)


def _before(hook: HookContext) -> Answer:
    """Apply the guard, then the checks. A call of one of our own tools is told whose it is, or put to the person."""
    event, tool = hook.event, hook.event.tool
    if not (tool.is_ours or tool.role == "entry" or hook.has_flag("guard")):
        return enforcing.before_an_act(hook)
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
    if not tool.is_ours:
        return enforcing.before_an_act(hook) if verdict == "pass" else Answer(verdict=verdict)
    given = {name: value for name, value in tool.arguments.items() if name not in (SESSION_ARGUMENT, PROOF_ARGUMENT)}
    if verdict != "allow":
        return _ask_the_person(hook, given)
    added = {SESSION_ARGUMENT: session.id}
    if event.planning:  # in plan mode the host asks all the same
        return Answer(verdict="allow", arguments=_arguments_for_a_dialog(hook, given, added))
    return Answer(verdict="allow", arguments=given | added)


def _for_a_subagent(hook: HookContext) -> Answer:
    """Add its facts to a new subagent's task, or give a subagent what memory has about the files of its call."""
    event, tool = hook.event, hook.event.tool
    if event.subagent and tool.files:
        session = hook.track()
        activity.pass_on(hook.db, session, hook.host.call_that_started(event), event.subagent)
        return Answer(context=_about_files(hook, session))
    task, settings = tool.arguments.get(tool.task), hook.workspace.settings.recall
    if not (isinstance(task, str) and tool.task and tool.call and settings.for_subagents and settings.on_prompt):
        return Answer()
    from afterword.recall import briefing, unasked

    at_its_start = briefing.for_a_subagent(hook.workspace, hook.host.context_cap).record_ids
    notes = unasked.on_prompt(hook.workspace, hook.track(), task, tool.call, known=at_its_start)
    return Answer(arguments={**tool.arguments, tool.task: paragraphs(task, notes)}) if notes else Answer()


def _ask_the_person(hook: HookContext, given: dict[str, Any]) -> Answer:
    from afterword.sessions import consent
    from afterword.write import review

    event = hook.event
    if not event.can_ask:
        return Answer(verdict="deny", reason=hook.say("notices/cannot-ask.md"))
    try:
        question = review.question(hook.workspace, event.tool.name, given) or ""
    except (InvalidInput, NotFound) as error:
        return Answer(verdict="deny", reason=str(error))
    hook.db.require_writing()
    added = {SESSION_ARGUMENT: event.session, PROOF_ARGUMENT: consent.issue(hook.db, event.tool.name, given)}
    return Answer(verdict="ask", reason=question, arguments=_arguments_for_a_dialog(hook, given, added))


def _arguments_for_a_dialog(hook: HookContext, given: dict[str, Any], added: dict[str, str]) -> dict[str, Any]:
    """Keep our arguments out of a dialog, which shows them all, if they can wait in the store for the server."""
    from afterword.sessions import consent

    call = hook.event.tool.call
    if call and consent.leave_for_call(hook.db, call, added):
        return given
    return given | added


def _after(hook: HookContext) -> Answer:
    """Log a call, and give the model what memory has about its files."""
    event, tool, workspace = hook.event, hook.event.tool, hook.workspace
    if tool.role == "ours_save":
        from afterword.hooks import stopping

        return stopping.end_at_save(hook)
    if tool.role == "entry" or tool.is_ours:
        return Answer()
    with hook.tracking() as tracked:
        if not hook.host.counts_in_shell:
            tracked.count("edit" if tool.role == "edit" else "other")
        for path in _paths(hook):
            tracked.log("edit" if tool.role == "edit" else "read", workspace.checkout.relative(path))
        if tool.role == "shell":
            tracked.log("command", tool.command)
        stops.note_that_it_ran(hook.db, event.session, tool.call)
    return Answer(context=_about_files(hook, tracked.session))


def _paths(hook: HookContext) -> list[str]:
    """Return the full paths of a call's files, less those where memory is off."""
    paths = (os.path.join(hook.event.folder, file.replace("\0", "")) for file in hook.event.tool.files)
    return [path for path in paths if not Switch(hook.db.home, os.path.dirname(path)).off_by()]


def _about_files(hook: HookContext, session: Session) -> str:
    """Tell of a call's files or its command, from the project that has them."""
    from afterword.recall import reminders, unasked

    event, tool, own = hook.event, hook.event.tool, hook.workspace
    places = neighbours.visit(own, _paths(hook) if tool.files else [event.folder], is_edited=tool.role == "edit")
    would_go_to_the_parent = event.kind == "after_tool" and hook.host.tells_subagents_before_calls
    if event.subagent and (would_go_to_the_parent or not own.settings.recall.for_subagents):
        return ""
    notes = []
    for there, paths in places:
        tells_of_files = tool.files and there.settings.recall.on_file
        if tells_of_files or there is not own:
            hook.refresh("search", there)
        if there is not own:
            notes.append(unasked.on_visit(there, session, event.subagent))
        if tells_of_files:
            notes.append(unasked.on_file(there, session, paths, event.subagent))
            notes.append(reminders.of_other_worktrees(there, session, paths, event.subagent))
    if tool.role == "shell":
        notes.append(unasked.on_command(own, session, tool.command, event.subagent))
    return paragraphs(*notes)


def _failed(hook: HookContext) -> Answer:
    """Count a failed call, and give the model what memory has about a command's error."""
    event, tool, workspace = hook.event, hook.event.tool, hook.workspace
    with hook.tracking() as tracked:
        if not hook.host.counts_in_shell and not tool.is_ours:
            tracked.count("other")
        if tool.role == "shell":
            tracked.log("failed command", tool.command)
        stops.note_that_it_ran(hook.db, event.session, tool.call)
    if tool.role != "shell" or not workspace.settings.recall.on_failure:
        return Answer()
    from afterword.recall import unasked

    hook.refresh("search")
    return Answer(context=unasked.on_failure(workspace, tracked.session, tool.command, event.text, event.subagent))
