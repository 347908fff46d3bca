"""What every transport promises.

A channel is a set of logs, one for each device. A log is blobs numbered from 1, and only its device writes it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

from afterword.errors import AfterwordError, InvalidInput

DEVICE = re.compile(r"[0-9a-z]{1,32}")
BLOB_LIMIT = 64 << 20


class ChannelError(AfterwordError):
    """A channel, or something on it, cannot be used. The message never holds a password."""

    code = "CHANNEL_ERROR"


class Taken(ChannelError):
    """The log does not end where its writer believed, as when a copied home writes to it too."""


class Offline(ChannelError):
    """The channel cannot be reached now. This is a normal state."""


class Transport(ABC):
    """One thread's way to a channel. Several processes may each have their own."""

    @abstractmethod
    def heads(self) -> dict[str, int]:
        """Each device's highest number. This call looks at the remote, and is cheap however long the logs are."""

    @abstractmethod
    def read(self, device: str, after: int) -> Iterator[tuple[int, bytes]]:
        """The blobs after this number, in order and in bounded memory, at least as far as `heads` last said.

        A gap raises `ChannelError`, after what came before it.
        """

    @abstractmethod
    def append(self, device: str, first: int, blobs: Sequence[bytes]) -> None:
        """Durable on return. Raises `Taken` unless `first` is the log's next number.

        A call that fails or is killed may have added some or all of its blobs, in order and each of them whole.
        """

    @abstractmethod
    def rewrite(self, device: str, blobs: Mapping[int, bytes]) -> None:
        """Replace blobs that are in the log, and erase the old bytes wherever we can. It is safe to repeat."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check(device: str, blobs: Iterable[bytes] = ()) -> None:
    if not DEVICE.fullmatch(device):
        raise InvalidInput("A device's name is 1 to 32 digits and lower-case letters.")
    for blob in blobs:
        check_size(device, len(blob))


def check_size(device: str, size: int) -> None:
    if size > BLOB_LIMIT:
        raise ChannelError(f"An entry of device {device} is over the limit of {BLOB_LIMIT >> 20} MiB.")


def check_next(device: str, first: int, head: int) -> None:
    if first != head + 1:
        raise taken(device, first)


def check_within(device: str, numbers: Iterable[int], head: int) -> None:
    for number in numbers:
        if not 1 <= number <= head:
            raise missing(device, number)


def taken(device: str, number: int) -> Taken:
    return Taken(f"Entry {number} is not the next in the log of device {device}.")


def missing(device: str, number: int, advice: str = "") -> ChannelError:
    return ChannelError(f"Entry {number} of device {device} is missing from the channel. {advice}".strip())


def blob_path(number: int) -> str:
    """Where a blob goes in a tree of files. Folders stay small, so that a long log's end is quick to find."""
    return f"{number // 10_000}/{number // 100}/{number}.blob"
