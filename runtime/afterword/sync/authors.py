"""Who wrote what on a channel, and whose purge therefore erases it.

A device claims its name, and the versions that it wrote. A claim belongs to whoever made it in the earliest round,
which is one sync of this device. Logs have no order that a teammate could not fake, so rival claims in one round all
stand: each rival's name is marked, and a version is erased only if all who claim it purge it.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from afterword import clock
from afterword.merge import resolving
from afterword.merge.merging import Version
from afterword.privacy import tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.store import decisions, exchange
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.sync import channels, entries, keys, signers
from afterword.sync.channels import Channel
from afterword.sync.entries import Entry
from afterword.sync.signers import Device
from afterword.text.hashing import short_hash
from afterword.text.quoting import same_but_for_blanks
from afterword.text.redaction import redact

_RELAYED = 1 << 40  # the round of the first device to pass on a version that nobody has claimed. It gives no rights
_NEVER = -1.0  # the clock of a tombstone whose words cover no other fact


class Authors:
    """What is known of one channel's devices during one round."""

    def __init__(self, db: Database, channel: Channel, round: int) -> None:
        self._db, self._channel, self._round = db, channel, round
        self._devices = signers.devices(db, channel.id)
        self._key = entries.public_key(db.home)
        self._own_keys = {self._key} | {
            device.key
            for personal in channels.every(db.home)
            for device in signers.devices(db, personal.id).values()
            if channel.is_team and not personal.is_team and device.sealed_with == keys.fingerprint(personal.key)
        }

    @property
    def are_known(self) -> bool:
        return bool(self._devices)

    def key_of(self, device: str) -> str:
        return self._device(device).key

    def shown(self, device: str) -> str:
        """Return a device's name, marked unless it is that name's first holder or the holder vouches for it."""
        one = self._device(device)
        holders = self._first(_subject(one.name))
        are_unsigned = one in holders and not any(holder.key for holder in holders)
        if one.name and (are_unsigned or all(_speaks_for(one, holder) for holder in holders)):
            return one.name
        return f"{one.name[:40]} (device #{(one.key or short_hash(one.id, 4))[:8]})".strip()

    def introduction(self) -> Entry:
        """Return what each of this device's entries says about it."""
        return {
            "name": self._channel.author,
            "vouches": sorted(self._own_keys - {self._key}),
            "sealed_with": keys.fingerprint(self._channel.key),
        }

    def is_introduced(self, device: str) -> bool:
        known = self._device(device)
        return known == _introduced(known, self.introduction() | {"signer": self._key})

    def introduce(self, device: str) -> None:
        """Note that this device has sent its introduction."""
        self.meet(device, self.introduction() | {"signer": self._key})

    def claim_own(self, device: str, lines: Iterable[dict[str, Any]]) -> list[str]:
        """Claim those of the outgoing versions that this person wrote, and return their ids."""
        own = []
        for line in lines if self._channel.is_team else ():
            held, first = self._as_added(line["id"]), self._authors(line["id"])
            is_from_here = held and ("author" not in held.origin or held.shared)
            if is_from_here and (not first or any(self._is_own(one) or one.id == device for one in first)):
                own.append(line["id"])
        with self._db.transaction():
            signers.claim(self._db, self._channel.id, own, device, self._round)
        return own

    def meet(self, device: str, entry: Entry, versions: Sequence[Version] = ()) -> None:
        """Note what an entry says of its device. An unsigned log is named by the first version that it added."""
        known = now = self._device(device)
        if entry["signer"]:
            now = _introduced(known, entry)
        elif not known.name:
            added = (rows[-1] for rows, given in versions if len(given) == 1 or not self._first(rows[-1].id))
            now = known._replace(name=next((_line_author(row) for row in added if not row.shared), ""))
        if now != self._devices.get(device):
            with self._db.transaction():
                signers.put_device(self._db, self._channel.id, now)
                signers.claim(self._db, self._channel.id, [_subject(now.name)], device, self._round)
            self._devices[device] = now

    def attribute(self, device: str, entry: Entry, versions: Sequence[Version]) -> list[Version]:
        """Note a team's entry's claims, and return its versions with the authors that follow from all claims."""
        db, channel, name = self._db, self._channel.id, self._device(device).name
        own = {id for id in entry["own"] if isinstance(id, str)}
        with db.transaction():
            for (*_, last), given in versions:
                is_new = not self._first(last.id)
                is_named = _line_author(last) == name or (is_new and last.shared)
                if not entry["signer"] and is_named and (is_new or len(given) == 1):  # a relay has a second decision
                    own.add(last.id)
                held = decisions.last_row(db, last.id)
                if held and not same_but_for_blanks(held.searchable, last.searchable):
                    own.discard(last.id)  # or other words that came first under this id would get its name
                elif is_new:
                    signers.claim(db, channel, [last.id], device, _RELAYED)
            signers.claim(db, channel, filter(str.isalnum, own), device, self._round)
            self._rename(own)
        attributed = []
        for rows, given in versions:
            author = {"author": self._author(rows[-1].id)}
            attributed.append(Version([row._replace(origin=row.origin | author) for row in rows], given))
        return attributed

    def rename(self) -> None:
        """Bring the authors of stored versions into line with what is now known of each device."""
        for device in list(self._devices.values()):
            if self._channel.is_team and device.shown != (shown := self.shown(device.id)):
                with self._db.transaction():
                    self._rename(signers.claimed_by(self._db, self._channel.id, device.id))
                    self._devices[device.id] = device._replace(shown=shown)
                    signers.put_device(self._db, self._channel.id, self._devices[device.id])

    def judge_purges(self) -> Iterator[tuple[str, Tombstone, bool]]:
        """Yield each open purge with a device that asked for it, and whether the version's author did.

        The words of a teammate's tombstone keep a shared file from bringing them back, and erase nothing.
        """
        for asked in signers.open_requests(self._db, self._channel.id):
            device, tombstone = next(iter(asked.items()))
            askers, authors = [self._device(id) for id in asked], self._authors(tombstone.version)
            held = self._as_added(tombstone.version)
            if held and "author" not in held.origin:
                is_granted = any(map(self._is_own, askers))
            elif authors:
                is_granted = all(any(_speaks_for(one, by) for one in askers) for by in authors)
            else:  # its author's entry was rewritten before this store knew of signatures, and only the name is left
                relays = self._first(tombstone.version)
                names = {self.shown(one.id) for one in askers if one not in relays}
                is_granted = held is not None and held.origin["author"] in names
            if is_granted and not tombstone.withdrawn:
                tombstone = tombstone._replace(clock=_NEVER)
            yield device, tombstone, is_granted

    def _device(self, id: str) -> Device:
        return self._devices.get(id) or Device(id)

    def _as_added(self, version: str) -> Record | None:
        """Return a version's first row. A later one may have the origin of whoever confirmed it."""
        return next(iter(exchange.rows_of(self._db, version)), None)

    def _is_own(self, device: Device) -> bool:
        return device.key in self._own_keys

    def _first(self, subject: str) -> list[Device]:
        return [self._device(id) for id in signers.first_claims(self._db, self._channel.id, subject)]

    def _authors(self, version: str) -> list[Device]:
        first = signers.first_claims(self._db, self._channel.id, version)
        return [self._device(id) for id, round in first.items() if round < _RELAYED]

    def _author(self, version: str) -> str:
        return " or ".join(sorted({self.shown(device.id) for device in self._first(version)})) or "A teammate"

    def _rename(self, versions: Iterable[str]) -> None:
        for version in versions:
            if decisions.last_row(self._db, version) and not any(map(self._is_own, self._first(version))):
                signers.set_author(self._db, version, self._author(version))


def retired(db: Database, tombstone: Tombstone, by: str) -> Version | None:
    """Return the fact with a decision that retires it. Every device makes the same one, so one undo serves for all.

    One that the purger erased ends at its start. It then closes no other value under its key, as in their store.
    """
    held, known = decisions.last_row(db, tombstone.version), decisions.of(db, tombstone.version)
    changeset = short_hash(f"purged {tombstone.version} {tombstone.spans}", 8)
    if not held or held.type != "fact" or tombstone.withdrawn or tombstones.has(db, held.id, tombstone.spans):
        return None
    if not (adds := [one for one in known if one.verb == "add"]) or changeset in (one.changeset for one in known):
        return None
    end = resolving.NOW if tombstone.spans else clock.FIRST
    data = {"status": "archived", "valid_to": end, "notes": {"reason": f"{by} purged it."}}
    return Version([held], [*adds, Decision(max(tombstone.clock, adds[0].clock), changeset, 0, "patch", data)])


def _speaks_for(device: Device, other: Device) -> bool:
    return device.id == other.id or (bool(device.key) and device.key in (other.key, *other.vouches.split()))


def _introduced(device: Device, entry: Entry) -> Device:
    return device._replace(
        key=entry["signer"],
        name=_tidied(str(entry.get("name", ""))) or device.name,
        vouches=" ".join(map(str, entry["vouches"])),
        sealed_with=str(entry.get("sealed_with", "")),
    )


def _line_author(row: Record) -> str:
    return _tidied(row.origin.get("author", ""))


def _tidied(name: str) -> str:
    """Leave a name no way to imitate a mark, or to push one out of sight."""
    visible = "".join(letter for letter in redact(name[:200]) if letter.isprintable() and letter != "#")
    return " ".join(visible.split())[:60].strip()


def _subject(name: str) -> str:
    """Give names that differ only in case, accents, spaces or punctuation one claim."""
    return "name:" + "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
