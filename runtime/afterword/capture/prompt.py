"""What the model is given, unseen, when it starts a capture, a save or a preview."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from afterword import rendering
from afterword.recall.search import Searcher
from afterword.recall.sources import Sources
from afterword.recall.talk import Remark, uncovered
from afterword.repo.checkout import is_commit
from afterword.scope import visibility
from afterword.scope.freshness import Freshness
from afterword.sessions import activity, state, texts
from afterword.sessions.state import Session, Span
from afterword.store import changes, records
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import documents

_FILES = 15
_RELATED = 12
_STALE = 8
_REMARKS = 6
_PENDING_RULES = 8
_COMMITS = 8
_LOOKING_AROUND = re.compile(
    r"(?:cd|ls|pwd|cat|head|tail|echo|grep|rg|find|wc|which|sed -n|sleep|git (?:status|diff|log|show|branch))\b"
)
_LENGTHS = range(8, 2, -1)


class Routine(NamedTuple):
    commands: tuple[str, ...]
    sessions: int


def recurring(history: Iterable[tuple[str, str]], limit: int = 3) -> list[Routine]:
    """Find runs of three commands or more that several sessions made. `history` is (session, command) in order."""
    by_session: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for session, line in history:
        for command in map(str.strip, line.split("\n")[0].split("&&")):
            steps = by_session[session]
            if command and not _LOOKING_AROUND.match(command) and (not steps or steps[-1][0] != _shape(command)):
                steps.append((_shape(command), command))
    seen: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for session, steps in by_session.items():
        for length in _LENGTHS:
            for start in range(len(steps) - length + 1):
                shapes, commands = zip(*steps[start : start + length], strict=True)
                if len(set(shapes)) == length:
                    seen[shapes][session] = commands
    found: list[Routine] = []
    covered: set[str] = set()
    for shapes, examples in sorted(seen.items(), key=lambda item: (-len(item[1]), -len(item[0]))):
        if len(examples) > 1 and len(covered & set(shapes)) < 2:
            covered.update(shapes)
            found.append(Routine(list(examples.values())[-1], len(examples)))
    return found[:limit]


def _shape(command: str) -> str:
    """Return a command without what varies between runs: quoted text and anything with a number in it."""
    return " ".join(re.sub(r"\"[^\"]*\"|'[^']*'|(?<= )(?=\S*\d)\S+", "_", command).split()[:5])


def _note_what_was_shown(workspace: Workspace, span: Span, stale: Mapping[str, str], talk: Sequence[Remark]) -> None:
    """Keep what the prompt showed until its save. `stale` has each fact's id, with a mark of the code as it now is."""
    said = {remark.session: remark.at for remark in sorted(talk)}
    texts.put(workspace.db, span.session, "shown", [span.token, stale, said])


def _stale_facts_asked_about(workspace: Workspace) -> dict[str, str]:
    """Return the stale facts that a capture has been asked about, with the code's mark then."""
    return dict(workspace.db.rows("SELECT fact, code FROM stale_questions WHERE project = ?", [workspace.project]))


def mark_shown_as_covered(workspace: Workspace, span: Span) -> None:
    """See that no later prompt shows the same stale facts and talk. Call it inside the save's transaction."""
    db = workspace.db
    token, stale, said = texts.take(db, span.session, "shown") or ("", {}, {})
    if token != span.token:
        return
    rows = [(workspace.project, fact, code) for fact, code in stale.items()]
    db.execute_many("INSERT OR REPLACE INTO stale_questions VALUES (?, ?, ?)", rows)
    for id, at in said.items():
        if session := state.get(db, id):
            state.put(db, session._replace(covered_at=max(at, session.covered_at or 0)))


def compose(workspace: Workspace, session: Session, span: Span, cap: int, *, preview: bool = False) -> str:
    """Write a capture's prompt. It fits in `cap`, however long the span."""
    db, deliberate = workspace.db, span.kind == "save"
    since = session.deliberate_at if deliberate else session.saved_at
    edited, read, prompts = (activity.since(db, session.id, kind, since, _FILES) for kind in ("edit", "read", "prompt"))
    sources = Sources(workspace)
    freshness, place = Freshness(workspace, sources.place), sources.place
    files = [*edited, *read]
    linked = [
        freshness.hit(one) for one in visibility.about_files(db, place, files + freshness.renames.old_names(files))
    ]
    talk = uncovered(workspace, place, _REMARKS)
    topics = [*prompts[-6:], " ".join(edited), *(remark.text for remark in talk)]
    found = Searcher(workspace, model="if loaded").related(topics, _RELATED)
    asked = {} if deliberate else _stale_facts_asked_about(workspace)
    codes = {hit.id: freshness.present_code(hit.record) for hit in (*linked, *found) if hit.stale}
    changed = {hit.id: hit for hit in (*linked, *found) if hit.stale and codes[hit.id] != asked.get(hit.id)}
    stale = list(changed.values())[:_STALE]
    if not preview:
        _note_what_was_shown(workspace, span, {hit.id: codes[hit.id] for hit in stale}, talk)
    record = documents.handoff(db, workspace.project, sources.branch, place.package)
    handoff = documents.read_handoff(workspace, record) if record else None
    commits = _commits_since(workspace, record) if record and handoff and handoff.forward else []
    latest = [freshness.hit(record) for record in sources.latest_facts(_RELATED)]
    related = {hit.id: hit for hit in (*linked[:4], *found, *latest) if hit.id not in {one.id for one in stale}}
    has_saved = records.current(db, workspace.project, "event", kind="session_save", limit=1)
    skills = ("save-session", "capture-work") if deliberate else ("capture-work",)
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
        commits=commits,
        is_awaited=session.prompted_at > span.offered_at,
        guidance=[rendering.skill_body(name) for name in skills],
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
        commits=commits,
        is_anothers=bool(record and _is_anothers(record, session)),
        pending=_pending_rules(workspace),
        related=list(related.values())[:_RELATED],
        digest=texts.get(db, session.id, "digest"),
        routines=recurring(activity.commands(db, workspace.project, 1500)) if deliberate else [],
    )
    room = cap - rendering.utf16_length(task) - 400
    notes_text = rendering.whole_lines(known, room, rendering.utf16_length)
    return f"{task}\n\n{rendering.render(workspace.home, 'notes.md', notes=notes_text)}".strip()


def _commits_since(workspace: Workspace, handoff: Record) -> list[str]:
    """Return the subjects of the latest commits since a handoff, by which the model can tell what is done."""
    commit = handoff.origin.get("commit", "")
    if not is_commit(commit):
        return []
    log = workspace.checkout.git("log", f"--max-count={_COMMITS}", "--format=%s", f"{commit}..HEAD", "--")
    return (log or "").splitlines()


def _is_anothers(handoff: Record, session: Session) -> bool:
    """Say whether a parallel session has written a summary that this one has never seen."""
    at = handoff.since.get("summary", handoff.valid_from)
    return handoff.origin.get("session") != session.id and bool(at > max(session.started_at, session.saved_at))


def _pending_rules(workspace: Workspace) -> list[Record]:
    """Return the latest rules that were proposed here. An import's are anyone's text, and no model sees those."""
    waiting = [record for record in records.waiting(workspace.db, workspace.scopes) if record.type == "rule"]
    written = ((rule, changes.get(workspace.db, rule.changeset)) for rule in waiting[-100:])
    own = [rule for rule, change in written if change and change.kind in ("capture", "save", "rule", "edit")]
    return own[-_PENDING_RULES:]
