"""Connections to the store that a server keeps open between hooks.

Opening one, and preparing its statements again, would be half of the work of answering a hook.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Lock

from afterword.home import Home
from afterword.store.database import Database


class Connections:
    """Lends each hook a connection of its own, and keeps one for the next."""

    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, Lock()
        self._idle: Database | None = None
        self._file: int | None = None  # the inode that the idle one has open

    @contextmanager
    def lend(self, patience: float) -> Iterator[Database]:
        file = self._present_file()
        db = self._exchange(None, file) or Database(self._home, patience=patience)
        with ExitStack() as on_failure:
            on_failure.enter_context(closing(db))
            db.start_afresh(patience)
            yield db
            on_failure.pop_all()
        if spare := self._exchange(db, file):
            spare.close()

    def close(self) -> None:
        self._exchange(None, None)

    def _exchange(self, db: Database | None, file: int | None) -> Database | None:
        """Keep `db`, and return the one that was kept, unless the store has since been deleted or replaced."""
        with self._lock:
            kept, is_sound = self._idle, file is not None and file == self._file
            self._idle, self._file = db, file
        if kept and not is_sound:
            kept.close()
            return None
        return kept

    def _present_file(self) -> int | None:
        try:
            status = self._home.database.stat()
        except OSError:
            return None
        return status.st_ino if status.st_size else None
