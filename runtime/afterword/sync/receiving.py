"""Merging what other devices have appended to their logs."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from afterword.config import Settings
from afterword.errors import InvalidInput, require
from afterword.merge import lines, projects
from afterword.merge.merging import Merge, Version
from afterword.store import USER, changes, decisions, news
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.sync import channels, entries, signers, team_records
from afterword.sync.audience import Audience
from afterword.sync.authors import Authors, retired
from afterword.sync.channels import Progress
from afterword.sync.entries import Entry
from afterword.sync.keys import Keys, Late
from afterword.sync.transports.base import ChannelError, Offline, Transport


class Receiver:
    """It writes one changeset for each project, and one for each of this person's facts that a teammate ended."""

    def __init__(self, db: Database, audience: Audience, settings: Settings, keys: Keys, authors: Authors) -> None:
        self._db, self._audience, self._channel, self._settings = db, audience, audience.channel, settings
        self._keys, self._authors = keys, authors
        self._merges: dict[tuple[str, str], Merge] = {}
        self._corrected: dict[str, str] = {}
        self.received = 0
        self.skills: list[Record] = []  # whose files may need writing or removing
        self.errors: list[str] = []

    def prepare(self) -> None:
        self._merge(self._channel.project).prepare()

    def read(
        self, transport: Transport, heads: dict[str, int], progress: Progress, on_progress: Callable[[int, int], object]
    ) -> None:
        """Take entries in the order of their clocks, so that a version comes from its author before any relay."""
        logs = {one: head for one, head in heads.items() if not one.startswith(entries.HEADER)}
        behind = {one: head for one, head in logs.items() if head > progress.read.get(one, 0)}
        done, total = 0, sum(head - progress.read.get(device, 0) for device, head in behind.items())
        unread = [self._entries(transport, device, progress.read.get(device, 0)) for device in sorted(behind)]
        for device, number, entry in heapq.merge(*unread, key=lambda found: entries.clock_of(found[2])):
            self._take(entry, device, f"entry {number} of {device}")
            progress.read[device] = number
            channels.put_progress(self._db, self._channel, progress)
            on_progress(done := done + 1, total)
        self._authors.rename()
        self._answer_purges()
        progress.round += 1

    def finish(self) -> int:
        """Returns how many versions were erased."""
        return sum(merge.finish() for merge in self._merges.values())

    @property
    def has_written(self) -> bool:
        return any(merge.change.counts for merge in self._merges.values())

    def _entries(self, transport: Transport, device: str, after: int) -> Iterator[tuple[str, int, Entry]]:
        """Yield a log's entries. A bad one stops its own log there, until it is whole again, and no other."""
        try:
            for number, blob in transport.read(device, after):
                yield device, number, self._keys.opened(device, number, blob, self._authors.key_of(device))
        except Offline:
            raise
        except Late:
            return
        except ChannelError as error:
            self.errors.append(str(error))

    def _answer_purges(self) -> None:
        """Erase what its author purged, and retire what anyone else did, in one changeset for each of those."""
        db, channel = self._db, self._channel
        for device, tombstone, is_granted in self._authors.judge_purges():
            if not self._audience.purge_may_come(tombstone):
                continue
            if is_granted:
                with db.transaction():
                    self._merge(channel.project).take_purge(tombstone)
                    signers.grant(db, channel.id, tombstone)
            elif version := retired(db, tombstone, by := self._authors.shown(device)):
                self.received += self._merge(channel.project, device, purged_by=by).take([version])

    def _take(self, entry: Entry, device: str, place: str) -> None:
        db, channel, ours = self._db, self._channel, {USER: USER}

        def project_of(theirs: str) -> str:
            require(channel.is_team or theirs in ours, "its project is not described")
            return channel.project or ours[theirs]

        for fields in () if channel.is_team else entry["arrangements"]:
            with self._skipping(place):
                self._rearrange(lines.parse(lines.ArrangementLine, fields))
        for fields in () if channel.is_team else entry["projects"]:
            with self._skipping(place):
                line = lines.parse(lines.ProjectLine, fields)
                ours[line.id] = projects.adopt(db, line)
        for fields in entry["purged"]:
            with self._skipping(place):
                purged = lines.parse(lines.PurgedLine, fields)
                tombstone = purged.tombstone(project_of(purged.project))
                if channel.is_team:  # it is answered once every log has said who wrote what
                    signers.request_purge(db, channel.id, device, tombstone)
                else:
                    self._merge(channel.project).take_purge(tombstone)
        versions = []
        for fields in entry["records"]:
            with self._skipping(place):
                record = lines.parse(lines.RecordLine, fields, any_time=True)
                if version := self._audience.incoming(record.version(project_of(record.project))):
                    versions.append(version)
        self._authors.meet(device, entry, versions)
        self._write(self._authors.attribute(device, entry, versions) if channel.is_team else versions, device)

    def _rearrange(self, line: lines.ArrangementLine) -> None:
        db = self._db
        with Change(db, USER, "rearranged", {"channel": self._channel.name}).applying() as change:
            projects.repeat(change, line)
            if change.counts:
                self.received += 1
                news.add(db, USER, "rearranged", self._channel.name, [change.id])

    def _write(self, versions: list[Version], device: str) -> None:
        corrections = self._corrections(versions) if self._channel.is_team else {}
        groups: dict[tuple[str, str], list[Version]] = {}
        for version in versions:
            last = version.rows[-1]
            groups.setdefault((last.project, corrections.get(last.id, "")), []).append(version)
        for (project, corrected), group in groups.items():
            for number, chunk in enumerate(changes.chunks(group, lambda version: version.size)):
                if number:
                    changes.give_way(self._db)
                with self._db.transaction():
                    if self._channel.is_team:
                        team_records.mark_shared(self._db, self._channel.id, (version.rows[-1].id for version in chunk))
                    self.received += self._merge(project, corrected, signer=device if corrected else "").take(chunk)

    def _corrections(self, versions: list[Version]) -> dict[str, str]:
        """This person's facts that a teammate has ended, each under its own id and that of its replacement."""
        found, rows = self._corrected, [version.rows[-1] for version in versions]
        for last in rows:
            if last.type == "fact" and not last.is_current:
                held = decisions.last_row(self._db, last.id)
                if last.id in found or (held and held.is_current and decisions.is_own(self._db, held)):
                    found[last.replaced_by or last.id] = found.setdefault(last.id, last.id)
        return {row.id: found[row.supersedes] for row in rows if row.supersedes in found} | found

    def _merge(self, project: str, corrected: str = "", **origin: str) -> Merge:
        if (project, corrected) not in self._merges:
            channel = self._channel
            self._merges[project, corrected] = Merge(
                Change(self._db, project, "correction" if corrected else "sync", {"channel": channel.name} | origin),
                self._settings,
                trust=not channel.is_team,
                via=channel.id,
                joined_at=channel.joined_at if channel.is_team else 0.0,
                on_added=self._note,
                on_changed=self._note,
            )
        return self._merges[project, corrected]

    def _note(self, row: Record) -> None:
        if row.type == "skill":
            self.skills.append(row)

    @contextmanager
    def _skipping(self, place: str) -> Iterator[None]:
        """It was sealed with the key, so it will never be any different, and waiting would stop the log for good."""
        try:
            yield
        except InvalidInput as error:
            self._db.home.log(cause := f"A line in {place} was skipped: {error}")
            self.errors.append(cause)
