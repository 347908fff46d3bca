"""Adding and removing a channel, and reading, entering and replacing its key. Only a person does these."""

import getpass
import os
import re
from dataclasses import replace

from afterword import clock
from afterword.errors import NotFound, Refused, require
from afterword.merge import journal
from afterword.merge.merging import Version
from afterword.sessions import consent
from afterword.store import decisions, new_id, projects
from afterword.sync import channels, entries, keys, running, sending, signers, team_records, transports
from afterword.sync.audience import Audience
from afterword.sync.channels import Channel
from afterword.sync.entries import Entry
from afterword.sync.transports.base import Offline
from afterword.workspace import Workspace

_IN_EVERY_CLONE = ("remote", "root")


def planned(
    workspace: Workspace, name: str, location: str, *, team: bool = False, episodes: bool = False, manual: bool = False
) -> Channel:
    consent.require_person("add a channel")
    require(re.fullmatch(r"\w[\w.-]{0,39}", name), "A channel's name is up to 40 letters, digits, dots and dashes.")
    require(not (team and episodes), "A team's channel never carries conversations. Leave out --episodes.")
    location = transports.normalized(location)
    if os.path.isabs(location):  # a folder
        require(os.path.isdir(os.path.dirname(location)), f"There is no folder {os.path.dirname(location)}.")
        is_repository = all(os.path.exists(f"{location}/{name}") for name in ("HEAD", "objects", "refs"))
        require(not is_repository, f"That is a git repository. Give it as git+{location}")
    for other in channels.every(workspace.home):
        require(other.name.casefold() != name.casefold(), f"There is a channel named {other.name} already.")
        require(other.location != location, f"That location is the channel {other.name} already.")
    clone = str(workspace.checkout.common_dir or "")
    channel = Channel(new_id(), name, location, "", episodes=episodes, manual=manual, clone=clone)
    if not team:
        return channel
    author = (workspace.checkout.git("config", "user.name") or getpass.getuser())[:200]
    remote, disk = workspace.checkout.remote(), workspace.checkout.disk_mark() if clone else ""
    return replace(channel, project=workspace.project, author=author, joined_at=clock.now(), remote=remote, disk=disk)


def preview(workspace: Workspace, channel: Channel) -> list[Version]:
    """What the next sync would send."""
    journal.catch_up(workspace.db)
    pages = sending.unsent(workspace.db, Audience(workspace.db, channel), channels.progress(workspace.db, channel).sent)
    return [version for page in pages for version in page.versions]


def add(workspace: Workspace, channel: Channel, key: str | None = None) -> bool:
    """Returns whether the channel is new. A key that is given never starts one: its location may be mistyped."""
    db, home = workspace.db, workspace.home
    channel = replace(channel, key=entries.new_key() if key is None else entries.parse_key(key))
    location, clone = channel.location, channel.clone
    with running.lock(home), transports.connect(location, home, create=key is None, clone=clone) as transport:
        heads = transport.heads()
        if key is None and heads:
            raise Refused(
                "That location holds a channel already. Run `afterword sync key NAME` on a machine that has it, "
                "and give the key here with --key-file."
            )
        if key is None:
            header = _header(workspace, channel)
            transport.append(entries.HEADER, 1, [entries.sealed(channel.key, entries.HEADER, 1, header)])
        elif entries.HEADER not in heads:
            raise NotFound("There is no channel at that location yet. Check it, or wait for the folder to be copied.")
        else:
            _check_header(workspace, channel, header := keys.header(transport, channel.key))
        journal.catch_up(db)
        channel = replace(channel, joined_at=decisions.next_clock(db, db.now()))
        keys.adopt(home, channel, channel.key, header)
    return key is None


def remove(workspace: Workspace, name: str) -> Channel:
    """What came from it stays here, and what went to it stays there."""
    consent.require_person("remove a channel")
    with running.lock(workspace.home):
        channel = channels.named(workspace.home, name)
        channels.keep(workspace.home, [other for other in channels.every(workspace.home) if other != channel])
        transports.forget(channel.location, workspace.home)
        keys.forget(workspace.home, channel)
        team_records.forget_channel(workspace.db, channel.id)
        signers.forget_channel(workspace.db, channel.id)
        channels.forget_progress(workspace.db, channel)
    return channel


def key_of(workspace: Workspace, name: str) -> str:
    consent.require_person("read a channel's key")
    return channels.named(workspace.home, name).key


def enter_key(workspace: Workspace, name: str, key: str) -> None:
    """Go on with the key that replaced this device's. Its place in the logs, and what it has not sent, stay."""
    consent.require_person("enter a channel's key")
    home, key = workspace.home, entries.parse_key(key)
    with running.lock(home):
        channel = channels.named(home, name)
        with transports.connect(channel.location, home, clone=channel.clone) as transport:
            header = keys.header(transport, key)
        is_old = key in channel.old_keys or (key == channel.key and channel.needs_key)
        require(not is_old, "That key has been replaced. Ask for the new one. Nothing was changed.")
        require([*header.get("keys", ()), key][0] == channel.keys[0], "That is another channel's key.")
        keys.adopt(home, channel, key, header)


def rotate(workspace: Workspace, name: str, *, force: bool = False) -> None:
    """Replace a channel's key. `force` does so even if someone else has replaced it first."""
    consent.require_person("replace a channel's key")
    db, home = workspace.db, workspace.home
    (outcome,) = running.run(db, name)
    with running.lock(home):
        channel = channels.named(home, name)
        if channel.needs_key and not force:
            raise Refused(f"{outcome.error}\nIf nobody you trust replaced it, run this again with --force.")
        if outcome.offline:
            raise Offline(outcome.error)
        with transports.connect(channel.location, home, clone=channel.clone) as transport:
            keys.rotate(home, channel, transport, channels.progress(db, channel).read)


def _header(workspace: Workspace, channel: Channel) -> Entry:
    if not channel.is_team:
        return {"team": False}
    name = projects.get(workspace.db, channel.project).name
    return {"team": True, "name": name, "marks": _marks(workspace)}


def _marks(workspace: Workspace) -> list[list[str]]:
    return [list(mark) for mark in projects.marks_of(workspace.db, workspace.project) if mark[0] in _IN_EVERY_CLONE]


def _check_header(workspace: Workspace, channel: Channel, header: Entry) -> None:
    """A slip here would send a person's notes to a team, or one client's project to another's."""
    if header.get("team") and not channel.is_team:
        raise Refused("That is a team's channel. Add it with --team, in the project that it is for.")
    if channel.is_team and not header.get("team"):
        raise Refused("That is a person's own channel, and not a team's. Add it without --team, if it is yours.")
    if header.get("marks") and not any(mark in header["marks"] for mark in _marks(workspace)):
        raise Refused(f"That channel is for the project {str(header.get('name'))[:80]!r}. Add it in a clone of that.")
