"""An MCP server with nothing to offer yet. It answers at once, and hands over when the real one can run.

Claude Code shuns a server for 15 minutes after one slow start, and installing the dependencies is slow.
Standard library only.
"""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn

from afterword import __version__
from afterword.rendering import PLUGIN_ROOT

_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_KINDS = ("tools", "prompts", "resources")
_EMPTY: dict[str, dict[str, list[Any]]] = {
    "ping": {},
    "resources/templates/list": {"resourceTemplates": []},
    **{f"{kind}/list": {kind: []} for kind in _KINDS},
}
_NOT_FOUND, _UNREADABLE, _INVALID, _NOT_READY = -32601, -32700, -32600, -32000


def serve(await_command: Callable[[], list[str]]) -> NoReturn:
    """Serve on standard input and output. `await_command` blocks until the real server can start, and says how."""
    placeholder = _Placeholder()
    threading.Thread(target=placeholder.hand_over, args=(await_command,), daemon=True).start()
    for line in sys.stdin.buffer:
        placeholder.receive(line)
    placeholder.close()


class _Placeholder:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._greeting: dict[str, Any] = {}
        self._greeted = threading.Event()
        self._real: IO[bytes] | None = None

    def receive(self, line: bytes) -> None:
        with self._lock:
            if self._real:
                with suppress(BrokenPipeError):
                    self._real.write(line)
                    self._real.flush()
            elif line.strip():
                self._answer(line)

    def hand_over(self, await_command: Callable[[], list[str]]) -> None:
        """Greet the real server as the client greeted us, tell the client to ask again, then only relay."""
        command = await_command()
        self._greeted.wait()
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert server.stdin and server.stdout
        _send(server.stdin, id="hand-over", method="initialize", params=self._greeting)
        if not server.stdout.readline():
            return  # it has said why on standard error, and staying up keeps the host from shunning it
        _send(server.stdin, method="notifications/initialized")
        with self._lock:
            self._real = server.stdin
            for kind in _KINDS:
                _send(sys.stdout.buffer, method=f"notifications/{kind}/list_changed")
        for line in server.stdout:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
        os._exit(server.wait())

    def close(self) -> NoReturn:
        with self._lock:
            if not self._real:
                os._exit(0)
            with suppress(BrokenPipeError):
                self._real.close()
        threading.Event().wait(30)  # the relay ends this process once the server has had its last word
        os._exit(1)

    def _answer(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            _send(sys.stdout.buffer, id=None, error={"code": _UNREADABLE, "message": "Parse error"})
            return
        try:
            method, parameters = str(message.get("method", "")), dict(message.get("params") or {})
        except (ValueError, AttributeError, TypeError):
            _send(sys.stdout.buffer, id=None, error={"code": _INVALID, "message": "Invalid request"})
            return
        if not method or "id" not in message:
            return
        reply: dict[str, Any]
        if method == "initialize":
            reply = {"result": self._welcome(parameters)}
        elif method in _EMPTY:
            reply = {"result": _EMPTY[method]}
        elif method in ("tools/call", "prompts/get", "resources/read"):
            reply = {"error": {"code": _NOT_READY, "message": "Afterword is still setting itself up."}}
        else:  # to `server/discover` too, which makes a newer client fall back to `initialize`
            reply = {"error": {"code": _NOT_FOUND, "message": "Method not found"}}
        _send(sys.stdout.buffer, id=message["id"], **reply)
        if method == "initialize":
            self._greeted.set()

    def _welcome(self, parameters: dict[str, Any]) -> dict[str, Any]:
        asked = parameters.get("protocolVersion")
        self._greeting = parameters | {"protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[-1]}
        return {
            "protocolVersion": self._greeting["protocolVersion"],
            "capabilities": {kind: {"listChanged": True} for kind in _KINDS},
            "serverInfo": {"name": "memory", "version": __version__},
            "instructions": _instructions(),
        }


def _instructions() -> str:
    """Read the real server's instructions. A client asks for them only once, and there is no YAML library yet."""
    words = (PLUGIN_ROOT / "templates" / "tools.yaml").read_text(encoding="utf-8")
    found = re.search(r"(?m)^instructions: >-?\n((?: +.*\n)+)", words)
    return " ".join(found[1].split()) if found else ""


def _send(stream: IO[bytes], **message: Any) -> None:
    stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    stream.flush()
