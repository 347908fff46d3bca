"""What the model is given, unseen, when it starts a capture, a save or a preview."""

from afterword import rendering
from afterword.briefing.sources import Sources
from afterword.capture import routines
from afterword.recall.freshness import Freshness
from afterword.recall.search import Searcher
from afterword.store import activity, notes, records
from afterword.store.sessions import Session, Span
from afterword.workspace import Workspace

_FILES = 15
_RELATED = 12


def compose(workspace: Workspace, session: Session, span: Span, cap: int, *, preview: bool = False) -> str:
    """Its size is bounded, however long the span."""
    db, deliberate = workspace.db, span.kind == "save"
    since = session.deliberate_at if deliberate else session.saved_at
    edited, read, prompts = (activity.since(db, session.id, kind, since, _FILES) for kind in ("edit", "read", "prompt"))
    freshness, sources = Freshness(workspace), Sources(workspace)
    files = [*edited, *read]
    linked = [
        freshness.hit(record)
        for record in records.about_files(db, workspace.project, files + freshness.renames.old_names(files))
    ]
    found = Searcher(workspace, model="if loaded").related([*prompts[-6:], " ".join(edited)], _RELATED)
    stale = list({hit.id: hit for hit in (*linked, *found) if hit.stale}.values())[:8]
    latest = [freshness.hit(record) for record in sources.latest_facts(_RELATED)]
    related = {hit.id: hit for hit in (*linked[:4], *found, *latest) if not hit.stale}
    has_saved = records.current(db, workspace.project, "event", kind="session_save", limit=1)
    guidance = [rendering.skill_body(name) for name in ("save-session",) * deliberate + ("capture-work",)]
    task = rendering.render(
        workspace.home,
        "brief/task.md",
        span=span,
        host=session.host,
        preview=preview,
        stale=stale,
        guidance=guidance,
        since=since,
        settings=workspace.settings.save,
        offer_setup=deliberate and not preview and not workspace.settings.is_set_up and not has_saved,
    )
    known = rendering.render(
        workspace.home,
        "brief/known.md",
        memory=sources,
        deliberate=deliberate,
        stale=stale,
        related=list(related.values())[:_RELATED],
        digest=notes.get(db, f"digest:{session.id}"),
        routines=routines.recurring(activity.commands(db, workspace.project, 1500)) if deliberate else [],
    )
    room = cap - rendering.utf16_length(task) - 400
    notes_text = rendering.whole_lines(known, room, rendering.utf16_length)
    return f"{task}\n\n{rendering.render(workspace.home, 'notes.md', notes=notes_text)}".strip()
