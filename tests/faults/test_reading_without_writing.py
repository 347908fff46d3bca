"""On a full or read-only disk, every command that only reads still works."""

import shutil
import sys

import pytest

from rig.embedding import use_model
from rig.machine import ROOT, make_repository

pytestmark = [
    pytest.mark.usefixtures("small_disk"),
    pytest.mark.parametrize(
        "breaking", ['cat /dev/zero >"$0/filler"; true', 'mount -o remount,bind,ro "$0"'], ids=["full", "read-only"]
    ),
]
FACT, OWN = "The port is 3000.", "I like tabs."
KILLED = f"import os, afterword; m = afterword.Memory.open(); m.remember({FACT!r}, key='port'); os._exit(0)"


def said(machine, *command, **options):
    done = machine.afterword(*command, **options)
    assert (done.returncode, done.stderr.count("Traceback")) == (0, 0), (command, done.stderr)
    return done.stdout


def shell(machine, script):
    assert machine.run("sh", "-c", script, machine.home).returncode == 0


@pytest.mark.parametrize("left", ["no WAL", "a WAL", "a WAL and its index"])
def test_reading_works_and_writing_is_refused(machine, breaking, left):
    said(machine, "remember", OWN, "--scope", "user")
    assert machine.run(sys.executable, "-c", KILLED, PYTHONPATH=str(ROOT / "runtime")).returncode == 0
    if left == "no WAL":
        said(machine, "list")
    shell(machine, 'test ! -e "$0/memory.db-wal"' if left == "no WAL" else 'test -s "$0/memory.db-wal"')
    if left == "a WAL":
        shell(machine, 'rm "$0/memory.db-shm"')
    shell(machine, breaking)
    for command in ("list", "recall port", "export", "brief", "show port", "history port"):
        assert FACT in said(machine, *command.split())
    for command in ("log", "status", "rules list", "branches", "projects list"):
        said(machine, *command.split())
    unknown = make_repository(machine.folder / "unknown")
    for command in ("list", "recall tabs", "export"):
        assert OWN in said(machine, *command.split(), cwd=unknown)
    for folder in (machine.project, unknown):
        refused = machine.afterword("remember", "The port is 4000. " * 1000, cwd=folder)
        assert refused.returncode == 1 and ("full" in refused.stderr or "read-only" in refused.stderr.lower())


def test_a_store_of_an_earlier_format_is_read_as_it_is(machine, breaking):
    shutil.copy(ROOT / "tests/formats/2.db", machine.folder)
    shell(machine, 'cp "$0/../2.db" "$0/memory.db"')
    shell(machine, breaking)
    assert '"line": "record"' in said(machine, "export", "--all")


def test_recall_works_with_an_embedding_model(machine, breaking):
    use_model(machine)
    said(machine, "remember", FACT)
    said(machine, "reindex")
    said(machine, "remember", OWN)
    shell(machine, breaking)
    assert FACT in said(machine, "recall", "port")
