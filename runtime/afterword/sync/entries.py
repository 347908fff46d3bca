"""A log's entries: sealed JSON, with the same lines as an export. The log named `channel` has only the header."""

import json
from typing import Any

from afterword.sync import sealing
from afterword.sync.transports.base import ChannelError

HEADER = "channel"
VERSION = 1
Entry = dict[str, Any]


def sealed(key: str, device: str, number: int, entry: Entry) -> bytes:
    return sealing.seal(key, device, number, json.dumps(entry | {"version": VERSION}).encode())


def opened(key: str, device: str, number: int, blob: bytes) -> Entry:
    data = sealing.unseal(key, device, number, blob)
    try:
        entry = json.loads(data)
    except (ValueError, RecursionError):
        entry = None
    if isinstance(entry, dict) and entry.get("version") != VERSION:
        raise ChannelError(f"Device {device} runs a newer Afterword. Upgrade this one.")
    if not isinstance(entry, dict) or not all(
        isinstance(entry.setdefault(name, []), list) for name in ("projects", "records", "purged")
    ):
        raise ChannelError(f"Entry {number} of device {device} was not written by Afterword.")
    return entry
