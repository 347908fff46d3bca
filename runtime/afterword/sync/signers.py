"""The devices on each channel, what each has claimed as its own, and the purges that each has asked for."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from afterword.privacy.tombstones import Tombstone
from afterword.store.database import Database


class Device(NamedTuple):
    """The writer of one log. Its `key` is empty until it has signed."""

    id: str
    key: str = ""
    name: str = ""
    vouches: str = ""  # the keys of the same person's other machines, with spaces between them
    sealed_with: str = ""  # the fingerprint of the channel's key when it last signed
    shown: str = ""  # the author that its records have here


def devices(db: Database, channel: str) -> dict[str, Device]:
    sql = f"SELECT {', '.join(Device._fields)} FROM devices WHERE channel = ?"
    return {row[0]: Device._make(row) for row in db.rows(sql, [channel])}


def put_device(db: Database, channel: str, device: Device) -> None:
    sql = f"INSERT OR REPLACE INTO devices (channel, {', '.join(Device._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.execute(sql, [channel, *device])


def claim(db: Database, channel: str, subjects: Iterable[str], device: str, round: int) -> None:
    sql = """INSERT INTO claims (channel, subject, device, round) VALUES (?, ?, ?, ?)
             ON CONFLICT (channel, subject, device) DO UPDATE SET round = min(round, excluded.round)"""
    db.execute_many(sql, [(channel, subject, device, round) for subject in subjects])


def first_claims(db: Database, channel: str, subject: str) -> dict[str, int]:
    """Return the devices that claimed it in the earliest round, each with that round."""
    sql = """SELECT device, round FROM claims WHERE channel = ?1 AND subject = ?2
             AND round = (SELECT min(round) FROM claims WHERE channel = ?1 AND subject = ?2)"""
    return dict(db.rows(sql, [channel, subject]))


def was_first(db: Database, device: str, subject: str) -> bool:
    channels = db.column("SELECT channel FROM devices WHERE id = ?", [device])
    return any(device in first_claims(db, channel, subject) for channel in channels)


def claimed_by(db: Database, channel: str, device: str) -> list[str]:
    return db.column("SELECT subject FROM claims WHERE channel = ? AND device = ?", [channel, device])


def set_author(db: Database, version: str, author: str) -> None:
    """Rename the author of a teammate's version. The person's own have none, and get none."""
    sql = """UPDATE records SET origin = json_set(origin, '$.author', ?2)
             WHERE id = ?1 AND json_extract(origin, '$.author') != ?2"""
    db.execute(sql, [version, author])


def request_purge(db: Database, channel: str, device: str, tombstone: Tombstone) -> None:
    sql = """INSERT INTO purge_requests (channel, version, spans, device, tombstone) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT (channel, version, spans, device) DO UPDATE SET tombstone = excluded.tombstone"""
    db.execute(sql, [channel, tombstone.version, tombstone.spans, device, json.dumps(tombstone)])


def open_requests(db: Database, channel: str) -> list[dict[str, Tombstone]]:
    """Return each purge that has not been granted, as every device that asked for it gave it."""
    sql = "SELECT device, tombstone FROM purge_requests WHERE channel = ? AND NOT is_granted ORDER BY rowid"
    found: dict[tuple[str, str], dict[str, Tombstone]] = {}
    for device, fields in db.rows(sql, [channel]):
        tombstone = Tombstone(*json.loads(fields))
        found.setdefault((tombstone.version, tombstone.spans), {})[device] = tombstone
    return list(found.values())


def grant(db: Database, channel: str, tombstone: Tombstone) -> None:
    """Close a request. A withdrawal is forgotten, since its version may be shared and withdrawn again."""
    verb = "DELETE FROM purge_requests" if tombstone.withdrawn else "UPDATE purge_requests SET is_granted = 1"
    db.execute(f"{verb} WHERE channel = ? AND version = ? AND spans = ?", [channel, tombstone.version, tombstone.spans])


def was_granted(db: Database, channel: str, tombstone: Tombstone) -> bool:
    sql = "SELECT 1 FROM purge_requests WHERE channel = ? AND version = ? AND spans = ? AND is_granted"
    return bool(db.value(sql, [channel, tombstone.version, tombstone.spans]))


def forget_channel(db: Database, channel: str) -> None:
    for table in ("devices", "claims", "purge_requests"):
        db.execute(f"DELETE FROM {table} WHERE channel = ?", [channel])
