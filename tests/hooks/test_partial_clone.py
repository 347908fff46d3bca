"""Reading the user's repository never reaches its remote."""

import os
import shutil

import pytest

from rig.hooks import HookSession
from rig.machine import commit, git


@pytest.mark.parametrize("knows_no_lazy_fetch", [True, False])
def test_no_hook_fetches_in_a_partial_clone(machine, monkeypatch, knows_no_lazy_fetch):
    source, clone, connections = machine.project, machine.folder / "partial", machine.folder / "connections"
    git(source, "config", "uploadpack.allowFilter", "true")
    lines = "".join(f"Line {number} of the notes.\n" for number in range(30))
    commit(source, {"notes.txt": lines})
    git(machine.folder, "clone", "-q", "--filter=blob:none", f"file://{source}", clone)
    with machine.memory(clone) as memory:
        memory.remember("The notes are numbered.", kind="lesson", files=["notes.txt"])
    git(source, "mv", "notes.txt", "moved.txt")
    for number in range(3):
        commit(source, {"moved.txt": f"{lines}And {number} more.\n"})
    git(clone, "pull", "-q")
    git(clone, "config", "protocol.file.allow", "always")
    git(clone, "config", "remote.origin.uploadpack", f"echo >>{connections}; git-upload-pack")
    if not knows_no_lazy_fetch:
        (old := machine.folder / "bin" / "git").parent.mkdir()
        old.write_text(f'#!/bin/sh\nunset GIT_NO_LAZY_FETCH\nexec {shutil.which("git")} "$@"\n')
        old.chmod(0o755)
        monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")

    session = HookSession(machine, folder=clone)
    assert "The notes are numbered." in session.start()["additionalContext"] + session.prompt("Are the notes numbered?")
    session.tool("Read", file_path="moved.txt")
    session.command("learn")
    with machine.memory(clone) as memory:
        assert memory.workspace.checkout.git("log", "-p") is None
    assert not connections.exists()
    assert not (machine.home / "problem").exists()
    git(clone, "log", "-p")
    assert connections.exists()
