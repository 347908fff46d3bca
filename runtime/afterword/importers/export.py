"""Writing our own export, as JSONL or as Markdown."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TextIO

from afterword import clock, rendering
from afterword.errors import StoreError, require
from afterword.merge import journal, lines, resolving
from afterword.merge.projects import described
from afterword.privacy import tombstones
from afterword.recall import listing
from afterword.sessions import consent
from afterword.store import USER, decisions, exchange, projects, records
from afterword.store.database import Database
from afterword.store.projects import Project
from afterword.store.records import Record
from afterword.workspace import Workspace

FORMATS = ("jsonl", "markdown")
_MARKUP = re.compile(r"(?P<code>(?<!`)`[^`]+`(?!`))|[\\`*\[\]<~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_UNAPPROVED = ("pending", "rejected")


class Exported(NamedTuple):
    """How many records of the file are not for a teammate's eyes."""

    personal: int = 0  # the user's own scope, preferences, handoffs and the journal
    conversations: int = 0


class _Choice(NamedTuple):
    projects: list[Project]
    scopes: list[str]
    types: Sequence[str]
    hidden: Sequence[str]  # statuses


def write(
    workspace: Workspace,
    file: TextIO,
    format: str = "jsonl",
    *,
    all_projects: bool = False,
    scope: str | None = None,
    types: Sequence[str] = (),
) -> Exported:
    """Export the project and the user's own scope. In an agent's shell, unapproved rules and skills stay out."""
    require(format in FORMATS, f"There is no format {format[:60]!r}. Choose from {', '.join(FORMATS)}.")
    hidden = _UNAPPROVED if consent.in_agent_shell() else ()
    if journal.is_kept(workspace.db):
        with suppress(StoreError):  # a store that cannot be written is still exported
            journal.catch_up(workspace.db)
    wanted = [one.id for one in listing.readable_projects(workspace)] if all_projects else [workspace.project]
    with exchange.snapshot(workspace.home) as db:
        chosen = [one for one in projects.every(db) if scope != "user" and one.id in wanted]
        scopes = [project.id for project in chosen]
        if scope != "project":
            scopes.insert(0, USER)
        choice = _Choice(chosen, scopes, types or records.TYPES, hidden)
        if format == "jsonl":
            file.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in _lines(db, choice))
        else:
            file.writelines(_pages(db, choice))
        shown = [type for type in choice.types if format == "jsonl" or type != "episode"]
        return Exported(*exchange.count_private(db, scopes, shown))


def _lines(db: Database, choice: _Choice) -> Iterator[dict[str, Any]]:
    chosen, scopes = choice.projects, choice.scopes
    yield {"format": lines.FORMAT, "version": lines.VERSION, "projects": len(chosen)}
    for project in chosen:
        yield {"line": "project", **described(db, project.id), "marks": projects.marks_of(db, project.id)}
    histories, now = exchange.Histories(db), db.now()  # a wrong clock may have dated some ahead
    for changeset in histories.changesets(scopes):
        fields = {name: getattr(changeset, name) for name in lines.ChangesetLine.model_fields}
        yield {"line": "changeset", **fields, "at": min(changeset.at, now)}
    for _, tombstone in tombstones.after(db, 0):
        if tombstone.project in scopes and ("fact" in choice.types or not tombstone.words):
            yield {"line": "purged", **tombstone._asdict()}
    journaled_upto = journal.upto(db)
    for rows in histories.every(scopes):
        if rows[-1].status not in choice.hidden and rows[-1].type in choice.types:
            is_journaled = max(row.seq for row in rows) <= journaled_upto
            decided = resolving.for_others(decisions.of(db, rows[-1].id)) if is_journaled else None
            if decided != []:
                yield {"line": "record", **lines.of_version(rows, decided)}


def _pages(db: Database, choice: _Choice) -> Iterator[str]:
    """Yield what holds now, in an order and with dates that depend on nothing but the records."""
    template = rendering.environment(db.home.path).get_template("export.md")
    for project in (*sorted(choice.projects, key=lambda project: (project.name, project.id)), projects.get(db, USER)):

        def listed(type: str, *statuses: str, id: str = project.id) -> list[Record]:
            shown = [
                status for status in statuses or ["active"] if status not in choice.hidden and type in choice.types
            ]
            found = [record for status in shown for record in records.current(db, id, type, status=status)]
            if type == "event":
                return sorted(found, key=lambda record: (record.valid_from, record.id))
            return sorted(found, key=lambda record: ((record.key or record.text).casefold(), record.id))

        if project.id != USER or (USER in choice.scopes and records.any_in(db, [USER])):
            yield from template.generate(project=project, listed=listed, text=_inert, date=_date)


def _inert(text: object) -> str:
    """Make a text one line that a Markdown viewer shows as it is. Code spans stay, and no other markup does."""
    flat = rendering.line(text, 1 << 22).replace("&lt;", "<")
    flat = _MARKUP.sub(lambda found: found["code"] or "\\" + found[0], flat)
    return re.sub(r"^(\d+(?=[.)])|(?=[#>+-]))", r"\1\\", flat)


def _date(record: Record) -> str:
    return clock.iso(record.valid_from)[:10]
