"""Replacing a channel's key."""

import json
import shutil
from contextlib import suppress
from unittest.mock import patch

import pytest

from afterword.errors import AfterwordError
from afterword.sync import channels, entries, joining, keys, transports
from afterword.sync.transports.base import ChannelError, Offline
from afterword.sync.transports.folder import FolderTransport
from rig.fleet import current, texts
from rig.machine import git


def started(fleet):
    """Return two who stay and one who leaves, each of whom has sent a fact."""
    found = fleet.joined("ann", "bob", "mal", team=True)
    for home, name in zip(found, ("Ann", "Bob", "Mal"), strict=True):
        home.remember(f"{name} was here.")
    fleet.settle()
    fleet.members.pop()
    return found


def rotate(fleet, memory, *others, **options):
    joining.rotate(memory.workspace, "ours", **options)
    fleet.key = joining.key_of(memory.workspace, "ours")
    for other in others:
        joining.enter_key(other.workspace, "ours", fleet.key)


def readable(fleet, key):
    found = []
    with transports.connect(fleet.location, fleet.members[0].workspace.home) as transport:
        for log in transport.heads():
            for blob in transport.read(log, 0):
                with suppress(ChannelError):
                    found.append(entries.opened(key, log, *blob))
    return json.dumps(found)


def sync_unaware(memory):
    """As a device does that the news has not reached, or that ignores it."""
    with patch.object(keys, "check"):
        memory.sync()


BEFORE = ["Ann was here.", "Bob was here.", "Mal was here."]


@pytest.mark.parametrize("transport", ["folder", "git", pytest.param("postgres", marks=pytest.mark.slow)])
def test_the_old_key_reads_and_writes_nothing_new(fleet, request, transport):
    if transport == "git":
        git(fleet.folder, "init", "-q", "--bare", "channel.git")
        fleet.location = f"git+{fleet.folder}/channel.git"
    elif transport == "postgres":
        fleet.location = request.getfixturevalue("postgres")()
    ann, bob, mal = started(fleet)
    old = fleet.key
    rotate(fleet, ann)
    ann.remember("Later from Ann.")
    bob.remember("Later from Bob.")
    ann.sync()
    (outcome,) = bob.sync()
    assert "afterword sync key ours --key-file -" in outcome.error and "replaced" in bob.workspace.home.problem()
    mal.remember("Unwanted.")
    mal.purge(next(fact.id for fact in current(mal) if "Mal" in fact.text))
    sync_unaware(mal)
    joining.enter_key(bob.workspace, "ours", fleet.key)
    assert [(one.received, one.sent, one.error) for one in bob.sync()] == [(1, 1, "")]
    ann.purge(next(fact.id for fact in current(ann) if fact.text == "Ann was here."))
    ann.sync()
    assert texts(ann) == ["Bob was here.", "Later from Ann.", "Later from Bob.", "Mal was here."]
    assert "Later" not in readable(fleet, old) and "Ann was" not in readable(fleet, old) + readable(fleet, fleet.key)


def test_a_newcomer_reads_the_history_of_every_key_but_joins_only_with_the_latest(fleet):
    ann, bob, _ = started(fleet)
    old = [fleet.key]
    rotate(fleet, ann, bob)
    old.append(fleet.key)
    bob.remember("Meanwhile.")
    fleet.settle()
    rotate(fleet, bob, ann)
    late, latest = fleet.home("late"), fleet.key
    for fleet.key in old:
        with pytest.raises(AfterwordError, match="has been replaced"):
            fleet.join(late, team=True)
        with pytest.raises(AfterwordError, match="has been replaced"):
            joining.enter_key(ann.workspace, "ours", fleet.key)
    with pytest.raises(AfterwordError, match="does not open"):
        joining.enter_key(ann.workspace, "ours", entries.new_key())
    fleet.key = latest
    fleet.join(late, team=True)
    fleet.settle()
    assert texts(late) == [*BEFORE, "Meanwhile."]


def test_what_was_sent_before_the_news_came_is_sealed_again(fleet):
    ann, bob, _ = started(fleet)
    old = fleet.key
    rotate(fleet, ann)
    bob.remember("Crossed in the post.")
    sync_unaware(bob)
    assert not ann.sync()[0].error and texts(ann) == BEFORE
    joining.enter_key(bob.workspace, "ours", fleet.key)
    bob.sync()
    fleet.settle()
    assert "Crossed in the post." in texts(ann) and "Crossed" not in readable(fleet, old)


@pytest.mark.parametrize("write", ["append", "rewrite"])
def test_a_rotation_that_is_cut_short_is_finished_by_the_next_sync(fleet, write):
    ann, bob, mal = started(fleet)
    with patch.object(FolderTransport, write, side_effect=Offline("Unplugged.")), pytest.raises(Offline):
        rotate(fleet, ann)
    ann.remember("Later.")
    assert not ann.sync()[0].error and "replaced" in mal.sync()[0].error
    joining.enter_key(bob.workspace, "ours", joining.key_of(ann.workspace, "ours"))
    fleet.settle()
    assert "Later." in texts(bob) and "Later" not in readable(fleet, fleet.key)


def test_putting_the_old_headers_back_undoes_nothing(fleet):
    ann, bob, mal = started(fleet)
    old, logs = fleet.key, fleet.folder / "channel" / "afterword-logs"
    shutil.copytree(logs / "channel", fleet.folder / "header")
    rotate(fleet, ann)
    bob.sync()
    for log in logs.glob("channel*"):
        shutil.rmtree(log)
    shutil.copytree(fleet.folder / "header", logs / "channel")
    for home in (bob, ann):
        home.remember("Later.")
    assert "replaced" in bob.sync()[0].error and not ann.sync()[0].error and "replaced" in mal.sync()[0].error
    joining.enter_key(bob.workspace, "ours", fleet.key)
    fleet.settle()
    assert "Later" not in readable(fleet, old)


def test_the_old_key_cannot_change_history(fleet):
    ann, _, mal = started(fleet)
    rotate(fleet, ann)
    home = mal.workspace.home
    ring, device = keys.Keys(home, channels.named(home, "ours")), channels.device(home)
    with transports.connect(fleet.location, home) as transport:
        entry = ring.opened(device, *next(transport.read(device, 0)))
        entry["records"][0]["text"] = "Unwanted."
        transport.rewrite(device, {1: ring.sealed(device, 1, entry)})
    (late,) = fleet.joined("late", team=True)
    assert "had been replaced" in late.sync()[0].error and texts(late) == BEFORE[:2]


def test_a_leaver_cannot_take_the_channel_over(fleet):
    ann, bob, mal = started(fleet)
    rotate(fleet, ann, bob)
    with pytest.raises(AfterwordError, match="was replaced"):
        joining.rotate(mal.workspace, "ours")
    joining.rotate(mal.workspace, "ours", force=True)
    ann.remember("Later.")
    fleet.settle()
    assert "Later." in texts(bob) and "Later" not in readable(fleet, joining.key_of(mal.workspace, "ours"))


def test_a_rotation_by_the_wrong_person_can_be_overruled(fleet):
    ann, bob, mal = started(fleet)
    joining.rotate(mal.workspace, "ours")
    rotate(fleet, ann, bob, force=True)
    ann.remember("Later.")
    fleet.settle()
    assert texts(bob) == sorted([*BEFORE, "Later."])


def test_the_commands_and_who_may_run_them(machine, memory):
    place, other = machine.folder / "drive", {"AFTERWORD_HOME": str(machine.folder / "other")}
    machine.afterword("sync", "add", "home", place, "--manual")
    old = machine.afterword("sync", "key", "home").stdout
    machine.afterword("sync", "add", "home", place, "--manual", "--key-file", "-", input=old, **other)
    assert "person" in machine.afterword("sync", "rotate", "home", CLAUDECODE="1").stderr
    memory.remember("A fact.")
    assert "is replaced" in machine.afterword("sync", "rotate", "home").stdout
    assert "sync key home --key-file -" in machine.afterword("sync", **other).stderr
    new, entering = machine.afterword("sync", "key", "home").stdout, ("sync", "key", "home", "--key-file", "-")
    assert "person" in machine.afterword(*entering, input=new, CLAUDECODE="1", **other).stderr
    assert machine.afterword(*entering, input=new, **other).stdout == "home: received 1.\n"
    machine.afterword("sync", "remove", "home")
    assert not list(machine.home.glob("sync/*.header")) and old.strip().encode() not in machine.stored_bytes()
