"""Recall that nobody asked for: on a prompt, a file or a failed command.

Each item comes once for each context, and all of them come out of one budget of tokens.
"""

import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from afterword.recall.host_files import HostFiles
from afterword.scope import visibility
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.search import Searcher
    from afterword.scope.freshness import Hit

FIRST_PACK, LATER_PACK = 8, 3  # facts, counting those that the reader already has
TASK = "task"  # the reason given for the first pack of a context
_WORDS_IN_A_TASK = 3
_FOR_LESSER_MATCHES = 0.55  # of the budget, so that a long session still gets its sure ones
_FOR_PROMPTS = 0.85  # of the budget. The rest is kept for files and failures, whose matches are surer
_MOST_FOR_A_FILE = 4

_Found = tuple[Sequence["Hit"], Sequence[Record]]  # facts, and rules


def on_prompt(workspace: Workspace, session: Session, prompt: str) -> str:
    """The first prompt that is about the project says what the task is, and gets the most."""
    db, searcher = workspace.db, _searcher(workspace)
    spent = activity.spent(db, session)
    size = pack_size(prompt, is_first=TASK not in spent)
    is_first = size == FIRST_PACK
    if is_first or sum(spent.values()) < workspace.settings.recall.tokens * _FOR_LESSER_MATCHES:
        hits = searcher.for_task(prompt, size)
    else:
        hits = searcher.relevant(prompt)
    if not hits:
        return _point_to(workspace, session, searcher.conversation_for(prompt))
    told = _tell(workspace, session, TASK if is_first else "prompt", "", lambda seen: (_unseen(hits, seen), ()))
    if is_first and not told:
        activity.note_injection(db, session, TASK, [("", 0)])
    return told


def pack_size(prompt: str, *, is_first: bool) -> int:
    from afterword.text.languages import content

    return FIRST_PACK if is_first and len(content(prompt[:2000])) >= _WORDS_IN_A_TASK else LATER_PACK


def after_compaction(workspace: Workspace, session: Session, cap: int) -> str:
    """The work may go on with no new prompt, so the latest ones stand for the task. `cap` is in characters."""
    asked = "\n".join(activity.since(workspace.db, session.id, "prompt", 0, 3)[::-1])
    hits = _searcher(workspace).for_task(asked, FIRST_PACK)
    return _tell(workspace, session, "compaction", "", lambda seen: (_unseen(hits, seen), ()), cap // 4)


def on_failure(workspace: Workspace, session: Session, command: str, output: str, subagent: str = "") -> str:
    def find(seen: Collection[str]) -> _Found:
        return _searcher(workspace).lesson_for(f"{command[:300]}\n{output}", seen), ()

    return _tell(workspace, session, "failure", subagent, find, failed=command)


def on_file(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    from afterword.repo.fingerprints import Renames
    from afterword.scope import location

    db = workspace.db
    rules = [
        rule
        for project in workspace.scopes
        for rule in records.current(db, project, "rule")
        if any(covers(glob, path) for glob in rule.data.get("paths", ()) for path in paths)
    ]
    linked = visibility.about_files(db, location.place(workspace), paths + Renames(workspace.checkout).old_names(paths))
    facts = [record for record in linked if record.kind in ("lesson", "decision")]

    host_files = HostFiles(workspace.checkout, session.host)

    def new(some: list[Record], seen: Collection[str]) -> list[Record]:
        return [one for one in some if one.id not in seen and not host_files.hold(one)][:_MOST_FOR_A_FILE]

    def find(seen: Collection[str]) -> _Found:
        if not (unseen := new(facts, seen)):
            return [], new(rules, seen)
        from afterword.scope.freshness import Freshness

        return list(map(Freshness(workspace).hit, unseen)), new(rules, seen)

    globs = [glob for rule in rules for glob in rule.data["paths"]]
    files = {file for fact in facts for file in fact.files}
    behind = [path for path in paths if path in files or any(covers(glob, path) for glob in globs)] or paths
    return _tell(workspace, session, f"file {', '.join(behind[:5])}", subagent, find)


def covers(glob: str, path: str) -> bool:
    """Whether a rule's path, a glob or a folder, takes in a file."""
    if glob.count("{") <= 3 and (choice := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return any(covers(glob.replace(choice[0], option, 1), path) for option in choice[1].split(",")[:20])
    glob = glob.removeprefix("./").strip("/")
    return path == glob or any(fnmatchcase(path, form) for form in (glob, f"{glob}/*", glob.replace("**/", "")))


def _unseen(hits: Sequence["Hit"], seen: Collection[str]) -> list["Hit"]:
    return [hit for hit in hits if hit.id not in seen]


def _point_to(workspace: Workspace, session: Session, hit: "Hit | None") -> str:
    db = workspace.db
    if hit is None or hit.id in activity.already_injected(db, session):
        return ""
    from afterword import rendering

    words = " ".join(hit.explain.get("terms", "").split()[:6])
    text = rendering.render(workspace.home, "conversation.md", record=hit.record, words=words)
    if (tokens := rendering.estimate_tokens(text)) > _room(workspace, session, "prompt", ""):
        return ""
    activity.note_injection(db, session, "conversation", [(hit.id, tokens)])
    return text


def _room(workspace: Workspace, session: Session, reason: str, subagent: str) -> float:
    share = 1 if reason == "failure" or reason.startswith("file ") else _FOR_PROMPTS
    return workspace.settings.recall.tokens * share - sum(activity.spent(workspace.db, session, subagent).values())


def _searcher(workspace: Workspace) -> "Searcher":
    """A hook's own process has no model and loads none. A server that answers for it has one."""
    from afterword.recall.search import Searcher

    return Searcher(workspace, model="if loaded")


def _tell(
    workspace: Workspace,
    session: Session,
    reason: str,
    subagent: str,
    find: Callable[[Collection[str]], _Found],
    most: int = 2000,
    failed: str = "",
) -> str:
    """Record an injection, and look again if the handler of a parallel tool call has just given one of its items."""
    db, host_files = workspace.db, HostFiles(workspace.checkout, session.host)
    while True:
        found, rules = find(activity.already_injected(db, session, subagent))
        hits = [hit for hit in found if not host_files.hold(hit.record)]
        if not hits and not rules:
            return ""
        from afterword import rendering

        room = min(most, _room(workspace, session, reason, subagent))  # an approved rule is given whatever is left
        while (
            rendering.estimate_tokens(text := rendering.render(workspace.home, "recalled.md", hits=hits, rules=rules))
            > room
            and hits
        ):
            hits.pop()
        if not (ids := [hit.id for hit in hits] + [rule.id for rule in rules]):
            return ""
        with db.transaction():
            if activity.already_injected(db, session, subagent).isdisjoint(ids):
                share = -(-rendering.estimate_tokens(text) // len(ids))
                activity.note_injection(db, session, reason, [(id, share) for id in ids], subagent, failed)
                return text
