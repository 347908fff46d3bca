"""What a check would do, for whoever is to approve it, and whether they have been shown that."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from afterword.store import news
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.workspace import Workspace


class Trial(NamedTuple):
    described: str
    summary: str
    examples: list[str]
    is_alarming: bool


def of(workspace: Workspace, chosen: Iterable[Record]) -> dict[str, Trial]:
    """Try the check of each record that has one. The keys are their ids."""
    return {record.id: Trial(described(record), "", [], False) for record in chosen if record.check}


def described(record: Record) -> str:
    return json.dumps(record.check)


def note_shown(workspace: Workspace, record: Record) -> None:
    """Note that the person has a record's check and its trial in front of them."""
    if record.check:
        news.first_time(workspace.db, workspace.project, "check", _mark(record))


def is_unseen(workspace: Workspace, record: Record) -> bool:
    """Say whether a record has a check that the person has not been shown. Any change makes it another check."""
    return bool(record.check) and _mark(record) not in news.told(workspace.db, workspace.project, "check")


def _mark(record: Record) -> str:
    return short_hash(json.dumps(record.check, sort_keys=True), 8)
