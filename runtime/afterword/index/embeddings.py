"""One model's vectors for a home's records: a cache, keyed by `doc`, with a partition for each keyword partition."""

import atexit
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from afterword import system
from afterword.errors import Discarded, NotFound, StoreError
from afterword.index import progress, queries
from afterword.index.calibration import CalibratedModel
from afterword.index.progress import Progress, Repaired
from afterword.store import keywords, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.vectors import Collection, VectorStore
from afterword.vectors.block import DamagedBlock

_NAME = "records"
_BATCH = 128
_GRAPH_ROWS = 500_000  # a graph is resident memory, and below this a scan is quick enough
_OPEN_HOMES = 8
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR_WRITE")

# A background thread that returns from the model while the interpreter is ending would abort the process.
_in_the_model = threading.RLock()
atexit.register(_in_the_model.acquire, timeout=1)

_opening = threading.Lock()
_opened: dict[Path, tuple[str, Collection]] = {}
_checked: set[Path] = set()


class Embeddings:
    """What `meaning.ask` may ask of it takes and returns plain data, since the asker may be another process.

    A search writes nothing. It embeds, in memory, the latest `backlog` records that have no stored vector yet.
    """

    def __init__(self, db: Database, name: str, model: CalibratedModel) -> None:
        self._db, self.model = db, model
        self._file = progress.file_of(db.home, name)

    def reads(self, texts: Sequence[str]) -> list[bool]:
        return [self.model.reads(text) for text in texts]

    def knows(self, words: Sequence[str]) -> list[bool]:
        return [self.model.knows(word) for word in words]

    def prepare(self, text: str) -> None:
        self.model.vector_of_query(text)

    def nearest(
        self, texts: Sequence[str], shelves: dict[int, int], top: int, allowed: list[int] | None, backlog: int
    ) -> list[int]:
        """Return the records nearest to the texts taken together. `shelves` has each partition's size, by number."""
        query = np.sum([self.model.vector_of_query(text) for text in texts], axis=0)
        query /= np.linalg.norm(query)
        may_be_found = None if allowed is None else set(allowed)
        scores = {
            record.doc: float(self.model.vector_of_pending(record.searchable) @ query)
            for record in self._latest_pending(backlog)
            if keywords.partition_of(self._db, record.project, record.type) in shelves
            if may_be_found is None or record.doc in may_be_found
        }
        # Where there is no graph to use, an exact scan is quick enough.
        target = 1.0 if max(shelves.values()) < _GRAPH_ROWS else None
        with self._collection() as collection:
            if collection:
                near = collection.search(query, top, where={"shelf": [*shelves]}, allow=allowed, target_recall=target)
                scores.update(zip(map(int, near["ids"]), near["scores"], strict=True))
        return sorted(scores, key=lambda doc: -scores[doc])[:top]

    def cosines(self, texts: Sequence[str], docs: Sequence[int], backlog: int) -> dict[int, list[float]]:
        """Return each embedded record's cosines with these texts, on the common scale."""
        pending = (record for record in self._latest_pending(backlog) if record.doc in docs)
        found = {record.doc: self.model.vector_of_pending(record.searchable) for record in pending}
        with self._collection() as collection:
            if collection:
                found.update((int(doc), vector) for doc, vector in collection.get(docs).items())
        if not found:
            return {}
        vectors = np.stack([self.model.vector_of_query(text) for text in texts])
        cosines = self.model.on_common_scale(np.stack(list(found.values())) @ vectors.T)
        return dict(zip(found, cosines.tolist(), strict=True))

    def keep_up(self) -> bool:
        """Embed one batch unless another is at it, and say whether to go on. The first time, it checks the files."""
        with suppress(system.LockBusy), progress.lock(self._db.home, self._file.stem, seconds=0):
            if self._file not in _checked:
                self.check()
                _checked.add(self._file)
            return bool(self._embed_batch())
        return False

    def complete(self, compact: bool) -> None:
        """Check the vectors, embed all that is pending, and tidy them."""
        try:
            self._complete(compact)
        except Discarded:
            self._complete(compact)

    def check(self) -> None:
        """Read every file, and go back to the first record that should have a vector and has none.

        It raises Discarded for damage that it has dealt with.
        """
        with self._collection() as collection:
            damaged = collection.verify() if collection else 0
        with progress.lock(self._db.home, "write"), self._collection() as collection:
            progress.discard_if_damaged(self._file)
            if collection and (found := self._progress()):
                docs = queries.all_docs(self._db, found.upto)
                missing = np.setdiff1d(docs, collection.ids(), assume_unique=True)
                upto = int(missing.min()) - 1 if len(missing) else min(found.upto, queries.last_doc(self._db))
                progress.write(self._file, found._replace(upto=upto))
        if damaged:
            raise Repaired("The index of the vectors was damaged, and has been repaired.")

    def _complete(self, compact: bool) -> None:
        self.check()
        with progress.lock(self._db.home, self._file.stem):
            while self._embed_batch():
                pass
        self._tidy(always=compact)

    def _tidy(self, *, always: bool) -> None:
        """Compact the vectors and build graphs. Compacting rewrites them all, so it waits until they are in pieces."""
        with self._collection() as collection:
            if collection is None:
                return
            partitions = collection.stats()["partitions"]
            if always or any(part["blocks"] > 3 or part["deleted"] for part in partitions):
                collection.compact()
            if any(part["ids"] >= _GRAPH_ROWS and not part["graph"] for part in partitions):
                collection.build_index(min_rows=_GRAPH_ROWS)

    def _latest_pending(self, most: int) -> list[Record]:
        found = self._progress()
        return queries.latest_after(self._db, found.upto if found else 0, most)

    def _embed_batch(self) -> int:
        db, before = self._db, self._progress() or self._begin()
        batch = records.versions_after(db, before.upto, _BATCH)
        with self._collection() as collection:
            done = collection.get(record.doc for record in batch) if collection else {}
        # Searches may have embedded the last few already. A long backlog would only push those out of the cache.
        embed = self.model.vector_of_pending if len(batch) < _BATCH else self.model.vector_of
        vectors = {}
        for record in batch:
            if record.doc not in done:
                with _in_the_model:
                    vectors[record.doc] = embed(record.searchable)
        if not batch:
            return 0
        with progress.lock(db.home, "write"), self._collection() as collection:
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
        with progress.lock(self._db.home, "write"):
            begun = Progress(os.urandom(8).hex(), self.model.space, queries.numbering(self._db), 0)
            with VectorStore(self._file.parent / begun.folder) as store:
                store.create_collection(_NAME, self.model.dim, partition_by="shelf", space=begun.space)
            progress.write(self._file, begun)
            progress.sweep(self._db)
        return begun

    def _progress(self) -> Progress | None:
        found = progress.read(self._file, queries.numbering(self._db))
        return found if found and found.space == self.model.space else None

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
    with progress.lock(db.home, "write"):
        remaining = queries.existing(db, docs)
        for file, found in progress.sweep(db).items():
            progress.write(file, found._replace(upto=min([found.upto, *(doc - 1 for doc in remaining)])))
            with suppress(Discarded), _discarding(file, found):
                collection = _open(file, found.folder)
                # A purge that was killed may have left deleted rows, so this compacts whether or not it deletes.
                collection.delete(docs)
                collection.compact()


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
