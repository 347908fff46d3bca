"""Reminders of what is no fact: an open conflict, an option that was weighed before, another worktree's warning.

Each comes once in a context, where it then stays.
"""

import math
import os
import re
from typing import TYPE_CHECKING

from afterword import clock, rendering
from afterword.recall.unasked import FOR_PROMPTS, Context, room_left
from afterword.repo.checkout import DETACHED, Checkout
from afterword.scope import location, visibility
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.store.records import Record
from afterword.text.encoding import estimate_tokens
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.sources import Dispute

_MOST_LINES = 3
# The `evaluated` lines of a project's latest saves, less one session's.
_OPTIONS = """SELECT valid_from, line.value FROM (
                  SELECT valid_from, body, origin FROM records INDEXED BY believed_by_kind
                  WHERE project = ? AND type = 'event' AND kind = 'session_save' AND status = 'active'
                  AND retracted_at IS NULL ORDER BY valid_to DESC, valid_from DESC LIMIT 100
              ), json_each(body, '$.evaluated') AS line
              WHERE line.type = 'text' AND json_extract(origin, '$.session') IS NOT ? LIMIT 200"""
_REPLACED = f"""INDEXED BY believed_by_kind WHERE project = ? AND type = 'fact' AND kind = 'decision'
                AND status = 'active' AND retracted_at IS NULL AND valid_to < {records.FOREVER}
                ORDER BY valid_to DESC LIMIT 50"""


def to_settle(workspace: Workspace, session: Session, prompt: str, earlier_prompt_at: float) -> str:
    """Return a reminder of the conflicts that the session has just asked about, or that the prompt touches on."""
    db = workspace.db
    if not records.count(db, workspace.project, "conflict"):
        return ""
    from afterword.recall.sources import disputes

    place, told = location.place(workspace), activity.already_injected(db, session)
    touched = [
        dispute
        for dispute in disputes(workspace, 20, place)
        if not place.is_beside(dispute.conflict.package)
        and (_was_just_asked(dispute, session, earlier_prompt_at) or _shares_words(dispute, prompt[:1000]))
        and dispute.conflict.id not in told
    ][:3]
    if not touched:
        return ""
    text = rendering.render(workspace.home, "notices/settle.md", disputes=touched)
    share = math.ceil(estimate_tokens(text) / len(touched))
    activity.note_injection(db, session, "conflict", [(dispute.conflict.id, share) for dispute in touched])
    return text


def _was_just_asked(dispute: "Dispute", session: Session, earlier_prompt_at: float) -> bool:
    return dispute.conflict.origin.get("session") == session.id and dispute.conflict.valid_from > earlier_prompt_at


def _shares_words(dispute: "Dispute", prompt: str) -> bool:
    """Return whether a conflict has two of a prompt's words, or the only word of a bare reply."""
    from afterword.text.languages import content

    stored = dispute.fact.text if dispute.fact else ""
    said = set(content(prompt))
    shared = said.intersection(content(f"{dispute.conflict.text}\n{dispute.conflict.claim}\n{stored}"))
    return len(shared) >= 2 or len(shared) == len(said) == 1


def of_weighed_options(workspace: Workspace, session: Session, prompt: str) -> str:
    """Return what a prompt proposes again, with how it turned out: `evaluated` lines, and decisions since replaced."""
    db = workspace.db
    options, replaced = (
        db.rows(_OPTIONS, [workspace.project, session.id]),
        records.select(db, _REPLACED, [workspace.project]),
    )
    if not (options or replaced):
        return ""
    said = _stems(prompt[:1000])
    lines = [f"Weighed on {clock.day(at)}: {weighed}" for at, weighed in options if _is_most_of(_option(weighed), said)]
    for old in replaced:
        later = None if old.branch else _replacement_if_proposed(workspace, old, said)
        if later:
            lines.append(f"An earlier decision, replaced by [{later.short_id}]: {old.text} {old.why} Now: {later.text}")
    return _once(workspace, session, "prompt", lines, share=FOR_PROMPTS)


def _replacement_if_proposed(workspace: Workspace, old: Record, said: set[str]) -> Record | None:
    """Return what holds here in place of a decision, if a prompt's stems propose the old one again."""
    option = _option(old.text)
    shared = len(option & said)  # it must be much of the decision, or much of the prompt
    if not shared or (2 * shared < len(option) and 3 * shared < len(said)):
        return None
    later = records.successor(workspace.db, old)
    if not later or not _is_most_of(option - _stems(later.text), said):
        return None
    view = visibility.told_in(location.place(workspace), ("fact",))
    return later if visibility.visible(workspace.db, view, {later.doc}) else None


def _stems(text: str) -> set[str]:
    from afterword.text.languages import content  # a tool call's reminders need neither
    from afterword.text.terms import stem

    return set(map(stem, content(text)))


def _option(text: str) -> set[str]:
    """Return the stems of a text's first clause, which names what was weighed."""
    return _stems(re.split(r"[:;,.] | [(—-]", text[:300])[0])


def _is_most_of(option: set[str], said: set[str]) -> bool:
    return 2 * len(option & said) > len(option)


def of_other_worktrees(workspace: Workspace, session: Session, paths: list[str], subagent: str = "") -> str:
    """Return the open warnings that name one of these files, from the branches that other worktrees have out."""
    checkout, lines = workspace.checkout, []
    others = [Checkout(root) for root in checkout.worktrees if root != str(checkout.root) and os.path.isdir(root)]
    for name in {other.branch or DETACHED + other.root.name for other in others} - {checkout.branch}:
        for record in records.current(
            workspace.db, workspace.project, "state", kind="handoff", where=("branch = ?", [name])
        ):
            from afterword.write import handoffs

            warnings = [one for one in handoffs.read(workspace, record).warnings if _names_any(str(one), paths)]
            if warnings and name != checkout.default_branch:  # the briefing has the trunk's, less those closed here
                lines += [f"A warning from the worktree on {name}: {one}" for one in warnings]
    return _once(workspace, session, f"file {', '.join(paths[:5])}", sorted(lines), subagent)


def _names_any(text: str, paths: list[str]) -> bool:
    """Say whether a text names one of these files, by its path, its name or a folder that is written with a slash."""
    words = [word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", text)]
    return any(
        word == path or (re.search("[./]", word) and f"/{word.strip('/')}/" in f"/{path}/")
        for word in words
        for path in paths
    )


def _once(
    workspace: Workspace, session: Session, reason: str, lines: list[str], subagent: str = "", share: float = 1.0
) -> str:
    """Word the first few lines that this reader has not had, if they fit in a `share` of its budget."""
    told = activity.already_injected(workspace.db, session, subagent) if lines else set()
    new = [line for line in dict.fromkeys(lines) if records.digest(line) not in told][:_MOST_LINES]
    if not new:
        return ""
    text = rendering.as_notes("\n".join(f"- {rendering.line(one, 400)}" for one in new))
    tokens = estimate_tokens(text)
    context = Context(session.host, told, activity.spent(workspace.db, session, subagent))
    if tokens > room_left(workspace, context, share):
        return ""
    sizes = [("", tokens), *((records.digest(line), 0) for line in new)]
    activity.note_injection(workspace.db, session, reason, sizes, subagent)
    return text
