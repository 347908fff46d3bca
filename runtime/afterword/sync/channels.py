"""The channels that this home has joined, and how far it has got with each.

Their keys and passwords are in a private file, and never in the store, which is backed up and exported. How far it has
got is in the store, so that a restored store reads again what it has lost.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from afterword import clock
from afterword.errors import NotFound, StoreError
from afterword.home import Home, write_atomically
from afterword.store import marks, projects
from afterword.store.database import Database
from afterword.sync import entries
from afterword.sync.transports.locations import shown
from afterword.text import encoding


@dataclass(frozen=True)
class Channel:
    """A team's has its one `project`, the `remote` of the clone that it was added in, and this home's `author`."""

    id: str
    name: str
    location: str = field(repr=False)
    key: str = field(repr=False)
    project: str = ""
    author: str = ""
    episodes: bool = False
    manual: bool = False
    joined_at: float = 0.0
    remote: str | None = None
    clone: str = ""  # the git folder that it was added in, whose settings say how git signs in
    disk: str = ""  # the mark of a team's clone, since another repository may come to be in its folder
    old_keys: list[str] = field(default_factory=list, repr=False)  # the first is the one that it was started with
    needs_key: bool = False  # its key has been replaced elsewhere

    @property
    def keys(self) -> list[str]:
        return [*self.old_keys, self.key]

    @property
    def is_team(self) -> bool:
        return bool(self.project)


@dataclass
class Progress:
    read: dict[str, int] = field(default_factory=dict)  # each device's last entry, this one's included
    arrangements_sent: dict[str, float] = field(default_factory=dict)  # the clock of each, by its changeset
    sent: int = 0  # the last decision
    purges_sent: int = 0  # the last tombstone
    purges_rewritten: int = 0
    round: int = 0  # how many times the logs have been read to their ends
    mended_for: str = ""  # the fingerprint of the key that this device's own log was last checked against
    worked_at: float | None = None
    error: str = ""
    is_offline: bool = False


def every(home: Home) -> list[Channel]:
    try:
        text = encoding.read_text(home.channels)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StoreError(f"Cannot read {home.channels}: {error.strerror}.") from None
    from pydantic import ValidationError  # most homes have no channel

    try:
        return _reader()(text)
    except ValidationError as error:
        first = error.errors()[0]  # without its value, which may be a key
        cause = f"It is damaged ({': '.join(map(str, (*first['loc'][1:], first['msg'])))})"
        raise StoreError(f"Cannot read {home.channels}: {cause}. Mend it, or delete it and add them again.") from None


@cache
def _reader() -> Callable[[str], list[Channel]]:
    from pydantic import TypeAdapter

    return TypeAdapter(list[Channel]).validate_json


def named(home: Home, name: str) -> Channel:
    known = every(home)
    if found := next((channel for channel in known if channel.name.casefold() == name.casefold()), None):
        return found
    others = f" There is {', '.join(channel.name for channel in known)}." if known else ""
    raise NotFound(f"There is no channel named {name[:60]!r}.{others}")


def keep(home: Home, channels: list[Channel]) -> None:
    home.folder("sync")  # which only the user can enter
    write_atomically(home.channels, json.dumps([asdict(channel) for channel in channels], indent=1))
    home.channels.chmod(0o600)


def put(home: Home, channel: Channel) -> Channel:
    """Add a channel, or replace the one with its id."""
    keep(home, list({one.id: one for one in (*every(home), channel)}.values()))
    return channel


def progress(db: Database, channel: Channel) -> Progress:
    rows = db.rows(f"SELECT {', '.join(asdict(Progress()))} FROM channel_progress WHERE channel = ?", [channel.id])
    if not rows:
        return Progress()
    read, arrangements_sent, *others = rows[0]
    return Progress(json.loads(read), json.loads(arrangements_sent), *others)


def put_progress(db: Database, channel: Channel, progress: Progress) -> None:
    read, arrangements_sent, *others = astuple(progress)
    row = [channel.id, json.dumps(read), json.dumps(arrangements_sent), *others]
    db.execute(f"INSERT OR REPLACE INTO channel_progress VALUES ({marks(row)})", row)


def forget_progress(db: Database, channel: Channel) -> None:
    db.execute("DELETE FROM channel_progress WHERE channel = ?", [channel.id])


def statuses(db: Database) -> list[dict[str, Any]]:
    """Describe each channel, as `afterword sync status --json` prints it."""
    names = {project.id: project.name for project in projects.every(db)}
    return [
        {
            "name": channel.name,
            "location": shown(channel.location),
            "team": names.get(channel.project, "") if channel.is_team else None,
            "automatic": not channel.manual,
            "worked_at": state.worked_at and clock.iso(state.worked_at),
            "error": state.error or None,
            "offline": bool(state.is_offline),
            "summary": _summary(state),
        }
        for channel in every(db.home)
        for state in [progress(db, channel)]
    ]


def _summary(state: Progress) -> str:
    worked = f"Last worked {clock.minute(state.worked_at)}." if state.worked_at else "It has not worked yet."
    return f"{worked} {'Offline' if state.is_offline else 'Failed'}: {state.error}" if state.error else worked


def device(home: Home, *, renew: bool = False) -> str:
    """A copy of the home becomes a new device, or two writers would share one log."""
    folder, machine, key = home.folder("sync"), "", entries.public_key(home)
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_text()
    place = hashlib.sha256(f"{machine} {folder.resolve()} {folder.stat().st_ino}".encode(errors="replace")).hexdigest()
    with suppress(FileNotFoundError):
        id, _, made_in = (folder / "device").read_text(errors="replace").partition(" ")
        if made_in == place and entries.fits(id, key) and not renew:
            return id
    write_atomically(folder / "device", f"{(id := entries.new_device(key))} {place}")
    return id
