"""Where each model's vectors are, and which records it has embedded: one small file a model, in `vectors/`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from afterword import system
from afterword.errors import Discarded, StoreError
from afterword.home import Home, write_atomically
from afterword.index import queries
from afterword.store.database import Database
from afterword.text import encoding


class Repaired(Discarded):
    """Only files derived from the vectors were damaged, and those have been replaced."""


class Progress(NamedTuple):
    """Every record up to the `doc` number `upto` is embedded, in the vector store called `folder`.

    A store that is lost or void is never repaired. Its successor has a new name, so no process mistakes the two.
    """

    folder: str
    space: str
    numbering: str
    upto: int


def root(home: Home) -> Path:
    return home.path / "vectors"


def file_of(home: Home, model: str) -> Path:
    import hashlib  # this and `shutil` are too slow for a hook that has no model

    return root(home) / f"{hashlib.sha256(encoding.encode(model)).hexdigest()[:16]}.json"


def read(file: Path, numbering: str) -> Progress | None:
    """Read a model's progress. It is None if the file or its vectors are lost, or the records were numbered anew."""
    try:
        progress = _parsed(file)
        if progress and progress.numbering == numbering:
            return progress if (file.parent / progress.folder / "vectors.db").stat().st_size else None
    except OSError:
        pass
    return None


def pending(db: Database, model: str, most: int = -1) -> int:
    """Count the records that a model has yet to embed, without loading it."""
    found = read(file_of(db.home, model), queries.numbering(db))
    return queries.count_after(db, found.upto if found else 0, most)


def discard_if_damaged(file: Path) -> None:
    """Remove a file that cannot be parsed, and raise Discarded. The caller holds the write lock."""
    if file.is_file() and not _parsed(file):
        file.unlink()
        raise Discarded(f"The vectors will be made again, because {file} was damaged.")


def _parsed(file: Path) -> Progress | None:
    try:
        progress = Progress(**json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        return None
    return progress if list(map(type, progress)) == [str, str, str, int] and progress.folder.isalnum() else None


def write(file: Path, progress: Progress) -> None:
    file.touch(mode=0o600)
    write_atomically(file, json.dumps(progress._asdict()))


def drop_unused(db: Database, before: float) -> None:
    """Remove the vectors of models that have had no upkeep and no new record since a time."""
    with lock(db.home, "write"):
        for file in root(db.home).glob("*.json"):
            if file.stat().st_mtime < before:
                file.unlink()
        sweep(db)


def sweep(db: Database) -> dict[Path, Progress]:
    """Remove the stores that are void, and return the rest. The caller holds the write lock."""
    import shutil

    numbering = queries.numbering(db)
    live = {file: found for file in root(db.home).glob("*.json") if (found := read(file, numbering))}
    for folder in root(db.home).iterdir():
        if folder.is_dir() and all(found.folder != folder.name for found in live.values()):
            shutil.rmtree(folder, ignore_errors=True)
    return live


@contextmanager
def lock(home: Home, name: str, seconds: float | None = None) -> Iterator[None]:
    try:
        with system.Lock(home.folder("vectors") / f"{name}.lock", seconds=seconds):
            yield
    except system.LockBusy:
        raise
    except OSError as error:
        raise StoreError(f"Cannot write to {root(home)}: {error.strerror}.") from error
