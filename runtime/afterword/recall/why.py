"""What a new session would be told, and in plain words why a fact is or is not."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import NamedTuple

from afterword import clock, rendering
from afterword.branches import noticing
from afterword.config import HOSTS
from afterword.importers import noticing as claude_memory
from afterword.recall import briefing as builder
from afterword.recall import briefing as delivery
from afterword.recall import ranking, unasked
from afterword.recall.host_files import HostFiles
from afterword.recall.ranking import Candidate
from afterword.recall.search import Searcher
from afterword.recall.sources import IN_THE_HOSTS_MEMORY
from afterword.scope.freshness import Freshness, Hit, is_filler
from afterword.sessions import activity, state
from afterword.sessions.state import Session
from afterword.sharing import noticing as shared_files
from afterword.store import notes, records
from afterword.store.records import Record
from afterword.text.languages import is_small_talk
from afterword.workspace import Workspace

_REASONS = {
    "its error": "the prompt has the error that it quotes",
    "identifier": "the prompt has a name that few other facts have",
    "meaning": "it is close to the prompt in meaning",
    "keywords": "it shares rare words with the prompt",
    ranking.LESSER: "it is near the task, and there was room",
}
_OFF = "Recall on prompts is off. To turn it on: afterword config recall.on_prompt true"


def why_given(hit: Hit) -> str:
    shared = hit.explain.get("terms", "").split()[:6]
    return _REASONS[hit.explain["shown for"]] + f" ({', '.join(shared)})" * bool(shared)


def explain(
    workspace: Workspace,
    host: str,
    prompt: str,
    fact: Record | None,
    *,
    given: Collection[str],
    briefed: Collection[str],
) -> str:
    """About one fact, or with none about the prompt, if it is plain why that gets nothing."""
    if fact and fact.id in given:
        return "It is given."
    if fact and fact.id in briefed:
        return "It is already in the briefing, so it is not sent again."
    if fact and (cause := _out_of_reach(workspace, host, fact)):
        return cause
    if not workspace.settings.recall.on_prompt:
        return _OFF
    if is_small_talk(prompt):
        return "The prompt is small talk, which is given nothing."
    return _outranked(workspace, prompt, fact) if fact else ""


def _out_of_reach(workspace: Workspace, host: str, fact: Record) -> str:
    """What keeps it from any prompt here."""
    freshness = Freshness(workspace)
    if fact.tier == "archive":
        later = records.successor(workspace.db, fact)
        if later and later.type == "fact":
            return f"It was replaced by {later.short_id}: {later.text[:200]}"
        return f"It was replaced by {later.short_id}." if later else "It is in the archive."
    if fact.type == "rule":
        is_for_files = fact.status == "active" and fact.data.get("paths")
        return f"It is a rule, and {fact.status}. " + (
            "It comes when one of its files is read or edited."
            if is_for_files
            else "Active rules come in the briefing."
        )
    if fact.type != "fact":
        return f"It is a {fact.type}, and only facts come with a prompt. A search finds it."
    if fact.tier == "cold":
        return "It went unused for so long that only a search finds it. Remembering it again brings it back."
    if fact.valid_from > workspace.db.now() + 1:
        return f"It holds only from {clock.day(fact.valid_from)}."
    if freshness.is_elsewhere(fact):
        return f"It holds only on the branch {fact.branch}, until that is merged."
    if not freshness.holds_here(fact):
        instead = [one for one in freshness.instead_of(fact) if one.id != fact.id]
        return (
            f"Here {instead[0].short_id} holds in its place: {instead[0].text[:200]}"
            if instead
            else "It has been replaced or retired on this branch."
        )
    session = workspace.origin.get("session", "")
    is_in_its_memory = fact.id in activity.injected_for(workspace.db, session, "host memory")
    if is_in_its_memory or HostFiles(workspace.checkout, host).hold(fact):
        return f"It came from a file that {host} loads by itself, so it is not sent again."
    return "It says too little to be worth sending unasked." if is_filler(fact) else ""


def _outranked(workspace: Workspace, prompt: str, fact: Record) -> str:
    searcher = Searcher(workspace)
    passing = [hit.id for hit in searcher.for_task(prompt, 200)]
    if fact.id in passing:
        place, most = passing.index(fact.id) + 1, unasked.pack_size(prompt, is_first=True)
        if place > most:
            return f"It fits, but comes {place}th, and this prompt is given the best {most}."
        return "It fits, but there was no room for it within recall.tokens."
    found = searcher.candidate(prompt, fact)
    if found is None or not (found.terms or found.cosine is not None):
        return f"It shares no word with the prompt, and search is by keywords only. {_advice(fact)}"
    if fact.reach == "once" and passing:
        return f"It is marked as a one-off, so it needs a close prompt. {_likeness(found)} {_advice(fact)}"
    return f"It is not close enough to the prompt. {_likeness(found)} {_advice(fact)}"


def _likeness(found: Candidate) -> str:
    words = f"They share only {', '.join(list(found.terms)[:6])}" if found.terms else "They share no word"
    if found.cosine is None:
        return f"{words}, and its meaning was not compared."
    degree = (
        "unrelated" if found.cosine < ranking.WORTH_A_PLACE else "loosely related" if found.cosine < 0.5 else "close"
    )
    return f"{words}, and are {degree} in meaning."


def _advice(fact: Record) -> str:
    command = f"afterword edit {fact.short_id}"
    return f"To have it come with such words: {command} --cue WORDS. To have it always: {command} --reach core"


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
        verdict = explain(workspace, session.host, prompt, fact, given=told, briefed=built.held)
    given = [(hit.record, why_given(hit)) for hit in called_for if hit.id in told]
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
