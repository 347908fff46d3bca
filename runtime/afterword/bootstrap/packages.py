"""Which packages a runtime holds, which of them Afterword can work without, and which Python has wheels for most."""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from afterword.bootstrap.uv import NoWheel, Uv
from afterword.errors import AfterwordError

SDK = "claude-agent-sdk"  # it carries a copy of Claude Code, so `extras` fetches it only for a feature that needs it
FOR_MEANING = ("onnxruntime", "tokenizers")
FOR_SPEED = ("numkong", "usearch")  # usearch depends on numkong
FOR_COMMANDS = ("tree-sitter", "tree-sitter-bash")  # there is no wheel for Alpine on ARM
GROUPS = (FOR_MEANING, FOR_COMMANDS, FOR_SPEED)  # the greatest loss first
OPTIONAL = FOR_MEANING + FOR_COMMANDS + FOR_SPEED
PREFERRED_PYTHON = "3.13"  # it has the most wheels on the most platforms. `scripts/python.sh` names it too


def name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def declared(root: Path, extra: str = "") -> list[str]:
    """List the project's dependencies, or those of one extra."""
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return sorted(project["optional-dependencies"][extra] if extra else project["dependencies"])


def of_runtime(root: Path, extra: str = "") -> list[str]:
    """List what a runtime needs.

    A marker tells pip where an optional package had no wheel at the release. A set-up tries for itself, so it drops it.
    """
    needed = [one.partition(";")[0] if name(one) in OPTIONAL else one for one in declared(root)]
    if extra:
        return sorted(needed + declared(root, extra))
    return sorted(without(needed, [SDK]))


def without(needed: list[str], names: Collection[str]) -> list[str]:
    return [one for one in needed if name(one) not in names]


def size_of_loss(left_out: Collection[str]) -> tuple[bool, ...]:
    """Return a key that sorts a smaller loss first. Search by meaning counts for more than its speed."""
    return tuple(not set(group).isdisjoint(left_out) for group in GROUPS)


def loss(left_out: Collection[str]) -> str:
    """Say in a sentence what doing without these packages means."""
    lost = [group for group in GROUPS if set(group) & set(left_out)]
    effects = []
    if FOR_MEANING in lost:
        effects.append("search is by keywords only")
    elif FOR_SPEED in lost:
        effects.append("search by meaning is slower in a large store")
    if FOR_COMMANDS in lost:
        effects.append("no rule can stop a shell command")
    missing, effect = " and ".join(group[0] for group in lost), ", and ".join(effects)
    return f"Afterword runs without {missing}, for want of a wheel for this machine's Python, so {effect}."


_VERSIONS = (PREFERRED_PYTHON, "3.12", "3.11", "3.14")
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


def choose_python(uv: Uv, needed: list[str], say: Callable[[str], object]) -> tuple[str, list[str]]:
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
    return min(usable, key=lambda choice: size_of_loss(choice[1]))


def _candidates(uv: Uv) -> Iterator[str]:
    """Yield this Python, then the others that are installed, and last one that is downloaded."""
    yield sys.executable
    yield from filter(None, map(uv.find_python, _VERSIONS))
    try:
        yield uv.fetch_python(PREFERRED_PYTHON)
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
    required = without(needed, OPTIONAL)
    uv.require_wheels(python, required)
    lacking = []
    for group in GROUPS:
        wanted = [one for one in needed if name(one) in group]
        if wanted and not _has_wheels(uv, python, required + wanted):
            lacking += [name(one) for one in wanted]
    return lacking


def _has_wheels(uv: Uv, python: str, needed: list[str]) -> bool:
    try:
        uv.require_wheels(python, needed)
    except NoWheel:
        return False
    return True
