"""A long changeset, written in short transactions so that saves and hooks get their turn."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from afterword.store.changes import Change
from afterword.store.database import Database

T = TypeVar("T")

# A writer that finds SQLite busy tries again at least every 25 ms for its first 128 ms, so it lands in the first gap.
_HOLD_SECONDS = 0.09
_GAP_SECONDS = 0.03
_MOST_READ_AHEAD = 2000


def apply(change: Change, items: Iterable[T], write: Callable[[T], object]) -> None:
    """Items are drawn while the write lock is free. Each is written whole, in one transaction or another.

    No more are drawn than the next transaction is likely to take, so large ones do not pile up in memory.
    """
    ready = deque(items if isinstance(items, list) else ())
    remaining = iter(() if isinstance(items, list) else items)
    wanted, freed_at = 16, 0.0
    while True:
        for item in islice(remaining, max(0, wanted - len(ready))):
            ready.append(item)
            if time.monotonic() - freed_at > _HOLD_SECONDS:
                break
        if not ready:
            break
        time.sleep(max(0.0, freed_at + _GAP_SECONDS - time.monotonic()))
        with change.applying(durable=False):
            written, deadline = 0, time.monotonic() + _HOLD_SECONDS
            while ready and (not written or time.monotonic() < deadline):
                write(ready.popleft())
                written += 1
        wanted, freed_at = min(_MOST_READ_AHEAD, max(16, written * 2)), time.monotonic()
    if change.counts:
        with change.applying():  # a flushed commit takes the earlier ones to the disk with it
            return


def give_way(db: Database) -> None:
    """Between two transactions of a long job."""
    if not db.in_transaction:
        time.sleep(_GAP_SECONDS)


def chunks(items: Iterable[T], size: Callable[[T], int], most: int = 100) -> Iterator[list[T]]:
    """Of at most this many items, and about a megabyte."""
    chunk, total = list[T](), 0
    for item in items:
        chunk.append(item)
        if (total := total + size(item)) > 1 << 20 or len(chunk) == most:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
