"""This home's Ed25519 key, and the signatures that bind an entry to it."""

import json
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from afterword.home import Home, write_atomically
from afterword.sync import extras
from afterword.text.hashing import short_hash

if TYPE_CHECKING:
    from nacl.signing import SigningKey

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
