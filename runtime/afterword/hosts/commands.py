"""Our slash commands and skills. Some are answered here, and for the rest the model is given a brief."""

import re

from afterword.hosts.events import Answer
from afterword.hosts.moment import Moment
from afterword.sessions import tracker
from afterword.store import changes, records, sessions
from afterword.store.sessions import Session, Span

_SKILLS = {"save-session": "save", "preview-save": "preview"}


def run(moment: Moment) -> Answer:
    event = moment.event
    name, words = _SKILLS.get(event.name, event.name), event.text.lower().split()
    if name == "save" and words[:1] in (["setup"], ["config"]):
        name = "setup"
    if event.typed:  # in some hosts no prompt event comes first
        with moment.tracking() as tracked:
            tracked.set(guard="", previewing=False)
    match name:
        case "capture" | "save" | "preview" if not event.subagent:
            return _begin(moment, name, words)
        case "setup":
            is_settled = "capture.after_exit" in moment.workspace.settings.chosen
            return Answer(context=moment.say("brief/setup.md", ask_after_exit=not is_settled))
        case "pause" if event.typed:
            return _pause(moment)
        case "last" if event.typed:
            return _last(moment)
        case "rules" if event.typed:
            return _rules(moment, words)
    return Answer()


def _begin(moment: Moment, name: str, words: list[str]) -> Answer:
    from afterword.capture import brief

    workspace, typed = moment.workspace, moment.event.typed
    asks_preview = name == "preview" or words[:1] == ["preview"] or "--dry-run" in words
    is_bare = name == "save" and words[:1] != ["run"]
    with moment.tracking() as tracked:
        session, span = tracked.session, tracked.span
        if session.is_paused:
            paused = moment.say("notices/paused.md")
            return Answer(reply=paused) if typed else Answer(context=paused)
        preview = session.previewing or asks_preview or (is_bare and workspace.settings.save.dry_run_default)
        if span and _continues(session, span, name, words, typed=typed):
            if span.kind != "auto" and (session.previewing or not asks_preview):
                return Answer()  # the model has its brief, and is loading a skill that it names
            preview = span.kind != "auto"
        elif name == "capture":
            span = tracked.offer("auto" if "-q" in words else "manual", guard="capture")
        else:
            span = tracked.offer("save")
        if preview:
            tracked.set(guard="preview", guard_at=tracked.now, previewing=True)
    if span.is_quiet:
        tracker.set_flag(workspace.home, session.id, "hush", True)
    return Answer(context=brief.compose(workspace, tracked.session, span, moment.host.context_cap, preview=preview))


def _continues(session: Session, span: Span, name: str, words: list[str], *, typed: bool) -> bool:
    """Whether this call belongs to the span that is already open."""
    named = re.search(r"-s (\w+)", " ".join(words))
    if named and named[1] == span.token:
        return True
    is_open = span.status == "offered" and (span.kind != "auto" or name == "capture")
    return not typed and (bool(session.guard) or is_open)


def _pause(moment: Moment) -> Answer:
    with moment.tracking() as tracked:
        tracked.lapse(excused=True)
        tracked.set(paused_at=tracked.session.paused_at or tracked.now)
    tracker.set_flag(moment.workspace.home, tracked.session.id, "hush", False)
    return Answer(reply=moment.say("notices/paused.md"))


def _last(moment: Moment) -> Answer:
    db = moment.db
    span = next((span for span in sessions.spans_of(db, moment.event.session) if span.status == "saved"), None)
    changeset = changes.find(db, span.changeset, span.project) if span and span.changeset else None
    written = changes.written(db, changeset.id, 40) if changeset else []
    return Answer(reply=moment.say("notices/last.md", span=span, changeset=changeset, records=written))


def _rules(moment: Moment, words: list[str]) -> Answer:
    """The texts go to the person alone. The model gets ids, and the host's question shows the texts again."""
    workspace = moment.workspace
    waiting = records.waiting(moment.db, workspace.scopes)
    if words[:1] not in ([], ["list"]):
        return Answer(context=moment.say("notices/waiting-ids.md", waiting=waiting))
    active = sum(records.count(moment.db, project, "rule") for project in workspace.scopes)
    return Answer(reply=moment.say("notices/rules.md", waiting=waiting, active=active))
