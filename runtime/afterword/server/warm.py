"""What a server does besides its tools: it embeds new records, and answers hooks with its loaded model."""

import json
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from afterword import __version__, sockets
from afterword.checkout import Checkout
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.recall import models, unasked
from afterword.recall.search import Searcher
from afterword.server.embedder import Embedder
from afterword.store.database import Database
from afterword.workspace import Workspace

_LONGEST_ADDRESS = 100  # bytes; macOS allows 104, and Linux 108
_CLIENT_SECONDS = 2.0
_EXIT_SECONDS = 0.3

HookRunner = Callable[[Home, bytes], bytes]


@contextmanager
def serving(home: Home, run_hook: HookRunner | None = None) -> Iterator[None]:
    """Never raises. If there can be no socket, hooks search by keywords."""
    embedder = Embedder(home)
    listener = _Listener(home, embedder, run_hook)
    threads = [threading.Thread(target=job.run, name="afterword-warm", daemon=True) for job in (embedder, listener)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        embedder.stop()
        listener.stop()
        # An embedding takes moments and should end before the interpreter does. A download is not waited for.
        deadline = time.monotonic() + _EXIT_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


class _Listener:
    def __init__(self, home: Home, embedder: Embedder, run_hook: HookRunner | None) -> None:
        self._home, self._embedder, self._run_hook = home, embedder, run_hook
        self._entry = home.path / "run" / f"{time.time_ns() // 1000:014x}{os.urandom(2).hex()}"
        self._stopped = threading.Event()

    def run(self) -> None:
        try:
            with socket.socket(socket.AF_UNIX) as listening:
                self._bind(listening)
                for entry in sockets.listed(self._home.path):
                    _knock(entry)
                while not self._stopped.is_set():
                    connection, _ = listening.accept()
                    threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        except (OSError, AfterwordError) as error:
            self._home.log(f"This server cannot answer hooks, so they may search by keywords only: {error}")
        finally:
            sockets.remove(self._entry)

    def stop(self) -> None:
        self._stopped.set()
        _knock(self._entry)  # closing a socket does not wake the thread that waits on it
        sockets.remove(self._entry)

    def _bind(self, listening: socket.socket) -> None:
        """The entry appears only once it accepts, because one that refuses is taken for a dead server's."""
        address = self._home.folder("run") / f".{self._entry.name}"
        is_too_long = len(os.fsencode(address)) > _LONGEST_ADDRESS
        if is_too_long:
            address = Path(tempfile.mkdtemp(prefix="afterword-", dir="/tmp")) / "socket"  # TMPDIR may be long too
        listening.bind(str(address))
        address.chmod(0o600)
        listening.listen()
        if is_too_long:
            self._entry.symlink_to(address)
        else:
            address.rename(self._entry)

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError):  # the hook may have given up
            connection.settimeout(_CLIENT_SECONDS)
            connection.sendall(sockets.READY)
            with connection.makefile("rb") as incoming:
                request = incoming.read(sockets.MOST_BYTES)
            try:
                answer = self._reply(request)
            except Exception as error:  # the hook then does it by itself, and reports it if that fails too
                self._home.log(f"A hook's request failed: {error!r}")
                answer = b""
            connection.sendall(answer)

    def _reply(self, request: bytes) -> bytes:
        if not request or self._stopped.is_set():
            return b""
        if request.startswith(sockets.RELAYED):
            return self._run_hook(self._home, request[1:]) if self._run_hook else b""
        answer = self._answer(json.loads(request))
        return b"" if answer is None else json.dumps(answer).encode()

    def _answer(self, request: dict[str, Any]) -> Any:
        if request["version"] != __version__:
            return None
        with closing(Database(self._home, patience=_CLIENT_SECONDS)) as db:
            workspace = Workspace(db, Checkout(request["folder"]), project=request["project"])
            name = workspace.settings.recall.model
            if models.is_off(name) != models.is_off(request["model"]):
                return None
            if not models.is_off(name) and not models.if_loaded(name):
                self._embedder.follow(request["folder"])
                return None
            return unasked.answer(workspace, Searcher(workspace, model="if loaded"), request)


def _knock(entry: str | Path) -> None:
    """Connect and hang up. A dead server's socket is removed."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(False)
        try:
            connection.connect(sockets.address(entry))
        except (ConnectionRefusedError, FileNotFoundError):
            sockets.remove(entry)
        except OSError:
            return
