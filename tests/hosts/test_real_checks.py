"""An approved rule's check, in each real host but Claude Code, which has its own test."""

import pytest

from afterword.setup.installer import installer
from rig import codex, copilot, gemini, oh_my_pi, opencode, rules
from rig.model import call

pytestmark = pytest.mark.slow
_RIGS = {
    "codex": (codex, codex.Codex),
    "copilot": (copilot, copilot.Copilot),
    "gemini": (gemini, gemini.Gemini),
    "oh-my-pi": (oh_my_pi, oh_my_pi.OhMyPi),
    "opencode": (opencode, opencode.OpenCode),
}


def steps(name, host):
    """The script steps that run a command, and that write `a.txt`."""
    if name == "codex":
        return codex.shell, codex.patch("a.txt")
    if name == "oh-my-pi":
        return lambda command: call("bash", command=command), call("write", path="a.txt", content="x = 1\n")
    return host.shell, host.write("a.txt")


@pytest.mark.parametrize("name", _RIGS)
def test_a_command_is_stopped_and_unfinished_work_is_named_once(name, machine, memory):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "1000"}
    rules.approve(memory, check={"command": r"ls -R\b", "breaks": "ls -R", "fine": "ls"})
    rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
    module, rig = _RIGS[name]
    host = rig(machine, module.fetch())
    if name == "codex":
        host.install()
    else:
        installer(name).install(machine.plugin, dry_run=False)
    shell, write = steps(name, host)
    try:
        with host.terminal(trust=True) if name == "codex" else host.terminal() as terminal:
            script = shell("ls -R"), write, "Written.", "I will not."
            _, stopped, _, reminded = host.turn(terminal, "look around", *script)
    finally:
        host.api.close()
    assert "Afterword stopped this call" in stopped.fresh_text
    assert "notes.txt" not in stopped.fresh_text
    assert "not finished yet" in reminded.fresh_text
    assert not (machine.home / "problem").exists(), (machine.home / "afterword.log").read_text()


@pytest.mark.parametrize("name", ["copilot", "oh-my-pi"])
def test_the_person_is_asked_when_the_agent_insists(name, machine, memory):
    rules.approve(memory, check={"command": r"touch\b", "breaks": "touch a", "fine": "ls"})
    module, rig = _RIGS[name]
    host = rig(machine, module.fetch())
    installer(name).install(machine.plugin, dry_run=False)
    shell, _ = steps(name, host)
    try:
        with host.terminal() as terminal:
            host.api.script(shell("touch made"), shell("touch made"), "It is made.")
            terminal.submit("make it")
            terminal.expect("the agent insists", 30)
            terminal.settle(0.5, timeout=3)
            assert not (machine.project / "made").exists()
            terminal.press("\r")
            terminal.expect("It is made.", 20)
    finally:
        host.api.close()
    assert (machine.project / "made").exists()
