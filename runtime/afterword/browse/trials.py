"""Showing a check and its trial in the chat. There an approval may come at any time, so this keeps what was shown."""

import json
from collections.abc import Iterable

from afterword.checks import trial
from afterword.store import news
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.workspace import Workspace


def show(workspace: Workspace, chosen: Iterable[Record], *, is_sure_to_be_seen: bool = True) -> dict[str, list[str]]:
    """Return the lines about the check of each record that has one, by its id, and note that they were shown."""
    shown = {}
    for record in chosen:
        if record.check:
            shown[record.id] = trial.lines(workspace, record)
            if is_sure_to_be_seen:
                news.first_time(workspace.db, workspace.project, "check", _mark(record))
    return shown


def is_unseen(workspace: Workspace, record: Record) -> bool:
    """Say whether a record has a check that the person has not been shown. Any change makes it another check."""
    return bool(record.check) and _mark(record) not in news.told(workspace.db, workspace.project, "check")


def _mark(record: Record) -> str:
    return short_hash(json.dumps([record.check, record.paths], sort_keys=True), 8)
