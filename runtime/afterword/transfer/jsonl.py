"""Our own export, merged into this store.

A version that is new here arrives with all its rows. Of one that both stores hold, the later belief wins. Where two
values then share a key, the later one closes the earlier. Both stores decide alike, so they end up alike.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from afterword import limits
from afterword.errors import InvalidInput
from afterword.index import maintenance
from afterword.store import batches, exchange, projects, records
from afterword.store.changes import Change, Changeset
from afterword.store.projects import Project
from afterword.store.records import FOREVER, USER, Record
from afterword.text.redaction import redact, redact_value
from afterword.transfer import lines
from afterword.transfer.job import Job, require
from afterword.write import inputs
from afterword.write.reconcile import Draft, Keep, Neighbours, reconcile
from afterword.write.review import REVIEWED

_LINE_LIMIT = 16 << 20
_UNTRUSTED = {"active": "pending", "archived": "rejected"}  # a retired rule shows in searches of the archive


class Merge:
    def __init__(self, job: Job, change: Change, *, trust: bool) -> None:
        self._job, self._db, self._change, self._trust = job, job.db, change, trust
        self._histories = exchange.Histories(job.db)
        self._last_own_row = exchange.last_row(job.db)
        self._projects = {USER: USER}
        self._is_alone = False
        self._dropped: list[int] = []

    def run(self, file: Path) -> None:
        try:
            batches.apply(self._change, self._read(file), self._write)
        finally:  # also after an interrupt, so that no key is left with two values
            ours = set(self._projects.values())
            slots = [slot for project in ours for slot in exchange.overlapping_keys(self._db, project)]
            batches.apply(self._change, slots, self._untangle)
            if self._dropped:
                maintenance.erase(self._db.home, self._dropped)

    def _read(self, file: Path) -> Iterator[Changeset | list[Record]]:
        size = file.stat().st_size
        with file.open("rb") as opened:
            self._check_header(file, opened.readline(4096))
            for number, line in enumerate(iter(lambda: opened.readline(_LINE_LIMIT + 1), b""), 2):
                rest = line
                while len(rest) > _LINE_LIMIT and not rest.endswith(b"\n"):
                    rest = opened.readline(_LINE_LIMIT + 1)
                self._job.progress(opened.tell() if size else 0, size)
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

    def _parse(self, fields: Any) -> Changeset | list[Record] | None:
        try:
            match fields.get("line") if isinstance(fields, dict) else None:
                case "project":
                    project = lines.ProjectLine.model_validate(fields)
                    self._projects[project.id] = self._adopt(project)
                    return None
                case "changeset":
                    given = redact_value(lines.ChangesetLine.model_validate(fields).model_dump())
                    return Changeset(seq=0, fingerprint=None, **given | {"project": self._ours(given["project"])})
                case "record":
                    return self._rows(lines.RecordLine.model_validate(fields))
        except ValidationError as error:
            raise InvalidInput(inputs.describe(error).replace("- plan: ", "- ").replace("\n-", ";")[2:]) from None
        raise InvalidInput("it is not a project, a changeset or a record")

    def _ours(self, project: str) -> str:
        require(project in self._projects, "no earlier line describes its project")
        return self._projects[project]

    def _adopt(self, theirs: lines.ProjectLine) -> str:
        """A project that is not on this machine is kept under its marks, and a later clone finds it."""
        name, marks = redact(theirs.name), [(kind, redact(mark)) for kind, mark in theirs.marks]
        with self._db.transaction():
            same_id = next((project.id for project in projects.every(self._db) if project.id == theirs.id), None)
            if found := self._job.mapped.get(name) or projects.match(self._db, marks) or same_id:
                return found
            shared = [mark for mark in marks if mark[0] in ("remote", "root")]
            if self._is_alone and not shared:  # nothing could ever tell which folder it is
                return self._job.workspace.project
            projects.register(self._db, Project(theirs.id, name, ""), shared or marks)
        return theirs.id

    def _rows(self, line: lines.RecordLine) -> list[Record]:
        text = redact(line.text)
        require(text.strip(), "it holds only a private passage")
        version = {"id": line.id, "project": self._ours(line.project), "type": line.type, "text": text}
        version |= {"kind": redact(line.kind)}
        rows = []
        for belief in line.beliefs:
            row: dict[str, Any] = {name: getattr(belief, name) for name in lines.Belief.model_fields} | version
            row |= {"data": redact_value(belief.data), "origin": redact_value(belief.origin)}
            row |= {"changeset": self._change.id, "retracted_by": self._change.id if belief.retracted_at else None}
            if line.type in REVIEWED and not self._trust:
                row["status"] = _UNTRUSTED.get(belief.status, belief.status)
            rows.append(Record(seq=0, doc=0, key=line.key and redact(line.key), **row))
        require(len({row.searchable for row in rows}) == 1, "its rows are not of one version")
        return rows

    def _write(self, entry: Changeset | list[Record]) -> None:
        if isinstance(entry, Changeset):
            exchange.carry(self._db, entry)
            return
        held = exchange.rows_of(self._db, entry[0].id)
        if standing := self._histories.standing(held):
            is_news = self._update(entry, held[-1], standing[-1])
            self._job.result.changed += is_news
        elif is_news := not exchange.was_purged(self._db, entry[0].id) and not self._has_duplicate(entry[-1]):
            if held:
                exchange.drop(self._db, held[0])
                self._dropped.append(held[0].doc)
            self._add(entry)
        self._job.result.known += not is_news

    def _add(self, rows: list[Record]) -> None:
        last = rows[-1]
        if last.type == "fact" and last.key and _is_open(last):  # the same words, gaining a key
            for duplicate in self._duplicates(last, self._change.at):
                if duplicate.key is None:
                    self._change.close(duplicate, last.valid_from)
        for row in rows:
            self._change.insert(row)
        self._change.counts["added", last.type] += 1
        self._job.count(last.project, last.type, last.status if _is_open(last) else "")

    def _has_duplicate(self, record: Record) -> bool:
        """Whether this store learned the same thing by itself. Its own stands, even if it has since been forgotten."""
        if record.type in ("event", "episode"):
            return exchange.has_double(self._db, record, self._last_own_row)
        if not _is_open(record):
            return False
        if record.type == "skill":
            others = records.slot(self._db, record.project, "skill", str(record.key), self._change.at)
            return any(other.changeset != self._change.id for other in others)
        if record.key:
            return False
        duplicates = self._duplicates(record, -FOREVER if record.type == "rule" else record.valid_from)
        return any(
            all(duplicate.data.get(name) == record.data.get(name) for name in ("fact", "paths"))
            for duplicate in duplicates
        )

    def _duplicates(self, record: Record, after: float) -> list[Record]:
        found = records.with_text(self._db, (record.project,), record.type, record.text, after)
        ours = (one for one in found if one.changeset != self._change.id and one.holds_in == record.holds_in)
        return [one for one in ours if isinstance(reconcile(Draft.of(record), Neighbours(past=[one]), "import"), Keep)]

    def _update(self, rows: list[Record], held: Record, standing: Record) -> bool:
        """`held` is our last row, and `standing` what that would be had no import been undone."""
        theirs = rows[-1]
        if (held.type, held.key, held.searchable) != (theirs.type, theirs.key, theirs.searchable):
            return False
        if _state(held) == _state(theirs):
            return False
        is_later = _decided_at(theirs) > _decided_at(standing)
        if theirs.type in REVIEWED:
            if not self._trust or (theirs.status == "pending" and held.status != "pending"):
                return False
            # It came as pending through an import without --trust.
            is_later = is_later or (held.status == "pending" and _is_open(held) and theirs.status == "active")
        if not is_later:
            return False

        later = [row for row in rows if row.recorded_at >= _decided_at(held) and row.recorded_at > held.recorded_at]
        if not later and theirs.retracted_at is None:
            later = [theirs._replace(recorded_at=self._change.at)]
        if held.retracted_at is None:
            self._change.retract(held, "updated")
            ended = later[0].recorded_at if later else max(_decided_at(theirs), held.recorded_at)
            exchange.date_retraction(self._db, held, ended)
        else:
            self._change.counts["updated", held.type] += 1
        for row in later:
            self._change.insert(row._replace(project=held.project))
        return True

    def _untangle(self, slot: tuple[str, str, str]) -> None:
        versions = [version for version in records.slot(self._db, *slot) if version.valid_to != version.valid_from]
        versions.sort(key=lambda version: (version.holds_in, version.valid_from, version.id))
        for version, later in pairwise(versions):
            if version.holds_in == later.holds_in and (version.valid_to or FOREVER) > later.valid_from:
                self._change.close(version, later.valid_from)
                self._job.result.changed += version.changeset != self._change.id


def _is_open(row: Record) -> bool:
    return row.retracted_at is None and row.valid_to is None


def _state(row: Record) -> object:
    return None if row.retracted_at is not None else (row.status, row.valid_from, row.valid_to, row.data)


def _decided_at(row: Record) -> float:
    return row.recorded_at if row.retracted_at is None else row.retracted_at
