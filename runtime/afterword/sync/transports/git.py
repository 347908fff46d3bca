"""A channel in a git remote, through a bare cache of our own.

Each device has one ref, whose tree holds its whole log. The commit's subject gives the log's length and how many
times it was rewritten, so neither needs a walk through history.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from afterword import clock
from afterword.bootstrap.runtimes import locked
from afterword.sync.transports import base, git_process
from afterword.sync.transports.base import ChannelError, Offline, Transport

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
    return caches / f"git-{hashlib.sha256(git_process.without_login(remote).encode()).hexdigest()[:16]}"


class GitTransport(Transport):
    def __init__(self, remote: str, caches: Path, *, create: bool = False) -> None:
        self._cache = cache_of(remote, caches)
        self._path = _local_path(remote)
        self._tips: dict[str, _Tip] | None = None  # the remote as last seen
        with self._locked():
            self._git = git_process.Git(self._cache, remote)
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
            options.append("--receive-pack=git -c core.fsync=objects,reference receive-pack")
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
                if clock.now() - lock.stat().st_mtime > git_process.TIME_LIMIT:
                    lock.unlink()

    def _check_mounted(self) -> None:
        if self._path and not _exists(self._path):
            raise Offline(f"There is no repository at {self._path}. It may not be mounted.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._disk(), locked(self._cache.with_suffix(".lock")):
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
