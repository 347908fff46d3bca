"""Recall that nobody asked for: on a prompt, a file or a failed command. Each item comes once for each context."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from afterword.recall import asking
from afterword.store import activity, records
from afterword.store.records import Record
from afterword.store.sessions import Session
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.hits import Hit
    from afterword.recall.search import Searcher

_MOST_FOR_A_FILE = 4
_SENT = 20_000  # characters from each end of a text, which is all that a search reads

_Notes = tuple[list[str], str]  # the ids, and the text that tells them


def on_prompt(workspace: Workspace, session: Session, prompt: str) -> str:
    return _on_text(workspace, session, "prompt", prompt, "")


def on_failure(workspace: Workspace, session: Session, error: str, subagent: str = "") -> str:
    return _on_text(workspace, session, "failure", error, subagent)


def on_file(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    from afterword.recall.freshness import Freshness

    db, freshness = workspace.db, Freshness(workspace)
    rules = [
        rule
        for project in workspace.scopes
        for rule in records.current(db, project, "rule")
        if any(covers(glob, path) for glob in rule.data.get("paths", ()) for path in paths)
    ]
    tied = records.tied_to(db, workspace.project, paths + freshness.old_names(paths))
    facts = [record for record in tied if record.kind in ("lesson", "decision")]

    def new(some: list[Record], seen: Collection[str]) -> list[Record]:
        return [one for one in some if one.id not in seen and not one.is_loaded_by(session.host)][:_MOST_FOR_A_FILE]

    while True:
        seen = activity.already_injected(db, session, subagent)
        notes = _notes(workspace, [freshness.hit(fact) for fact in new(facts, seen)], new(rules, seen))
        if _claim(workspace, session, f"file {paths[0]}", notes, subagent):
            return notes[1]


def related(workspace: Workspace, texts: Sequence[str], limit: int) -> "list[Hit]":
    """The current facts nearest to any of the texts, for a capture's brief."""
    from afterword.recall.freshness import Freshness

    ids = _ask(workspace, {"job": "related", "texts": [_ends(text) for text in texts], "limit": limit})
    freshness = Freshness(workspace)
    return [freshness.hit(record) for id in ids if (record := records.get(workspace.db, id))]


def answer(workspace: Workspace, searcher: "Searcher", request: Mapping[str, Any]) -> Any:
    """What a server does with a request, and what the hook does with it when no server will."""
    if request["job"] == "related":
        return [hit.id for hit in searcher.related(request["texts"], request["limit"])]
    find = searcher.relevant if request["job"] == "prompt" else searcher.lesson_for
    hits = find(request["text"], set(request["seen"]))
    return _notes(workspace, [hit for hit in hits if not hit.record.is_loaded_by(request["host"])])


def covers(glob: str, path: str) -> bool:
    """Whether a rule's path, a glob or a folder, takes in a file."""
    if glob.count("{") <= 3 and (choice := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return any(covers(glob.replace(choice[0], option, 1), path) for option in choice[1].split(",")[:20])
    glob = glob.removeprefix("./").strip("/")
    return path == glob or any(fnmatchcase(path, form) for form in (glob, f"{glob}/*", glob.replace("**/", "")))


def _on_text(workspace: Workspace, session: Session, job: str, text: str, subagent: str) -> str:
    while True:
        seen = sorted(activity.already_injected(workspace.db, session, subagent))
        ids, told = _ask(workspace, {"job": job, "text": _ends(text), "seen": seen, "host": session.host})
        if _claim(workspace, session, job, (ids, told), subagent):
            return str(told)


def _ask(workspace: Workspace, request: dict[str, Any]) -> Any:
    setting = {"folder": str(workspace.checkout.folder), "project": workspace.project}
    found = asking.ask(workspace.home, request | setting | {"model": workspace.settings.recall.model})
    if found is not None:
        return found
    from afterword.recall.search import Searcher

    # A hook's own process has no model and loads none. A host that runs us in its process may have one by now.
    return answer(workspace, Searcher(workspace, model="if loaded"), request)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _SENT else f"{text[: _SENT - 1]}\n{text[-_SENT:]}"


def _notes(workspace: Workspace, hits: "Sequence[Hit]", rules: Sequence[Record] = ()) -> _Notes:
    ids = [hit.id for hit in hits] + [rule.id for rule in rules]
    if not ids:
        return [], ""
    from afterword import rendering

    return ids, rendering.render(workspace.home, "recalled.md", hits=hits, rules=rules)


def _claim(workspace: Workspace, session: Session, reason: str, notes: _Notes, subagent: str) -> bool:
    """Record an injection, unless the handler of a parallel tool call has just given one of the same items."""
    ids, text = notes
    if not ids:
        return True
    from afterword import rendering

    with workspace.db.transaction():
        if not activity.already_injected(workspace.db, session, subagent).isdisjoint(ids):
            return False
        share = -(-rendering.estimate_tokens(text) // len(ids))
        activity.note_injection(workspace.db, session, reason, [(id, share) for id in ids], subagent)
    return True
