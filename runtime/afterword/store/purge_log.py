"""A file beside the store with what must outlast it: purges and pauses. It holds none of anyone's words.

A restore goes back to an earlier store, and the one that it replaces may be too damaged to say what has happened since.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

from afterword.errors import StoreError
from afterword.home import Home

Kind = Literal["tombstone", "activity", "pruned", "session"]


def add(home: Home, kind: Kind, entries: Iterable[Any]) -> None:
    if not (lines := "".join(f"\n{json.dumps([kind, entry])}" for entry in entries)):
        return
    try:  # each line begins with its break, so that one that was torn spoils no other
        with open(os.open(home.purge_log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StoreError(f"Cannot write to {home.purge_log}: {error.strerror}.") from error


def read(home: Home, kind: Kind) -> Iterator[Any]:
    with suppress(FileNotFoundError), home.purge_log.open("rb") as file:
        for line in file:
            try:
                found, entry = json.loads(line)
            except (ValueError, TypeError):
                continue
            if found == kind:
                yield entry
