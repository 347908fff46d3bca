"""The start of a session, of a subagent, and of the context that follows a compaction."""

from contextlib import suppress

from afterword import background_sync, rendering
from afterword.bootstrap import news
from afterword.branches import noticing
from afterword.errors import StoreError
from afterword.hooks import uncaptured, untold
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer
from afterword.importers import noticing as claude_memory
from afterword.recall import briefing as builder
from afterword.recall import briefing as delivery
from afterword.recall import sources
from afterword.scope import branch_records
from afterword.sessions import state, tracker
from afterword.sessions.opting_out import mark_opted_out, opted_out
from afterword.sessions.state import Session
from afterword.sharing import noticing as shared_files
from afterword.store import changes, notes, records


def start(hook: HookContext) -> Answer:
    source, workspace = hook.event.name, hook.workspace
    with hook.tracking() as tracked:
        if source == "compact":  # which may come in the middle of a guarded turn
            tracked.set(compactions=tracked.session.compactions + 1)
        else:
            tracked.set(guard="", previewing=False)
    may_be_a_clear = source == "startup" and not hook.host.reports_clears and hook.event.host_pid
    session = take_over(hook, "clear" if may_be_a_clear else source)
    if source == "compact":
        uncaptured.keep_digest(workspace, hook.host, session)
    elif not hook.db.is_only_reading:
        uncaptured.sweep(workspace)
    noticing.notice(workspace)
    shared = shared_files.at_a_start(workspace)
    claude_memory.at_a_start(workspace, session, sources.IN_THE_HOSTS_MEMORY)
    if session.awaits_lineage:
        # Until its transcript names the parent, assume the usual one, so that nothing it holds is injected again.
        others = [other for other in state.latest(hook.db, workspace.project, 20) if other.id != session.id]
        if others:
            delivery.inherit(workspace, max(others, key=lambda other: other.seen_at), session)

    # A resumed or forked conversation still holds the briefing that it was given.
    holds_one = source == "fork" or (source == "resume" and delivery.was_delivered(workspace, session))
    briefing = "" if holds_one else delivery.deliver(workspace, session, cap=hook.host.context_cap)
    if source == "compact" and workspace.settings.recall.on_prompt:
        from afterword.recall import unasked

        room = hook.host.context_cap - builder.RESERVE - rendering.utf16_length(briefing)
        briefing = "\n\n".join(filter(None, [briefing, unasked.after_compaction(workspace, session, room)]))
    problem = _take_problem(hook)
    waiting = records.waiting(hook.db, workspace.scopes) if source != "compact" else []
    waiting = [one for one in waiting if not one.is_loaded_by(hook.host.name)]  # the host follows those already
    notices = [problem, hook.say("notices/waiting.md", waiting=waiting) if waiting else "", _newly_set_aside(hook)]
    notices += [hook.say("notices/paused.md", still=True)] if session.is_paused and source != "compact" else []
    notices += [
        untold.take(hook),
        _doubts_about_clones(hook),
        news.take(),
        _first_offer(hook) if source == "startup" else "",
    ]
    if workspace.home.channels.exists():
        from afterword.recall import arrivals

        notices.append(arrivals.corrections(workspace))
        background_sync.start(workspace.home)
    clock = "" if session.awaits_lineage else delivery.clock_lines(workspace, session)
    return Answer(
        context="\n\n".join(filter(None, [briefing, clock, problem])),
        notice="\n".join(filter(None, [*notices, shared])),
    )


def start_subagent(hook: HookContext) -> Answer:
    with hook.tracking() as tracked:
        session = tracked.session
    rules = builder.rules_only(hook.workspace, hook.host.context_cap)
    delivery.record(hook.workspace, session, "subagent", rules, hook.event.subagent)
    return Answer(context=rules.text)


def take_over(hook: HookContext, source: str) -> Session:
    """What a new session has from the one before it. If that cannot be written now, a later event does it."""
    if source in ("fork", "clear", "resume"):
        tracker.set_flag(hook.workspace.home, hook.event.session, source, hook.db.is_only_reading)
    if source == "fork":
        return adopt_lineage(hook)
    with hook.tracking() as tracked:
        if source == "clear" and (before := state.before_a_clear(hook.db, tracked.session)) and before.is_paused:
            tracked.pause()
    return tracked.session


def adopt_lineage(hook: HookContext) -> Session:
    """A fork takes over its root's beginning, and what its parent was told or asked to keep out of memory.

    Claude Code writes a fork's transcript only after its first prompt, so this may have to be tried again.
    """
    with hook.tracking() as tracked:
        session = tracked.session
    ancestors, began = hook.host.ancestors(session)
    parent = next(filter(None, (state.get(hook.db, id) for id in ancestors)), None)
    with hook.tracking() as tracked:
        tracked.set(awaits_lineage=began is None, began_at=min(began or session.began_at, session.began_at))
        if any(opted_out(hook.workspace.home, id) for id in ancestors):
            tracked.keep_out_all_so_far()
            mark_opted_out(hook.workspace.home, session.id, still_off=False)  # its transcript has a copy of theirs
        if parent:
            own = tracked.session
            tracked.set(began_at=parent.began_at, pauses=sorted({*map(tuple, (*parent.pauses, *own.pauses))}))
            tracked.set(paused_at=own.paused_at if own.is_paused or own.pauses else parent.paused_at)
            delivery.inherit(hook.workspace, parent, tracked.session)
    return tracked.session


def _first_offer(hook: HookContext) -> str:
    """Once in a project: what there is to bring in."""
    db, note = hook.db, f"offered:{hook.workspace.project}"
    if hook.event.headless or db.is_only_reading or notes.get(db, note):
        return ""
    from afterword.importers import offering

    notes.put(db, note, True)
    standing = (one for one in changes.log(db, hook.workspace.project, 50) if not one.undone_by)
    imported = [one.origin.get("source", "") for one in standing if one.kind == "import"]
    return offering.offer(hook.workspace.home, hook.workspace.checkout, hook.host.name, imported=imported)


def _doubts_about_clones(hook: HookContext) -> str:
    """Each is said once."""
    db, workspace = hook.db, hook.workspace
    if hook.event.headless or db.is_only_reading or not (workspace.clone or notes.under(db, "regrouped:")):
        return ""
    from afterword.projects import split

    told = notes.get(db, note := f"doubts:{workspace.project}", [])
    new = [one for one in split.doubts(db, workspace.checkout, workspace.project) if ascii(one) not in told]
    if not new:
        return ""
    notes.put(db, note, told + list(map(ascii, new)))
    return hook.say("notices/clones.md", doubts=new)


def _newly_set_aside(hook: HookContext) -> str:
    """Said once for each branch. The inbox keeps the question."""
    db, note = hook.db, f"set aside:{hook.workspace.project}"
    told = notes.get(db, note, 0)
    aside = [
        one for one in branch_records.set_aside(db, hook.workspace.project) if one.type == "fact" and one.seq > told
    ]
    if not aside:
        return ""
    with suppress(StoreError):
        notes.put(db, note, max(record.seq for record in aside))
    return hook.say("notices/set-aside.md", facts=aside)


def _take_problem(hook: HookContext) -> str:
    """Said once. `doctor` still finds it afterwards."""
    home = hook.workspace.home
    if not (problem := home.problem()):
        return ""
    with suppress(OSError):
        home.problem_file.replace(home.problem_file.with_suffix(".told"))
    return hook.say("notices/problem.md", problem=problem)
