"""Choosing the Python to build a runtime on. Every one that uv finds is tried before any package is left out."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterword.bootstrap import packages
from afterword.bootstrap.uv import NoWheel, Uv
from afterword.errors import AfterwordError

_VERSIONS = (packages.PREFERRED_PYTHON, "3.12", "3.11", "3.14")
_PROBE = """
import json, os, platform, sys, sysconfig
try:
    import sqlite3
    sqlite3.connect(":memory:").executescript(
        "CREATE VIRTUAL TABLE a USING fts5(x); CREATE TABLE b (x, y AS (json_extract(x, '$')))"
    )
    has_sqlite = True
except Exception:
    has_sqlite = False
# A shim picks its version by the current folder, and an active environment may be deleted tomorrow.
base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
wheels = f"{sysconfig.get_config_var('SOABI')} {sysconfig.get_platform()}"
print(json.dumps([base, platform.python_version(), wheels, has_sqlite]))
"""


class Python(NamedTuple):
    path: str
    version: str
    wheels: str  # the same for two that take the same wheels
    has_sqlite: bool


def choose(uv: Uv, needed: list[str], say: Callable[[str], object]) -> tuple[str, list[str]]:
    """Return the path of the Python that loses least, and the optional packages that have no wheel for it."""
    usable: list[tuple[str, list[str]]] = []
    faults, tried = [], set[str]()
    for python in filter(None, map(_describe, _candidates(uv))):
        if not python.has_sqlite:
            needs = "SQLite 3.31 or later, with FTS5 and JSON"
            faults.append(f"{python.path} lacks {needs}. Install uv, which fetches a Python with it.")
            continue
        if python.wheels in tried:
            continue
        if tried:
            say(f"Some have no wheel for that Python. Trying Python {python.version}...")
        tried.add(python.wheels)
        try:
            lacking = _without_wheels(uv, python.path, needed)
        except NoWheel as error:
            faults.append(str(error).replace(":", f" as wheels for Python {python.version}:", 1))
            continue
        if not lacking:
            return python.path, []
        usable.append((python.path, lacking))
    if not usable:
        raise AfterwordError(faults[0] if faults else "No Python on this machine could be started.")
    return min(usable, key=lambda choice: packages.size_of_loss(choice[1]))


def _candidates(uv: Uv) -> Iterator[str]:
    """Yield this Python, then the others that are installed, and last one that is downloaded."""
    yield sys.executable
    yield from filter(None, map(uv.find_python, _VERSIONS))
    try:
        yield uv.fetch_python(packages.PREFERRED_PYTHON)
    except AfterwordError:  # the log has why, and the Pythons that are here may still do
        return


def _describe(path: str) -> Python | None:
    """Ask a Python about itself. None means that it does not run."""
    try:
        done = subprocess.run([path, "-I", "-c", _PROBE], capture_output=True, input=b"", timeout=60)
        return Python(*json.loads(done.stdout))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def _without_wheels(uv: Uv, python: str, needed: list[str]) -> list[str]:
    """Name the optional packages that have no wheel for a Python. A required one that has none raises `NoWheel`."""
    if _has_wheels(uv, python, needed):
        return []
    required = packages.without(needed, packages.OPTIONAL)
    uv.require_wheels(python, required)
    lacking = []
    for group in packages.GROUPS:
        wanted = [one for one in needed if packages.name(one) in group]
        if wanted and not _has_wheels(uv, python, required + wanted):
            lacking += [packages.name(one) for one in wanted]
    return lacking


def _has_wheels(uv: Uv, python: str, needed: list[str]) -> bool:
    try:
        uv.require_wheels(python, needed)
    except NoWheel:
        return False
    return True
