"""Search by meaning, through whichever process holds the model: the oldest running server, or else this one.

A server is told only a model's name, texts and `doc` numbers. Settings, consent and what a view may see stay with
the process that asks. Importing this loads no numpy.
"""

import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from afterword import __version__, servers
from afterword.errors import AfterwordError, Discarded, NotFound, StoreError
from afterword.index import models, queries
from afterword.scope.visibility import View
from afterword.store.database import Database
from afterword.store.keywords import Partition
from afterword.store.records import Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.index.embeddings import Embeddings

REQUEST = b"\2"  # a hook's request starts otherwise
_QUESTIONS = ("reads", "knows", "prepare", "nearest", "cosines", "keep_up", "complete")
_ONE_SCAN_ROWS = 20_000  # above this, the parts of a paste share a scan


class Pace:
    """How long a caller can wait for the model."""

    def __init__(self, seconds: float, greeting_seconds: float, *, may_load: bool, backlog: int = 0) -> None:
        self.seconds = seconds  # to wait for a server's answer
        self.greeting_seconds = greeting_seconds  # one that is loading its model greets late, and is worth waiting for
        self.may_load = may_load  # the model, in this process
        self.backlog = backlog  # how many records without a stored vector a search embeds


IN_A_HURRY = Pace(2, servers.GREETING_SECONDS, may_load=False, backlog=16)
FOR_A_SEARCH = Pace(30, 1, may_load=True, backlog=256)
IN_THE_BACKGROUND = Pace(600, 5, may_load=True)


def here(db: Database, name: str, *, retry: bool = False) -> "Embeddings":
    """Load a model in this process and return its vectors. Raises NotFound if it is not on the disk."""
    model = models.load(name, retry=retry)
    from afterword.index.embeddings import Embeddings

    return Embeddings(db, name, model)


def ask(db: Database, name: str, pace: Pace, question: str, *arguments: Any) -> Any:
    """Call a method of a model's `Embeddings`, wherever that is held."""
    if servers.is_another_first(db.home.path) or not models.if_loaded(name):
        request = REQUEST + marshal.dumps((__version__, name, _folder_of(name), question, arguments))
        if reply := servers.first_answer(db.home.path, request, pace.seconds, pace.greeting_seconds):
            result, failure, is_discarded = marshal.loads(reply)
            if failure:
                raise Discarded(failure) if is_discarded else StoreError(failure)
            return result
        if not (pace.may_load or models.if_loaded(name)):
            raise NotFound("No server has the model.")
    return getattr(here(db, name), question)(*arguments)


def answer(request: bytes, store: AbstractContextManager[Database]) -> bytes:
    """Answer `ask` in a server. It declines another release, and a model that it lacks or would find elsewhere."""
    version, *fields = marshal.loads(request.removeprefix(REQUEST))
    if version != __version__:
        return b""
    name, folder, question, arguments = fields
    if folder != _folder_of(name) or question not in _QUESTIONS:
        return b""
    try:
        with store as db:
            return marshal.dumps((getattr(here(db, name), question)(*arguments), "", False))
    except NotFound:
        return b""
    except AfterwordError as error:
        return marshal.dumps((None, str(error), isinstance(error, Discarded)))


def _folder_of(name: str) -> str:
    """Return the folder that a model's name stands for in this process, if it stands for one."""
    path = os.path.expanduser(name)
    return os.path.realpath(path) if os.path.isdir(path) else ""


class Meaning:
    """The vectors' part in one search. With no model, or after trouble, it finds nothing and leaves the keywords."""

    def __init__(self, workspace: Workspace, pace: Pace) -> None:
        self._db, self._name, self._pace = workspace.db, workspace.settings.recall.model, pace
        self._is_usable = not models.is_off(self._name) and bool(queries.last_doc(self._db))
        self._texts: list[str] = []

    @contextmanager
    def preparing(self, parts: Sequence[str], whole: str) -> Iterator[None]:
        """Take the query, and have it embedded while the block looks keywords up."""
        # In a language that the model does not read, cosines would say only that two texts are in one script.
        self._is_usable = bool(parts) and any(self._ask("reads", [whole or " ".join(parts)]))
        self._texts = [*parts, *filter(None, [whole])] if self._is_usable else []

        def prepare(text: str) -> None:
            with suppress(Exception):  # the next question meets the error again
                ask(self._db, self._name, self._pace, "prepare", text)

        if not self._texts:
            yield
            return
        import threading  # a prompt's hook with no server has no texts

        # The longest text takes as long as the keywords and the others together, so it gets a core to itself.
        *others, longest = sorted(self._texts, key=len)
        thread = threading.Thread(target=prepare, args=[longest])  # an executor refuses work once the main thread ends
        thread.start()
        yield
        for text in set(others) - {longest}:
            prepare(text)
        thread.join()

    def nearest(self, partitions: Sequence[Partition], view: View, count: int) -> list[int]:
        """Return, for each part of the query, the nearest records that the view may see."""
        shelves = {partition.number: partition.docs for partition in partitions}
        if not shelves or not self._texts:
            return []
        groups = [self._texts] if sum(shelves.values()) > _ONE_SCAN_ROWS else [[text] for text in self._texts]
        return [doc for texts in groups for doc in self._nearest_to(texts, shelves, view, count)]

    def cosines(self, found: Sequence[Record]) -> dict[int, list[float]]:
        """Return the cosines with the query's parts, for each record that the model has embedded and can read."""
        is_read = self._ask("reads", [record.text[:600] for record in found])
        docs = [record.doc for record, reads in zip(found, is_read, strict=False) if reads]
        return dict(self._ask("cosines", self._texts, docs, self._pace.backlog))

    def count_known(self, words: Sequence[str]) -> int:
        return sum(self._ask("knows", words))

    def _nearest_to(self, texts: list[str], shelves: dict[int, int], view: View, count: int) -> list[int]:
        """A view usually sees most of its partitions, so SQL checks the nearest few. A narrow one lists all it sees."""
        for top in (count * 2, count * 25):
            near = self._ask("nearest", texts, shelves, top, None, self._pace.backlog)
            seen = queries.seen(self._db, view, near, count)
            if len(seen) == count or len(near) < top:
                return seen
        return list(self._ask("nearest", texts, shelves, count, queries.all_seen(self._db, view), self._pace.backlog))

    def _ask(self, question: str, *arguments: object) -> Any:
        if self._is_usable:
            try:
                return ask(self._db, self._name, self._pace, question, *arguments)
            except AfterwordError as error:
                self._is_usable = False
                if models.if_loaded(self._name) or isinstance(error, Discarded):  # else `status` says why
                    self._db.home.log(f"A search went by keywords only. {error}")
        return []
