"""Asking the running servers of a home. The oldest one that answers does the work of all, so only it loads a model.

A server sends one byte as soon as it accepts, reads one request to its end, and sends its answer. An empty answer
declines. A hook imports this before it hands its event over, so it imports next to nothing.
"""

import os
import time

from afterword import system

READY = b"+"
MOST_BYTES = 4 << 20  # of a request
_SECONDS = 6.0  # a server that has greeted is alive, and may be waiting for the store as this process would
GREETING_SECONDS = 0.2  # a server whose host was suspended accepts and then says nothing
_PASSED_OVER_SECONDS = 5.0

_silent_at: dict[str, float] = {}


def new_entry(home: system.StrPath) -> str:
    """Name the socket of a server that starts in this process now."""
    return os.path.join(home, "run", f"{time.time_ns() // 1000:014x}-{os.getpid()}")


def listed(home: system.StrPath) -> list[str]:
    """Return the servers' sockets, the oldest first, less any that has just failed to greet this process."""
    folder, lately = os.path.join(home, "run"), time.monotonic() - _PASSED_OVER_SECONDS
    try:
        entries = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name[0] != "."]
    except OSError:
        return []
    return [entry for entry in entries if _silent_at.get(entry, lately) <= lately]


def is_another_first(home: system.StrPath) -> bool:
    """Say whether the server to ask is in another process."""
    entries = listed(home)
    return bool(entries) and not entries[0].endswith(f"-{os.getpid()}")


def first_answer(
    home: system.StrPath, request: bytes, seconds: float = _SECONDS, greeting_seconds: float = GREETING_SECONDS
) -> bytes:
    """Ask each server in turn, and return the first answer. It is empty if none has one in time."""
    deadline = time.monotonic() + seconds
    for entry in listed(home):
        if time.monotonic() + greeting_seconds > deadline:
            break
        try:
            if answer := _exchange(entry, request, greeting_seconds, deadline):
                return answer
        except (ConnectionRefusedError, FileNotFoundError):
            system.remove_socket(entry)
        except (TimeoutError, BlockingIOError):
            _silent_at[entry] = time.monotonic()
        except OSError:
            continue
    return b""


def _exchange(entry: str, request: bytes, greeting_seconds: float, deadline: float) -> bytes:
    connection = system.connect_to(entry, greeting_seconds)
    try:
        if connection.recv(1) != READY:
            return b""
        connection.settimeout(max(deadline - time.monotonic(), 0.01))
        try:
            connection.sendall(request)
            system.finish_sending(connection)
            return b"".join(iter(lambda: connection.recv(1 << 16), b""))
        except TimeoutError:  # it is at work, and not suspended
            return b""
    finally:
        connection.close()
