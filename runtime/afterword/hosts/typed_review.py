"""`/afterword:rules approve` and `reject`, for hosts with no dialog that is sure to reach a person.

The model takes no part. The command shows the whole of each text, and the same command typed again carries it out.
"""

from afterword import clock
from afterword.errors import AfterwordError, InvalidInput
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, Event
from afterword.sessions.spans import within
from afterword.store import notes

_SECONDS_TO_CONFIRM = 600


def is_asked_for(event: Event) -> bool:
    return event.kind == "command" and event.name == "rules" and _words(event)[:1] not in ([], ["list"])


def answer(hook: HookContext) -> Answer:
    """Always a reply, so the command never reaches the model."""
    if not (hook.event.typed and hook.event.can_ask):
        return Answer(reply=hook.say("notices/cannot-ask.md"))
    try:
        return Answer(reply=_review(hook))
    except AfterwordError as error:
        return Answer(reply=str(error))


def _review(hook: HookContext) -> str:
    from afterword.write import review

    workspace, note = hook.workspace, f"ask:typed:{hook.event.session}"
    shown, shown_at = notes.take(hook.db, note) or (None, None)
    verb, *named = _words(hook.event)
    if verb not in ("approve", "reject") or not named:
        raise InvalidInput('Type "approve" or "reject", and then the ids or "all". Nothing was changed.')
    chosen = review.named(workspace, named, ())[0]
    if not chosen:
        raise InvalidInput("No rule or skill is waiting for approval.")
    # An id names one wording, so whatever was proposed or edited since the question is asked about afresh.
    decision = {verb: sorted({record.id for record in chosen})}
    if decision != shown or not within(shown_at, _SECONDS_TO_CONFIRM, clock.now()):
        question = review.question(workspace, "memory_review", decision)
        notes.put(hook.db, note, [decision, clock.now()])
        return hook.say("hosts/confirm.md", question=question)

    from afterword.memory import Memory  # slow to import, and only a confirmed decision needs it

    memory = Memory(workspace, person_was_asked=True)
    approved, rejected = memory.review(**decision)
    return hook.say("reviewed.md", approved=approved, rejected=rejected)


def _words(event: Event) -> list[str]:
    return event.text.lower().replace(",", " ").split()
