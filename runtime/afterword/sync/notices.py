"""Telling the person, once, what syncs have done and what teammates have corrected."""

from afterword import rendering
from afterword.recall.arrivals import duplicate_of
from afterword.store import changes, decisions, news, records
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.sync import signers
from afterword.workspace import Workspace

_MOST_LISTED = 8


def synced(workspace: Workspace) -> str:
    """Say, once, what syncs have sent to a team, withdrawn from it, brought back or rearranged."""
    db = workspace.db
    listed: dict[str, dict[str, list[Record]]] = {"sent": {}, "withdrawn": {}}
    done: dict[str, list[Changeset]] = {"brought_back": [], "rearranged": []}
    if not (items := news.take(db, workspace.scopes)):
        return ""
    for kind, channel, id, _ in items:
        if kind in listed and (record := decisions.last_row(db, id)):
            listed[kind].setdefault(channel, []).append(record)
        elif (changeset := changes.get(db, id)) and not changeset.undone_by:
            done[kind.replace(" ", "_")].append(changeset)
    return rendering.render(workspace.home, "notices/synced.md", **listed, **done)


def corrections(workspace: Workspace) -> str:
    """Tell the person, once, of their facts that teammates ended, and of facts purged by someone not their author."""
    db, project = workspace.db, workspace.project
    told_up_to = db.value("SELECT seq FROM corrections_told WHERE project = ?", [project]) or 0
    found = changes.corrections_after(db, project, told_up_to)
    if not found or db.is_only_reading:
        return ""
    db.execute("INSERT OR REPLACE INTO corrections_told VALUES (?, ?)", [project, found[-1].seq])
    ended = [
        (changeset, fact)
        for changeset in found
        for first in changes.facts_touched(db, [changeset.id])
        if (fact := decisions.last_row(db, first.id)) and fact.has_ended
    ]
    purged = [(changeset, fact) for changeset, fact in ended if "purged_by" in changeset.origin]
    corrected = [
        (changeset, fact, _heir(workspace, changeset, fact))
        for changeset, fact in ended
        if "purged_by" not in changeset.origin and decisions.is_own(db, fact) and not duplicate_of(workspace, fact)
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
