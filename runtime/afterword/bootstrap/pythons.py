"""The interpreters on this machine that a runtime could be built on."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PREFERRED = "3.13"  # it has the most wheels on the most platforms. `scripts/python.sh` names it too
_PROBE = """
import importlib.util, json, os, platform, sys, sysconfig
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
print(json.dumps([base, platform.python_version(), wheels, has_sqlite, bool(importlib.util.find_spec("ensurepip"))]))
"""


class Python(NamedTuple):
    path: str
    version: str
    wheels: str  # the same for two that take the same wheels
    has_sqlite: bool
    has_pip: bool


def described(path: str) -> Python | None:
    """None if it does not run."""
    try:
        done = subprocess.run([path, "-I", "-c", _PROBE], capture_output=True, input=b"", timeout=60)
        return Python(*json.loads(done.stdout))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def on_this_machine(root: Path) -> Iterator[Python]:
    """This one first. The others are looked for only if they are asked for."""
    yield from filter(None, [described(sys.executable)])
    listing = ["/bin/sh", "-c", '. "$0/scripts/python.sh"; list_pythons', str(root)]
    found = subprocess.run(listing, capture_output=True, input="", text=True, cwd="/").stdout.splitlines()
    yield from filter(None, map(described, dict.fromkeys(found)))
