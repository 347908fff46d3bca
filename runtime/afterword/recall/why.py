"""What a new session would be told, and in plain words why a fact is or is not.

It makes the same choices as a session's start and first prompt do, by the same functions, and records none of them.
"""

import copy
from collections.abc import Collection
from typing import NamedTuple

from afterword import clock, rendering
from afterword.host_specs import HOSTS
from afterword.recall import briefing, ranking, unasked
from afterword.recall.host_files import HostFiles
from afterword.recall.ranking import Candidate
from afterword.recall.search import Searcher
from afterword.recall.section_texts import RULES
from afterword.scope import location
from afterword.scope.freshness import Hit, is_filler
from afterword.scope.visibility import visibility
from afterword.sessions import state
from afterword.store import records
from afterword.store.records import Record
from afterword.text.encoding import estimate_tokens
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
_CLOSE = 0.5  # the cosine above which two texts are called close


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


def latest_host(workspace: Workspace) -> str:
    """Return the host of the project's latest session, which is the one to ask about by default."""
    latest = state.latest(workspace.db, workspace.project, 1)
    return latest[0].host if latest else HOSTS[0]


def at_start(workspace: Workspace, host: str, in_host_memory: Collection[str]) -> Start:
    """Say what a host's new session would be sent. `in_host_memory` are the ids that it loads from its own memory."""
    built, now = briefing.build(_for_a_new_session(workspace, host), in_host_memory=in_host_memory), clock.now()
    parts = [built.text, rendering.clock_lines(now, began=now)]
    if problem := workspace.home.problem():
        parts.append(rendering.render(workspace.home, "notices/problem.md", problem=problem))
    return Start(host, built.text, "\n\n".join(filter(None, parts)))


def at_first_prompt(
    workspace: Workspace, host: str, in_host_memory: Collection[str], prompt: str, fact: Record | None = None
) -> Reply:
    """Say what that session's first prompt would be given and why, and why one fact would be given or not."""
    workspace = _for_a_new_session(workspace, host)
    built = briefing.build(workspace, in_host_memory=in_host_memory)
    searcher = Searcher(workspace)  # it loads the model, as a server has
    pack = unasked.Pack("")
    if workspace.settings.recall.on_prompt:
        spent = {"briefing": estimate_tokens(built.text) - estimate_tokens(built.sections[RULES])}
        context = unasked.Context(host, {*built.record_ids, *in_host_memory}, spent)
        pack = unasked.choose_for_prompt(workspace, searcher, context, prompt)

    if fact and fact.id in pack.record_ids:
        verdict = "It is given."
    elif fact and fact.id in built.record_ids:
        verdict = "It is already in the briefing, so it is not sent again."
    elif fact and (cause := _why_never(workspace, host, in_host_memory, fact)):
        verdict = cause
    else:
        verdict = _why_not_with(workspace, searcher, prompt, fact)

    given = [(hit.record, _why_given(pack, hit)) for hit in pack.hits]
    near = searcher.for_task(prompt, unasked.FIRST_PACK) or searcher.related([prompt], 3)  # a briefing has no bar
    return Reply(host, pack.text, given, [hit.record for hit in near if hit.id in built.record_ids], verdict)


def _for_a_new_session(workspace: Workspace, host: str) -> Workspace:
    fresh = copy.copy(workspace)
    fresh.origin = {"host": host}
    return fresh


def _why_given(pack: unasked.Pack, hit: Hit) -> str:
    if pack.reason == unasked.CONVERSATION:
        return "it is an earlier conversation that fits"
    reason, shared = _REASONS[hit.explain["shown for"]], hit.explain.get("terms", "").split()[:6]
    return f"{reason} ({', '.join(shared)})" if shared else reason


def _why_never(workspace: Workspace, host: str, in_host_memory: Collection[str], record: Record) -> str:
    """Say what keeps a record from every prompt here, if anything does."""
    seen = visibility(workspace.db, record, location.place(workspace))
    if seen.hidden == "ended":
        return _how_it_ended(workspace, record)
    if record.type == "rule":
        if seen.is_told and record.paths:
            return "It is a rule, and active. It comes when one of its files is read or edited."
        return f"It is a rule, and {record.status}. Active rules come in the briefing."
    if record.type != "fact":
        return f"It is a {record.type}, and only facts come with a prompt. A search finds it."
    if seen.shadowed_by and seen.shadowed_by.type == "fact":
        return f"Here {seen.shadowed_by.short_id} holds in its place: {seen.shadowed_by.text[:200]}"
    if seen.hidden:
        return {
            "other project": "It belongs to another project.",
            "pending": "It awaits your approval.",
            "not begun": f"It holds only from {clock.day(record.valid_from)}.",
            "cold": "It went unused for so long that only a search finds it. Remembering it again brings it back.",
            "other branch": f"It holds only on the branch {record.branch}, until that is merged.",
            "taken back": "The work that it was learned with has been reverted, reset or discarded here, or is "
            "another clone's. If it is true all the same, remember it again.",
            "other clone": "It is a copy of an enclosing project's fact, and is for another clone.",
            "shadowed": "It has been retired on this branch.",
        }[seen.hidden]
    if HostFiles(workspace.checkout, host, in_host_memory).hold(record):
        return f"It is in a file that {host} loads by itself, so it is not sent again."
    return "It says too little to be worth sending unasked." if is_filler(record) else ""


def _how_it_ended(workspace: Workspace, record: Record) -> str:
    later = records.successor(workspace.db, record)
    if later is None or later.id == record.id:
        return "It is in the archive."
    if later.type != "fact":
        return f"It was replaced by {later.short_id}."
    return f"It was replaced by {later.short_id}: {later.text[:200]}"


def _why_not_with(workspace: Workspace, searcher: Searcher, prompt: str, fact: Record | None) -> str:
    """Say why this prompt is not given a fact. With no fact, say why it is given nothing, if that is plain."""
    if not workspace.settings.recall.on_prompt:
        return _OFF
    if is_small_talk(prompt):
        return "The prompt is small talk, which is given nothing."
    if fact is None:
        return ""
    passing = [hit.id for hit in searcher.for_task(prompt, 200)]
    if fact.id in passing:
        place, most = passing.index(fact.id) + 1, unasked.pack_size(prompt, is_first=True)
        if place > most:
            return f"It fits, but comes {place}th, and this prompt is given the best {most}."
        return "It fits, but there was no room for it within recall.tokens."
    found = searcher.candidate(prompt, fact)
    if found is None or (not found.terms and found.cosine is None):
        return f"It shares no word with the prompt, and search is by keywords only. {_advice(fact)}"
    if fact.reach == "once" and passing:
        return f"It is marked as a one-off, so it needs a close prompt. {_likeness(found)} {_advice(fact)}"
    return f"It is not close enough to the prompt. {_likeness(found)} {_advice(fact)}"


def _likeness(found: Candidate) -> str:
    words = f"They share only {', '.join(list(found.terms)[:6])}" if found.terms else "They share no word"
    if found.cosine is None:
        return f"{words}, and its meaning was not compared."
    if found.cosine < ranking.WORTH_A_PLACE:
        return f"{words}, and are unrelated in meaning."
    if found.cosine < _CLOSE:
        return f"{words}, and are loosely related in meaning."
    return f"{words}, and are close in meaning."


def _advice(fact: Record) -> str:
    if fact.quote:
        return "The briefing's list of preferences had no room for it. Saying it again moves it up that list."
    command = f"afterword edit {fact.short_id}"
    return f"To have it come with such words: {command} --cue WORDS. To have it always: {command} --reach core"
