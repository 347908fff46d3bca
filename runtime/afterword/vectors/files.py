"""Derived files that can tell whether they are as they were written.

A file's name holds a CRC-32 of each of its parts. The files that version 0.1 wrote have none.
"""

import os
import weakref
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from afterword import system

_READ_BYTES = 1 << 17


def finish(path: Path, parts: Sequence[range]) -> Path:
    """Flush a new file to the disk, and give it its lasting name."""
    file = OpenFile(path, parts)
    # File times move in ticks. Set back, this one is sure to change with any later write.
    os.utime(file.fd, (os.fstat(file.fd).st_mtime - 2,) * 2)
    os.fsync(file.fd)
    return path.rename(path.with_stem("-".join([path.stem, *map(file.checksum, parts)])))


def checksums_of(name: str) -> list[str]:
    return name.partition(".")[0].split("-")[1:]


class OpenFile:
    """A descriptor that lives as long as its last user, so a search or snapshot outlives the file's name."""

    def __init__(self, path: Path, parts: Sequence[range]) -> None:
        self.fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.fd)
        self.checksums = dict(zip(parts, checksums_of(path.name), strict=False))
        self._size = parts[-1].stop
        self._stamp = self._stamped()
        # A mapped block holds two descriptors, and the usual soft limit is as low as 256.
        system.allow_open_files(self.fd * 2)

    def intact(self) -> bool:
        """Say whether the file is as it was when opened. Touching a mapping past its end kills the process."""
        stamp = self._stamped()
        if stamp[0] != self._size:
            return False
        if stamp[1] != self._stamp[1] and not (self.checksums and all(map(self.matches, self.checksums))):
            return False
        self._stamp = stamp
        return True

    def matches(self, part: range) -> bool:
        return self.checksum(part) == self.checksums.get(part)

    def checksum(self, part: range) -> str:
        total = 0
        for piece in self.pieces(part):
            total = zlib.crc32(piece, total)
        return f"{total:08x}"

    def pieces(self, part: range) -> Iterator[bytes]:
        """Yield a part's bytes. They are read and not mapped, so that none stays resident."""
        return (system.read_at(self.fd, min(_READ_BYTES, part.stop - at), at) for at in part[::_READ_BYTES])

    def _stamped(self) -> tuple[int, int]:
        status = os.fstat(self.fd)
        return status.st_size, status.st_mtime_ns
