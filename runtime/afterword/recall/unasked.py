"""Recall that nobody asked for: on a prompt, a file or a command.

Each item comes once for each context, and all of them come out of one budget of tokens. A `Pack` is chosen without
writing anything, and `_deliver` records that it was given.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from afterword import rendering
from afterword.scope import location, neighbours, visibility
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.store.records import Record
from afterword.text import encoding
from afterword.text.encoding import estimate_tokens
from afterword.text.redaction import redact
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.search import Searcher
    from afterword.scope.freshness import Hit

FIRST_PACK, LATER_PACK = 8, 3  # facts, counting those that the reader already has
TASK = "task"  # the reason given for the first pack of a context
CONVERSATION = "conversation"  # and for a pointer to an earlier conversation
RULES_REASON = "rules"  # and for approved rules, which the budget does not count
_VISIT = "project "  # and its folder, for what another project first tells. Those have a budget of their own
_FOR_A_VISIT = 0.25  # of that
_WORDS_IN_A_TASK = 3
_FOR_LESSER_MATCHES = 0.62  # of the budget, so that a long session still gets its sure ones
FOR_PROMPTS = 0.735  # of the budget
_FOR_FILES = 0.75  # of the budget. The rest is kept for commands and their errors, whose matches are surest
_MOST_FOR_A_FILE = 4
_MOST_FOR_A_COMMAND = 2
_MOST_TOKENS = 2000  # in one pack
_MOST_RENAMES_KEPT = 2000


class Context(NamedTuple):
    """What an agent has been given since its last compaction."""

    host: str
    told: set[str]  # ids
    spent: dict[str, int]  # tokens, by reason

    @property
    def used(self) -> int:
        """The tokens that count against the budget."""
        return sum(self.spent.values()) - self.spent.get(RULES_REASON, 0) - self.used_on_visits

    @property
    def used_on_visits(self) -> int:
        return sum(tokens for reason, tokens in self.spent.items() if reason.startswith(_VISIT))


class Pack(NamedTuple):
    reason: str
    text: str = ""
    hits: Sequence["Hit"] = ()
    rules: Sequence[Record] = ()

    @property
    def record_ids(self) -> list[str]:
        return [hit.id for hit in self.hits] + [rule.id for rule in self.rules]


def on_prompt(
    workspace: Workspace, session: Session, prompt: str, subagent: str = "", known: Sequence[str] = ()
) -> str:
    """Give a prompt its facts, less the `known` ids, which its reader is about to get in another way."""

    def choose(context: Context) -> Pack:
        return choose_for_prompt(
            workspace, _searcher(workspace), context._replace(told={*context.told, *known}), prompt
        )

    pack = _deliver(workspace, session, choose, subagent)
    if pack.reason == TASK and not pack.text:  # it had all of the task's facts already
        activity.note_injection(workspace.db, session, TASK, [("", 0)], subagent)
    return pack.text


def choose_for_prompt(workspace: Workspace, searcher: "Searcher", context: Context, prompt: str) -> Pack:
    """Choose what a prompt is given. The first that is about the project says what the task is, and gets the most."""
    size = pack_size(prompt, is_first=TASK not in context.spent)
    is_first = size == FIRST_PACK
    if is_first or context.used < workspace.settings.recall.tokens * _FOR_LESSER_MATCHES:
        hits = searcher.for_task(prompt, size)
    else:
        hits = searcher.relevant(prompt)
    hits = neighbours.with_their_facts(workspace, lambda other: _searcher(other).relevant(prompt), hits, size)
    room = room_left(workspace, context, FOR_PROMPTS)
    if not hits:
        return _pointer_to(workspace, context, searcher.conversation_for(prompt), room)
    return _pack(workspace, context, TASK if is_first else "prompt", room, hits)


def pack_size(prompt: str, *, is_first: bool) -> int:
    from afterword.text.languages import content

    return FIRST_PACK if is_first and len(content(prompt[:2000])) >= _WORDS_IN_A_TASK else LATER_PACK


def after_compaction(workspace: Workspace, session: Session, cap: int) -> str:
    """Give the task's facts again, within `cap` characters. The latest prompts stand for the task."""
    asked = "\n".join(reversed(activity.since(workspace.db, session.id, "prompt", 0, 3)))
    hits = _searcher(workspace).for_task(asked, FIRST_PACK)

    def choose(context: Context) -> Pack:
        return _pack(workspace, context, "compaction", min(room_left(workspace, context, FOR_PROMPTS), cap // 4), hits)

    return _deliver(workspace, session, choose).text


def on_failure(workspace: Workspace, session: Session, command: str, output: str, subagent: str = "") -> str:
    def lesson(one: Workspace) -> list["Hit"]:
        return _searcher(one).lesson_for(f"{command[:300]}\n{output}")

    hits = neighbours.with_their_facts(workspace, lesson, lesson(workspace), 1)

    def choose(context: Context) -> Pack:
        return _pack(workspace, context, "failure", room_left(workspace, context), hits)

    of_its_error = _deliver(workspace, session, choose, subagent).text
    return of_its_error or on_command(workspace, session, command, subagent)


def on_command(workspace: Workspace, session: Session, command: str, subagent: str = "") -> str:
    """Give the lessons that name a command which has just run, since it may succeed and still do the wrong thing."""
    from afterword.recall import command_lessons

    lessons = command_lessons.about(workspace, command) if workspace.settings.recall.on_command else []
    if not lessons:
        return ""
    from afterword.scope.freshness import Freshness

    def choose(context: Context) -> Pack:
        hits = list(map(Freshness(workspace).hit, _new_to(workspace, context, lessons)[:_MOST_FOR_A_COMMAND]))
        return _pack(workspace, context, "command", room_left(workspace, context), hits)

    return _deliver(workspace, session, choose, subagent).text


def on_visit(other: Workspace, session: Session, subagent: str = "") -> str:
    """Give another project's rules, and as many of its preferences and best facts as fit, at the first work there."""
    name, budget = neighbours.name(other), other.settings.recall.tokens

    def choose(context: Context) -> Pack:
        reason = redact(f"{_VISIT}{encoding.storable(other.checkout.main_root)}")
        if reason in context.spent or not records.any_current_in(other.db, other.project):
            return Pack(reason)
        from afterword.recall.sources import Sources

        sources, hits = Sources(other, in_host_memory=()), []
        rules = [rule for rule in sources.rules if rule.project == other.project and rule.id not in context.told]
        room = min(budget * _FOR_A_VISIT, budget - context.used_on_visits, _MOST_TOKENS)
        for hit in (*sources.all_preferences, *sources.facts):
            is_new = hit.record.project == other.project and hit.id not in context.told
            if is_new and (size := estimate_tokens(rendering.fact_line(hit))) <= room:
                hits.append(hit)
                room -= size
        text = rendering.introduced(name, other.checkout.root, rules, hits) if hits or rules else ""
        return Pack(reason, text, hits, rules)

    return _deliver(other, session, choose, subagent).text


def on_file(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    """Give what the workspace's project has about some files. If that is not the session's own, its facts say so."""
    db = workspace.db
    rules = [
        rule
        for project in workspace.scopes
        for rule in records.current(db, project, "rule")
        if any(covers(glob, path) for glob in rule.paths for path in paths)
    ]
    linked = visibility.about_files(db, location.place(workspace), _with_old_names(workspace, session, paths))
    facts = [record for record in linked if record.kind in ("lesson", "decision")]
    if not rules and not facts:
        return ""
    globs = [glob for rule in rules for glob in rule.paths]
    files = {file for fact in facts for file in fact.files}
    causes = [path for path in paths if path in files or any(covers(glob, path) for glob in globs)] or paths

    def choose(context: Context) -> Pack:
        hits = []
        if new_facts := _new_to(workspace, context, facts)[:_MOST_FOR_A_FILE]:
            from afterword.scope.freshness import Freshness

            name = None if workspace.project == session.project else neighbours.name(workspace)
            hits = [Freshness(workspace).hit(fact)._replace(project=name) for fact in new_facts]
        new_rules = _new_to(workspace, context, rules)[:_MOST_FOR_A_FILE]
        room = room_left(workspace, context, _FOR_FILES)
        return _pack(workspace, context, f"file {', '.join(causes[:5])}", room, hits, new_rules)

    return _deliver(workspace, session, choose, subagent).text


def _with_old_names(workspace: Workspace, session: Session, paths: list[str]) -> list[str]:
    """Add what some files were called before recent renames.

    An agent reads many files between two changes of HEAD or the index. So the session keeps digests of the names that
    are new, after one of the checkout's state, and git is asked again only about those.
    """
    from afterword.repo.fingerprints import Renames
    from afterword.sessions import texts
    from afterword.text.hashing import name_digest

    checkout = workspace.checkout
    stamp = name_digest(checkout.head_stamp() + checkout.index_stamp())
    kept = (texts.get(workspace.db, session.id, "renamed") or "").split()
    if kept[:1] == [stamp] and set(kept).isdisjoint(map(name_digest, paths)):
        return paths
    renames = Renames(checkout)
    recent = renames.recent()
    if not renames.has_failed and len(recent) <= _MOST_RENAMES_KEPT:
        texts.put(workspace.db, session.id, "renamed", " ".join([stamp, *(name_digest(new) for _, new in recent)]))
    return paths + renames.old_names(paths)


def covers(glob: str, path: str) -> bool:
    """Return whether a rule's path, a glob or a folder, takes in a file."""
    from afterword.checks import paths

    return paths.covers(glob, os.path.join("/", path), "/", os.path.expanduser("~"))


def _searcher(workspace: Workspace) -> "Searcher":
    """Make a searcher that loads no model. A hook's own process has none, and a server that answers for it has one."""
    from afterword.recall.search import Searcher

    return Searcher(workspace, model="if loaded")


def room_left(workspace: Workspace, context: Context, share: float = 1.0) -> float:
    """Return how many tokens are left of a share of the budget."""
    return min(workspace.settings.recall.tokens * share - context.used, _MOST_TOKENS)


def _new_to(workspace: Workspace, context: Context, found: Sequence[Record]) -> list[Record]:
    """Return the records that an agent has had neither from us nor from its host."""
    from afterword.recall.host_files import HostFiles

    host_files = HostFiles(workspace.checkout, context.host)
    return [record for record in found if record.id not in context.told and not host_files.hold(record)]


def _pack(
    workspace: Workspace,
    context: Context,
    reason: str,
    room: float,
    hits: Sequence["Hit"],
    rules: Sequence[Record] = (),
) -> Pack:
    """Render as many of the new hits as fit in `room` tokens. An approved rule is given whatever is left."""
    new = {record.id for record in _new_to(workspace, context, [hit.record for hit in hits])}
    hits = [hit for hit in hits if hit.id in new]
    while hits or rules:
        text = rendering.recalled(hits, rules)
        if not hits or estimate_tokens(text) <= room:
            return Pack(reason, text, hits, rules)
        hits = hits[:-1]
    return Pack(reason)


def _pointer_to(workspace: Workspace, context: Context, hit: "Hit | None", room: float) -> Pack:
    """Render one line about an earlier conversation, with the search that finds it."""
    if hit and hit.id not in context.told:
        words = " ".join(hit.explain.get("terms", "").split()[:6])
        text = rendering.render(workspace.home, "conversation.md", record=hit.record, words=words)
        if estimate_tokens(text) <= room:
            return Pack(CONVERSATION, text, [hit])
    return Pack(CONVERSATION)


def _deliver(workspace: Workspace, session: Session, choose: Callable[[Context], Pack], subagent: str = "") -> Pack:
    """Choose a pack and record it. If the handler of a parallel tool call has just given one of its items, repeat."""
    db = workspace.db
    while True:
        told, spent = activity.already_injected(db, session, subagent), activity.spent(db, session, subagent)
        pack = choose(Context(session.host, told, spent))
        ids = pack.record_ids
        if not ids:
            return pack
        share = math.ceil(estimate_tokens(pack.text) / len(ids))
        with db.transaction():
            if activity.already_injected(db, session, subagent).isdisjoint(ids):
                activity.note_injection(db, session, pack.reason, [(id, share) for id in ids], subagent)
                return pack
