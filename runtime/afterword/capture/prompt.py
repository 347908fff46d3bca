"""What the model is given, unseen, when it starts a capture, a save or a preview."""

from afterword import rendering
from afterword.capture import routines, shown, steps
from afterword.recall.search import Searcher
from afterword.recall.sources import Sources
from afterword.recall.talk import uncovered
from afterword.repo.checkout import is_commit
from afterword.scope.freshness import Freshness
from afterword.sessions import activity
from afterword.sessions.state import Session, Span
from afterword.store import changes, notes, records
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import documents, handoffs

_FILES = 15
_RELATED = 12
_REMARKS = 6
_PENDING_RULES = 8


def compose(workspace: Workspace, session: Session, span: Span, cap: int, *, preview: bool = False) -> str:
    """Its size is bounded, however long the span."""
    db, deliberate = workspace.db, span.kind == "save"
    since = session.deliberate_at if deliberate else session.saved_at
    edited, read, prompts = (activity.since(db, session.id, kind, since, _FILES) for kind in ("edit", "read", "prompt"))
    sources = Sources(workspace)
    freshness, place = Freshness(workspace, sources.place), sources.place
    files = [*edited, *read]
    linked = [freshness.hit(one) for one in records.about_files(db, place, files + freshness.renames.old_names(files))]
    talk = uncovered(workspace, place, _REMARKS)
    topics = [*prompts[-6:], " ".join(edited), *(remark.text for remark in talk)]
    found = Searcher(workspace, model="if loaded").related(topics, _RELATED)
    asked = {} if deliberate else shown.asked(workspace)
    codes = {hit.id: freshness.present_code(hit.record) for hit in (*linked, *found) if hit.stale}
    stale = list(
        {hit.id: hit for hit in (*linked, *found) if codes.get(hit.id) not in (None, asked.get(hit.id))}.values()
    )[:8]
    if not preview:
        shown.keep(workspace, span, {hit.id: codes[hit.id] for hit in stale}, talk)
    record = documents.handoff(db, workspace.project, sources.branch, place.package)
    handoff = handoffs.read(workspace, record) if record else None
    done = (
        steps.looking_done(handoff.forward[:6], _work_since(workspace, session, record)) if handoff and record else {}
    )
    latest = [freshness.hit(record) for record in sources.latest_facts(_RELATED)]
    related = {hit.id: hit for hit in (*linked[:4], *found, *latest) if hit.id not in {one.id for one in stale}}
    has_saved = records.current(db, workspace.project, "event", kind="session_save", limit=1)
    guidance = [rendering.skill_body(name) for name in ("save-session",) * deliberate + ("capture-work",)]
    task = rendering.render(
        workspace.home,
        "brief/task.md",
        span=span,
        host=session.host,
        preview=preview,
        stale=stale,
        place=place,
        branch=sources.branch,
        talk=talk,
        done=done,
        is_awaited=session.prompted_at > span.offered_at,
        guidance=guidance,
        since=since,
        pauses=[activity.prompts_around(db, session.id, *pause) for pause in session.pauses[-5:]],
        settings=workspace.settings.save,
        offer_setup=deliberate and not preview and not workspace.settings.is_set_up and not has_saved,
    )
    known = rendering.render(
        workspace.home,
        "brief/known.md",
        memory=sources,
        deliberate=deliberate,
        stale=stale,
        talk=talk,
        handoff=handoff,
        done=done,
        is_anothers=bool(record and _is_anothers(record, session)),
        pending=_pending_rules(workspace),
        related=list(related.values())[:_RELATED],
        digest=notes.get(db, f"digest:{session.id}"),
        routines=routines.recurring(activity.commands(db, workspace.project, 1500)) if deliberate else [],
    )
    room = cap - rendering.utf16_length(task) - 400
    notes_text = rendering.whole_lines(known, room, rendering.utf16_length)
    return f"{task}\n\n{rendering.render(workspace.home, 'notes.md', notes=notes_text)}".strip()


def _work_since(workspace: Workspace, session: Session, handoff: Record) -> list[str]:
    """The subjects of the commits since a handoff, and what this session was asked, ran and edited."""
    commit, at = handoff.origin.get("commit", ""), handoff.valid_from
    log = is_commit(commit) and workspace.checkout.git("log", "--max-count=40", "--format=%s", f"{commit}..HEAD", "--")
    noted = (activity.since(workspace.db, session.id, kind, at, 40) for kind in ("command", "edit", "prompt"))
    return [*(log or "").splitlines(), *(text for some in noted for text in some)]


def _is_anothers(handoff: Record, session: Session) -> bool:
    """Whether a parallel session has written a summary that this one has never seen."""
    at = handoff.data["since"].get("summary", handoff.valid_from)
    return handoff.origin.get("session") != session.id and bool(at > max(session.started_at, session.saved_at))


def _pending_rules(workspace: Workspace) -> list[Record]:
    """The latest that were proposed here. An import's are anyone's text, and no model sees them unapproved."""
    waiting = [record for record in records.waiting(workspace.db, workspace.scopes) if record.type == "rule"]
    written = ((rule, changes.get(workspace.db, rule.changeset)) for rule in waiting[-100:])
    return [rule for rule, change in written if change and change.kind in ("capture", "save", "rule", "edit")][
        -_PENDING_RULES:
    ]
