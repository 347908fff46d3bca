"""Memory as JSONL, for another store, or as Markdown, for reading."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from afterword import clock, rendering
from afterword.sessions import consent
from afterword.store import exchange, projects, records
from afterword.store.database import Database
from afterword.store.projects import Project
from afterword.store.records import USER, Record
from afterword.transfer import lines
from afterword.transfer.job import require
from afterword.workspace import Workspace

FORMATS = ("jsonl", "markdown")
_MARKUP = re.compile(r"(?P<code>(?<!`)`[^`]+`(?!`))|[\\`*\[\]<~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_UNAPPROVED = ("pending", "rejected")
_OF_VERSION = ("id", "text", "project", "type", "kind", "key")


def write(workspace: Workspace, file: TextIO, format: str = "jsonl", *, all_projects: bool = False) -> None:
    """The project and the user's own scope. In an agent's shell, rules and skills that nobody approved stay out."""
    require(format in FORMATS, f"There is no format {format[:60]!r}. Choose from {', '.join(FORMATS)}.")
    hidden = _UNAPPROVED if consent.in_agent_shell() else ()
    with exchange.snapshot(workspace.home) as db:
        chosen = [project for project in projects.every(db) if all_projects or project.id == workspace.project]
        if format == "jsonl":
            file.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in _lines(db, chosen, hidden))
        else:
            file.writelines(_pages(db, chosen, hidden))


def _lines(db: Database, chosen: list[Project], hidden: Sequence[str]) -> Iterator[dict[str, Any]]:
    version = lines.VERSION if exchange.has_narrow_scopes(db, [project.id for project in chosen]) else 1
    yield {"format": lines.FORMAT, "version": version, "projects": len(chosen)}
    for project in chosen:
        yield {"line": "project", "id": project.id, "name": project.name, "marks": projects.marks_of(db, project.id)}
    scopes, histories = [USER, *(project.id for project in chosen)], exchange.Histories(db)
    now = db.now()  # a wrong clock may have dated some ahead
    for changeset in histories.changesets(scopes):
        yield {
            "line": "changeset",
            **_fields(changeset, lines.ChangesetLine.model_fields),
            "at": min(changeset.at, now),
        }
    for *earlier, last in histories.every(scopes):
        if last.status not in hidden:
            beliefs = [_fields(row, lines.Belief.model_fields) for row in earlier]
            yield {"line": "record", **_fields(last, [*_OF_VERSION, *lines.Belief.model_fields]), "earlier": beliefs}


def _fields(row: object, names: Sequence[str] | dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def _pages(db: Database, chosen: list[Project], hidden: Sequence[str]) -> Iterator[str]:
    """What holds now, in an order and with dates that depend on nothing but the records."""
    template = rendering.environment(db.home.path).get_template("export.md")
    for project in (*sorted(chosen, key=lambda project: (project.name, project.id)), projects.get(db, USER)):

        def listed(type: str, *statuses: str, id: str = project.id) -> list[Record]:
            shown = [status for status in statuses or ["active"] if status not in hidden]
            found = [record for status in shown for record in records.current(db, id, type, status=status)]
            if type == "event":
                return sorted(found, key=lambda record: (record.valid_from, record.id))
            return sorted(found, key=lambda record: ((record.key or record.text).casefold(), record.id))

        if project.id != USER or records.any_in(db, [USER]):
            yield from template.generate(project=project, listed=listed, text=_inert, date=_date)


def _inert(text: object) -> str:
    """One line that a Markdown viewer shows as it is. Code spans stay, and no other markup, link or image does."""
    flat = rendering.line(text, 1 << 22).replace("&lt;", "<")
    flat = _MARKUP.sub(lambda found: found["code"] or "\\" + found[0], flat)
    return re.sub(r"^(\d+(?=[.)])|(?=[#>+-]))", r"\1\\", flat)


def _date(record: Record) -> str:
    return clock.iso(record.valid_from)[:10]
