"""Our own export: written as JSONL or as Markdown, and read back from JSONL into the merge."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from afterword import clock, limits, rendering
from afterword.errors import InvalidInput, StoreError, require
from afterword.importers.job import OFF, Job
from afterword.merge import journal, lines, merging, resolving
from afterword.merge.merging import Version
from afterword.merge.projects import adopt, described
from afterword.privacy import tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.recall import listing
from afterword.sessions import consent
from afterword.store import arrangements, changes, decisions, exchange, projects, records
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.projects import Project
from afterword.store.records import USER, Record
from afterword.text.redaction import redact, redact_value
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


_LINE_LIMIT = 16 << 20
_Entry = Changeset | Tombstone | Version


class JsonlReader:
    def __init__(self, job: Job, change: Change, *, trust: bool) -> None:
        self._job, self._db, self._trust = job, job.db, trust
        self._merge = merging.Merge(
            change, job.workspace.settings, trust=trust, on_added=self._count_added, on_changed=self._count_changed
        )
        self._projects = {USER: USER}
        self._audiences: dict[str, str] = {}  # for the projects that the person has put in one of ours
        self._undoes: dict[str, str] = {}
        self._is_alone = False

    def run(self, file: Path) -> None:
        try:
            for entries in changes.chunks(self._read(file), _size):
                with self._db.transaction():
                    self._write(entries)
                changes.give_way(self._db)
        finally:
            self._job.result.erased = self._merge.finish()

    def _read(self, file: Path) -> Iterator[_Entry]:
        size = file.stat().st_size
        with file.open("rb") as opened:
            self._check_header(file, opened.readline(4096))
            self._merge.prepare()
            for number, line in enumerate(iter(lambda: opened.readline(_LINE_LIMIT + 1), b""), 2):
                rest = line
                while len(rest) > _LINE_LIMIT and not rest.endswith(b"\n"):
                    rest = opened.readline(_LINE_LIMIT + 1)
                self._job.watcher.progress(opened.tell() if size else 0, size)
                with self._job.reading(f"{file}, line {number}"):
                    if line.strip() and (entry := self._parse(limits.load_json(line, "it", _LINE_LIMIT))):
                        yield entry

    def _check_header(self, file: Path, line: bytes) -> None:
        header = None
        with suppress(InvalidInput):
            header = limits.load_json(line, "it", len(line))
        if not isinstance(header, dict) or header.get("format") != lines.FORMAT:
            raise InvalidInput(f"{file} does not start as a JSONL export of Afterword's does, in UTF-8.")
        require(
            header.get("version") in range(1, lines.VERSION + 1), f"{file} is from a newer Afterword. Upgrade this one."
        )
        self._is_alone = header.get("projects") == 1

    def _parse(self, fields: Any) -> _Entry | None:
        match fields.get("line") if isinstance(fields, dict) else None:
            case "project":
                project = lines.parse(lines.ProjectLine, fields)
                self._projects[project.id] = self._adopt(project)
                return None
            case "changeset":
                given = redact_value(lines.parse(lines.ChangesetLine, fields).model_dump())
                if given["undoes"]:
                    self._undoes[given["id"]] = given["undoes"]
                return Changeset(seq=0, fingerprint=None, **given | {"project": self._ours(given["project"])})
            case "record":
                record = lines.parse(lines.RecordLine, fields)
                rows, decided = record.version(self._ours(record.project), self._undoes)
                return Version(
                    [row._replace(audience=self._audiences.get(row.audience, row.audience)) for row in rows], decided
                )
            case "purged":
                purged = lines.parse(lines.PurgedLine, fields)
                return purged.tombstone(self._ours(purged.project))
        raise InvalidInput("it is not a project, a changeset or a record")

    def _ours(self, project: str) -> str:
        require(project in self._projects, "no earlier line describes its project")
        return self._projects[project]

    def _adopt(self, theirs: lines.ProjectLine) -> str:
        here = self._job.workspace.project if self._is_alone else ""
        ours = self._job.placing.mapped.get(redact(theirs.name)) or adopt(self._db, theirs, or_else=here)
        if not theirs.apart and not arrangements.known_as(self._db, theirs.id):
            self._audiences[theirs.id] = ours
        return ours

    def _write(self, entries: list[_Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Changeset):
                exchange.carry(self._db, entry)
            elif isinstance(entry, Tombstone) and not tombstones.has(self._db, entry.version, entry.spans):
                if consent.in_agent_shell():
                    self._job.result.left_out["purges, which only a person can bring in"] += 1
                else:
                    self._merge.take_purge(entry)
        versions = [entry for entry in entries if isinstance(entry, Version)]
        wanted = [version for version in versions if not self._job.keeps_out(version.rows[-1].project, None)]
        self._job.result.left_out += Counter({OFF: len(versions) - len(wanted)})
        if not self._trust:  # the file may be anyone's
            quotes = sum(
                bool(one.rows[-1].quote and not decisions.last_row(self._db, one.rows[-1].id)) for one in wanted
            )
            self._job.result.left_out += Counter({"quotes of your words, which come only with --trust": quotes})
            wanted = [merging.without_own_words(version) for version in wanted]
        self._job.result.known += len(wanted) - self._merge.take(wanted)

    def _count_added(self, row: Record) -> None:
        is_open = row.retracted_at is None and row.valid_to is None
        self._job.count(row.project, row.type, row.status if is_open else "")

    def _count_changed(self, row: Record) -> None:
        self._job.result.changed += 1


def _size(entry: _Entry) -> int:
    return entry.size if isinstance(entry, Version) else 0
