"""`refresh` follows git and the disk, and once it has, reading writes nothing."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from afterword.refresh import refresh
from rig.hooks import HookSession
from rig.machine import commit
from rig.story import Story, merge


def test_reading_leaves_the_store_unchanged_once_refreshed(machine, memory):
    story = Story(machine, memory)
    for name in ("merged", "open"):
        story.begin(name)
        commit(story.root, {f"{name}.txt": "Some work.\n"})
        story.save(facts=[{"text": f"The {name} branch adds a file."}])
        story.git("switch", "-q", "main")
    memory.trust_shared()
    (story.root / ".afterword").mkdir()
    commit(story.root, {".afterword/port.md": "The port is 4000.\n"})
    merge(story, "merge", "merged")

    with closing(sqlite3.connect(memory.workspace.home.database)) as watcher:

        def data_version():
            return watcher.execute("PRAGMA data_version").fetchone()

        before = data_version()
        for occasion in ("open", "briefing", "search"):
            refresh(memory.workspace, occasion)
        refreshed = data_version()
        assert refreshed != before
        with machine.memory() as reader:
            assert "port is 4000" in reader.briefing()
            assert [hit.branch for hit in reader.recall("merged branch adds", limit=1)] == [None]
            reader.relevant("How are options parsed?")
            reader.list_records()
            reader.get("parser")
            reader.history("parser")
            reader.log()
            reader.branches()
            reader.shared()
        assert data_version() == refreshed


@pytest.mark.parametrize("occasion", ["search", "list", "write", "briefing", "start"])
def test_a_plain_project_is_refreshed_without_running_git(memory, monkeypatch, occasion):
    memory.remember("The port is 4000.")
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: pytest.fail(f"It ran {arguments}"))
    assert refresh(memory.workspace, occasion)[0] == ""


def test_a_moved_folder_without_git_keeps_its_opt_out(machine):
    (before := machine.folder / "diary").mkdir()
    (before / "monday.txt").write_text("Rain.\n")
    assert machine.afterword("config", "set", "capture.enabled", "false", "--here", cwd=before).returncode == 0
    before.rename(after := machine.folder / "journal")
    HookSession(machine, folder=after).start()
    with machine.memory(after) as memory:
        assert memory.workspace.settings.capture.enabled is False


def test_another_folder_with_the_same_inode_has_its_own_settings(machine):
    (before := machine.folder / "diary").mkdir()
    (before / "monday.txt").write_text("Rain.\n")
    assert machine.afterword("config", "set", "capture.enabled", "false", "--here", cwd=before).returncode == 0
    before.rename(after := machine.folder / "shop")
    (after / "monday.txt").rename(after / "prices.txt")
    with machine.memory(after) as memory:
        assert memory.workspace.settings.capture.enabled is True
