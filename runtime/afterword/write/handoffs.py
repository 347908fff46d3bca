"""Reading where a branch, or one package on it, left off."""

from pathlib import PurePosixPath
from typing import Any, NamedTuple

from afterword import clock
from afterword.store import records
from afterword.store.places import Place
from afterword.store.records import Record
from afterword.workspace import Workspace


class Handoff(NamedTuple):
    branch: str
    at: float
    summary: str
    forward: list[Any]
    warnings: list[Any]
    package: str = ""


def here(workspace: Workspace, line_of_work: str, place: Place) -> list[Record]:
    """The package's own, then those of the packages around it and of the root."""
    folders = [str(folder) for folder in (PurePosixPath(place.package), *PurePosixPath(place.package).parents)]
    keys = [records.handoff_key(line_of_work, "" if folder == "." else folder) for folder in folders]
    return [found for key in keys if (found := records.under_key(workspace.db, workspace.project, "state", key))]


def read(workspace: Workspace, record: Record) -> Handoff:
    """Without the next steps and warnings that have expired."""
    body, settings = record.body if isinstance(record.body, dict) else {}, workspace.settings.briefing
    since = record.data.get("since", {})

    def unexpired(name: str, days: int) -> list[Any]:
        items = body.get(name) or []
        is_recent = clock.now() - since.get(name, record.valid_from) <= days * clock.DAY
        return (items if isinstance(items, list) else [items]) if is_recent else []

    return Handoff(
        record.branch,
        since.get("summary", record.valid_from),
        str(body.get("summary", record.text) or ""),
        unexpired("forward", settings.next_steps_days),
        unexpired("warnings", settings.warning_days),
        record.package,
    )
