"""A fact that is retired on one branch alone. The fact is left as it is, and a small record on the branch hides it."""

from collections.abc import Mapping, Sequence
from typing import Any

from afterword.scope import branch_records
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import SHORT_ID, Record

KIND = "retirement"


def add(change: Change, branch: Mapping[str, Any], ids: Sequence[str], reason: str) -> Record:
    """`branch` is the data that puts a record on one. It quotes no fact, so that purging one leaves no words here."""
    text = f"Retired on {branch['branch']}: {', '.join(id[:SHORT_ID] for id in ids)}"
    data = {"name": KIND, "body": {"retired": list(ids)}, "hides": list(ids), "why": reason or None, **branch}
    id = records.new_id()
    return change.add("state", text, kind=KIND, key=f"{KIND}|{id}", data=data, id=id)


def lift(change: Change, branch: str, id: str) -> None:
    """The fact holds on the branch again."""
    for record in branch_records.held(change.db, change.project):
        if (record.kind, record.branch) == (KIND, branch) and id in record.hides:
            change.restate(record, "lifted", {"hides": [other for other in record.hides if other != id]})
