"""What a new session would be told, found by running what its hooks run and keeping none of it."""

from collections.abc import Callable
from typing import NamedTuple

from afterword import clock, rendering
from afterword.branches import noticing
from afterword.briefing import builder, delivery
from afterword.config import HOSTS
from afterword.recall import explaining, unasked
from afterword.recall.search import Searcher
from afterword.sharing import noticing as shared_files
from afterword.store import activity, records, sessions
from afterword.store.records import Record
from afterword.store.sessions import Session
from afterword.workspace import Workspace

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
    session, built = _begin(workspace, cap_of, host)
    problem = workspace.home.problem()
    problem = problem and rendering.render(workspace.home, "notices/problem.md", problem=problem)
    sent = "\n\n".join(filter(None, [built.text, delivery.clock_lines(workspace, session), problem]))
    return Start(session.host, built.text, sent)


def first_prompt(
    workspace: Workspace, cap_of: Callable[[str], int], prompt: str, host: str | None = None, fact: Record | None = None
) -> Reply:
    db, (session, built) = workspace.db, _begin(workspace, cap_of, host)
    called_for = Searcher(workspace).for_task(prompt, unasked.FIRST_PACK)  # this loads the model, as a server has
    with db.transaction(commit=False):
        delivery.record(workspace, session, "briefing", built)
        sent = unasked.on_prompt(workspace, session, prompt) if workspace.settings.recall.on_prompt else ""
        told = activity.already_injected(db, session).difference(built.held)
    given = [(hit.record, explaining.why_given(hit)) for hit in called_for if hit.id in told]
    others = (records.get(db, id) for id in told.difference(hit.id for hit in called_for))
    given += [(record, "it is an earlier conversation that fits") for record in others if record]
    verdict = explaining.verdict(workspace, session.host, prompt, fact, given=told, briefed=built.held)
    return Reply(session.host, sent, given, [hit.record for hit in called_for if hit.id in built.held], verdict)


def _begin(workspace: Workspace, cap_of: Callable[[str], int], host: str | None) -> tuple[Session, builder.Briefing]:
    noticing.notice(workspace)
    shared_files.notice(workspace)
    latest, now = sessions.latest(workspace.db, workspace.project, 1), clock.now()
    host = workspace.origin["host"] = host or (latest[0].host if latest else HOSTS[0])
    session = Session(_SESSION, host, workspace.project, str(workspace.checkout.folder), now, now, began_at=now)
    return session, builder.build(workspace, cap_of(host) if host in HOSTS else builder.HOST_CAP)
