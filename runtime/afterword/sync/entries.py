"""A log's entries: signed and sealed JSON, with the same lines as an export.

A blob is a format byte, a random nonce, and zlib data under XChaCha20-Poly1305.
"""

import base64
import hashlib
import json
import re
import secrets
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from afterword.bootstrap import extras
from afterword.errors import InvalidInput
from afterword.home import Home, write_atomically
from afterword.sync.transports.base import ChannelError
from afterword.text.hashing import short_hash

if TYPE_CHECKING:
    from nacl.secret import Aead
    from nacl.signing import SigningKey

DATA_LIMIT = 256 << 20
_FORMAT = b"\x01"
_PREFIX = "afterword-key-"
_KEY_BYTES = 32


class Unreadable(ChannelError):
    """A blob does not open with this key at this place."""


def new_key() -> str:
    return _written(secrets.token_bytes(_KEY_BYTES))


def parse_key(text: str) -> str:
    """The key as `new_key` gave it, from however it was typed, pasted or saved."""
    return _written(_secret(text))


def seal(key: str, device: str, number: int, data: bytes) -> bytes:
    """The blob opens only at this place in this device's log."""
    if len(data) > DATA_LIMIT:
        raise InvalidInput(f"An entry cannot hold over {DATA_LIMIT >> 20} MiB.")
    return _FORMAT + _box(key).encrypt(zlib.compress(data), _place(device, number))


def unseal(key: str, device: str, number: int, blob: bytes) -> bytes:
    box, entry = _box(key), f"Entry {number} of device {device}"
    from nacl.exceptions import CryptoError

    unreadable = Unreadable(f"{entry} is damaged, half copied, out of order or sealed with another key.")
    if not blob.startswith(_FORMAT):
        raise unreadable
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(box.decrypt(blob[1:], _place(device, number)), DATA_LIMIT + 1)
    except (CryptoError, ValueError, OverflowError, zlib.error):
        raise unreadable from None
    if len(data) > DATA_LIMIT:
        raise ChannelError(f"{entry} is damaged: it unpacks to over {DATA_LIMIT >> 20} MiB.")
    if not inflater.eof:
        raise unreadable
    return data


def _box(key: str) -> "Aead":
    extras.require("nacl")
    from nacl.secret import Aead

    return Aead(_secret(key))


def _place(device: str, number: int) -> bytes:
    return _FORMAT + f"afterword {device} {number}".encode()


def _written(secret: bytes) -> str:
    """Three bytes of checksum fill the last letters exactly, so that every letter counts."""
    return _PREFIX + base64.b32encode(secret + hashlib.sha256(secret).digest()[:3]).decode().lower()


def _secret(text: str) -> bytes:
    key = re.sub(r"[\s\ufeff]", "", text).lower()
    if not key.startswith(_PREFIX):
        raise InvalidInput(f"That is not a channel's key, which starts with {_PREFIX}")
    letters = key.removeprefix(_PREFIX)
    if re.fullmatch(r"[a-z2-7]{56}", letters):
        secret = base64.b32decode(letters.upper())[:_KEY_BYTES]
        if _written(secret) == key:
            return secret
    raise InvalidInput("The key is mistyped or incomplete. Copy it again.")


_SALT, _DEVICE = 8, 32  # in hexadecimal digits


def private_key(home: Home) -> "SigningKey":
    """Return this home's key, which is made when it is missing or damaged."""
    extras.require("nacl")
    from nacl.signing import SigningKey

    file = home.folder("sync") / "signing.key"
    with suppress(FileNotFoundError, ValueError):
        return SigningKey(bytes.fromhex(file.read_text()))
    key = SigningKey.generate()
    file.touch(mode=0o600)
    write_atomically(file, bytes(key).hex())
    return key


def public_key(home: Home) -> str:
    return bytes(private_key(home).verify_key).hex()


def new_device(key: str) -> str:
    """Make an id for a log that only this public key can sign."""
    return _device(secrets.token_hex(_SALT // 2), key)


def fits(device: str, key: str) -> bool:
    """Say whether the id allows this public key. The shorter ids of logs that began unsigned allow any, or none."""
    return len(device) < _DEVICE or device == _device(device[:_SALT], key)


def signed(key: "SigningKey", place: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Add a signature that holds only at this place."""
    entry = entry | {"signer": bytes(key.verify_key).hex()}
    return entry | {"signature": key.sign(_message(place, entry)).signature.hex()}


def is_valid(place: str, entry: dict[str, Any]) -> bool:
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    try:
        key = VerifyKey(bytes.fromhex(entry["signer"]))
        key.verify(_message(place, entry), bytes.fromhex(entry["signature"]))
    except (CryptoError, KeyError, TypeError, ValueError):
        return False
    return bool(bytes(key).hex() == entry["signer"])


def _device(salt: str, key: str) -> str:
    return salt + short_hash(f"{salt} {key}", (_DEVICE - _SALT) // 2)


def _message(place: str, entry: dict[str, Any]) -> bytes:
    """Leave out empty lists, which a reader fills in."""
    fields = {name: value for name, value in entry.items() if name != "signature" and value != []}
    return json.dumps(["afterword entry", place, fields], sort_keys=True).encode()


HEADER = "channel"
UNSIGNED, VERSION = 1, 2
Entry = dict[str, Any]


def sealed(key: str, device: str, number: int, entry: Entry) -> bytes:
    return seal(key, device, number, json.dumps({"version": VERSION} | entry).encode())


def opened(key: str, device: str, number: int, blob: bytes) -> Entry:
    data = unseal(key, device, number, blob)
    try:
        entry = json.loads(data)
    except (ValueError, RecursionError):
        entry = None
    if isinstance(entry, dict) and entry.get("version") not in (UNSIGNED, VERSION):
        raise ChannelError(f"Device {device} runs a newer Afterword. Upgrade this one.")
    if not isinstance(entry, dict) or not all(
        isinstance(entry.setdefault(name, []), list)
        for name in ("projects", "arrangements", "records", "purged", "own", "vouches")
    ):
        raise ChannelError(f"Entry {number} of device {device} was not written by Afterword.")
    return entry


def clock_of(entry: Entry) -> float:
    """Return the clock of the entry's latest decision. Whatever a device decides after reading it has a later one."""
    try:
        return max(float(decision["clock"]) for line in entry["records"] for decision in line["decisions"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0.0
