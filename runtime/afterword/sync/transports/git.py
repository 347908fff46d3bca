"""A channel in a git remote, with one ref for each device.

Each device has one ref, whose tree holds its whole log. The commit's subject gives the log's length and how many
times it was rewritten, so neither needs a walk through history.
"""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from afterword import clock, system
from afterword.sync.transports import base, locations
from afterword.sync.transports.base import ChannelError, Offline, Transport

TIME_LIMIT = 600.0  # for a whole transfer. One that stalls ends sooner
_SSH = "ssh -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=15 -o ServerAliveCountMax=2"
# Other GIT_ variables name another repository, as inside a git hook, or write traces.
_KEPT = re.compile(r"GIT_(SSH|SSL_|PROXY_|HTTP_|CONFIG_|EXEC_PATH|ALLOW_PROTOCOL).*")
_ENVIRONMENT = {
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",  # an empty one also stops git from trying core.askPass and SSH_ASKPASS
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "30",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
}
_SETTINGS = {
    "core.commitGraph": "false",
    "core.fsync": "objects,reference",
    "core.hooksPath": os.devnull,
    "core.logAllRefUpdates": "false",  # a reflog would keep replaced history alive
    "credential.interactive": "false",
    "fetch.recurseSubmodules": "false",
    "gc.autoDetach": "false",
    "gc.writeCommitGraph": "false",
    "maintenance.autoDetach": "false",
    "protocol.ext.allow": "never",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "push.recurseSubmodules": "no",
}
_OF_A_CONNECTION = ("core.sshcommand", "ssh.", "credential.", "http.", "url.")
_HELPER = """!f() { test "$1" != get || printf 'password=%s\\n' "$AFTERWORD_GIT_PASSWORD"; }; f"""
_UNREACHABLE = re.compile(
    r"(?i)could not resolve|(failed|unable) to (connect|look up)|couldn't connect|timed out|too slow"
    r"|connection (refused|reset|closed)|(network is|host is) (unreachable|down)|no route to host|not responding"
    r"|returned error: (5\d\d|429)|empty reply|early EOF|broken pipe"
)


class Git:
    """Commands on one bare repository of ours. It signs in to its remote as git would in `clone`, and runs no hook."""

    def __init__(self, repository: Path, remote: str, clone: str) -> None:
        self._repository, self._location, self.remote = repository, remote, without_login(remote)
        ours = [*_SETTINGS.items(), ("remote.channel.url", self.remote)]  # an `includeIf hasconfig:` looks at the URL
        self._environment = _environment(ours)
        settings = self._settings(repository)
        if "maintenance.autodetach" not in dict(settings):  # an older git ignores the settings in its environment
            raise ChannelError("This channel needs git 2.31 or later.")
        of_the_clone = self._settings(Path(clone)) if clone else []
        to_connect = [one for one in of_the_clone if one[0].startswith(_OF_A_CONNECTION) and one not in settings]
        hooks = [name.removesuffix(".command") for name, _ in settings if re.fullmatch(r"hook\..+\.command", name)]
        self.no_hooks = [(f"{hook}.enabled", "false") for hook in hooks]
        self._environment = _environment([*to_connect, *ours, *self.no_hooks, *_login(remote)])
        if url := locations.Url.parse(remote):
            self._environment["AFTERWORD_GIT_PASSWORD"] = unquote(url.password)
        if "core.sshcommand" not in dict(settings + to_connect) and "GIT_SSH" not in self._environment:
            self._environment.setdefault("GIT_SSH_COMMAND", _SSH)

    def _settings(self, repository: Path) -> list[tuple[str, str]]:
        """List the settings that hold in a repository. One with no value is true."""
        listed = self.run("config", "--list", "--null", repository=repository).split("\0")[:-1]
        return [(name, value if gap else "true") for name, gap, value in (one.partition("\n") for one in listed)]

    def init(self, path: Path) -> None:
        self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1", repository=path)

    def run(self, *arguments: str, given: Iterable[bytes] = (), repository: Path | None = None) -> str:
        with self.output(*arguments, given=given, repository=repository) as output:
            return output.read().decode(errors="replace").strip()

    @contextmanager
    def output(
        self, *arguments: str, given: Iterable[bytes] = (), repository: Path | None = None
    ) -> Iterator[IO[bytes]]:
        """Files stand in for pipes, which a lasting ssh connection or a credential cache would hold open."""
        folder = self._repository.parent
        with (
            tempfile.TemporaryFile(dir=folder) as stdin,
            tempfile.TemporaryFile(dir=folder) as stdout,
            tempfile.TemporaryFile(dir=folder) as stderr,
        ):
            stdin.writelines(given)
            stdin.seek(0)
            try:
                process = system.start_group(
                    ["git", f"--git-dir={repository or self._repository}", *arguments],
                    cwd=folder,
                    env=self._environment,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                )
            except FileNotFoundError:
                raise ChannelError("This channel needs git, which is not installed.") from None
            if not _ends_in_time(process):
                raise Offline(f"git {arguments[0]} for {self.remote} took over {TIME_LIMIT:g} seconds.")
            if process.returncode:
                stderr.seek(0)
                raise self._explained(arguments[0], stderr.read(1 << 16).decode(errors="replace"))
            stdout.seek(0)
            yield stdout

    def _explained(self, command: str, complaint: str) -> ChannelError:
        reason = locations.scrubbed(complaint, self._location)
        if command in ("fetch", "push") and _UNREACHABLE.search(complaint):
            return Offline(f"Cannot reach {self.remote}: {reason}")
        if re.search(r"prompts disabled|Authentication failed|Permission denied \(|Host key verification", complaint):
            reason += " Afterword never prompts, so git must be able to sign in without asking."
        return ChannelError(f"git {command} failed for {self.remote}: {reason}")


def without_login(remote: str) -> str:
    """Git hands its URL to other programs as an argument, and on the web even a user name may be a token."""
    url = locations.Url.parse(remote)
    return url.scheme + url.place if url and url.is_web else remote


def _login(remote: str) -> list[tuple[str, str]]:
    """Settings that give the URL's login to its host alone. With no password, the user's helpers are asked first."""
    url = locations.Url.parse(remote)
    if not url or not url.is_web or not url.login:
        return []
    section = f"credential.{url.scheme}{url.place.partition('/')[0]}"
    no_other_helper = [(f"{section}.helper", "")] if url.password else []
    return [(f"{section}.username", unquote(url.user)), *no_other_helper, (f"{section}.helper", _HELPER)]


def _environment(settings: list[tuple[str, str]]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or _KEPT.fullmatch(name)}
    theirs = int(count) if (count := kept.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    for index, (key, value) in enumerate(settings, theirs):
        kept |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return kept | _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(theirs + len(settings))}


def _ends_in_time(process: "subprocess.Popen[bytes]") -> bool:
    """Waits in a thread, because `wait` with a timeout polls, which slows every short command."""
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    try:
        waiter.join(TIME_LIMIT)
        return process.returncode is not None
    finally:
        for force in (False, True):  # the first lets git remove its lock files
            if process.returncode is None:
                system.stop_group(process.pid, force=force)
                waiter.join(5)


REFS = "refs/afterword/"
_DRAFT = "refs/draft"
_TIP = re.compile(rf"{REFS}({base.DEVICE.pattern}) (\w+) (\w+) Entries: ([0-9]{{1,15}}), rewrites: ([0-9]{{1,15}})")
_READ_AT_ONCE = 256


@dataclass(frozen=True)
class _Tip:
    commit: str = ""
    tree: str = ""
    head: int = 0
    rewrites: int = 0


def cache_of(remote: str, caches: Path) -> Path:
    return caches / f"git-{hashlib.sha256(without_login(remote).encode()).hexdigest()[:16]}"


class GitTransport(Transport):
    def __init__(self, remote: str, caches: Path, *, create: bool = False, clone: str = "") -> None:
        self._cache = cache_of(remote, caches)
        self._path = _local_path(remote)
        self._tips: dict[str, _Tip] | None = None  # the remote as last seen
        with self._locked():
            self._git = Git(self._cache, remote, clone)
            if not self._cache.is_dir():
                draft = self._cache.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                self._git.init(draft)
                draft.rename(self._cache)
            if create and self._path and not _exists(self._path):
                self._path.mkdir(parents=True, exist_ok=True)
                self._git.init(self._path)

    def heads(self) -> dict[str, int]:
        with self._locked():
            return {device: tip.head for device, tip in self._fetch().items()}

    def read(self, device: str, after: int) -> Iterator[tuple[int, bytes]]:
        base.check(device)
        with self._locked():
            head = self._tip(device).head
        for start in range(after + 1, head + 1, _READ_AT_ONCE):
            numbers = range(start, min(start + _READ_AT_ONCE, head + 1))
            wanted = (f"{REFS}{device}:{base.blob_path(number)}\n".encode() for number in numbers)
            with self._disk(), self._git.output("cat-file", "--batch", given=wanted) as output:
                for number in numbers:
                    yield number, _next_blob(output, device, number)

    def append(self, device: str, first: int, blobs: Sequence[bytes]) -> None:
        base.check(device, blobs)
        with self._locked():
            tip = (self._tips or {}).get(device, _Tip())
            if not blobs or first != tip.head + 1:
                tip = self._fetch().get(device, _Tip())
            for _ in range(2):
                base.check_next(device, first, tip.head)
                head, numbered = tip.head + len(blobs), dict(enumerate(blobs, first))
                if not blobs or self._push(device, tip, self._commit(tip, numbered, head, tip.rewrites)):
                    return
                tip = self._tip(device)
            raise base.taken(device, first)

    def rewrite(self, device: str, blobs: Mapping[int, bytes]) -> None:
        base.check(device, blobs.values())
        with self._locked():
            tip = self._fetch().get(device, _Tip())
            base.check_within(device, blobs, tip.head)
            if blobs and not self._push(device, tip, self._commit(tip, blobs, tip.head, tip.rewrites + 1)):
                raise base.Taken(f"The log of device {device} changed while it was being rewritten.")
            self._prune(self._tips or {})

    def close(self) -> None:
        """No process outlives a call."""

    def _tip(self, device: str) -> _Tip:
        return (self._fetch() if self._tips is None else self._tips).get(device, _Tip())

    def _fetch(self) -> dict[str, _Tip]:
        self._check_mounted()
        self._remove_stale_locks()
        options = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head")
        self._git.run("fetch", *options, "--", self._git.remote, f"+{REFS}*:{REFS}*")
        self._tips = self._listed()
        self._prune(self._tips)
        return self._tips

    def _listed(self) -> dict[str, _Tip]:
        lines = self._git.run("for-each-ref", "--format=%(refname) %(objectname) %(tree) %(subject)", REFS)
        found = filter(None, map(_TIP.fullmatch, lines.split("\n")))
        return {tip[1]: _Tip(tip[2], tip[3], int(tip[4]), int(tip[5])) for tip in found}

    def _commit(self, tip: _Tip, blobs: Mapping[int, bytes], head: int, rewrites: int) -> str:
        """A rewrite has no parent. `fast-import` needs no identity, and neither signs nor runs a commit hook."""
        # The random line keeps two writers from making the same commit, which both would push with success.
        message = f"Entries: {head}, rewrites: {rewrites}\n\n{os.urandom(8).hex()}\n"
        start = f"commit {_DRAFT}\nmark :1\ncommitter Afterword <afterword@invalid> {int(clock.now())} +0000\n"
        start += f"data {len(message)}\n{message}"
        if tip.commit:
            start += f"from {tip.commit}\n" if rewrites == tip.rewrites else f'M 040000 {tip.tree} ""\n'
        files = (
            (f"M 100644 inline {base.blob_path(number)}\ndata {len(blob)}\n".encode(), blob, b"\n")
            for number, blob in blobs.items()
        )
        end = f"\nget-mark :1\nreset {_DRAFT}\n\ndone\n"  # the reset leaves no ref to keep this history alive
        stream = chain([start.encode()], chain.from_iterable(files), [end.encode()])
        return self._git.run("fast-import", "--quiet", "--done", given=stream)

    def _push(self, device: str, tip: _Tip, commit: str) -> bool:
        """False, after a fetch, if the remote's ref was no longer at the tip."""
        self._check_mounted()
        ref = REFS + device
        options = ["--quiet", f"--force-with-lease={ref}:{tip.commit}"]
        if self._path:  # our settings do not reach the receiving side, which by default does not flush
            settings = [("core.fsync", "objects,reference"), *self._git.no_hooks]
            flags = " ".join(f"-c {shlex.quote(f'{name}={value}')}" for name, value in settings)
            options.append(f"--receive-pack=git {flags} receive-pack")
        try:
            self._git.run("push", *options, "--", self._git.remote, f"{commit}:{ref}")
        except Offline:
            raise
        except ChannelError:
            now = self._fetch().get(device, _Tip())
            if now == tip:
                raise
            return now.commit == commit
        self._git.run("update-ref", ref, commit)
        if self._tips is not None:
            self._tips = self._listed()
        return True

    def _prune(self, tips: Mapping[str, _Tip]) -> None:
        """Erase replaced history. The record is written last, so the next call finishes one that was killed."""
        record = self._cache / "pruned"
        rewritten = "".join(f"{device} {tip.rewrites}\n" for device, tip in tips.items() if tip.rewrites).encode()
        if rewritten != (record.read_bytes() if record.exists() else b""):
            for left_by_a_kill in chain(*map(self._cache.glob, ("objects/pack/*.keep", "objects/pack/.tmp-*"))):
                left_by_a_kill.unlink(missing_ok=True)
            self._git.run("repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
            self._git.run("prune", "--expire=now")
            record.write_bytes(rewritten)

    def _remove_stale_locks(self) -> None:
        """After a crash, git would refuse to move that ref for ever."""
        for lock in chain(self._cache.glob("*.lock"), self._cache.glob(f"{REFS}*.lock")):
            with suppress(FileNotFoundError):
                if clock.now() - lock.stat().st_mtime > TIME_LIMIT:
                    lock.unlink()

    def _check_mounted(self) -> None:
        if self._path and not _exists(self._path):
            raise Offline(f"There is no repository at {self._path}. It may not be mounted.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._disk(), system.Lock(self._cache.with_suffix(".lock")):
            yield

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ChannelError(f"Cannot use {error.filename or self._cache}: {error.strerror}.") from error


def _next_blob(output: IO[bytes], device: str, number: int) -> bytes:
    header = output.readline().split()
    if header[1:2] != [b"blob"]:
        raise base.missing(device, number)
    base.check_size(device, size := int(header[2]))
    blob = output.read(size)
    output.readline()
    return blob


def _local_path(remote: str) -> Path | None:
    if remote.startswith("file:///"):
        return Path(unquote(remote.removeprefix("file://")))
    return Path(remote) if remote.startswith("/") else None


def _exists(repository: Path) -> bool:
    """Git also tries the name with .git after it. An empty folder is what an unmounted drive leaves."""
    return any(path.is_dir() and os.listdir(path) for path in (repository, Path(f"{repository}.git")))
