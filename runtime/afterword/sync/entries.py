"""A log's entries: sealed JSON, with the same lines as an export. A log named `channel…` has only a header."""

import json
from typing import Any

from afterword.sync import sealing
from afterword.sync.transports.base import ChannelError

HEADER = "channel"
UNSIGNED, VERSION = 1, 2
Entry = dict[str, Any]


def sealed(key: str, device: str, number: int, entry: Entry) -> bytes:
    return sealing.seal(key, device, number, json.dumps({"version": VERSION} | entry).encode())


def opened(key: str, device: str, number: int, blob: bytes) -> Entry:
    data = sealing.unseal(key, device, number, blob)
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
