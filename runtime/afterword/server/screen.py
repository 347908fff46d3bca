"""Tells the shell handler that a tool call breaks no rule, sooner than an interpreter could start.

A shell cannot use a socket, so this talks through named pipes, a pair for each of a few slots. `hooks/checks.sh` claims
a slot, sends five fields that each end in a zero byte, and keeps its end open until it has read the answer. Any answer
but `pass` with its own process id, or none, sends the call the ordinary way. So nothing is ever stopped from here, and
a late answer to one hook lets nothing through for the next.
"""

import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from afterword import limits, system
from afterword.home import Home
from afterword.hooks import enforcing
from afterword.hooks.context import HookContext
from afterword.hooks.events import Host
from afterword.server.connections import Connections

_SLOTS = ("1", "2", "3", "4")
_FIELDS = 5
_ABANDONED_SECONDS = 5.0  # the shell waits for one
_STORE_SECONDS = 0.2


class Screen:
    def __init__(self, home: Home, name: str, find_host: Callable[[str], Host], connections: Connections) -> None:
        self._connections = connections
        self._home, self._find_host = home, find_host
        self._folder = home.path / "run" / f".screen-{name}"  # which ends in the id of this process

    def open(self) -> None:
        """Start answering. Where there are no named pipes, hooks do without."""
        for folder in self._folder.parent.glob(".screen-*"):
            pid = folder.name.rpartition("-")[2]
            if pid.isdecimal() and not system.is_running(int(pid)):
                shutil.rmtree(folder, ignore_errors=True)
        draft = self._folder.with_name(f".draft{self._folder.name}")
        try:
            draft.mkdir(mode=0o700)
            for slot in _SLOTS:
                os.mkfifo(draft / f"{slot}.request", 0o600)
                os.mkfifo(draft / f"{slot}.answer", 0o600)
            draft.rename(self._folder)
        except (OSError, AttributeError):
            shutil.rmtree(draft, ignore_errors=True)
            return
        for slot in _SLOTS:
            threading.Thread(target=self._serve, args=[self._folder / slot], daemon=True).start()

    def close(self) -> None:
        """Remove the pipes. Opening one wakes the thread that waits on it, which then finds it gone."""
        held = []
        with suppress(OSError):
            for slot in _SLOTS:
                held.append(os.open(self._folder / f"{slot}.request", os.O_RDWR))
        shutil.rmtree(self._folder, ignore_errors=True)
        for descriptor in held:
            os.close(descriptor)

    def free_abandoned_slots(self) -> None:
        """Take back the claims of hooks that gave up while this process was suspended."""
        for slot in _SLOTS:
            claim = self._folder / f"{slot}.claim"
            with suppress(OSError):
                if time.time() - claim.stat().st_mtime > _ABANDONED_SECONDS:
                    claim.unlink()

    def _serve(self, slot: Path) -> None:
        with suppress(OSError), open(slot.with_suffix(".answer"), "r+b", buffering=0) as answers:
            os.set_blocking(answers.fileno(), False)
            while True:
                with open(slot.with_suffix(".request"), "rb") as incoming:
                    fields = _read_fields(incoming)
                    answers.write(b"pass %b\n" % fields[0] if self._passes(fields) else b"judge\n")
                    incoming.read()
                answers.read()  # the hook may have given up
                slot.with_suffix(".claim").unlink(missing_ok=True)

    def _passes(self, fields: list[bytes]) -> bool:
        if len(fields) != _FIELDS:
            return False
        name, user_home, project_folder = map(os.fsdecode, fields[1:-1])
        if user_home != os.environ.get("HOME"):  # every `~` would differ
            return False
        environment = {"AFTERWORD_HOME": str(self._home.path), "CLAUDE_PROJECT_DIR": project_folder}
        try:
            host = self._find_host(name)
            event = host.parse(limits.load_json(fields[-1], "The hook's payload", limits.PAYLOAD_BYTES), environment)
            if event is None or event.kind != "before_tool":
                return False
            with self._connections.lend(_STORE_SECONDS) as db:
                return enforcing.lets_through(HookContext(db, host, event, environment))
        except Exception:  # the hook then does it by itself, and reports it if that fails too
            return False


def _read_fields(incoming: BufferedReader) -> list[bytes]:
    parts, ends = [], 0
    while ends < _FIELDS and (part := incoming.read1()):
        parts.append(part)
        ends += part.count(b"\0")
    return b"".join(parts).split(b"\0")[:-1]
