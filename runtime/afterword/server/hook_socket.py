"""What a server does besides its tools: it embeds new records, and answers hooks and searches with its model."""

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword import limits, servers, switch, system
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.hooks import entry as protocol
from afterword.hooks import runner
from afterword.hooks.events import Host
from afterword.index import meaning
from afterword.server.connections import Connections
from afterword.server.embedder import Embedder
from afterword.server.screen import Screen

_CLIENT_SECONDS = 2.0
_EXIT_SECONDS = 0.3

# The frequent events, and those that search. The rest are rare or end sessions, so they stay with the hook.
_SEARCHING = ("prompt", "tool_failed", "command")
_SERVED = (*_SEARCHING, "start", "subagent_start", "before_tool", "after_tool", "stop", "relay")
_SHARED = ("HOME", "TZ")  # by a hook and the server that answers it, or every `~` or every time would differ


@contextmanager
def serving(home: Home, find_host: Callable[[str], Host]) -> Iterator[None]:
    """Embed and answer hooks in the background. It never raises: with no socket, hooks search by keywords."""
    connections = Connections(home)
    embedder = Embedder(home, connections)
    listener = _Listener(home, embedder, find_host, connections)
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
        connections.close()


class _Listener:
    def __init__(self, home: Home, embedder: Embedder, find_host: Callable[[str], Host], kept: Connections) -> None:
        self._home, self._embedder, self._find_host = home, embedder, find_host
        self._entry = Path(servers.new_entry(home.path))
        self._connections = kept
        self._screen = Screen(home, self._entry.name, find_host, self._connections)
        self._stopped = threading.Event()

    def run(self) -> None:
        try:
            self._home.folder("run")
            self._screen.open()
            with system.listen_at(self._entry) as listening:
                for entry in servers.listed(self._home.path):
                    _knock(entry)
                while not self._stopped.is_set():
                    connection, _ = listening.accept()
                    threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        except (OSError, AfterwordError) as error:
            self._home.log(f"This server cannot answer hooks, so they may search by keywords only: {error}")
        finally:
            system.remove_socket(self._entry)
            self._screen.close()

    def stop(self) -> None:
        self._stopped.set()
        _knock(self._entry)  # closing a socket does not wake the thread that waits on it
        system.remove_socket(self._entry)
        self._screen.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError):  # the asker may have given up
            connection.settimeout(_CLIENT_SECONDS)
            connection.sendall(servers.READY)
            with connection.makefile("rb") as incoming:
                request = incoming.read(servers.MOST_BYTES)
            try:
                answer = self._reply(request)
            except Exception as error:  # the asker then does it by itself, and reports it if that fails too
                self._home.log(f"A request to the server failed: {error!r}")
                answer = b""
            connection.sendall(answer)
        self._screen.free_abandoned_slots()

    def _reply(self, request: bytes) -> bytes:
        if request.startswith(meaning.REQUEST):
            return meaning.answer(request, self._connections.lend(_CLIENT_SECONDS))
        decoded = protocol.decode(request)
        if self._stopped.is_set() or not decoded:
            return b""
        name, host_pid, environment, data = decoded
        host, payload = self._find_host(name), limits.load_json(data, "The hook's payload", limits.PAYLOAD_BYTES)
        event = host.parse(payload, environment)
        if event is None or switch.is_disabled(environment):
            return protocol.NOTHING
        if event.kind not in _SERVED or any(environment.get(name) != os.environ.get(name) for name in _SHARED):
            return b""
        if event.kind == "start" and self._home.channels.exists():  # its sync may need the hook's keys or its proxy
            return b""
        if event.kind in _SEARCHING:
            self._embedder.follow(event.folder, environment)
        event = event._replace(host_pid=host_pid)
        output = host.render(payload, runner.answer(self._home, host, event, environment, self._connections.lend))
        return json.dumps(output).encode() if output else protocol.NOTHING


def is_any_running(home: Home) -> bool:
    for entry in servers.listed(home.path):
        _knock(entry)
    return bool(servers.listed(home.path))


def _knock(entry: str | Path) -> None:
    """Connect and hang up. A dead server's socket is removed."""
    try:
        system.connect_to(entry, 0).close()
    except (ConnectionRefusedError, FileNotFoundError):
        system.remove_socket(entry)
    except OSError:  # it is alive, and busy
        return
