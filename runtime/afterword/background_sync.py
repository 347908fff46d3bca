"""Starting a sync that nobody waits for. A home has at most one such process, which ends when it is done."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from afterword import system
from afterword.home import Home
from afterword.rendering import PLUGIN_ROOT


def start(home: Home) -> None:
    """Ask for a sync. With no channel this costs one failed open. It never raises: the next save tries again."""
    with suppress(OSError, ValueError, RuntimeError, TypeError, AttributeError):
        if any(not channel.get("manual") for channel in json.loads(home.channels.read_bytes())):
            home.channels.with_name("wanted").touch(mode=0o600)
            _launch(home)


def _launch(home: Home) -> None:
    """Start the process. It inherits the lock, so that a burst of saves starts one and not one each."""
    with system.Lock(home.channels.with_name("background.lock"), seconds=0) as lock:
        system.start_detached(
            [sys.executable, "-I", "-X", "utf8", PLUGIN_ROOT / "hooks" / "run.py", "sync", str(lock)],
            env={**os.environ, "AFTERWORD_HOME": str(home.path)},
            cwd="/",
            pass_fds=[lock],
        )


def serve(home: Home, lock: int, sync: Callable[[], object]) -> None:
    """Sync for as long as that is wanted. A request that comes while the lock is being let go is not lost."""
    wanted = home.channels.with_name("wanted")
    os.set_inheritable(lock, False)
    while True:
        while wanted.exists():
            wanted.unlink(missing_ok=True)
            sync()
        system.unlock(lock)
        if not wanted.exists() or not system.try_lock(lock):
            return
