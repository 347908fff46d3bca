"""Telling a session what a sync has brought since its briefing, and a person what teammates have corrected."""

import re

from afterword import rendering
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import changes, decisions, news, notes, records
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.sync import signers
from afterword.workspace import Workspace

_MOST_LISTED = 8


def since_briefing(workspace: Workspace, session: Session, cap: int) -> str:
    """The lines that a briefing now has and the session's did not, and the facts that it was told and are now wrong."""
    from afterword.recall import briefing

    db, note = workspace.db, f"briefing:{session.id}"
    built, seen = briefing.build(workspace, cap), activity.already_injected(db, session)
    ended: list[Record] = []
    for record in filter(None, [decisions.last_row(db, id) for id in sorted(seen)]):
        if record.type in ("fact", "rule") and _was_ended_by_a_sync(workspace, record):
            if duplicate := _duplicate_of(workspace, record):
                seen.add(duplicate.id)
            elif len(ended) < _MOST_LISTED and not activity.times_injected(db, session, f"ended:{record.id}"):
                ended.append(record)
    before, short_ids = notes.get(db, note, ""), {id[: records.SHORT_ID] for id in seen}
    rules, _, others = built.text.partition("<afterword-notes>")
    rules, others = (_new_lines(part, before, short_ids) for part in (rules, others))
    if not (rules or others or ended):
        return ""
    text = rendering.render(workspace.home, "notices/arrived.md", rules=rules, others=others, ended=ended)
    with db.transaction():
        notes.put(db, note, built.text)
        held = [*(id for id in built.held if id not in seen), *(f"ended:{record.id}" for record in ended)]
        briefing.record(workspace, session, "sync", built._replace(text=text, held=held))
    return text


def _was_ended_by_a_sync(workspace: Workspace, record: Record) -> bool:
    changeset = changes.get(workspace.db, record.retracted_by or record.changeset)
    has_ended = record.retracted_at is not None or record.tier == "archive"
    return has_ended and changeset is not None and changeset.kind in changes.BACKGROUND


def _duplicate_of(workspace: Workspace, record: Record) -> Record | None:
    """The record that now holds with the same words, as when two machines learned them."""
    found = records.with_text(workspace.db, (record.project,), record.type, record.text, workspace.db.now())
    return next((one for one in found if one.status == "active"), None)


def _new_lines(text: str, before: str, seen: set[str]) -> str:
    """Each under its heading."""
    old, kept = set(before.split("\n")), []
    for section in re.findall(r"(?m)^#.*(?:\n(?!#|</afterword-).*)*", text):
        heading, *items = section.strip().split("\n")
        if new := [item for item in items if item not in old and item[3 : 3 + records.SHORT_ID] not in seen]:
            kept.append("\n".join([heading, *new]))
    return "\n\n".join(kept)


def synced(workspace: Workspace) -> str:
    """Say, once, what syncs have sent to a team, withdrawn from it, brought back or rearranged."""
    db = workspace.db
    listed: dict[str, dict[str, list[Record]]] = {"sent": {}, "withdrawn": {}}
    done: dict[str, list[Changeset]] = {"brought_back": [], "rearranged": []}
    if not (items := news.take(db, workspace.scopes)):
        return ""
    for item in items:
        if item.kind in listed and (record := decisions.last_row(db, item.subject)):
            listed[item.kind].setdefault(item.channel, []).append(record)
        elif (changeset := changes.get(db, item.subject)) and not changeset.undone_by:
            done[item.kind.replace(" ", "_")].append(changeset)
    return rendering.render(workspace.home, "notices/synced.md", **listed, **done)


def corrections(workspace: Workspace) -> str:
    """Tell the person, once, of their facts that teammates ended, and of facts purged by someone not their author."""
    db, note = workspace.db, f"sync:told:{workspace.project}"
    found = changes.corrections_after(db, workspace.project, notes.get(db, note, 0))
    if not found:
        return ""
    notes.put(db, note, found[-1].seq)
    ended = [
        (changeset, fact)
        for changeset in found
        for first in changes.facts_touched(db, [changeset.id])
        if (fact := decisions.last_row(db, first.id)) and fact.tier == "archive"
    ]
    purged = [(changeset, fact) for changeset, fact in ended if "purged_by" in changeset.origin]
    corrected = [
        (changeset, fact, _heir(workspace, changeset, fact))
        for changeset, fact in ended
        if "purged_by" not in changeset.origin and decisions.is_own(db, fact) and not _duplicate_of(workspace, fact)
    ]
    return "\n".join(
        rendering.render(workspace.home, name, items=items[-_MOST_LISTED:], more=max(0, len(items) - _MOST_LISTED))
        for name, items in (("notices/corrected.md", corrected), ("notices/purged.md", purged))
        if items
    )


def _heir(workspace: Workspace, correction: Changeset, fact: Record) -> Record | None:
    """Return what replaced the fact. It names an author only if that is who signed the correction."""
    heir = records.successor(workspace.db, fact) if fact.retracted_at is None else None
    signer = correction.origin.get("signer")
    if heir and signer and not signers.was_first(workspace.db, signer, heir.id):
        return heir._replace(origin={})
    return heir
