import os
import shutil
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.errors import AfterwordError, InvalidInput
from afterword.sync.transports import base, normalized, shown
from afterword.sync.transports.base import ChannelError, Offline, Taken
from rig.transports import SECRET, log, told


@pytest.fixture(params=["folder", "git", pytest.param("postgres", marks=pytest.mark.slow)])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")()
    return f"git+{request.getfixturevalue('remote')}" if request.param == "git" else str(tmp_path / "channel")


# Every transport


def test_a_new_channel_is_empty(location, join):
    channel = join(location)
    channel.append("a", 1, [])
    channel.rewrite("a", {})
    assert list(channel.read("a", 0)) == []
    assert channel.heads() == {}


def test_each_device_reads_the_others_after_a_cursor(location, join):
    one, two = join(location), join(location, "two", create=False)
    one.append("a", 1, [b"first", b""])
    two.append("b", 1, [bytes(range(256))])
    one.append("a", 3, [b"done\n\n"])
    assert one.heads() == two.heads() == {"a": 3, "b": 1}
    assert list(two.read("a", 1)) == [(2, b""), (3, b"done\n\n")]
    assert list(one.read("b", 0)) == [(1, bytes(range(256)))]
    assert list(two.read("a", 3)) == list(two.read("a", 9)) == []


def test_a_long_log_keeps_its_order(location, join):
    blobs = [b"%d" % number for number in range(1, 1102)]
    join(location).append("a", 1, blobs)
    assert list(join(location, "two").read("a", 8)) == list(enumerate(blobs, 1))[8:]


def test_reading_holds_little_in_memory(location, join):
    channel = join(location)
    channel.append("a", 1, [bytes([number]) * (1 << 20) for number in range(32)])
    tracemalloc.start()
    try:
        assert sum(len(blob) for _, blob in channel.read("a", 0)) == 32 << 20
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("first", [0, 1, 2, 4])
def test_only_the_next_number_can_be_appended(location, join, first):
    channel = join(location)
    channel.append("a", 1, [b"1", b"2"])
    with pytest.raises(Taken):
        channel.append("a", first, [b"other"])
    assert log(channel) == [b"1", b"2"]


def test_a_copied_home_learns_that_its_number_is_taken(location, join):
    one, copy = join(location), join(location, "copy")
    one.append("a", 1, [b"1"])
    assert copy.heads() == one.heads()
    one.append("a", 2, [b"same"])
    with pytest.raises(Taken):
        copy.append("a", 2, [b"same"])


def test_one_of_several_racing_writers_wins(location, join):
    def attempt(number):
        try:
            channels[number].append("a", 1, [b"%d" % number] * 3)
        except Taken:
            return None
        return b"%d" % number

    with ThreadPoolExecutor(4) as pool:
        channels = list(pool.map(lambda number: join(location, f"home{number}"), range(4)))
        [winner] = filter(None, pool.map(attempt, range(4)))
    assert log(channels[0]) == [winner] * 3


def test_a_rewrite_keeps_the_numbering(location, join):
    one, two = join(location), join(location, "two")
    one.append("a", 1, [b"1", b"2", b"3"])
    two.append("b", 1, [b"theirs"])
    assert log(two) == [b"1", b"2", b"3"]
    one.rewrite("a", {1: b"one", 3: b""})
    two.append("a", 4, [b"4"])
    one.append("a", 5, [b"5"])
    assert log(one) == log(two) == [b"one", b"2", b"", b"4", b"5"]
    assert log(one, "b") == [b"theirs"]


def test_a_rewrite_past_the_end_changes_nothing(location, join):
    channel = join(location)
    channel.append("a", 1, [b"1"])
    with pytest.raises(ChannelError, match="Entry 2 of device a"):
        channel.rewrite("a", {1: b"new", 2: b"new"})
    assert log(channel) == [b"1"]


def test_a_bad_device_name_is_refused(location, join):
    channel = join(location)
    for device in ("", "../a", "A", "a\n", "a" * 33):
        with pytest.raises(InvalidInput):
            channel.append(device, 1, [b"1"])
        with pytest.raises(InvalidInput):
            list(channel.read(device, 0))


def test_a_blob_over_the_limit_is_neither_written_nor_read(location, join, monkeypatch):
    channel = join(location)
    channel.append("a", 1, [b"eleven long"])
    monkeypatch.setattr(base, "BLOB_LIMIT", 10)
    with pytest.raises(ChannelError, match="over the limit"):
        channel.append("a", 2, [b"eleven long"])
    with pytest.raises(ChannelError, match="over the limit"):
        log(channel)


@pytest.mark.parametrize("start", [f"git+http://me:{SECRET}@", f"postgres://me:{SECRET}@", "git+git://"])
def test_a_server_that_is_down_is_offline(join, monkeypatch, start):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Offline) as failure:
            join(f"{start}127.0.0.1:{unheard.getsockname()[1]}/x").heads()
    assert SECRET not in told(failure)


# A folder


@pytest.mark.parametrize("prefix", ["", "git+"])
def test_an_unmounted_drive_is_offline_and_is_not_written_to(tmp_path, join, prefix):
    drive = tmp_path / "drive"
    with pytest.raises(Offline):
        join(f"{prefix}{drive}", create=False).heads()
    assert not drive.exists()
    channel = join(f"{prefix}{drive}")
    channel.append("a", 1, [b"1"])
    shutil.rmtree(drive)
    drive.mkdir()
    for call in (channel.heads, lambda: channel.append("a", 2, [b"2"]), lambda: channel.rewrite("a", {1: b""})):
        with pytest.raises(Offline):
            call()
    assert os.listdir(drive) == []


def test_strays_are_ignored_and_a_rewrite_erases_copies(tmp_path, join):
    channel, logs = join(str(tmp_path / "c")), tmp_path / "c" / "afterword-logs"
    channel.append("a", 1, [b"old", *[b"kept"] * 10])
    (logs / "a/7/700").mkdir(parents=True)
    for stray in (".DS_Store", "notes", "a/9", "a/0/0/500.blob", "a/0/0/12.blob.part", "a/0/0/12"):
        (logs / stray).touch()
    for copy in ("a/0/0/1 (conflicted copy).blob", "a/0/0/1.sync-conflict-2026.blob", "a/.~killed.tmp"):
        (logs / copy).write_bytes(b"old")
    assert channel.heads() == {"a": 11}
    channel.rewrite("a", {1: b"new"})
    assert log(channel) == [b"new", *[b"kept"] * 10]
    assert b"old" not in [path.read_bytes() for path in logs.rglob("*") if path.is_file()]


@pytest.mark.parametrize("form", [".{}.icloud", "{}.nextcloud"])
@pytest.mark.parametrize("evicted", ["1.blob", "channel", "afterword-logs", "cloud"])
def test_a_placeholder_is_never_taken_for_an_empty_location(fleet, tmp_path, form, evicted):
    fleet.location = str(tmp_path / "cloud")
    fleet.joined("ann")
    (path,) = tmp_path.glob(f"cloud/**/{evicted}") if evicted != "cloud" else [tmp_path / "cloud"]
    path.rename(tmp_path / "in the cloud")
    path.with_name(form.format(evicted)).touch()
    bob, key, fleet.key = fleet.home("bob"), fleet.key, None
    with pytest.raises(AfterwordError, match=r"holds a channel already|only in the cloud"):
        fleet.join(bob)
    assert not path.exists()
    (tmp_path / "in the cloud").rename(path)
    fleet.key = key
    fleet.join(bob)


def test_a_file_not_yet_delivered_is_named_after_what_came_before(tmp_path, join):
    channel = join(str(tmp_path / "c"))
    channel.append("a", 1, [b"1", b"2", b"3"])
    next(tmp_path.rglob("2.blob")).unlink()
    blobs = channel.read("a", 0)
    assert next(blobs) == (1, b"1")
    with pytest.raises(ChannelError, match=r"Entry 2 of device a .*2\.blob"):
        next(blobs)


def test_a_drive_without_hard_links_works(tmp_path, join, monkeypatch):
    def link(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    channel = join(str(tmp_path / "c"))
    channel.append("a", 1, [b"1", b"2"])
    assert log(channel) == [b"1", b"2"]


# Locations


def test_a_path_is_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert normalized("~/Dropbox/me@work/") == f"{tmp_path}/user/Dropbox/me@work"
    assert normalized("./-x") == f"{tmp_path}/-x"
    assert normalized("git+notes.git") == f"git+{tmp_path}/notes.git"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("/mnt/a:b@c", "/mnt/a:b@c"),
        ("git+git@host:me/notes.git", "git+git@host:me/notes.git"),
        ("git+ssh://git@host:22/notes@1", "git+ssh://git@host:22/notes@1"),
        (f"git+https://me:{SECRET}@host/notes", "git+https://host/notes"),
        (f"git+https://{SECRET}@host/notes", "git+https://host/notes"),
        (f"postgresql://me:{SECRET}#@host/db?channel=x", "postgresql://me@host/db?channel=x"),
        (f"postgres://host/db?pass%77ord={SECRET}&sslpassword={SECRET}&user=me", "postgres://host/db?user=me"),
    ],
)
def test_a_location_is_kept_whole_and_shown_without_secrets(location, expected):
    assert normalized(location) == location
    assert shown(location) == expected


@pytest.mark.parametrize(
    "location",
    [
        *("", "git+", "-x", "git+--quiet", "git+ext::true", "git+ssh://-x/y", "git+me@-x:y", "a\nb", "git@host:notes"),
        f"https://me:{SECRET}@host/notes",
        f"host=db password={SECRET}",
        f"git+ssh://me:{SECRET}@host/notes",
        f"git+me:{SECRET}@host:notes",
        f"git+https://me:{SECRET}/x@host/notes",
        f"git+https://host/notes?token={SECRET}",
        f"postgres://me:x@{SECRET}@host/db",
        f"postgres://me:{SECRET}?x@host/db",
        f"postgres://host?password=x@{SECRET}",
    ],
)
def test_a_bad_location_is_refused_without_being_quoted(location):
    with pytest.raises(InvalidInput) as failure:
        normalized(location)
    assert SECRET not in told(failure) + shown(location)
