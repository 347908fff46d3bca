"""An approved rule's check, in the real Claude Code."""

from rig import rules
from rig.claude import save, take_offer
from rig.model import call
from rig.terminal import wait_for

SAID = "use pnpm, not npm"


def bash(command):
    return call("Bash", command=command)


def test_said_once_and_approved_it_stops_npm_in_the_next_session(claude, machine, memory):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "6"}
    ran = rules.fake_package_managers(machine)
    with claude.terminal() as terminal:
        preference = {"quote": SAID, "text": rules.PNPM, "check": rules.NO_NPM}
        claude.turn(terminal, SAID, claude.reads(6), "Understood.", take_offer, save(preferences=[preference]), ".")
        terminal.submit("/afterword:rules list")
        terminal.expect("pnpm install")
        terminal.submit("/afterword:rules approve all")
        terminal.expect("Approved the rule")

    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "1000"}
    with claude.terminal("--allowedTools", "Bash", mode="acceptEdits") as terminal:
        _, stopped, _ = claude.turn(terminal, "install it", bash("npm install"), bash("pnpm install"), "Installed.")
        assert rules.PNPM in stopped.fresh_text
        assert SAID in stopped.fresh_text
        assert ran() == ["pnpm"]

        claude.api.script(bash("npm install"), "It ran.")
        terminal.submit("try again")
        terminal.expect("the agent insists")
        assert ran() == ["pnpm"]
        terminal.accept()
        assert wait_for(lambda: ran() == ["npm", "pnpm"])
        terminal.expect("It ran.")
        claude.await_idle(terminal)

        rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
        write = call("Write", file_path=str(machine.project / "a.txt"), content="x")
        reminded = claude.turn(terminal, "write it", write, "Written.", "I will not.")[-1]
        assert "not finished yet" in reminded.fresh_text


def test_a_headless_run_and_its_subagent_are_held(claude, machine, memory):
    ran = rules.fake_package_managers(machine)
    rules.approve(memory)
    claude.api.script(bash("npm install"), bash("pnpm install"), "Installed.", kind="subagent")
    delegate = call("Agent", description="Install", prompt="install it", run_in_background=False)
    claude.api.script(bash("npm install"), bash("npm install"), delegate, "Done.")
    claude.headless("install it", "--allowedTools", "Bash,Agent")
    assert rules.PNPM in claude.api.of("subagent")[1].fresh_text
    assert ran() == ["pnpm"]
