"""What a server does besides its tools: it embeds new records, and answers hooks with its loaded model."""

import json
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword import limits
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.hooks import entry as protocol
from afterword.hooks import runner
from afterword.hooks.events import Event, adapter
from afterword.server.embedder import Embedder

_LONGEST_ADDRESS = 100  # bytes; macOS allows 104, and Linux 108
_CLIENT_SECONDS = 2.0
_EXIT_SECONDS = 0.3

# The frequent events, and those that search. The rest start processes or end sessions, so they stay with the hook.
_SEARCHING = ("prompt", "tool_failed", "command")
_SERVED = (*_SEARCHING, "after_tool", "stop")


@contextmanager
def serving(home: Home) -> Iterator[None]:
    """Never raises. If there can be no socket, hooks search by keywords."""
    entry = home.path / "run" / f"{time.time_ns() // 1000:014x}{os.urandom(2).hex()}"
    embedder = Embedder(home, answers_hooks=lambda: protocol.listed(home.path)[:1] == [str(entry)])
    listener = _Listener(home, embedder, entry)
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
    def __init__(self, home: Home, embedder: Embedder, entry: Path) -> None:
        self._home, self._embedder, self._entry = home, embedder, entry
        self._stopped = threading.Event()

    def run(self) -> None:
        try:
            with socket.socket(socket.AF_UNIX) as listening:
                self._bind(listening)
                for entry in protocol.listed(self._home.path):
                    _knock(entry)
                while not self._stopped.is_set():
                    connection, _ = listening.accept()
                    threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        except (OSError, AfterwordError) as error:
            self._home.log(f"This server cannot answer hooks, so they may search by keywords only: {error}")
        finally:
            protocol.remove(self._entry)

    def stop(self) -> None:
        self._stopped.set()
        _knock(self._entry)  # closing a socket does not wake the thread that waits on it
        protocol.remove(self._entry)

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
            connection.sendall(protocol.READY)
            with connection.makefile("rb") as incoming:
                request = incoming.read(protocol.MOST_BYTES)
            try:
                answer = self._reply(request)
            except Exception as error:  # the hook then does it by itself, and reports it if that fails too
                self._home.log(f"A hook's request failed: {error!r}")
                answer = b""
            connection.sendall(answer)

    def _reply(self, request: bytes) -> bytes:
        if self._stopped.is_set() or not (decoded := protocol.decode(request)):
            return b""
        name, host_pid, environment, data = decoded
        host, payload = adapter(name), limits.load_json(data, "The hook's payload", limits.PAYLOAD_BYTES)
        event = host.parse(payload, environment)
        if event is None or runner.is_disabled(environment):
            return protocol.NOTHING
        if event.kind not in _SERVED or environment.get("HOME") != os.environ.get("HOME"):  # every `~` would differ
            return b""
        if event.kind in _SEARCHING and self._leaves_to_another(event, environment):
            return b""
        output = host.render(payload, runner.answer(self._home, host, event._replace(host_pid=host_pid), environment))
        return json.dumps(output).encode() if output else protocol.NOTHING

    def _leaves_to_another(self, event: Event, environment: dict[str, str]) -> bool:
        """Whether this server lacks the project's model, which it now starts loading, and another is to be asked."""
        if self._embedder.is_ready_for(event.folder, environment):
            return False
        self._embedder.follow(event.folder, environment)
        return protocol.listed(self._home.path)[-1:] != [str(self._entry)]


def is_any_running(home: Home) -> bool:
    for entry in protocol.listed(home.path):
        _knock(entry)
    return bool(protocol.listed(home.path))


def _knock(entry: str | Path) -> None:
    """Connect and hang up. A dead server's socket is removed."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(False)
        try:
            connection.connect(protocol.address(entry))
        except (ConnectionRefusedError, FileNotFoundError):
            protocol.remove(entry)
        except OSError:
            return
