"""One model's vectors for a home's records: a cache, keyed by `doc`, with a partition for each keyword partition."""

import atexit
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from afterword import system
from afterword.errors import NotFound, StoreError
from afterword.home import Home
from afterword.index import calibration, progress, queries
from afterword.index.progress import Discarded, Progress, Repaired
from afterword.scope.visibility import View
from afterword.store import keywords, records
from afterword.store.database import Database
from afterword.store.keywords import Partition
from afterword.vectors import Collection, OnnxEmbedder, VectorStore
from afterword.vectors.block import DamagedBlock
from afterword.vectors.inputs import Floats, Mask

_NAME = "records"
_BATCH = 128
_GRAPH_ROWS = 500_000  # a graph is resident memory in every server, and below this a scan is quick enough
_ONE_SCAN_ROWS = 20_000  # above this, the parts of a paste share a scan
_OPEN_HOMES = 8
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR_WRITE")

# A background thread that returns from the model while the interpreter is ending would abort the process.
_in_the_model = threading.RLock()
atexit.register(_in_the_model.acquire, timeout=1)

_opening = threading.Lock()
_opened: dict[Path, tuple[str, Collection]] = {}


class Embeddings:
    def __init__(self, db: Database, name: str, model: OnnxEmbedder) -> None:
        self._db, self.model = db, model
        self._file = progress.file_of(db.home, name)

    def pending(self, most: int = -1) -> int:
        found = self._progress()
        return queries.count_after(self._db, found.upto if found else 0, most)

    def start_embedding(self, texts: Sequence[str]) -> Callable[[], list[Floats]]:
        """Embed texts on other threads, while this one looks keywords up. Call the result for the vectors."""
        done: dict[str, Floats] = {}

        def embed(text: str) -> None:
            with suppress(Exception):  # it is tried again below, where the caller sees the error
                done[text] = self.model.embed_query(text)

        # Not an executor, which refuses work from a thread that outlives the main one.
        threads = [threading.Thread(target=embed, args=[text]) for text in set(texts)]
        for thread in threads:
            thread.start()

        def finish() -> list[Floats]:
            for thread in threads:
                thread.join()
            return [done[text] if text in done else self.model.embed_query(text) for text in texts]

        return finish

    def nearest(self, vectors: Sequence[Floats], partitions: Sequence[Partition], view: View, count: int) -> list[int]:
        """Return, for each vector, the nearest records that the view may see.

        A view usually sees most of its partitions, so SQL checks the nearest few. Only a narrow view needs a mask.
        """
        docs: list[int] = []
        mask, where = None, {"shelf": [partition.number for partition in partitions]}
        if sum(partition.docs for partition in partitions) > _ONE_SCAN_ROWS:
            vectors = [np.sum(vectors, axis=0)]
        # Where there is no graph to use, an exact scan is quick enough.
        target = 1.0 if all(partition.docs < _GRAPH_ROWS for partition in partitions) else None

        def without_a_mask(collection: Collection, vector: Floats) -> list[int] | None:
            for top in (count * 2, count * 25):
                near = collection.search(vector, top, where=where, target_recall=target)["ids"]
                seen = queries.seen(self._db, view, near, count)
                if len(seen) == count or len(near) < top:
                    return seen
            return None

        with self._collection() as collection:
            if collection is None or not partitions:
                return []
            for vector in vectors:
                seen = without_a_mask(collection, vector) if mask is None else None
                if seen is None:
                    if mask is None:
                        mask = self._mask(view)
                    seen = collection.search(vector, count, where=where, allow=mask, target_recall=target)["ids"]
                docs += seen
        return docs

    def reads(self, text: str) -> bool:
        return calibration.reads(self.model, text)

    def cosines(self, vectors: Sequence[Floats], docs: Iterable[int]) -> dict[int, list[float]]:
        """Return each embedded record's cosines with these vectors, on the common scale."""
        with self._collection() as collection:
            found = collection.get(docs) if collection else {}
        if not found:
            return {}
        cosines = calibration.on_common_scale(self.model, np.stack(list(found.values())) @ np.stack(vectors).T)
        return dict(zip(map(int, found), cosines.tolist(), strict=True))

    def catch_up(self, *, wait: bool, batches: int = -1, stopped: Callable[[], bool] = bool) -> bool:
        """Embed what is pending, and return whether that is all done. One process at a time does so."""
        try:
            with _lock(self._db.home, self._file.stem, seconds=None if wait else 0):
                while batches and not stopped():
                    if not self._embed_batch(stopped):
                        return not stopped()
                    batches -= 1
        except system.LockBusy:
            pass
        return False

    def check(self) -> None:
        """Read every file, and go back to the first record that should have a vector and has none.

        It raises Discarded for damage that it has dealt with.
        """
        with self._collection() as collection:
            damaged = collection.verify() if collection else 0
        with _lock(self._db.home, "write"), self._collection() as collection:
            progress.discard_if_damaged(self._file)
            if collection and (found := self._progress()):
                docs = queries.all_docs(self._db, found.upto)
                missing = np.setdiff1d(docs, collection.ids(), assume_unique=True)
                upto = int(missing.min()) - 1 if len(missing) else min(found.upto, queries.last_doc(self._db))
                progress.write(self._file, found._replace(upto=upto))
        if damaged:
            raise Repaired("The index of the vectors was damaged, and has been repaired.")

    def tidy(self, *, always: bool) -> None:
        """Compact the vectors and build graphs. Compacting rewrites them all, so it waits until they are in pieces."""
        with self._collection() as collection:
            if collection is None:
                return
            partitions = collection.stats()["partitions"]
            if always or any(part["blocks"] > 3 or part["deleted"] for part in partitions):
                collection.compact()
            if any(part["ids"] >= _GRAPH_ROWS and not part["graph"] for part in partitions):
                collection.build_index(min_rows=_GRAPH_ROWS)

    def _embed_batch(self, stopped: Callable[[], bool]) -> int:
        db, before = self._db, self._progress() or self._begin()
        batch = records.versions_after(db, before.upto, _BATCH)
        with self._collection() as collection:
            done = collection.get(record.doc for record in batch) if collection else {}
        vectors = {}
        for record in batch:
            if stopped():
                return 0
            if record.doc not in done:
                with _in_the_model:
                    vectors[record.doc] = self.model.embed([record.searchable])[0]
        if not batch:
            return 0
        with _lock(db.home, "write"), self._collection() as collection:
            if collection and self._progress() == before:
                # A purge may have finished since the batch was read. One that has not will wait for this lock.
                left = {record.doc: record for record in records.versions_after(db, before.upto, len(batch))}
                if any(left.get(record.doc, record).searchable != record.searchable for record in batch):
                    return len(batch)
                if kept := [record for record in batch if record.doc in left and record.doc in vectors]:
                    partitions = [{"shelf": keywords.partition_of(db, record.project, record.type)} for record in kept]
                    docs = [record.doc for record in kept]
                    collection.upsert([vectors[doc] for doc in docs], docs, partitions)
                progress.write(self._file, before._replace(upto=batch[-1].doc))
        return len(batch)

    def _begin(self) -> Progress:
        with _lock(self._db.home, "write"):
            begun = Progress(os.urandom(8).hex(), self.model.space, queries.numbering(self._db), 0)
            with VectorStore(self._file.parent / begun.folder) as store:
                store.create_collection(_NAME, self.model.dim, partition_by="shelf", space=begun.space)
            progress.write(self._file, begun)
            _sweep(self._db)
        return begun

    def _progress(self) -> Progress | None:
        found = progress.read(self._file, queries.numbering(self._db))
        return found if found and found.space == self.model.space else None

    def _mask(self, view: View) -> Mask:
        docs = queries.all_seen(self._db, view)
        mask = np.zeros(max(docs, default=0) + 1, np.bool_)
        mask[docs] = True
        return mask

    @contextmanager
    def _collection(self) -> Iterator[Collection | None]:
        found = self._progress()
        if found is None:
            yield None
            return
        with _discarding(self._file, found):
            yield _open(self._file, found.folder)


def erase(db: Database, docs: Sequence[int]) -> None:
    """Leave no trace of these records' vectors, whichever model made them. Those that remain are embedded again."""
    with _lock(db.home, "write"):
        remaining = queries.existing(db, docs)
        for file, found in _sweep(db).items():
            progress.write(file, found._replace(upto=min([found.upto, *(doc - 1 for doc in remaining)])))
            with suppress(Discarded), _discarding(file, found):
                collection = _open(file, found.folder)
                # A purge that was killed may have left deleted rows, so this compacts whether or not it deletes.
                collection.delete(docs)
                collection.compact()


def drop_unused(db: Database, before: float) -> None:
    """Remove the vectors of models that have had no upkeep and no new record since a time."""
    with _lock(db.home, "write"):
        for file in progress.root(db.home).glob("*.json"):
            if file.stat().st_mtime < before:
                file.unlink()
        _sweep(db)


def _sweep(db: Database) -> dict[Path, Progress]:
    """Remove the stores that are void, and return the rest. The caller holds the write lock."""
    root, numbering = progress.root(db.home), queries.numbering(db)
    live = {file: found for file in root.glob("*.json") if (found := progress.read(file, numbering))}
    for folder in root.iterdir():
        if folder.is_dir() and all(found.folder != folder.name for found in live.values()):
            shutil.rmtree(folder, ignore_errors=True)
    return live


def _open(file: Path, folder: str) -> Collection:
    """Open a collection, or reuse it. One that is dropped from here closes when its last search ends."""
    with _opening:
        if file not in _opened or _opened[file][0] != folder:
            _opened[file] = folder, VectorStore(file.parent / folder).open_collection(_NAME)
            for old in list(_opened)[:-_OPEN_HOMES]:
                del _opened[old]
        return _opened[file][1]


@contextmanager
def _discarding(file: Path, found: Progress) -> Iterator[None]:
    """Throw the vectors away if the block finds them damaged, and raise Discarded."""
    folder = file.parent / found.folder
    try:
        yield
    except (StoreError, NotFound) as error:
        cause = error.__cause__
        is_ours = isinstance(error, NotFound | DamagedBlock) or str(folder) in str(error)
        if not is_ours or isinstance(cause, OSError) or getattr(cause, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
            raise
        shutil.rmtree(folder, ignore_errors=True)
        raise Discarded(f"The vectors were damaged, and will be made again. {error}") from error


@contextmanager
def _lock(home: Home, name: str, seconds: float | None = None) -> Iterator[None]:
    try:
        with system.Lock(home.folder("vectors") / f"{name}.lock", seconds=seconds):
            yield
    except system.LockBusy:
        raise
    except OSError as error:
        raise StoreError(f"Cannot write to {progress.root(home)}: {error.strerror}.") from error
