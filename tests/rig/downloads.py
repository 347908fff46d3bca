"""Real hosts, installed once into a cache outside the repository."""

import os
from pathlib import Path

from filelock import FileLock

# Read before any test replaces the environment. Only package managers get it.
ENVIRONMENT = dict(os.environ)
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "afterword-tests"


def cached(name, install):
    folder = _CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "ready").exists():
            install(folder)
            (folder / "ready").touch()
    return folder
