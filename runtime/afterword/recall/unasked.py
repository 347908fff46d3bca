"""Recall that nobody asked for: on a prompt, a file or a failed command. Each item comes once for each context."""

import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from afterword.store import activity, records
from afterword.store.records import Record
from afterword.store.sessions import Session
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.hits import Hit
    from afterword.recall.search import Searcher

_MOST_FOR_A_FILE = 4

_Found = tuple[Sequence["Hit"], Sequence[Record]]  # facts, and rules


def on_prompt(workspace: Workspace, session: Session, prompt: str) -> str:
    return _tell(workspace, session, "prompt", "", lambda seen: (_searcher(workspace).relevant(prompt, seen), ()))


def on_failure(workspace: Workspace, session: Session, error: str, subagent: str = "") -> str:
    return _tell(
        workspace, session, "failure", subagent, lambda seen: (_searcher(workspace).lesson_for(error, seen), ())
    )


def on_file(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    from afterword.recall.freshness import Freshness

    db, freshness = workspace.db, Freshness(workspace)
    rules = [
        rule
        for project in workspace.scopes
        for rule in records.current(db, project, "rule")
        if any(covers(glob, path) for glob in rule.data.get("paths", ()) for path in paths)
    ]
    linked = records.about_files(db, freshness.place, paths + freshness.renames.old_names(paths))
    facts = [record for record in linked if record.kind in ("lesson", "decision")]

    def new(some: list[Record], seen: Collection[str]) -> list[Record]:
        return [one for one in some if one.id not in seen and not one.is_loaded_by(session.host)][:_MOST_FOR_A_FILE]

    def find(seen: Collection[str]) -> _Found:
        return [freshness.hit(fact) for fact in new(facts, seen)], new(rules, seen)

    return _tell(workspace, session, f"file {paths[0]}", subagent, find)


def covers(glob: str, path: str) -> bool:
    """Whether a rule's path, a glob or a folder, takes in a file."""
    if glob.count("{") <= 3 and (choice := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return any(covers(glob.replace(choice[0], option, 1), path) for option in choice[1].split(",")[:20])
    glob = glob.removeprefix("./").strip("/")
    return path == glob or any(fnmatchcase(path, form) for form in (glob, f"{glob}/*", glob.replace("**/", "")))


def _searcher(workspace: Workspace) -> "Searcher":
    """A hook's own process has no model and loads none. A server that answers for it has one."""
    from afterword.recall.search import Searcher

    return Searcher(workspace, model="if loaded")


def _tell(
    workspace: Workspace, session: Session, reason: str, subagent: str, find: Callable[[Collection[str]], _Found]
) -> str:
    """Record an injection, and look again if the handler of a parallel tool call has just given one of its items."""
    db = workspace.db
    while True:
        found, rules = find(activity.already_injected(db, session, subagent))
        hits = [hit for hit in found if not hit.record.is_loaded_by(session.host)]
        ids = [hit.id for hit in hits] + [rule.id for rule in rules]
        if not ids:
            return ""
        from afterword import rendering

        text = rendering.render(workspace.home, "recalled.md", hits=hits, rules=rules)
        with db.transaction():
            if activity.already_injected(db, session, subagent).isdisjoint(ids):
                share = -(-rendering.estimate_tokens(text) // len(ids))
                activity.note_injection(db, session, reason, [(id, share) for id in ids], subagent)
                return text
