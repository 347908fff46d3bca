"""Where a hook's process starts. Most of its time would go on imports, so it first offers the job to a server.

A server sends one byte as soon as it accepts, reads one request to its end, and sends what the hook is to print. An
empty answer declines. This module imports next to nothing, because saving a hook its imports is what it is for.
"""

import marshal
import os
import sys
import time

from afterword import __version__
from afterword.environment import HandedOver, to_hand_over

READY = b"+"
NOTHING = b"\n"  # the event was handled, and there is nothing to print
MOST_BYTES = 4 << 20
_REQUEST = b"\1"  # this changes with the layout and is followed by the version, so a server of another can decline
_SECONDS = 6.0  # a server that has greeted is alive, and may be waiting for the store as this process would
_GREETING_SECONDS = 0.2  # a server whose host was suspended accepts and then says nothing

StrPath = str | os.PathLike[str]


def encode(host: str, host_pid: int, environment: dict[str, str], payload: bytes) -> bytes:
    """Make a request. Who is asking is worked out here, in the hook's own process."""
    return _REQUEST + marshal.dumps((__version__, host, host_pid, to_hand_over(environment), payload))


def decode(request: bytes) -> tuple[str, int, HandedOver, bytes] | None:
    """What `encode` was given. None if the request is from another release."""
    if not request.startswith(_REQUEST):
        return None
    version, *fields = marshal.loads(request[1:])
    return (fields[0], fields[1], HandedOver(*fields[2]), fields[3]) if version == __version__ else None


def first_answer(home: StrPath, request: bytes, seconds: float = _SECONDS) -> bytes:
    """Empty if no server has one in time."""
    deadline = time.monotonic() + seconds
    for entry in listed(home):
        if time.monotonic() + _GREETING_SECONDS > deadline:
            break
        try:
            if answer := _exchange(entry, request, deadline):
                return answer
        except (ConnectionRefusedError, FileNotFoundError):
            remove(entry)
        except OSError:
            continue
    return b""


def listed(home: StrPath) -> list[str]:
    """The latest server's first."""
    folder = os.path.join(home, "run")
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder), reverse=True) if name[0] != "."]
    except OSError:
        return []


def address(entry: StrPath) -> str:
    """If the home's path is too long for a socket, the entry is a link to one in a private temporary folder."""
    return os.readlink(entry) if os.path.islink(entry) else os.fspath(entry)


def remove(entry: StrPath) -> None:
    import stat

    try:
        target = address(entry)
        os.unlink(entry)
        if target != os.fspath(entry) and stat.S_ISSOCK(os.stat(target).st_mode):
            os.unlink(target)
            os.rmdir(os.path.dirname(target))
    except OSError:  # another process got there first
        return


def _exchange(entry: str, request: bytes, deadline: float) -> bytes:
    import _socket  # `socket` wraps this in enums, whose import costs as much as the whole exchange

    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(address(entry))
        if connection.recv(1) != READY:
            return b""
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        connection.settimeout(max(deadline - time.monotonic(), 0.01))
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()


_MOST_BYTES = 1 << 20


def main(host: str, host_pid: str = "0", most_bytes: str = "") -> None:
    """A payload over `most_bytes` is one that is not worth the time on this event's path."""
    start = sys.stdin.buffer.read(_MOST_BYTES)
    if most_bytes and len(start) > int(most_bytes):
        return
    home = os.environ.get("AFTERWORD_HOME")
    if home and len(start) < _MOST_BYTES:
        request = encode(host, int(host_pid), dict(os.environ), start)
        if answer := first_answer(home, request):
            sys.stdout.buffer.write(answer.strip())
            return
    from afterword.hooks import runner

    runner.main(host, int(host_pid), start)
