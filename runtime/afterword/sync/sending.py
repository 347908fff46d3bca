"""Appending this store's new decisions to its own log, and taking purged words out of that log."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from afterword.merge import lines
from afterword.merge.merging import Version
from afterword.store import batches, blanking, decisions, projects, signers, tombstones
from afterword.store.database import Database
from afterword.store.records import USER
from afterword.sync import audience, channels
from afterword.sync.authors import Authors
from afterword.sync.channels import Channel, Progress
from afterword.sync.entries import Entry
from afterword.sync.keys import Keys
from afterword.sync.transports.base import Transport

_PAGE = 500


class Page(NamedTuple):
    versions: list[Version]
    upto: int  # the last decision that is dealt with once these are sent


def unsent(db: Database, channel: Channel, after: int) -> Iterator[Page]:
    """Each version goes with all its decisions, when the last of them that the channel lacks is reached."""
    while page := decisions.after(db, after, _PAGE):
        due = (id for seq, id, via in page if via != channel.id and decisions.last_of(db, id, channel.id) == seq)
        versions = filter(None, (audience.outgoing(db, channel, id) for id in due))
        for chunk in batches.chunks(versions, lambda version: version.size, _PAGE):
            yield Page(chunk, after)
        yield Page([], after := page[-1][0])


class Sender:
    def __init__(
        self,
        db: Database,
        channel: Channel,
        transport: Transport,
        device: str,
        progress: Progress,
        keys: Keys,
        authors: Authors,
    ) -> None:
        self._db, self._channel, self._transport, self._device = db, channel, transport, device
        self._progress, self._keys, self._authors = progress, keys, authors
        self._blobs: list[bytes] = []
        self._rules: list[str] = []

    def send(self, on_progress: Callable[[int, int], object]) -> int:
        """Returns how many versions and purges left. If it is cut short, some are sent again, which does no harm."""
        db, channel, progress, count = self._db, self._channel, self._progress, 0
        while purges := tombstones.after(db, progress.purges_sent, _PAGE):
            news = (one for _, one in purges if not signers.was_granted(db, channel.id, one))
            if purged := [one._asdict() for one in news if audience.purge_may_leave(db, channel, one)]:
                self._queue({"purged": purged}, purged)
                count += len(purged)
            self._flush()
            progress.purges_sent = purges[-1][0]
        first = upto = progress.sent
        for versions, upto in unsent(db, channel, first):
            if records := [lines.of_version(*version) for version in versions]:
                if channel.is_team:  # first, so that a purge follows whatever may have left
                    decisions.mark_shared(db, channel.id, (one["id"] for one in records if one["type"] == "fact"))
                self._queue({"records": records}, records)
                count += len(records)
            if len(self._blobs) >= 20:  # git pays for each append, however small
                self._flush(upto)
            on_progress(upto - first, decisions.last(db) - first)
        if not self._blobs and not self._authors.is_introduced(self._device):
            self._queue({}, [])
        self._flush(upto)
        return count

    def rewrite(self) -> None:
        db, keys, device, last = self._db, self._keys, self._device, tombstones.last(self._db)
        if last == self._progress.purges_rewritten:
            return
        changed = {}
        for number, blob in self._transport.read(device, 0) if self._progress.read.get(device) else ():
            entry = keys.own(device, number, blob)
            kept = [_blanked(db, line) for line in entry["records"] if not tombstones.has(db, line["id"])]
            if kept != entry["records"]:
                changed[number] = keys.sealed(device, number, entry | {"records": kept})
        if changed:
            self._transport.rewrite(device, changed)
        self._progress.purges_rewritten = last

    def _queue(self, entry: Entry, about: list[dict[str, Any]]) -> None:
        named = () if self._channel.is_team else sorted({line["project"] for line in about} - {USER})
        entry = entry | {"projects": [described(self._db, id) for id in named]}
        entry |= self._authors.introduction() | {"own": self._authors.claim_own(self._device, entry.get("records", ()))}
        number = self._progress.read.get(self._device, 0) + len(self._blobs) + 1
        self._blobs.append(self._keys.sealed(self._device, number, entry))
        self._rules += [line["id"] for line in about if line.get("type") == "rule"]

    def _flush(self, upto: int = 0) -> None:
        progress, written = self._progress, self._progress.read.get(self._device, 0)
        if self._blobs:
            self._transport.append(self._device, written + 1, self._blobs)
            progress.read[self._device] = written + len(self._blobs)
        progress.sent = max(progress.sent, upto)
        with self._db.transaction():
            if self._channel.is_team:  # a rule leaves only once, so it is marked only when it has
                decisions.mark_shared(self._db, self._channel.id, self._rules)
            if self._blobs:
                self._authors.introduce(self._device)
            channels.put_progress(self._db, self._channel, progress)
        self._blobs, self._rules = [], []


def _blanked(db: Database, line: dict[str, Any]) -> dict[str, Any]:
    if not (spans := tombstones.spans_of(db, line["id"])):
        return line
    rows, decided = lines.parse(lines.RecordLine, line, any_time=True).version(line["project"])
    return lines.of_version(*blanking.edited_version(rows, decided, blanking.eraser(spans)))


def described(db: Database, project: str) -> dict[str, Any]:
    """With the marks that mean something on another machine."""
    marks = [mark for mark in projects.marks_of(db, project) if mark[0] != "disk"]
    return {"id": project, "name": projects.get(db, project).name, "marks": marks}
