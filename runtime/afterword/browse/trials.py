"""Showing what an approval would do in the chat. There one may come at any time, so this keeps what was shown."""

import json
from collections.abc import Iterable

from afterword.store import news
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.workspace import Workspace
from afterword.write import review, skills


def show(workspace: Workspace, chosen: Iterable[Record], *, is_sure_to_be_seen: bool = True) -> dict[str, list[str]]:
    """Return the `review.effects` of each record that has any, by its id, and note that they were shown."""
    shown = {}
    for record in chosen:
        if effects := review.effects(workspace, record):
            shown[record.id] = effects
            if is_sure_to_be_seen:
                news.first_time(workspace.db, workspace.project, "check", _mark(record))
    return shown


def has_effects(workspace: Workspace, record: Record) -> bool:
    return bool(record.check or skills.revised_by(workspace.db, record))


def is_unseen(workspace: Workspace, record: Record) -> bool:
    """Say whether a record has a check or a diff that the person has not been shown. Any change makes it another."""
    return has_effects(workspace, record) and _mark(record) not in news.told(workspace.db, workspace.project, "check")


def _mark(record: Record) -> str:
    return short_hash(json.dumps([record.check or record.id, record.paths], sort_keys=True), 8)
