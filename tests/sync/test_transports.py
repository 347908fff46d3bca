import base64
import functools
import http.server
import os
import random
import shutil
import socket
import subprocess
import threading
import time
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from afterword.errors import InvalidInput
from afterword.home import Home
from afterword.sync.transports import base, connect, git_process, normalized, shown
from afterword.sync.transports.base import ChannelError, Offline, Taken

SECRET = "s3cr3t"


@pytest.fixture(params=["folder", "git", pytest.param("postgres", marks=pytest.mark.slow)])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")()
    return f"git+{request.getfixturevalue('remote')}" if request.param == "git" else str(tmp_path / "channel")


@pytest.fixture
def remote(tmp_path):
    git(tmp_path / "remote.git", "init", "--bare")
    return tmp_path / "remote.git"


@pytest.fixture
def join(tmp_path):
    opened = []

    def joined(location, home="one", create=True):
        opened.append(connect(location, Home(tmp_path / home), create=create))
        return opened[-1]

    yield joined
    for transport in opened:
        transport.close()


def git(repository, *arguments):
    return subprocess.run(["git", f"--git-dir={repository}", *arguments], check=True, capture_output=True).stdout


def configure_git(tmp_path, text):
    (tmp_path / "user").mkdir(exist_ok=True)
    (tmp_path / "user" / ".gitconfig").write_text(text)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def log(transport, device="a", after=0):
    transport.heads()
    return [blob for _, blob in transport.read(device, after)]


def told(failure):
    return "".join(traceback.format_exception(failure.value))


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


# Git


@pytest.mark.parametrize("packed", [False, True])
def test_a_git_rewrite_leaves_the_old_bytes_in_no_history_and_no_cache(tmp_path, remote, join, packed):
    one, two = join(f"git+{remote}"), join(f"git+{remote}", "two")
    one.append("a", 1, [b"purged text", b"kept"])
    one.append("a", 3, [b"later"])
    two.heads()
    caches = list(tmp_path.glob("*/sync/git-*/"))
    for cache in caches if packed else []:
        git(cache, "-c", "gc.writeCommitGraph=false", "gc")  # as a fetch does now and then
    one.rewrite("a", {1: b"blank"})
    two.heads()
    git(remote, "gc", "--prune=now")
    assert len(caches) == 2
    for repository in (*caches, remote):
        objects = git(repository, "cat-file", "--batch-all-objects", "--batch")
        assert b"kept" in objects and b"purged text" not in objects
        assert git(repository, "for-each-ref", "--format=%(refname)") == b"refs/afterword/a\n"
        git(repository, "fsck", "--strict")


def test_git_works_whatever_the_user_has_configured(tmp_path, remote, join, monkeypatch):
    for hook in ("pre-commit", "pre-push", "pre-auto-gc"):
        script(tmp_path / "hooks" / hook, "exit 1")
    configure_git(
        tmp_path,
        f"[core]\nhooksPath={tmp_path}/hooks\nautocrlf=true\n[commit]\ngpgSign\n[push]\ngpgSign\n[gpg]\nprogram=false\n"
        "[user]\nuseConfigOnly\n[safe]\nbareRepository=explicit\n[transfer]\nfsckObjects\n",
    )
    for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"):
        monkeypatch.setenv(name, str(tmp_path / "checkout"))
    channel = join(f"git+file://{remote}")
    channel.append("a", 1, [b"1\r\n", b"2"])
    channel.rewrite("a", {2: b"two"})
    assert log(join(f"git+{remote}", "two")) == [b"1\r\n", b"two"]
    assert not (tmp_path / "checkout").exists()


def test_a_refused_push_gives_the_reason_and_can_be_tried_again(remote, join):
    hook = script(remote / "hooks" / "pre-receive", "echo read only today >&2; exit 1")
    channel = join(f"git+{remote}")
    with pytest.raises(ChannelError, match="read only today") as failure:
        channel.append("a", 1, [b"refused"])
    assert failure.type is ChannelError
    hook.unlink()
    channel.append("a", 1, [b"1"])
    assert log(channel) == [b"1"]


def test_a_lock_left_by_a_crash_is_cleared(tmp_path, remote, join):
    one, two = join(f"git+{remote}"), join(f"git+{remote}", "two")
    one.append("a", 1, [b"1"])
    two.append("a", 2, [b"2"])
    lock = next(tmp_path.glob("one/sync/git-*/")) / "refs/afterword/a.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    assert one.heads() == {"a": 2}


def test_the_users_own_ssh_command_is_used_and_has_a_time_limit(tmp_path, remote, join, monkeypatch):
    ssh = script(tmp_path / "bin" / "ssh", 'for last do :; done; exec sh -c "$last"')
    configure_git(tmp_path, f"[core]\nsshCommand={ssh}\n")
    channel = join(f"git+me@host.invalid:{remote}")
    channel.append("a", 1, [b"1"])
    assert log(channel) == [b"1"]
    script(ssh, "exec sleep 60")
    monkeypatch.setattr(git_process, "TIME_LIMIT", 0.3)
    with pytest.raises(Offline, match="took over"):
        channel.heads()


@pytest.fixture
def web(remote, join, monkeypatch):
    """The remote over HTTP, for either of two logins. Gives its address."""
    logins = [f"Basic {base64.b64encode(login.encode()).decode()}" for login in (f"me:{SECRET}@", f"{SECRET}:")]

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] in logins:
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    join(f"git+{remote}", "writer").append("a", 1, [b"1"])
    git(remote, "update-server-info")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=remote)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("login", [f"me:{SECRET}%40", SECRET])
def test_a_git_password_is_in_no_argument_list_and_no_file(tmp_path, web, join, login):
    configure_git(tmp_path, f"[trace2]\nnormalTarget={tmp_path}/commands\n")
    assert log(join(f"git+http://{login}@{web}")) == [b"1"]
    assert "remote-http" in (tmp_path / "commands").read_text()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("user", ["", "me@"])
def test_the_users_credential_helper_is_used(tmp_path, web, join, user):
    helper = script(tmp_path / "helper", f"echo username=me; echo password={SECRET}@")
    configure_git(tmp_path, f"[credential]\nhelper={helper}\n")
    assert log(join(f"git+http://{user}{web}")) == [b"1"]


@pytest.mark.parametrize("login", ["", f"me:wrong{SECRET}@"])
def test_git_fails_rather_than_prompt(tmp_path, web, join, monkeypatch, login):
    askpass = script(tmp_path / "askpass", f"touch {tmp_path}/asked")
    configure_git(tmp_path, f"[core]\naskPass={askpass}\n")
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(askpass))
    with pytest.raises(ChannelError, match="never prompts") as failure:
        join(f"git+http://{login}{web}").heads()
    assert SECRET not in told(failure)
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("start", [f"git+http://me:{SECRET}@", f"postgres://me:{SECRET}@", "git+git://"])
def test_a_server_that_is_down_is_offline(join, monkeypatch, start):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Offline) as failure:
            join(f"{start}127.0.0.1:{unheard.getsockname()[1]}/x").heads()
    assert SECRET not in told(failure)


# PostgreSQL


@pytest.mark.slow
def test_only_create_makes_the_table_and_channels_share_it(postgres, join):
    location = postgres()
    with pytest.raises(ChannelError, match="no channel"):
        join(location, create=False)
    join(location).append("a", 1, [b"default"])
    join(f"{location}&channel=team").append("a", 1, [b"team", b"2"])
    assert log(join(location)) == [b"default"]
    assert join(f"{location}&channel=team").heads() == {"a": 2}


@pytest.mark.slow
def test_a_wrong_database_password_is_an_error_and_is_not_shown(postgres, join):
    with pytest.raises(ChannelError, match="authentication failed") as failure:
        join(f"{postgres()}&password={SECRET}")
    assert failure.type is ChannelError and SECRET not in told(failure)


def test_a_url_that_libpq_cannot_read_is_not_quoted(tmp_path, join):
    with pytest.raises(InvalidInput) as failure:
        join(f"postgres://me:{SECRET}%zz@/db?host={tmp_path}")
    assert SECRET not in told(failure)


@pytest.mark.slow
def test_a_missing_row_is_a_gap_and_a_lost_connection_is_made_again(postgres, join):
    channel = join(location := postgres())
    channel.append("a", 1, [b"1", b"2", b"3"])
    with psycopg.connect(location, autocommit=True) as admin:
        admin.execute("DELETE FROM afterword_blobs WHERE number = 2")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'afterword'"
        )
    with pytest.raises(Offline):
        channel.heads()
    blobs = channel.read("a", 0)
    assert next(blobs) == (1, b"1")
    with pytest.raises(ChannelError, match="Entry 2 of device a"):
        next(blobs)


@pytest.mark.slow
def test_a_reader_skips_nothing_while_fifty_devices_write(postgres, join):
    reader, start = join(location := postgres()), threading.Barrier(50)
    with psycopg.connect(location, autocommit=True) as admin:  # so that commits come in another order than inserts
        admin.execute(
            "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN PERFORM pg_sleep(random() / 10); RETURN NULL; END';"
            "CREATE TRIGGER dawdle AFTER INSERT ON afterword_blobs EXECUTE FUNCTION dawdle()"
        )
    written = {f"d{device}": [f"{device} {number}".encode() for number in range(20)] for device in range(50)}
    seen = {device: [] for device in written}

    def write(device):
        channel, done, chance = join(location), 0, random.Random(device)
        start.wait(60)
        while batch := written[device][done : done + chance.randint(1, 3)]:
            channel.append(device, done + 1, batch)
            done += len(batch)

    def follow():
        for device, head in reader.heads().items():
            if head > len(seen[device]):
                seen[device] += [blob for _, blob in reader.read(device, len(seen[device]))]

    with ThreadPoolExecutor(50) as pool:
        writers = [pool.submit(write, device) for device in written]
        while not all(writer.done() for writer in writers):
            follow()
            time.sleep(0.005)
    assert [writer.exception() for writer in writers] == [None] * 50
    assert any(seen.values())
    follow()
    assert seen == written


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
