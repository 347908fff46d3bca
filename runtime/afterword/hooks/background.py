"""The capture that nobody waits for. A mod runs the model in a fork of the conversation, and this decides the rest.

The mod tells what happened, and each answer may hold `fork` (a prompt to send), `wake` (when to ask about an idle
capture) and `line` (for the person). A `ticket` comes back unchanged with what follows from it.
"""

import json
from collections.abc import Mapping
from typing import Any

from afterword.errors import AfterwordError, InvalidInput
from afterword.hooks import notices
from afterword.hooks.context import HookContext
from afterword.hooks.events import lines
from afterword.sessions import spans, state, tracker
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.sessions.state import Session, Span
from afterword.transcripts import Usage

Orders = dict[str, Any]
_CACHE_MARGIN = 45  # seconds before the prompt cache expires
_TRIES = 2
_NOT_THE_MODELS = (SESSION_ARGUMENT, PROOF_ARGUMENT, "dry_run")


def turn_over(hook: HookContext, usage: Usage, warm_seconds: float) -> Orders:
    """Meter a turn, hand out the capture that its stop offered, and say how long to wait for the person."""
    with tracker.tracking(hook.workspace, hook.event.session, hook.host.name, move=False) as tracked:
        tracked.set(cost=tracked.session.cost + spans.cost(*usage))
        span = None if hook.event.subagent else tracked.claim_fork()
    if hook.event.subagent:
        return {}
    orders = _fork(hook, tracked.session, span) if span else {}
    if idle_seconds := hook.workspace.settings.capture.idle_seconds:
        seconds = min(idle_seconds, warm_seconds - _CACHE_MARGIN)
        if seconds > 0:
            orders["wake"] = {"seconds": seconds, "ticket": tracked.session.prompted_at}
    return orders


def idle(hook: HookContext, prompted_at: float, warm_seconds: float) -> Orders:
    """Capture what the person has said, if they have gone quiet and the conversation can still be read cheaply."""
    if warm_seconds <= 0:  # the machine may have slept
        return {}
    with tracker.tracking(hook.workspace, hook.event.session, hook.host.name, move=False) as tracked:
        if tracked.session.prompted_at != prompted_at:
            return {}
        tracked.consider_idle()
        span = tracked.claim_fork()
    return _fork(hook, tracked.session, span) if span else {}


def _fork(hook: HookContext, session: Session, span: Span) -> Orders:
    from afterword.capture import prompt

    text = prompt.compose(hook.workspace, session, span, prompt.ROOM, background=True)
    ticket = {"span": span.token, "tries": 1, "branch": hook.workspace.checkout.line_of_work}
    return {"fork": {"prompt": text, "seconds": spans.FORK_SECONDS, "ticket": ticket}}


def forked(
    hook: HookContext, ticket: Mapping[str, Any], plan: Mapping[str, Any] | None, usage: Usage, failure: str
) -> Orders:
    """Save what a fork answered. `failure` says why there was no answer, and `plan` is None if it made no call."""
    db = hook.db
    span = state.span(db, ticket["span"])
    if span is None or not span.is_fork or span.session != hook.event.session:
        return {}
    spent = (span.input_tokens, span.cached_tokens, span.output_tokens)
    state.set_usage(db, span.token, *(earlier + new for earlier, new in zip(spent, usage, strict=True)))
    if span.status != "offered":  # a pause, a command or the quiet turn has taken its place
        return {}
    if hook.workspace.checkout.line_of_work != ticket["branch"]:  # its facts would be filed under the wrong branch
        return _give_up(hook, span, excused=True)
    if failure == "rate_limit":
        state.note_rate_limit(db, hook.host.name)
        return _give_up(hook, span, excused=True)
    if failure:
        return _give_up(hook, span, excused=False, cause=failure)
    try:
        _save(hook, span, plan)
    except AfterwordError as error:
        if ticket["tries"] >= _TRIES:
            return _give_up(hook, span, excused=False, cause="its plan was refused twice")
        again = hook.say("brief/again.md", plan=json.dumps(plan, ensure_ascii=False) if plan else "", cause=str(error))
        return {"fork": {"prompt": again, "seconds": spans.FORK_SECONDS, "ticket": {**ticket, "tries": _TRIES}}}
    saved = state.span(db, span.token) or span
    session = state.get(db, span.session)
    return {"line": lines(notices.kept(hook, saved), notices.after_a_turn(hook, session, saved) if session else "")}


def _save(hook: HookContext, span: Span, plan: Mapping[str, Any] | None) -> None:
    from afterword.api import Memory

    if plan is None:
        raise InvalidInput("The reply had no call of memory_save.")
    given = {name: value for name, value in plan.items() if name not in _NOT_THE_MODELS}
    Memory(hook.workspace).save(given | {"span": span.token})


def _give_up(hook: HookContext, span: Span, *, excused: bool, cause: str = "") -> Orders:
    with tracker.tracking(hook.workspace, span.session, hook.host.name, move=False) as tracked:
        if (running := tracked.fork) and running.token == span.token:
            tracked.lapse_fork(excused=excused)
    return {"line": hook.say("notices/not-captured.md", cause=cause)} if cause else {}
