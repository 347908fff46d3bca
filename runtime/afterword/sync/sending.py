"""Appending this store's new decisions to its own log, and taking purged words out of that log."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from afterword.merge import journal, lines, projects, resolving
from afterword.merge.merging import Version
from afterword.privacy import erase_words, tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.store import USER, arrangements, changes, decisions, new_id, news
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.sync import channels, signers, team_records
from afterword.sync.audience import Audience
from afterword.sync.authors import Authors
from afterword.sync.channels import Progress
from afterword.sync.entries import Entry
from afterword.sync.keys import Keys
from afterword.sync.transports.base import Transport

_PAGE = 500


class Page(NamedTuple):
    versions: list[Version]
    upto: int  # the last decision that is dealt with once these are sent
    decided_here: Collection[str] = ()  # the versions that are due because of what was done on this machine


def unsent(db: Database, audience: Audience, after: int) -> Iterator[Page]:
    """Yield what a channel lacks. Each version goes once, unless it is changed meanwhile."""
    sent, done = after, dict[str, int]()
    while page := decisions.after(db, after, _PAGE):
        due = [version for stored in page for version in audience.due(stored) if stored.seq > done.get(version, 0)]
        done |= dict.fromkeys(due, decisions.last(db))
        whole = filter(None, map(audience.outgoing, dict.fromkeys(due)))
        versions = (_without_history(db, version, sent, audience.channel.id) for version in whole)
        for chunk in changes.chunks(versions, lambda version: version.size, _PAGE):
            yield Page(chunk, after, {stored.version for stored in page if not stored.via})
        after = page[-1].seq
        yield Page([], after)


def _without_history(db: Database, version: Version, sent: int, channel: str) -> Version:
    """Shorten a version that is not new. What is left stands alone, so entries can still be merged in any order."""
    rows, decided = version
    unsent, ours = (decisions.changesets_after(db, rows[-1].id, seq, channel) for seq in (sent, 0))
    if any(one.verb == "add" and one.changeset in unsent for one in decided):
        return version
    if len(rows) > 2:  # the first says where it came from
        rows = [rows[0]._replace(retracted_at=rows[-1].recorded_at), rows[-1]]
    return Version(rows, resolving.in_effect(decided, unsent, ours))


class Sender:
    def __init__(
        self,
        db: Database,
        audience: Audience,
        transport: Transport,
        device: str,
        progress: Progress,
        keys: Keys,
        authors: Authors,
    ) -> None:
        self._db, self._channel, self._transport, self._device = db, audience.channel, transport, device
        self._audience = audience
        self._progress, self._keys, self._authors = progress, keys, authors
        self._blobs: list[bytes] = []
        self._rules: list[str] = []

    def send(self, on_progress: Callable[[int, int], object]) -> int:
        """Append what the channel lacks, and return how much that was. If it is cut short, some goes twice."""
        count = self._send_withdrawals() if self._channel.is_team else self._send_arrangements()
        count += self._send_purges()
        first = upto = self._progress.sent
        for page in unsent(self._db, self._audience, first):
            upto = page.upto
            if page.versions:
                self._queue_versions(page)
                count += len(page.versions)
            if len(self._blobs) >= 20:  # git pays for each append, however small
                self._flush(upto)
            on_progress(upto - first, decisions.last(self._db) - first)
        if not self._blobs and not self._authors.is_introduced(self._device):
            self._queue({}, [])
        self._flush(upto)
        return count

    def _queue_versions(self, page: Page) -> None:
        db, channel = self._db, self._channel
        if channel.is_team:
            rows = [version.rows[-1] for version in page.versions]
            told = [
                row.id
                for row in rows
                if row.id in page.decided_here or not team_records.is_shared(db, channel.id, row.id)
            ]
            news.add(db, channel.project, "sent", channel.name, told)
            # They are marked before they leave, so that a purge follows whatever may have left.
            team_records.mark_shared(db, channel.id, (row.id for row in rows if row.type == "fact"))
        records = [lines.of_version(*version) for version in page.versions]
        self._queue({"records": records}, records)

    def _send_purges(self) -> int:
        db, progress, count = self._db, self._progress, 0
        while purges := tombstones.after(db, progress.purges_sent, _PAGE):
            unheard = (one for _, one in purges if not signers.was_granted(db, self._channel.id, one))
            if purged := [one._asdict() for one in unheard if self._audience.purge_may_leave(one)]:
                self._queue({"purged": purged}, purged)
                count += len(purged)
            self._flush()
            progress.purges_sent = purges[-1][0]
        return count

    def _send_arrangements(self) -> int:
        """Send merges and splits ahead of the records, which another machine could otherwise file wrongly."""
        arranged = [
            one for one in arrangements.history(self._db) if one.changeset not in self._progress.arrangements_sent
        ]
        if arranged:
            self._queue({"arrangements": [projects.line_of(self._db, one) for one in arranged]}, [])
            self._flush()
            self._progress.arrangements_sent |= {one.changeset: one.clock for one in arranged}
        return len(arranged)

    def _send_withdrawals(self) -> int:
        """Take back from a team what is no longer for them, and offer again what is once more."""
        db, channel = self._db, self._channel
        for version in team_records.withdrawn(db, channel.id):
            if (row := decisions.last_row(db, version)) and self._audience.may_have(row):
                with db.transaction():  # only a decision that is later than the withdrawal lifts it
                    shared = Decision(journal.clock_now(db), new_id(), 0, "patch", {"proposed": True})
                    decisions.put(db, version, shared, "")
                    team_records.lift_withdrawal(db, channel.id, version)
        going = [record.id for record in self._audience.to_withdraw()]
        journal.catch_up(db)
        if going:
            clock = journal.clock_now(db)
            purged = [Tombstone(id, channel.project, clock=clock, withdrawn=True)._asdict() for id in going]
            self._queue({"purged": purged}, purged)
            self._progress.purges_rewritten = -1
            self._flush()
            with db.transaction():
                for version in going:
                    team_records.mark_withdrawn(db, channel.id, version)
                news.add(db, USER, "withdrawn", channel.name, going)
        return len(going)

    def rewrite(self) -> None:
        db, keys, device, last = self._db, self._keys, self._device, tombstones.last(self._db)
        if last == self._progress.purges_rewritten:
            return
        changed, withdrawn = {}, team_records.withdrawn(db, self._channel.id)
        for number, blob in self._transport.read(device, 0) if self._progress.read.get(device) else ():
            entry = keys.own(device, number, blob)
            kept = [
                _blanked(db, line)
                for line in entry["records"]
                if not (line["id"] in withdrawn or tombstones.has(db, line["id"]))
            ]
            if kept != entry["records"]:
                changed[number] = keys.sealed(device, number, entry | {"records": kept})
        if changed:
            self._transport.rewrite(device, changed)
        self._progress.purges_rewritten = last

    def _queue(self, entry: Entry, about: list[dict[str, Any]]) -> None:
        named = () if self._channel.is_team else sorted({line["project"] for line in about} - {USER})
        entry = entry | {"projects": [projects.described(self._db, id) for id in named]}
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
                team_records.mark_shared(self._db, self._channel.id, self._rules)
            if self._blobs:
                self._authors.introduce(self._device)
            channels.put_progress(self._db, self._channel, progress)
        self._blobs, self._rules = [], []


def _blanked(db: Database, line: dict[str, Any]) -> dict[str, Any]:
    if not (spans := tombstones.spans_of(db, line["id"])):
        return line
    rows, decided = lines.parse(lines.RecordLine, line, any_time=True).version(line["project"])
    return lines.of_version(*erase_words.edited_version(rows, decided, erase_words.eraser(spans)))
