"""Starting a sync that nobody waits for. A home has at most one such process, which ends when it is done."""

import fcntl
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from afterword.home import Home


def start(home: Home) -> None:
    """With no channel this costs one failed open. It never raises: the next save or start tries again."""
    with suppress(OSError, ValueError, RuntimeError):
        if any(not channel["manual"] for channel in json.loads(home.channels.read_bytes())):
            home.channels.with_name("wanted").touch(mode=0o600)
            _launch(home)


def _launch(home: Home) -> None:
    """The child inherits the lock, so that a burst of saves starts one process and not one each."""
    import subprocess
    import threading

    from afterword.rendering import PLUGIN_ROOT

    with home.channels.with_name("background.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        child = subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", PLUGIN_ROOT / "hooks" / "run.py", "sync", str(lock.fileno())],
            env={**os.environ, "AFTERWORD_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=child.wait, name="sync", daemon=True).start()


def serve(home: Home, lock: int, sync: Callable[[], object]) -> None:
    """In that process. A request that comes while the lock is being let go is not lost."""
    wanted = home.channels.with_name("wanted")
    os.set_inheritable(lock, False)
    while True:
        while wanted.exists():
            wanted.unlink(missing_ok=True)
            sync()
        fcntl.flock(lock, fcntl.LOCK_UN)
        if not wanted.exists():
            return
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
