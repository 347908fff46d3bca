"""What the model is given, unseen, when it starts a capture, a save or a preview."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from afterword import rendering
from afterword.host_specs import spec_of
from afterword.recall.search import Searcher
from afterword.recall.sources import Sources
from afterword.scope import visibility
from afterword.scope.freshness import Freshness, Hit
from afterword.sessions import activity, texts, typed
from afterword.sessions.state import Session, Span
from afterword.sessions.typed import Prompt
from afterword.store import changes, records
from afterword.store.records import Record
from afterword.text.encoding import estimate_tokens, utf16_length
from afterword.workspace import Workspace
from afterword.write import handoffs, preferences, skill_doubts

ROOM = 18_000  # UTF-16 units, for a prompt that no hook has to carry
PREFERENCE_TOKENS = 800  # what the list may take of a briefing
_WORDS_IN_A_TOKEN = 0.65
_UNCOVERED = 6000  # characters
_WRAPPER = 200
_TOPIC = 1000  # characters of a prompt that are searched for
_FILES = 15
_RELATED = 14
_LATEST = 6
_STALE = 8
_PENDING_RULES = 8
_COMMITS = 8
_SKILLS = 2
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


def _stale_facts_asked_about(workspace: Workspace) -> dict[str, str]:
    """Return the stale facts that a capture has been asked about, with the code's mark then."""
    return dict(workspace.db.rows("SELECT fact, code FROM stale_questions WHERE project = ?", [workspace.project]))


def mark_shown_as_covered(workspace: Workspace, span: Span) -> None:
    """See that no later prompt shows the same stale facts. Call it inside the save's transaction."""
    db = workspace.db
    token, stale = texts.take(db, span.session, "shown") or ("", {})
    if token != span.token:
        return
    rows = [(workspace.project, fact, code) for fact, code in stale.items()]
    db.execute_many("INSERT OR REPLACE INTO stale_questions VALUES (?, ?, ?)", rows)


def compose(
    workspace: Workspace, session: Session, span: Span, cap: int, *, preview: bool = False, background: bool = False
) -> str:
    """Write a capture's prompt. It fits in `cap`, however long the span.

    `background` is for a fork that makes one call and can run no tool.
    """
    db, deliberate = workspace.db, span.kind == "save"
    since = session.deliberate_at if deliberate else session.saved_at
    sources = Sources(workspace)
    freshness = Freshness(workspace, sources.place)
    listed = preferences.listed(db, sources.place)
    waiting = typed.uncovered(db, span, _UNCOVERED)
    touched = _touched_facts(workspace, freshness, sources, session, since, waiting)
    asked = {} if deliberate else _stale_facts_asked_about(workspace)
    codes = {hit.id: freshness.present_code(hit.record) for hit in touched if hit.stale}
    stale = [hit for hit in touched if hit.stale and codes[hit.id] != asked.get(hit.id)][:_STALE]
    record = handoffs.get(workspace, sources.branch, sources.place.package)
    reaching = [handoff for handoff in handoffs.open_here(workspace) if handoff.lines]
    failed = activity.since(db, session.id, "failed command", since, _FILES)
    has_saved = records.current(db, workspace.project, "event", kind="session_save", limit=1)
    guides = ("save-session", "capture-work") if deliberate else ("capture-work",)
    values = {
        "span": span,
        "host": session.host,
        "preview": preview,
        "background": background,
        "deliberate": deliberate,
        "is_awaited": session.prompted_at > span.offered_at,
        "guidance": [rendering.skill_body(name) for name in guides],
        "since": since,
        "pauses": [activity.prompts_around(db, session.id, *pause) for pause in session.pauses[-5:]],
        "settings": workspace.settings.save,
        "offer_setup": deliberate and not preview and not workspace.settings.is_set_up and not has_saved,
        "place": sources.place,
        "memory": sources,
        "preferences": listed,
        "excess_words": _excess_words(listed),
        "stale": stale,
        "related": [hit for hit in touched if hit not in stale][:_RELATED],
        "handoffs": reaching,
        "commits": sources.since_handoff.commits[:_COMMITS] if reaching else [],
        "parallel_summary": handoffs.read(workspace, record).summary
        if record and _is_anothers(record, session)
        else "",
        "doubted_skills": skill_doubts.in_doubt(workspace, failed, every_flagged=deliberate)[:_SKILLS],
        "pending": _pending_rules(workspace),
        "digest": texts.get(db, session.id, "digest"),
        "routines": recurring(activity.commands(db, workspace.project, 1500)) if deliberate else [],
        "must_fetch": False,
    }

    talk = list(waiting)
    while talk and not _fits(workspace, values, talk, cap):  # the rest wait for the next capture
        talk.pop()
    is_cut = not talk and (bool(waiting) or not _fits(workspace, values, [], cap))
    can_fetch = cap < ROOM and not (background or session.headless or spec_of(session.host).has_bridge)
    text = _render(workspace, values | {"talk": talk, "must_fetch": is_cut and can_fetch}, cap)
    if not preview:
        shown = {hit.id: codes[hit.id] for hit in stale if f"[{hit.record.short_id}]" in text}
        texts.put(db, span.session, "shown", [span.token, shown])
        typed.note_shown(db, span, talk)
    return text


def _fits(workspace: Workspace, values: dict[str, Any], talk: Sequence[Prompt], cap: int) -> bool:
    """Say whether the prompt fits with these uncovered prompts. The known facts come last, and take what is left."""
    task = rendering.render(workspace.home, "brief/task.md", **values | {"talk": talk})
    known = rendering.render(workspace.home, "brief/known.md", **values | {"talk": talk, "related": []})
    return utf16_length(f"{task}{known}\n") + _WRAPPER <= cap


def _render(workspace: Workspace, values: dict[str, Any], cap: int) -> str:
    """Return the task, followed by as many whole lines of the notes as fit."""
    task = rendering.render(workspace.home, "brief/task.md", **values)
    if values["must_fetch"]:
        return task
    known = rendering.render(workspace.home, "brief/known.md", **values)
    fitting = rendering.whole_lines(known, cap - utf16_length(task) - _WRAPPER, utf16_length)
    return f"{task}\n\n{rendering.as_notes(fitting)}".strip()


def _touched_facts(
    workspace: Workspace, freshness: Freshness, sources: Sources, session: Session, since: float, talk: Sequence[Prompt]
) -> list[Hit]:
    """Return the known facts about this work's files and subjects, and then the latest, less preferences."""
    db = workspace.db
    edited, read, prompts = (activity.since(db, session.id, kind, since, _FILES) for kind in ("edit", "read", "prompt"))
    files = [*edited, *read]
    about_files = visibility.about_files(db, sources.place, files + freshness.renames.old_names(files))
    linked = [freshness.hit(record) for record in about_files]
    topics = [text[:_TOPIC] for text in (*prompts[-6:], " ".join(edited), *(prompt.text for prompt in talk[-6:]))]
    found = Searcher(workspace, model="if loaded").related(topics, _RELATED)
    latest = [freshness.hit(record) for record in sources.latest_facts(_LATEST)]
    hits = {hit.id: hit for hit in (*linked[: _RELATED // 2], *found, *linked, *latest)}
    return [hit for hit in hits.values() if hit.record.kind != preferences.KIND]


def _excess_words(listed: Sequence[Record]) -> int:
    """Return how many words the list of preferences should lose, with a margin, so that this is not asked each time."""
    tokens = sum(estimate_tokens(f"- {preference.text}\n") for preference in listed)
    if tokens <= PREFERENCE_TOKENS:
        return 0
    return round((tokens - 0.9 * PREFERENCE_TOKENS) * _WORDS_IN_A_TOKEN / 10) * 10


def _is_anothers(handoff: Record, session: Session) -> bool:
    """Say whether a parallel session has written a summary that this one has never seen."""
    at = handoff.since.get("summary", handoff.valid_from)
    return handoff.origin.get("session") != session.id and bool(at > max(session.started_at, session.saved_at))


def _pending_rules(workspace: Workspace) -> list[Record]:
    """Return the latest rules that were proposed here. An import's are anyone's text, and no model sees those."""
    waiting = [record for record in records.waiting(workspace.db, workspace.scopes) if record.type == "rule"]
    waiting = [rule for rule in waiting if not rule.sources]  # one offered from a preference is in that list
    written = ((rule, changes.get(workspace.db, rule.changeset)) for rule in waiting[-100:])
    own = [rule for rule, change in written if change and change.kind in ("capture", "save", "rule", "edit")]
    return own[-_PENDING_RULES:]
