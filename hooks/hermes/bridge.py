"""Afterword's own process, which has its dependencies. Every provider in one Hermes shares it."""

import json
import subprocess
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

Message = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
_LAUNCHER = ROOT / "scripts" / "afterword"
_PATIENCE = 20.0  # Hermes gives a hook 30 s, and blocks a tool call whose hook overruns
_FAILED = {"failure": "Afterword is not working. Run `afterword doctor`."}


class Bridge:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may call `leave` at any point
        self._users = 0
        self._child: _Child | None = None

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self._child and not self._users:
                self._child.end()
                self._child = None

    def ask(self, request: Message) -> Message:
        """Never raises. A process that has died is replaced, and one that is overdue is not waited for again."""
        try:
            with self._lock:
                if not self._users:
                    return _FAILED
                if self._child and self._child.process.poll() is not None:
                    self._child.end()
                    self._child = None
                child = self._child = self._child or _Child()
                if child.is_overdue:
                    return _FAILED
                reply = child.send(request)
            try:
                return reply.result(_PATIENCE)
            except TimeoutError:
                child.is_overdue = not reply.done()
                raise
        except (OSError, TypeError, ValueError, RecursionError):
            return _FAILED


class _Child:
    """It ends by itself when its input closes, so it does not outlive a Hermes that is killed."""

    def __init__(self) -> None:
        self.is_overdue = False
        self._waiting: deque[Future[Message]] = deque()
        self.process = subprocess.Popen(
            ["/bin/sh", _LAUNCHER, "bridge", "hermes"],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for Hermes
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        threading.Thread(target=self._read, name="afterword", daemon=True).start()

    def send(self, request: Message) -> Future[Message]:
        line = json.dumps(request).encode() + b"\n"
        reply: Future[Message] = Future()
        self._waiting.append(reply)
        self._requests.write(line)
        self._requests.flush()
        return reply

    def end(self) -> None:
        with suppress(OSError):
            self._requests.close()
        self._reap()

    def _reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.process.kill()
        self.process.wait()

    def _read(self) -> None:
        with self._replies, suppress(ValueError, IndexError):
            for line in self._replies:
                message = json.loads(line)
                self.is_overdue = False
                self._waiting.popleft().set_result(message)
        self._reap()
        while self._waiting:
            self._waiting.popleft().set_result(_FAILED)


BRIDGE = Bridge()
