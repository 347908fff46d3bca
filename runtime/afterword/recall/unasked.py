"""Recall that nobody asked for: on a prompt, a file or a failed command. Each item comes once for each context."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from afterword.store import activity, records
from afterword.store.records import Record, View
from afterword.store.sessions import Session
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.hits import Hit

_MOST_FOR_A_FILE = 4


def on_prompt(workspace: Workspace, session: Session, prompt: str) -> str:
    from afterword.recall.search import Searcher

    hits = Searcher(workspace).relevant(prompt, activity.already_injected(workspace.db, session))
    return _inject(workspace, session, "prompt", hits)


def on_failure(workspace: Workspace, session: Session, error: str, subagent: str = "") -> str:
    from afterword.recall.search import Searcher

    hits = Searcher(workspace).lesson_for(error, activity.already_injected(workspace.db, session, subagent))
    return _inject(workspace, session, "failure", hits, subagent=subagent)


def on_file(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    from afterword.recall.freshness import Freshness

    db, freshness = workspace.db, Freshness(workspace)
    seen = activity.already_injected(db, session, subagent)
    rules = [
        rule
        for project in workspace.scopes
        for rule in records.current(db, project, "rule")
        if rule.id not in seen and any(covers(glob, path) for glob in rule.data.get("paths", ()) for path in paths)
    ]
    tied = records.tied_to(db, workspace.project, paths + freshness.old_names(paths))
    wanted = [record for record in tied if record.kind in ("lesson", "decision") and record.id not in seen]
    hits = [freshness.hit(record) for record in wanted[:_MOST_FOR_A_FILE]]
    return _inject(workspace, session, f"file {paths[0]}", hits, rules[:_MOST_FOR_A_FILE], subagent)


def related(workspace: Workspace, texts: Sequence[str], limit: int) -> "list[Hit]":
    """The current facts nearest to any of the texts, for a capture's brief."""
    from afterword.recall.search import Searcher

    searcher, view = Searcher(workspace), View(workspace.scopes, ("fact",), tiers=("warm",))
    ranked = [(place, hit) for text in texts for place, hit in enumerate(searcher.search(text, view, limit))]
    return list({hit.id: hit for _, hit in sorted(ranked, key=lambda pair: pair[0])}.values())[:limit]


def covers(glob: str, path: str) -> bool:
    """Whether a rule's path, a glob or a folder, takes in a file."""
    glob = glob.removeprefix("./").strip("/")
    return any(fnmatchcase(path, form) for form in (glob, f"{glob}/*", glob.replace("**/", "")))


def _inject(
    workspace: Workspace,
    session: Session,
    reason: str,
    hits: "Sequence[Hit]",
    rules: Sequence[Record] = (),
    subagent: str = "",
) -> str:
    if not hits and not rules:
        return ""
    from afterword import rendering

    with workspace.db.transaction():  # handlers for parallel tool calls race for the same items
        seen = activity.already_injected(workspace.db, session, subagent)
        hits = [hit for hit in hits if hit.id not in seen and not hit.record.is_loaded_by(session.host)]
        rules = [rule for rule in rules if rule.id not in seen and not rule.is_loaded_by(session.host)]
        ids = [hit.id for hit in hits] + [rule.id for rule in rules]
        if not ids:
            return ""
        text = rendering.render(workspace.home, "recalled.md", hits=hits, rules=rules)
        share = -(-rendering.estimate_tokens(text) // len(ids))
        activity.note_injection(workspace.db, session, reason, [(id, share) for id in ids], subagent)
    return text
