"""Where a hook's process starts. Most of its time would go on imports, so it first offers the job to a server.

A server sends one byte as soon as it accepts, reads one request to its end, and sends what the hook is to print. An
empty answer declines. This module imports next to nothing, because saving a hook its imports is what it is for.
"""

import marshal
import os
import sys
import time

from afterword import __version__, system
from afterword.environment import HandedOver, to_hand_over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from afterword.hooks.events import Host

READY = b"+"
NOTHING = b"\n"  # the event was handled, and there is nothing to print
MOST_BYTES = 4 << 20  # of a request
_MOST_PAYLOAD_BYTES = 1 << 20  # a longer payload is not handed over
_REQUEST = b"\1"  # this changes with the layout and is followed by the version, so a server of another can decline
_SECONDS = 6.0  # a server that has greeted is alive, and may be waiting for the store as this process would
_GREETING_SECONDS = 0.2  # a server whose host was suspended accepts and then says nothing


def encode(host: str, host_pid: int, environment: dict[str, str], payload: bytes) -> bytes:
    """Make a request. Who is asking is worked out here, in the hook's own process."""
    return _REQUEST + marshal.dumps((__version__, host, host_pid, to_hand_over(environment), payload))


def decode(request: bytes) -> tuple[str, int, HandedOver, bytes] | None:
    """Return what `encode` was given, or None if the request is from another release."""
    if not request.startswith(_REQUEST):
        return None
    version, *fields = marshal.loads(request[1:])
    if version != __version__:
        return None
    host, host_pid, environment, payload = fields
    return host, host_pid, HandedOver(*environment), payload


def first_answer(home: system.StrPath, request: bytes, seconds: float = _SECONDS) -> bytes:
    """Ask each server in turn, and return the first answer. It is empty if none has one in time."""
    deadline = time.monotonic() + seconds
    for entry in listed(home):
        if time.monotonic() + _GREETING_SECONDS > deadline:
            break
        try:
            if answer := _exchange(entry, request, deadline):
                return answer
        except (ConnectionRefusedError, FileNotFoundError):
            system.remove_socket(entry)
        except OSError:
            continue
    return b""


def listed(home: system.StrPath) -> list[str]:
    """Return the servers' sockets, the latest first."""
    folder = os.path.join(home, "run")
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder), reverse=True) if name[0] != "."]
    except OSError:
        return []


def _exchange(entry: str, request: bytes, deadline: float) -> bytes:
    connection = system.connect_to(entry, _GREETING_SECONDS)
    try:
        if connection.recv(1) != READY:
            return b""
        connection.sendall(request)
        system.finish_sending(connection)
        connection.settimeout(max(deadline - time.monotonic(), 0.01))
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()


def main(find_host: "Callable[[str], Host]", host: str, host_pid: str = "0", most_bytes: str = "") -> None:
    """Have a server answer the payload on standard input, or else answer it here.

    A payload over `most_bytes` is not worth the time on this event's path, and gets no answer.
    """
    start = sys.stdin.buffer.read(_MOST_PAYLOAD_BYTES)
    if most_bytes and len(start) > int(most_bytes):
        return
    home = os.environ.get("AFTERWORD_HOME")
    if home and len(start) < _MOST_PAYLOAD_BYTES:
        request = encode(host, int(host_pid), dict(os.environ), start)
        if answer := first_answer(home, request):
            sys.stdout.buffer.write(answer.strip())
            return
    from afterword.hooks import runner

    runner.main(find_host, host, int(host_pid), start)
