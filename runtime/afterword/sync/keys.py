"""A channel's keys: which entries they admit, and how one key replaces another.

Each key has a header of its own at the location. That of a later key holds the earlier keys, and a digest of every
entry that they had sealed by then. The header of a replaced key says only that it was replaced.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from afterword.errors import InvalidInput, StoreError
from afterword.home import Home, write_atomically
from afterword.sync import channels, entries
from afterword.sync.channels import Channel, Progress
from afterword.sync.entries import Entry
from afterword.sync.transports.base import ChannelError, Offline, Transport
from afterword.text.hashing import short_hash


class Forged(ChannelError):
    """An entry was sealed with a key of the channel, but not by its log's device."""


class Late(ChannelError):
    """An entry was added under a key that had been replaced. If its device gets the new key, it seals it again."""


class Keys:
    """Seals, signs and opens the entries of one channel."""

    def __init__(self, home: Home, channel: Channel) -> None:
        self._channel, self._private = channel, entries.private_key(home)
        self.public = bytes(self._private.verify_key).hex()
        header = _kept_header(home, channel)[1] if channel.old_keys else {}
        self._admitted, self._ends = set(header.get("admitted", ())), header.get("ends", {})

    def sealed(self, device: str, number: int, entry: Entry) -> bytes:
        """Sign and seal an entry. One from before entries were signed stays unsigned, like those after it."""
        entry = {"version": entries.VERSION} | entry
        if entry["version"] != entries.UNSIGNED:
            entry = entries.signed(self._private, self._place(device, number), entry)
        return entries.sealed(self._channel.key, device, number, entry)

    def opened(self, device: str, number: int, blob: bytes, signer: str = "") -> Entry:
        """Open an entry and check its signature. `signer` is the key that has signed this log before, if any has."""
        entry, is_late = self._unsealed(device, number, blob)
        if is_late:
            kind = Late if number > self._ends.get(device, 0) else Forged
            raise kind(f"Entry {number} of device {device} was sealed with a key that had been replaced.")
        return self._checked(device, number, entry, signer)

    def own(self, device: str, number: int, blob: bytes) -> Entry:
        """Open an entry of this device's log, to be sealed again. It never signs what another key signed."""
        entry = self.opened(device, number, blob)
        return self._checked(device, number, entry, entry["signer"] and self.public)

    def mend(self, transport: Transport, device: str, head: int, progress: Progress, *, has_signed: bool) -> None:
        """Seal this device's late entries again, and empty any that another wrote, after which all is sent again."""
        read, current = progress.read.get(device, 0), fingerprint(self._channel.key)
        after = read if progress.mended_for == current else 0
        changed, emptied, is_unsigned = {}, {}, entries.fits(device, "")
        for number, blob in _as_far_as_whole(transport, device, after) if after < head else ():
            signer = self.public if has_signed and number > read else ""
            try:
                entry, is_late = self._unsealed(device, number, blob)
                is_ours = self._checked(device, number, entry, signer)["signer"] == self.public
                is_unsigned &= not is_ours
                if is_ours and is_late:
                    changed[number] = self.sealed(device, number, entry)
                elif is_late:
                    raise Forged
            except Forged:
                version = entries.UNSIGNED if is_unsigned and not signer else entries.VERSION
                emptied[number] = self.sealed(device, number, {"version": version})
            except ChannelError:  # it may be half copied
                continue
        if changed or emptied:
            progress.purges_rewritten = 0
            if emptied:
                progress.sent = progress.purges_sent = 0
            transport.rewrite(device, changed | emptied)
        progress.mended_for = current

    def _unsealed(self, device: str, number: int, blob: bytes) -> tuple[Entry, bool]:
        """Return the entry, and whether it is late."""
        for key in self._channel.old_keys:
            with suppress(entries.Unreadable):
                return entries.opened(key, device, number, blob), _digest(blob) not in self._admitted
        return entries.opened(self._channel.key, device, number, blob), False

    def _checked(self, device: str, number: int, entry: Entry, signer: str) -> Entry:
        if entry["version"] == entries.UNSIGNED:
            entry["signer"] = ""
        is_valid = entry["version"] == entries.UNSIGNED or entries.is_valid(self._place(device, number), entry)
        if not (is_valid and signer in ("", entry["signer"]) and entries.fits(device, entry["signer"])):
            raise Forged(f"Entry {number} of device {device} was not signed by that device.")
        return entry

    def _place(self, device: str, number: int) -> str:
        return f"{fingerprint(self._channel.keys[0])} {device} {number}"


def fingerprint(key: str) -> str:
    return short_hash(f"afterword fingerprint {key}", 12)


def header(transport: Transport, key: str) -> Entry:
    """Read the header that goes with a key that the person has given."""
    log = _log_of(key) if _log_of(key) in transport.heads() else entries.HEADER
    blob = next(transport.read(log, 0))
    try:
        found = entries.opened(key, log, *blob)
    except ChannelError as error:
        raise InvalidInput(f"That key does not open the channel. Nothing was changed. {error}") from None
    if found.get("replaced"):
        raise InvalidInput("That key has been replaced. Ask for the new one. Nothing was changed.")
    return found


def adopt(home: Home, channel: Channel, key: str, header: Entry) -> Channel:
    """Keep the channel under this key. The header is kept too, since whoever lost the key may still write there."""
    if header.get("keys"):
        write_atomically(_file_of(home, key), entries.sealed(key, _log_of(key), 1, header).hex())
    old_keys = [one for one in dict.fromkeys([*header.get("keys", ()), *channel.keys]) if one != key]
    return channels.put(home, replace(channel, key=key, old_keys=old_keys, needs_key=False))


def rotate(home: Home, channel: Channel, transport: Transport, logs: dict[str, int]) -> Channel:
    """Replace the key here, and then at the location. If that is cut short, the next sync finishes it."""
    keys, admitted, ends = Keys(home, channel), [], {}
    for device, last in logs.items():
        for number, blob in _as_far_as_whole(transport, device, 0):
            with suppress(ChannelError):  # its device seals what is left out again
                if number <= last and keys.opened(device, number, blob):
                    admitted.append(_digest(blob))
                    ends[device] = number
    described = _kept_header(home, channel)[1] if channel.old_keys else _read(transport, entries.HEADER, channel.key)
    header = (described or {}) | {"team": channel.is_team, "replaced": False, "version": entries.VERSION}
    header |= {"keys": channel.keys, "admitted": admitted, "ends": ends}
    channel = adopt(home, channel, entries.new_key(), header)
    _publish(home, channel, transport, transport.heads())
    return channel


def check(home: Home, channel: Channel, transport: Transport, heads: dict[str, int]) -> None:
    """Raise unless this device has the channel's latest key, and put back any header that is not as it should be."""
    if channel.old_keys:
        found = _read(transport, _log_of(channel.key), channel.key) or {}
    elif entries.HEADER not in heads:
        raise ChannelError("Its location no longer holds the channel. Remove it here, and add it again.")
    else:
        found = entries.opened(channel.key, entries.HEADER, *next(transport.read(entries.HEADER, 0)))
    if found.get("replaced"):
        channels.put(home, replace(channel, needs_key=True))  # so that putting the old header back changes nothing
        home.report_problem("Sync", error := needs_key(channel))
        raise error
    if channel.old_keys:
        _publish(home, channel, transport, heads)


def needs_key(channel: Channel) -> ChannelError:
    return ChannelError(
        f"The key of {channel.name} was replaced, so nothing is sent or received. Get the new one from someone you "
        f"trust, and enter it with: afterword sync key {channel.name} --key-file -"
    )


def forget(home: Home, channel: Channel) -> None:
    for key in channel.keys:
        _file_of(home, key).unlink(missing_ok=True)


def _publish(home: Home, channel: Channel, transport: Transport, heads: dict[str, int]) -> None:
    def put(log: str, blob: bytes) -> None:
        if log in heads:
            transport.rewrite(log, {1: blob})
        else:
            transport.append(log, 1, [blob])

    blob, header = _kept_header(home, channel)
    if _read(transport, _log_of(channel.key), channel.key) != header:
        put(_log_of(channel.key), blob)
    for place, key in enumerate(header["keys"]):
        log = _log_of(key) if place else entries.HEADER
        if not (_read(transport, log, key) or {}).get("replaced"):
            notice = {name: header[name] for name in ("team", "name", "marks") if name in header} | {"replaced": True}
            put(log, entries.sealed(key, log, 1, notice))


def _as_far_as_whole(transport: Transport, log: str, after: int) -> Iterator[tuple[int, bytes]]:
    try:
        yield from transport.read(log, after)
    except Offline:
        raise
    except ChannelError:
        return


def _read(transport: Transport, log: str, key: str) -> Entry | None:
    first = next(_as_far_as_whole(transport, log, 0), None)
    with suppress(ChannelError):
        return entries.opened(key, log, *first) if first else None
    return None


def _kept_header(home: Home, channel: Channel) -> tuple[bytes, Entry]:
    file = _file_of(home, channel.key)
    try:
        blob = bytes.fromhex(file.read_text())
        return blob, entries.opened(channel.key, _log_of(channel.key), 1, blob)
    except (OSError, ValueError, ChannelError):
        fix = f"afterword sync key {channel.name} --key-file -"
        raise StoreError(f"Cannot read {file}. Enter the channel's key again with: {fix}") from None


def _log_of(key: str) -> str:
    return entries.HEADER + fingerprint(key)


def _file_of(home: Home, key: str) -> Path:
    return home.folder("sync") / f"{_log_of(key)}.header"


def _digest(blob: bytes) -> str:
    return hashlib.blake2b(blob, digest_size=16).hexdigest()
