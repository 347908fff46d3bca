"""The start of a session, of a subagent, and of the context that follows a compaction."""

from contextlib import suppress

from afterword.briefing import builder, delivery
from afterword.hosts import leftovers
from afterword.hosts.events import Answer
from afterword.hosts.moment import Moment
from afterword.store import records, sessions
from afterword.store.sessions import Session


def start(moment: Moment) -> Answer:
    source, workspace = moment.event.name, moment.workspace
    with moment.tracking() as tracked:
        if source == "compact":  # which may come in the middle of a guarded turn
            tracked.set(compactions=tracked.session.compactions + 1)
        else:
            tracked.set(guard="", previewing=False)
    session = adopt_lineage(moment) if source == "fork" else tracked.session
    if source == "compact":
        leftovers.keep_digest(workspace, moment.host, session)
    else:
        leftovers.sweep(workspace)
    if session.awaits_lineage:
        # Until its transcript names the parent, assume the usual one, so that nothing it holds is injected again.
        others = [other for other in sessions.latest(moment.db, workspace.project, 20) if other.id != session.id]
        if others:
            delivery.inherit(workspace, max(others, key=lambda other: other.seen_at), session)

    # A resumed or forked conversation still holds the briefing that it was given.
    holds_one = source == "fork" or (source == "resume" and delivery.was_delivered(workspace, session))
    briefing = "" if holds_one else delivery.deliver(workspace, session, cap=moment.host.context_cap)
    problem = _take_problem(moment)
    waiting = records.waiting(moment.db, workspace.scopes) if source != "compact" else []
    notices = [problem, moment.say("notices/waiting.md", waiting=waiting) if waiting else ""]
    clock = "" if session.awaits_lineage else delivery.clock_lines(workspace, session)
    return Answer(
        context="\n\n".join(filter(None, [briefing, clock, problem])), notice="\n".join(filter(None, notices))
    )


def start_subagent(moment: Moment) -> Answer:
    with moment.tracking() as tracked:
        session = tracked.session
    rules = builder.rules_only(moment.workspace, moment.host.context_cap)
    delivery.record(moment.workspace, session, "subagent", rules, moment.event.subagent)
    return Answer(context=rules.text)


def adopt_lineage(moment: Moment) -> Session:
    """A fork takes over its root's beginning, and what its parent was told or asked to keep out of memory.

    Claude Code writes a fork's transcript only after its first prompt, so this may have to be tried again.
    """
    with moment.tracking() as tracked:
        session = tracked.session
    ancestors, began = moment.host.ancestors(session)
    parent = next(filter(None, (sessions.get(moment.db, id) for id in ancestors)), None)
    with moment.tracking() as tracked:
        tracked.set(awaits_lineage=began is None, began_at=min(began or session.began_at, session.began_at))
        if parent:
            tracked.set(began_at=parent.began_at, paused_at=tracked.session.paused_at or parent.paused_at)
            delivery.inherit(moment.workspace, parent, tracked.session)
    return tracked.session


def _take_problem(moment: Moment) -> str:
    """Said once. `doctor` still finds it afterwards."""
    home = moment.workspace.home
    if not (problem := home.problem()):
        return ""
    with suppress(OSError):
        home.problem_file.replace(home.problem_file.with_suffix(".told"))
    return moment.say("notices/problem.md", problem=problem)
