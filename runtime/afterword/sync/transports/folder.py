"""A channel in a folder, which a file-syncing service or a network drive may carry. Each file has one writer."""

import errno
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from afterword import system
from afterword.sync.transports import base
from afterword.sync.transports.base import ChannelError, Offline, Transport

LOGS = "afterword-logs"  # also tells a channel from the empty folder that an unmounted drive leaves
_NUMBERED = re.compile(r"(0|[1-9][0-9]*)(\.blob)?")
_PLACEHOLDERS = (".{}.icloud", "{}.nextcloud", "{}.owncloud")  # what stands for a file that is only in the cloud
_DRAFT = ".~{}.tmp"
_UNSUPPORTED = {errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK, errno.EBADF}
_UNREACHABLE = {errno.ENOTCONN, errno.ESTALE, errno.ETIMEDOUT, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENODEV}


class FolderTransport(Transport):
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self._folder, self._logs = folder, folder / LOGS
        if create:
            try:
                _make(self._logs)
            except OSError as error:
                raise self._explained(error) from error
        with self._reached():
            pass

    def heads(self) -> dict[str, int]:
        with self._reached():
            devices = filter(base.DEVICE.fullmatch, sorted(_names(self._logs)))
            return {device: head for device in devices if (head := self._head(device))}

    def read(self, device: str, after: int) -> Iterator[tuple[int, bytes]]:
        base.check(device)
        with self._reached():
            head = self._head(device)
        for number in range(after + 1, head + 1):
            yield number, self._blob(device, number)

    def append(self, device: str, first: int, blobs: Sequence[bytes]) -> None:
        base.check(device, blobs)
        with self._writing(device) as log:
            base.check_next(device, first, self._head(device))
            for number, blob in enumerate(blobs, first):
                path = log / base.blob_path(number)
                with _drafted(log, blob, path) as draft:
                    try:
                        _publish(draft, path)
                    except FileExistsError:
                        raise base.taken(device, number) from None

    def rewrite(self, device: str, blobs: Mapping[int, bytes]) -> None:
        base.check(device, blobs.values())
        with self._writing(device) as log:
            base.check_within(device, blobs, self._head(device))
            for draft in log.glob(_DRAFT.format("*")):  # left by a writer that was killed
                draft.unlink(missing_ok=True)
            for number, blob in blobs.items():
                path = log / base.blob_path(number)
                with _drafted(log, blob, path) as draft:
                    draft.replace(path)
                    for conflicted_copy in path.parent.glob(f"{number}[!0-9]*"):
                        if conflicted_copy != path:
                            conflicted_copy.unlink(missing_ok=True)

    def close(self) -> None:
        """Nothing stays open between calls."""

    def _head(self, device: str) -> int:
        log = self._logs / device
        for outer in _numbered(log):
            for inner in _numbered(outer[1]):
                for number, path in _numbered(inner[1]):
                    if path == log / base.blob_path(number):
                        return number
        return 0

    def _blob(self, device: str, number: int) -> bytes:
        path = self._logs / device / base.blob_path(number)
        with self._reached():
            with suppress(FileNotFoundError, NotADirectoryError):
                if stat.S_ISREG((status := path.stat()).st_mode):
                    base.check_size(device, status.st_size)
                    return path.read_bytes()
            raise base.missing(device, number, f"{path} may not have been delivered or downloaded yet.")

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            if not self._logs.is_dir():
                raise Offline(f"There is no channel in {self._folder}. It may not be mounted, or not delivered yet.")
            yield
        except OSError as error:
            raise self._explained(error) from error

    @contextmanager
    def _writing(self, device: str) -> Iterator[Path]:
        log = self._logs / device
        with self._reached():
            _make(log)
            with ExitStack() as held:
                with _where_supported():
                    held.enter_context(system.Lock(log))
                yield log

    def _explained(self, error: OSError) -> ChannelError:
        kind = Offline if error.errno in _UNREACHABLE else ChannelError
        return kind(f"Cannot use {self._folder}: {error.strerror}.")


def _names(folder: Path) -> set[str]:
    """List a folder, with each placeholder under the name that it stands for, or a log would seem shorter."""
    names = set(os.listdir(folder))
    for before, after in (form.split("{}") for form in _PLACEHOLDERS):
        names |= {name.removeprefix(before).removesuffix(after) for name in names if name.endswith(after)}
    return names


def _require_no_placeholder(path: Path) -> None:
    if any(os.path.lexists(path.with_name(form.format(path.name))) for form in _PLACEHOLDERS):
        raise Offline(f"{path} is only in the cloud. Download it, and keep it on this machine.")


def _numbered(folder: Path) -> Iterator[tuple[int, Path]]:
    """What is named for a number, highest first. Anything else is a stray."""
    try:
        names = _names(folder)
    except (FileNotFoundError, NotADirectoryError):
        _require_no_placeholder(folder)
        return
    found = sorted(((int(match[1]), match[0]) for match in map(_NUMBERED.fullmatch, names) if match), reverse=True)
    for number, name in found:
        yield number, folder / name


@contextmanager
def _drafted(log: Path, blob: bytes, destination: Path) -> Iterator[Path]:
    """A whole file on the disk for the caller to put at the destination, whose folder is then flushed too."""
    draft = log / _DRAFT.format(os.urandom(8).hex())
    _make(destination.parent)
    try:
        with draft.open("xb") as file:
            file.write(blob)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)
    _flush(destination.parent)


def _publish(draft: Path, path: Path) -> None:
    """A link never replaces a file. FAT and many network drives have none, and rely on the lock."""
    with _where_supported():
        os.link(draft, path)
        return
    if os.path.lexists(path):
        raise FileExistsError
    draft.rename(path)


def _make(folder: Path) -> None:
    if not folder.is_dir():
        _require_no_placeholder(folder)
        _make(folder.parent)
        folder.mkdir(exist_ok=True)
        _flush(folder.parent)


def _flush(folder: Path) -> None:
    with _where_supported():
        system.flush_folder(folder)


@contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
