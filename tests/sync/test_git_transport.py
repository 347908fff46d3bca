import base64
import functools
import http.server
import os
import threading

import pytest

from afterword import Memory
from afterword.sync.transports import git as git_process
from afterword.sync.transports.base import ChannelError, Offline
from rig.pythons import from_conda
from rig.transports import SECRET, git, log, told


def configure_git(tmp_path, text):
    (tmp_path / "user").mkdir(exist_ok=True)
    (tmp_path / "user" / ".gitconfig").write_text(text)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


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


@pytest.mark.parametrize("condition", ["gitdir:{folder}/ann/", "hasconfig:remote.*.url:me@host.invalid:/**"])
def test_a_key_that_is_chosen_by_a_condition_is_used(tmp_path, fleet, remote, condition):
    ssh = script(tmp_path / "bin" / "ssh", 'for last do :; done; exec sh -c "$last"')
    (tmp_path / "work.gitconfig").write_text(f"[core]\nsshCommand={ssh}\n")
    included = f'[includeIf "{condition.format(folder=tmp_path)}"]\npath={tmp_path}/work.gitconfig\n'
    configure_git(tmp_path, f"[core]\nsshCommand=false\n{included}")
    fleet.location = f"git+me@host.invalid:{remote}"
    (ann,) = fleet.joined("ann")
    ann.remember("The API listens on port 4000.")
    with Memory.open(tmp_path / "project", tmp_path / "ann-home") as elsewhere:
        assert [(outcome.sent, outcome.error) for outcome in elsewhere.sync()] == [(1, "")]


@pytest.mark.slow
def test_hooks_in_the_users_configuration_do_not_run(tmp_path, remote, join, monkeypatch):
    monkeypatch.setenv("PATH", str(from_conda("git", "2.56")), prepend=":")  # an old git has no such hooks
    events = "".join(f"event={name}\n" for name in ("pre-push", "reference-transaction", "pre-receive"))
    configure_git(tmp_path, f'[hook "My scan.v2"]\ncommand=touch {tmp_path}/ran; false\n{events}')
    channel = join(f"git+{remote}")
    channel.append("a", 1, [b"1"])
    assert (log(channel), (tmp_path / "ran").exists()) == ([b"1"], False)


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
