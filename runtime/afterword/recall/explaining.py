"""In plain words, why a prompt is given a fact or is not."""

from collections.abc import Collection

from afterword import clock
from afterword.recall import gate, unasked
from afterword.recall.host_files import HostFiles
from afterword.recall.ranking import Candidate
from afterword.recall.search import Searcher
from afterword.scope.freshness import Freshness
from afterword.scope.hits import Hit, is_filler
from afterword.sessions import activity
from afterword.store import lineage
from afterword.store.records import Record
from afterword.text.languages import is_small_talk
from afterword.workspace import Workspace

_REASONS = {
    "its error": "the prompt has the error that it quotes",
    "identifier": "the prompt has a name that few other facts have",
    "meaning": "it is close to the prompt in meaning",
    "keywords": "it shares rare words with the prompt",
    gate.LESSER: "it is near the task, and there was room",
}
_OFF = "Recall on prompts is off. To turn it on: afterword config recall.on_prompt true"


def why_given(hit: Hit) -> str:
    shared = hit.explain.get("terms", "").split()[:6]
    return _REASONS[hit.explain["shown for"]] + f" ({', '.join(shared)})" * bool(shared)


def verdict(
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
        later = lineage.successor(workspace.db, fact)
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
    degree = "unrelated" if found.cosine < gate.WORTH_A_PLACE else "loosely related" if found.cosine < 0.5 else "close"
    return f"{words}, and are {degree} in meaning."


def _advice(fact: Record) -> str:
    command = f"afterword edit {fact.short_id}"
    return f"To have it come with such words: {command} --cue WORDS. To have it always: {command} --reach core"
