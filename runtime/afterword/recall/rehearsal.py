"""What a new session would be told, found by running what its hooks run and keeping none of it."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from afterword import clock, rendering
from afterword.branches import noticing
from afterword.config import HOSTS
from afterword.importers import noticing as claude_memory
from afterword.recall import briefing as builder
from afterword.recall import delivery, explaining, unasked
from afterword.recall.search import Searcher
from afterword.recall.sources import IN_THE_HOSTS_MEMORY
from afterword.sessions import activity, state
from afterword.sessions.state import Session
from afterword.sharing import noticing as shared_files
from afterword.store import notes, records
from afterword.store.records import Record
from afterword.workspace import Workspace

_PATIENCE = 2.0  # seconds, behind one long write
_SESSION = "rehearsal"


class Start(NamedTuple):
    host: str
    briefing: str
    sent: str  # with the time and any problem


class Reply(NamedTuple):
    host: str
    sent: str  # with the prompt
    given: list[tuple[Record, str]]  # each with the reason
    briefed: list[Record]  # which the prompt calls for too, and the session already has
    verdict: str  # about the fact that was named, or about getting nothing


def start(workspace: Workspace, cap_of: Callable[[str], int], host: str | None = None) -> Start:
    """By default for the latest session's host, which becomes the workspace's. `cap_of` gives a known host's room."""
    session = _begin(workspace, host)
    # Only the host's own memory makes a start write anything that its briefing depends on.
    has_own = notes.under(workspace.db, f"claude-memory:{workspace.project}:")
    with workspace.db.transaction(commit=False) if has_own else nullcontext():
        built = _briefing(workspace, session, cap_of)
    problem = workspace.home.problem()
    problem = problem and rendering.render(workspace.home, "notices/problem.md", problem=problem)
    sent = "\n\n".join(filter(None, [built.text, delivery.clock_lines(workspace, session), problem]))
    return Start(session.host, built.text, sent)


def first_prompt(
    workspace: Workspace, cap_of: Callable[[str], int], prompt: str, host: str | None = None, fact: Record | None = None
) -> Reply:
    db = workspace.db
    db.only_read_if_held(_PATIENCE)
    db.require_writing()  # it is a real first prompt, rolled back
    session = _begin(workspace, host)
    called_for = Searcher(workspace).for_task(prompt, unasked.FIRST_PACK)  # this loads the model, as a server has
    with db.transaction(commit=False):
        delivery.record(workspace, session, "briefing", built := _briefing(workspace, session, cap_of))
        before = activity.already_injected(db, session)
        sent = unasked.on_prompt(workspace, session, prompt) if workspace.settings.recall.on_prompt else ""
        told = activity.already_injected(db, session) - before
        verdict = explaining.verdict(workspace, session.host, prompt, fact, given=told, briefed=built.held)
    given = [(hit.record, explaining.why_given(hit)) for hit in called_for if hit.id in told]
    others = (records.get(db, id) for id in told.difference(hit.id for hit in called_for))
    given += [(record, "it is an earlier conversation that fits") for record in others if record]
    near = called_for or Searcher(workspace).related([prompt], 3)  # the briefing has no bar to pass
    return Reply(session.host, sent, given, [hit.record for hit in near if hit.id in built.held], verdict)


def _begin(workspace: Workspace, host: str | None) -> Session:
    workspace.switch.require_on()
    noticing.notice(workspace)
    shared_files.notice(workspace)
    latest, now = state.latest(workspace.db, workspace.project, 1), clock.now()
    session = Session(_SESSION, "", workspace.project, str(workspace.checkout.folder), now, now, began_at=now)
    claude_memory.at_a_start(workspace, session, IN_THE_HOSTS_MEMORY)  # with no host, it only picks up
    workspace.origin |= {"host": host or (latest[0].host if latest else HOSTS[0]), "session": _SESSION}
    return session._replace(host=workspace.origin["host"])


def _briefing(workspace: Workspace, session: Session, cap_of: Callable[[str], int]) -> builder.Briefing:
    if workspace.db.in_transaction:
        claude_memory.at_a_start(workspace, session, IN_THE_HOSTS_MEMORY)
    return builder.build(workspace, cap_of(session.host) if session.host in HOSTS else builder.HOST_CAP)
