"""claude-mem's database: observations as facts in the cold tier, and session summaries as journal entries."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from afterword import clock, limits
from afterword.errors import require
from afterword.importers import places
from afterword.importers.foreign import ForeignDatabase, Row
from afterword.importers.job import Item, Job
from afterword.limits import dig
from afterword.store import projects
from afterword.text.redaction import redact_value
from afterword.write import documents

_KINDS = {"decision": "decision", "bugfix": "lesson", "security_alert": "lesson"}
_SUMMARY = ("request", "investigated", "learned", "completed", "next_steps", "notes")
_TABLES = ("observations", "session_summaries")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    for path in paths:
        with closing(ForeignDatabase(path / places.CLAUDE_MEM_FILE if path.is_dir() else path)) as source:
            require(source.columns("observations"), f"{source.path} has no observations, so it is not claude-mem's.")
            yield from _items(job, source)


def _items(job: Job, source: ForeignDatabase) -> Iterator[Item]:
    hosts = {_session(row): dig(row, "content_session_id") for _, row in source.rows("sdk_sessions")}
    names = {name for table in _TABLES for name in source.distinct(table, "project")}
    is_alone = len({str(name).partition("/")[0] for name in names}) == 1
    project_named = cache(lambda name: _project(job, name, is_alone=is_alone))
    for table, place, row in source.walk(_TABLES, job.watcher.progress):
        name = dig(row, "merged_into_project") or dig(row, "project")
        repository = name.partition("/")[0]
        if row.get("type") == "sensitive" and not job.sensitive:
            job.result.left_out["marked sensitive (--sensitive brings them)"] += 1
        elif (project := project_named(name)) is None:
            job.result.left_out[f"of a project not known here (--map {repository}=FOLDER brings them)"] += 1
        else:
            with job.reading(place):
                origin = {"session": hosts.get(_session(row), "")}
                item = Item(place, (_session(row), row.get("id")), project, "", "", at=_timestamp(row), origin=origin)
                yield _observation(item, row) if table == "observations" else _summary(item, row)


def _observation(item: Item, row: Row) -> Item:
    parts = [dig(row, "title"), dig(row, "subtitle"), dig(row, "narrative") or dig(row, "text")]
    text = "\n".join(filter(None, parts + [f"- {fact}" for fact in _listed(row, "facts")]))
    require(text.strip(), "it has no text")
    data = {"files": _listed(row, "files_modified")[:200], "cues": _listed(row, "concepts")}
    return item._replace(type="fact", text=text, kind=_KINDS.get(dig(row, "type"), "fact"), data=data, status="cold")


def _summary(item: Item, row: Row) -> Item:
    body = redact_value({name: dig(row, name) for name in _SUMMARY if dig(row, name)})
    require(body, "it has no text")
    return item._replace(type="event", text=documents.words(body), kind="session_summary", data={"body": body})


def _project(job: Job, name: str, *, is_alone: bool) -> str | None:
    """Find the project for a name. claude-mem keeps only a folder's name, which two projects may share.

    A worktree's is `repository/worktree`.
    """
    repository = name.partition("/")[0]
    named = [
        project.id
        for project in projects.every(job.db)
        if repository in (project.name, *map(os.path.basename, projects.folders(job.db, project.id)))
    ]
    if mapped := job.placing.mapped_name(name, repository):
        return mapped
    if job.workspace.project in named or (not named and is_alone and job.path):
        return job.workspace.project
    return named[0] if len(named) == 1 else None


def _session(row: Row) -> str:
    return str(row.get("memory_session_id") or row.get("sdk_session_id") or "")


def _timestamp(row: Row) -> float | None:
    if isinstance(milliseconds := row.get("created_at_epoch"), int | float):
        return milliseconds / 1000
    return clock.parse(dig(row, "created_at")) if dig(row, "created_at") else None


def _listed(row: Row, column: str) -> list[str]:
    """Read a column that holds a JSON list, or in older rows one bare value, such as a path."""
    values = limits.unquoted(dig(row, column))
    if not isinstance(values, list):
        values = [] if values == "null" else [dig(row, column).strip('"')]
    return [value for value in values if isinstance(value, str) and value.strip()]
