import signal
import subprocess

import pytest

from afterword.store import records
from rig.terminal import wait_for


def test_import_lists_previews_imports_and_says_how_to_undo(machine, memory, sources):
    path = sources.claude_mem(["A quokka."], bad=True)
    assert machine.json("import") == [{"source": "claude-mem", "path": str(path)}]
    assert machine.afterword("import", "claude-mem", "--dry-run").stdout.startswith("Would import 1 fact from")
    done = machine.afterword("import", "claude-mem")
    assert f"Skipped {path}, observations, id 1: it has no text" in done.stderr
    assert len(memory.recall("quokka")) == 1
    machine.afterword(*done.stdout.split("afterword ")[-1].split())
    assert memory.recall("quokka") == []


def test_export_goes_to_a_private_file_or_a_pipe(machine, memory):
    memory.remember("Привет 🚀")
    assert machine.afterword("export", "-o", file := machine.folder / "out.jsonl").returncode == 0
    printed = machine.afterword("export", PYTHONIOENCODING="cp1252").stdout
    assert (file.read_text(encoding="utf-8"), file.stat().st_mode & 0o077) == (printed, 0)
    machine.home = machine.folder / "new"
    assert machine.afterword("import", "jsonl", "/dev/stdin", input=printed, AFTERWORD_HOME=str(machine.home)).stdout
    with machine.memory() as new:
        assert new.recall("привет")[0].text == "Привет 🚀"


@pytest.mark.slow
def test_saves_go_on_during_an_import_and_a_killed_one_is_finished_by_the_next(machine, memory, bring, sources):
    sources.transcripts([f"Turn {number}." for number in range(6000)])

    def count():
        return records.count(memory.workspace.db, memory.workspace.project, "episode")

    with subprocess.Popen([*machine.command, "import", "transcripts"], env=machine.env, cwd=machine.project) as running:
        assert wait_for(count, 60)
        memory.remember("Saved meanwhile.")
        running.send_signal(signal.SIGKILL)
    left = 6000 - count()
    assert bring("transcripts").added.total() == left > 0
    assert count() == 6000
