"""Real hosts, installed once into a cache outside the repository."""

import os
import shutil
import subprocess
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


def from_npm(name, *packages):
    """The `node_modules` that holds these packages. None of their install scripts is run."""

    def install(folder):
        options = ["--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([program("npm"), "install", *options, *packages], env=ENVIRONMENT, check=True, timeout=900)

    return cached(name, install) / "node_modules"


def program(name):
    found = shutil.which(name, path=ENVIRONMENT["PATH"])
    assert found, f"The tests of real hosts need {name}."
    return found
