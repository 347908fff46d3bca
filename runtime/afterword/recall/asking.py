"""How a hook asks a running server, which has the model loaded. Each server has a socket in the home's `run/`.

A server sends one byte as soon as it accepts, then reads one JSON request to its end, and sends one JSON answer.
An answer of null means that it cannot help yet. It writes nothing on the hook's behalf, so a late answer does no harm.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword import __version__
from afterword.home import Home

READY = b"+"
MOST_BYTES = 4 << 20
_GREETING_SECONDS = 0.2  # a server whose host was suspended accepts and then says nothing
_SECONDS_IN_ALL = 1.0


def folder(home: Home) -> Path:
    return home.path / "run"


def ask(home: Home, request: dict[str, Any]) -> Any:
    """The first answer, or None if no server has one in time."""
    deadline = time.monotonic() + _SECONDS_IN_ALL
    for entry in sockets(home):
        if time.monotonic() + _GREETING_SECONDS > deadline:
            break
        try:
            answer = _exchange(entry, json.dumps(request | {"version": __version__}).encode(), deadline)
        except (ConnectionRefusedError, FileNotFoundError):
            remove(entry)
        except (OSError, ValueError):
            continue
        else:
            if answer is not None:
                return answer
    return None


def sockets(home: Home) -> list[Path]:
    """The latest server's first."""
    try:
        return [folder(home) / name for name in sorted(os.listdir(folder(home)), reverse=True) if name[0] != "."]
    except OSError:
        return []


def address(entry: Path) -> str:
    """If the home's path is too long for a socket, the entry is a link to one in a private temporary folder."""
    return os.readlink(entry) if entry.is_symlink() else str(entry)


def remove(entry: Path) -> None:
    with suppress(OSError):
        target = Path(address(entry))
        entry.unlink()
        if target != entry and target.is_socket():
            target.unlink()
            target.parent.rmdir()


def _exchange(entry: Path, request: bytes, deadline: float) -> Any:
    import _socket  # `socket` wraps this in enums, whose import costs as much as the whole exchange

    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(address(entry))
        if connection.recv(1) != READY:
            return None
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        connection.settimeout(max(deadline - time.monotonic(), 0.01))
        return json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
    finally:
        connection.close()
