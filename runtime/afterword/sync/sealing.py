"""A channel's key, and the encryption of its blobs.

A blob is a format byte, a random nonce, and zlib data under XChaCha20-Poly1305.
"""

import base64
import hashlib
import re
import secrets
import zlib
from typing import TYPE_CHECKING

from afterword.errors import InvalidInput
from afterword.sync import extras
from afterword.sync.transports.base import ChannelError

if TYPE_CHECKING:
    from nacl.secret import Aead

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
