"""A server's background work for search: fetch the model, have new records embedded, and free an idle model."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from afterword import config
from afterword.errors import Discarded, InvalidInput, NotFound
from afterword.home import Home
from afterword.index import meaning, models, progress, queries
from afterword.repo.checkout import Checkout
from afterword.server.connections import Connections
from afterword.workspace import settings_at

_FIRST_SECONDS = 0.2  # the host's handshake goes first
_LOOK_SECONDS = 0.5
_PAUSE_SECONDS = 0.06  # between batches, a little longer than a waiting `reindex` takes to notice the free lock
_SETTLE_SECONDS = 3.0  # a commit shows in the files' times before readers can see it
_RETRY_SECONDS = 20.0
_FETCH_AGAIN_SECONDS = 3600.0


def _settings_for(home: Home, folder: str, environment: Mapping[str, str]) -> config.Recall:
    try:
        checkout = Checkout(folder)
    except (InvalidInput, OSError):  # a worktree that has been removed
        return config.load(home.config, environment=environment).recall
    return settings_at(home, checkout, environment).recall


class Embedder:
    """Every server has one, for its own choice of model. The embedding is done by the server that holds the model."""

    def __init__(self, home: Home, connections: Connections) -> None:
        self._home, self._connections = home, connections
        self._rest_seconds = 0
        models.share_one_heap()
        self._following: tuple[str, Mapping[str, str]] = ".", os.environ
        self._stopped = threading.Event()
        self._warmed: set[str] = set()
        self._fetched: dict[str, float] = {}
        self._complaint = ""

    def follow(self, folder: str, environment: Mapping[str, str]) -> None:
        """Use this session's choice of model from now on."""
        self._following = folder, environment

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        seen, changed, looked, pause = None, 0.0, 0.0, _FIRST_SECONDS
        while not self._stopped.wait(pause):
            if self._rest_seconds:
                models.free_idle(self._rest_seconds)
            stamp, now, pause = self._stamp(), time.monotonic(), _LOOK_SECONDS
            if stamp != seen:
                seen, changed = stamp, now
            if looked > changed + _SETTLE_SECONDS and now < looked + _RETRY_SECONDS:
                continue
            looked = now
            try:
                if not self._step():
                    seen, pause = None, _PAUSE_SECONDS
                models.trim_heap()
            except Exception as error:
                if str(error) != self._complaint and not self._stopped.is_set():
                    self._complain(error)

    def _step(self) -> bool:
        """Have one batch embedded if need be, and return whether there is nothing more to do for now."""
        settings = _settings_for(self._home, *self._following)
        name, self._rest_seconds = settings.model, settings.rest_seconds
        if not self._home.database.exists():
            return True
        # The last connection to close writes the whole log back. While this one is kept, that is never a hook's.
        with self._connections.lend(_RETRY_SECONDS) as db:
            if models.is_off(name):
                return True
            if not queries.last_doc(db) or (name in self._warmed and not progress.pending(db, name, 1)):
                return True
            try:
                has_more = meaning.ask(db, name, meaning.IN_THE_BACKGROUND, "keep_up")
            except NotFound:
                if time.monotonic() < self._fetched.get(name, 0):
                    raise
                self._fetched[name] = time.monotonic() + _FETCH_AGAIN_SECONDS
                models.locate(name, download=True)
                return False
            self._warmed.add(name)
            return not has_more

    def _complain(self, error: Exception) -> None:
        self._complaint = str(error)
        # Being offline is no failure, a bad setting is reported by whatever reads it next, and damage mends itself.
        if isinstance(error, NotFound | InvalidInput | Discarded):
            self._home.log(f"Records are not being embedded. {error}")
        else:
            self._home.report_problem("Embedding", error)

    def _stamp(self) -> list[object]:
        """Return a value that changes when there may be work. Looking costs no connection and no lock."""
        home = self._home
        stamp: list[object] = [self._following]
        for path in (home.database, f"{home.database}-wal", home.config, progress.root(home)):
            with suppress(OSError):
                status = os.stat(path)
                stamp.append((status.st_mtime_ns, status.st_size) if status.st_size else None)
        return stamp
