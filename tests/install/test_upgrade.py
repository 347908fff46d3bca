"""Today's `afterword install` over each release, while a session that began on that release is still open."""

import json
import re
import subprocess
import sys

import pytest

from afterword import __version__
from rig.claude import ours
from rig.machine import ROOT
from rig.processes import children

RELEASES = {"0.1.0": "93c20a3", "0.2.0": "b0184cf"}
RULE, OLD, LATE = "Use pnpm, not npm.", "Invoice export runs on the exports queue.", "Refunds wait for the ledger."
LESSON = "ERR_QUOTA_7731 means that the sandbox account has expired."


@pytest.fixture(params=RELEASES)
def version(request):
    return request.param


@pytest.fixture
def released(machine, version):
    """The release's command."""
    folder, archive = machine.folder / "released", machine.folder / "released.tar"
    commit = RELEASES[version]
    if machine.run("git", "-c", "safe.directory=*", "archive", "-o", archive, commit, cwd=ROOT).returncode:
        pytest.skip(f"this checkout lacks the release's commit, {commit}")
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return [sys.executable, "-I", folder / "hooks" / "run.py", "cli"]


def test_an_upgrade_keeps_the_memory_and_an_open_session_gets_the_new_hooks(machine, host, released, version):
    def run(*command):
        done = machine.run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    del machine.env["AFTERWORD_CAPTURE_BACKGROUND"]  # a release refuses a setting that it does not know
    installed = machine.user_home / ".local/bin/afterword"
    run(*released, "install", "claude-code")
    assert version in run(installed, "--version")
    run(installed, "remember", OLD, "--file", "notes.txt")
    run(installed, "remember", "The port is 3000.", "--key", "port")
    run(installed, "rules", "add", RULE, "--yes")

    with host.terminal() as terminal:
        first, *_ = host.turn(terminal, "hello", ours("memory_set_state", key="release", body={"next": "2.4"}), "Hi.")
        assert OLD in first.text
        (server,) = children(terminal.pid, "mcp")

        assert "update the plugin" in run(*machine.command, "install")
        assert __version__ in run(installed, "--version")
        run(installed, "remember", LESSON, "--kind", "lesson")  # the store now has today's format

        (asked,) = host.turn(terminal, "why do I get ERR_QUOTA_7731", "Expired.")
        assert LESSON in asked.fresh_text
        assert children(terminal.pid, "mcp") == [server]
        assert "error" not in terminal.screen.lower()

    run(installed, "remember", LATE)
    run(installed, "remember", "The port is 4000.", "--key", "port")
    with host.terminal() as terminal:
        (briefed,) = host.turn(terminal, "hello again", "Hello.")
    expected = [RULE, OLD, LESSON, LATE, "The port is 4000."]
    assert [text for text in expected if text not in briefed.text] == []
    assert "The port is 3000." not in briefed.text
    findings = json.loads(run(installed, "doctor", "--json"))
    assert [found for found in findings if found["status"] not in ("ok", "skipped")] == []

    with machine.memory() as memory:
        assert memory.get_state("release").body == {"next": "2.4"}
        assert [(hit.text, hit.stale) for hit in memory.recall("invoice export")] == [(OLD, False)]
        memory.undo()
        assert memory.get("port").text == "The port is 3000."


@pytest.mark.parametrize("version", ["0.1.0"])
def test_what_the_release_imported_is_not_imported_again_even_if_it_was_purged(machine, released):
    lines = ["The contact is Dana Quokka at the brewery.", "No other team sees Zorblat.", "Monthly invoices"]
    (machine.project / "CLAUDE.md").write_text("# App\n## Billing\n### Vendor\n- " + "\n- ".join(lines))
    machine.run(*released, "import", "instructions")
    for command in (("recall", "Dana"), ("rules", "list")):
        id = re.search(r'"id": "(\w+)"', machine.run(*released, *command, "--json").stdout)[1]
        assert machine.run(*released, "forget", "--purge", id).returncode == 0
    with machine.memory() as memory:
        assert memory.import_from("instructions").added == {}
        assert [hit.text for hit in memory.list_records()] == ["Vendor: Monthly invoices"]
