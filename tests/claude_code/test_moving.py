"""`/cd` and subagents, in the real Claude Code."""

import json

from rig import rules
from rig.claude import ours
from rig.machine import make_repository
from rig.model import call

PAGES = "The orders endpoint pages with an opaque cursor."
PORT = "The port is fixed by the firewall."


def test_after_cd_the_other_repositorys_memory_applies_and_reaches_a_subagent(claude, machine):
    api = make_repository(machine.folder / "api")
    settings = json.loads((claude.config / ".claude.json").read_text())
    settings["projects"][str(api)] = {"hasTrustDialogAccepted": True}
    (claude.config / ".claude.json").write_text(json.dumps(settings))
    with machine.memory(api) as memory, claude.terminal("--allowedTools", "Agent,Read") as terminal:
        rules.approve(memory)
        claude.turn(terminal, "hello", "Hello.")
        terminal.submit(f"/cd {api}")
        terminal.expect("Moved to")
        steps = call("Bash", command="npm install"), ours("memory_remember", text="The API is in Go."), "Done."
        first, denied, _ = claude.turn(terminal, "set it up", *steps)
        assert rules.PNPM in first.fresh_text and rules.PNPM in denied.fresh_text
        assert [hit.text for hit in memory.list_records()] == ["The API is in Go."]

        memory.remember(PAGES, kind="decision", files=["notes.txt"])
        rules.approve(memory, "Wrap notes at 80.", None, paths=["*.txt"])
        memory.remember(PORT, kind="decision", files=["notes.txt"])
        claude.api.script(call("Read", file_path=str(api / "notes.txt")), "Seen.", kind="subagent")
        delegate = call("Agent", description="Look", prompt="Check how the orders endpoint pages with its cursor")
        claude.turn(terminal, "go", delegate, "Waiting.", "Done.")
    started, has_read = claude.api.of("subagent")
    assert PAGES in started.text and PORT in has_read.fresh_text
    assert [has_read.text.count(text) for text in (PAGES, "Wrap notes")] == [1, 1]
    assert not any(text in claude.api.of()[-1].text for text in (PAGES, PORT))
