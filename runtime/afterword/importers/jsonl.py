"""Importing our own export: each line is read, checked and given to the merge."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword import limits
from afterword.errors import InvalidInput, require
from afterword.importers.job import OFF, Job
from afterword.merge import lines, merging
from afterword.merge.merging import Version
from afterword.merge.projects import adopt
from afterword.privacy import tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.sessions import consent
from afterword.store import USER, arrangements, changes, decisions, exchange
from afterword.store.changes import Change, Changeset
from afterword.store.records import Record
from afterword.text.redaction import redact, redact_value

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
                return Version(list(map(self._readdressed, rows)), decided)
            case "purged":
                purged = lines.parse(lines.PurgedLine, fields)
                return purged.tombstone(self._ours(purged.project))
        raise InvalidInput("it is not a project, a changeset or a record")

    def _readdressed(self, row: Record) -> Record:
        id, space, sides = row.audience.partition(" ")
        return row._replace(audience=self._audiences.get(id, id) + space + sides)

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
