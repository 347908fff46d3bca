"""Our slash commands and skills. Some are answered here, and for the rest the model is given a prompt."""

import re

from afterword.hooks.context import HookContext
from afterword.hooks.events import SKILLS, Answer
from afterword.sessions import state
from afterword.sessions.state import Session, Span
from afterword.store import changes
from afterword.switch import clear_mark, opted_out
from afterword.text.encoding import estimate_tokens


def run(hook: HookContext) -> Answer:
    event = hook.event
    name, words = SKILLS.get(event.name, event.name), event.text.lower().split()
    if event.name == "capture-work" and not event.typed:  # a model that reads the guidance has started nothing
        return Answer()
    if name == "save" and words[:1] in (["setup"], ["config"]):
        name = "setup"
    if event.typed:  # in some hosts no prompt event comes first
        with hook.tracking() as tracked:
            tracked.lower_guard()
    match name:
        case "capture" | "save" | "preview" if not event.subagent:
            return _begin_saving(hook, name, words)
        case "learn" if event.typed:
            return _learn(hook, words)
        case "setup":
            is_settled = "capture.after_exit" in hook.workspace.settings.chosen
            return Answer(context=hook.say("brief/setup.md", ask_after_exit=not is_settled))
        case "pause" if event.typed:
            return _pause(hook)
        case "resume" if event.typed:
            return _resume(hook)
        case "last" if event.typed:
            return _last(hook)
        case "rules" | "preferences" | "allow" | "widen" if event.typed:
            from afterword.hooks import decisions

            return decisions.run(hook, name)
    return Answer()


def _begin_saving(hook: HookContext, name: str, words: list[str]) -> Answer:
    """Open a span for a capture, a save or a preview, and give the model its prompt."""
    from afterword.capture import prompt

    workspace, typed = hook.workspace, hook.event.typed
    asks_preview = name == "preview" or words[:1] == ["preview"] or "--dry-run" in words
    is_bare = name == "save" and words[:1] != ["run"]
    with hook.tracking() as tracked:
        session, span = tracked.session, tracked.span
        if session.is_paused:
            paused = hook.say("notices/paused.md")
            return Answer(reply=paused) if typed else Answer(context=paused)
        preview = session.previewing or asks_preview or (is_bare and workspace.settings.save.dry_run_default)
        if span and _continues(session, span, name, words, typed=typed):
            if span.kind != "auto" and (session.previewing or not asks_preview):
                return Answer()  # the model has its prompt, and is loading a skill that it names
            preview = span.kind != "auto"
        elif name == "capture":
            span = tracked.offer("auto" if "-q" in words else "manual", guard="capture")
        else:
            span = tracked.offer("save")
        if preview:
            tracked.set(guard="preview", guard_at=tracked.now, previewing=True)
    if span.is_quiet:
        hook.set_flag("hush", True)
    return Answer(context=prompt.compose(workspace, tracked.session, span, hook.host.context_cap, preview=preview))


def _learn(hook: HookContext, words: list[str]) -> Answer:
    from afterword.capture import learn, learn_material

    workspace, preview = hook.workspace, bool({"preview", "--dry-run"} & set(words))
    if set(words) - {"preview", "--dry-run", "cost"}:
        return Answer(reply="Type /afterword:learn alone, or with preview or cost.")
    if (session := state.get(hook.db, hook.event.session)) and session.is_paused:
        return Answer(reply=hook.say("notices/paused.md"))
    found = learn_material.gather(workspace, hook.host.name)
    tokens = estimate_tokens(learn_material.text(workspace, found)) + hook.host.context_cap // 8
    cost = hook.say("notices/learning.md", material=found, tokens=tokens, is_estimate="cost" in words)
    if found.is_empty or "cost" in words:
        return Answer(reply=cost)
    with hook.tracking() as tracked:
        span = tracked.offer("learn", guard="preview" if preview else "capture")
        tracked.set(previewing=preview)
    return Answer(context=learn.prompt(workspace, span, hook.host.context_cap, preview=preview), notice=cost)


def _continues(session: Session, span: Span, name: str, words: list[str], *, typed: bool) -> bool:
    """Say whether this call belongs to the span that is already open."""
    named = re.search(r"-s (\w+)", " ".join(words))
    if named and named[1] == span.token:
        return True
    is_open = span.status == "offered" and (span.kind != "auto" or name == "capture")
    return not typed and (bool(session.guard) or is_open)


def _pause(hook: HookContext) -> Answer:
    with hook.tracking() as tracked:
        tracked.pause()
    hook.set_flag("hush", False)
    return Answer(reply=hook.say("notices/paused.md"))


def _resume(hook: HookContext) -> Answer:
    if not hook.is_persons_word:
        return Answer(reply=hook.say("notices/cannot-ask.md"))
    home = hook.workspace.home
    with hook.tracking() as tracked:
        was_paused = opted_out(home, tracked.session.id) or tracked.session.is_paused
        tracked.resume()
    clear_mark(home, tracked.session.id)
    return Answer(reply=hook.say("notices/resumed.md", was_paused=was_paused))


def _last(hook: HookContext) -> Answer:
    db = hook.db
    saved = [span for span in state.spans_of(db, hook.event.session) if span.status == "saved"]
    span = saved[0] if saved else None
    changeset = changes.find(db, span.changeset, span.project) if span and span.changeset else None
    written = changes.written(db, changeset.id, 40) if changeset else []
    return Answer(reply=hook.say("notices/last.md", span=span, changeset=changeset, records=written))
