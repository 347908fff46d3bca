"""Keeping what was imported from a Markdown file in step with it. A team hears of an edit once it is committed."""

import json
import os
from collections.abc import Mapping

from afterword.importers import instruction_watch
from afterword.importers.job import Item, Job
from afterword.store import changes, exchange, records
from afterword.store.changes import Change
from afterword.store.records import USER, Record

_FROM_THE_SOURCE = """WHERE project = ? AND type IN ('fact', 'rule') AND retracted_at IS NULL
                      AND (json_extract(origin, '$.source') = ? OR id IN (SELECT value FROM json_each(?)))"""


def follow(
    job: Job, change: Change, files: Mapping[tuple[str, str], Item], said: Mapping[tuple[str, str], list[Item]]
) -> None:
    """Compare the records with the `files` that were read. `said` has the lines that each record stands for."""
    source, ids, read = job.result.source, json.dumps([id for _, id in said]), dict(files)
    for (project, name), file in files.items():
        if job.path is None and (project == USER or source != instruction_watch.SOURCE):
            read.setdefault((project, os.path.basename(name)), file)  # earlier versions kept no folder
    with change.applying():
        for project in {project for project, _ in files}:
            for record in records.select(job.db, _FROM_THE_SOURCE, [project, source, ids]):
                is_sources_own = record.origin.get("source") == source
                own_file = read.get((project, record.origin.get("file", ""))) if is_sources_own else None
                if lines := said.get((project, record.id)):
                    job.result.changed += record.is_current and _keep(change, record, lines, own_file is not None)
                elif own_file and _may_end(change, record, own_file):
                    job.result.changed += _end(change, record, own_file)
    for project, name in files if source == instruction_watch.SOURCE else ():
        instruction_watch.note(job.workspace, project, name)


def _keep(change: Change, record: Record, lines: list[Item], was_read: bool) -> bool:
    """Tie a record to the file that now says it, and share it if that is committed. Return whether it changed."""
    before, committed = record, [line for line in lines if line.is_committed]
    has_moved = was_read and all(line.origin["file"] != record.origin["file"] for line in lines)
    is_teammates_copy = committed and "author" in record.origin and "source" not in record.origin
    if has_moved or is_teammates_copy:
        origin = {"source": change.origin["source"], **(committed or lines)[0].origin}
        record = change.restate(record, "updated", origin=record.origin | origin)
    # The heading that it had in a private file must not leave with it.
    if was_read and not record.audience and any(line.data.get("cues", []) == record.cues for line in committed):
        record = change.restate(record, "shared", audience=record.project)
    return record is not before


def _may_end(change: Change, record: Record, file: Item) -> bool:
    """Say whether a file speaks for a record. Another machine may have read a newer one, or one of its own."""
    first = changes.get(change.db, exchange.rows_of(change.db, record.id)[0].changeset)
    was_read_here = first is not None and first.origin.get("source") == change.origin["source"]
    return was_read_here or (bool(record.audience) and file.edited_at >= record.valid_from)


def _end(change: Change, record: Record, file: Item) -> bool:
    """End a fact or a waiting rule that its file no longer says. Return whether it changed."""
    if record.source_gone and record.uncommitted and record.audience and file.is_committed:
        status = "pending" if record.type == "rule" else "active"  # so that it ends again, now for the team too
        ending = dict.fromkeys(("valid_to", "source_gone", "withdrawn", "reason"))
        record = change.restate(record, "updated", status=status, **ending)
    if not record.is_current or (record.type, record.status) == ("rule", "active"):
        return False
    gone = record.changed(source_gone=True, uncommitted=None if file.is_committed else True)
    if record.type == "rule":  # it only stops waiting. A rejection would keep its words out for good
        change.restate(gone, "took back", valid_to=change.at, withdrawn=True)
    else:
        change.archive(gone, f"{file.origin['file']} no longer says it.")
    return True
