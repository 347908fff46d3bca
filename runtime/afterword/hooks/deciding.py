"""Decisions that the person types as a command. That is their word, so no model and no dialog comes between."""

from collections.abc import Callable

from afterword.api import Memory
from afterword.errors import AfterwordError, InvalidInput
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer
from afterword.store import news

_VERBS = ("approve", "reject")


def review(hook: HookContext, words: list[str]) -> Answer:
    def decide(memory: Memory) -> str:
        chosen: dict[str, list[str]] = {}
        for word in (word for text in words for word in text.replace(",", " ").split() if word != "and"):
            if word in _VERBS:
                chosen[word] = chosen.pop(word, [])
            elif chosen:
                chosen[next(reversed(chosen))].append(word)
            else:
                break
        if not chosen or not all(chosen.values()):
            raise InvalidInput("Say approve or reject, and then the ids or all. /afterword:rules lists them.")
        approved, rejected = memory.review(**chosen)
        if approved:  # so that each open session is told with its next prompt
            news.note_arrival(hook.db)
        return hook.say("reviewed.md", approved=approved, rejected=rejected, notices=memory.notices)

    return _answer(hook, decide)


def widen(hook: HookContext, ids: list[str]) -> Answer:
    def decide(memory: Memory) -> str:
        if not ids:
            raise InvalidInput("Give the id of the fact that every project should know.")
        return hook.say("notices/widened.md", facts=[memory.widen(id) for id in ids])

    return _answer(hook, decide)


def _answer(hook: HookContext, decide: Callable[[Memory], str]) -> Answer:
    if not hook.is_persons_word:
        return Answer(reply=hook.say("notices/cannot-ask.md"))
    try:
        return Answer(reply=decide(Memory(hook.workspace, person_was_asked=True)))
    except AfterwordError as error:
        return Answer(reply=str(error))
