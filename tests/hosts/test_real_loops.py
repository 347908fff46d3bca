"""The whole loop in the real Gemini CLI, OpenCode and Copilot CLI. A start is slow, so one session does it all."""

import re

import pytest

from afterword.setup.installer import installer
from rig import copilot, gemini, opencode
from rig.claude import Claude
from rig.machine import git
from rig.model import Reply, say
from rig.terminal import wait_for

pytestmark = pytest.mark.slow

FACT = "Invoice export runs on the exports queue."
RULE = "Use pnpm, not npm."
_RIGS = {
    "gemini": (gemini, gemini.Gemini),
    "opencode": (opencode, opencode.OpenCode),
    "copilot": (copilot, copilot.Copilot),
}


@pytest.fixture
def start(machine):
    """Sets a host up as a person would, and at the end checks that nothing of ours failed or was left running."""
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "12", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    started = []

    def start(name):
        module, rig = _RIGS[name]
        started.append(rig(machine, module.fetch()))
        installer(name).install(machine.plugin, dry_run=False)
        return started[-1]

    yield start
    for host in started:
        host.api.close()
    assert not (machine.home / "problem").exists(), (machine.home / "afterword.log").read_text()
    assert wait_for(lambda: not machine.processes(), 20)


def save(host, **plan):
    """A script step: save a plan for the span in the latest brief."""
    return lambda request: host.ours(
        "memory_save", span=re.findall(r"Pass `\W+span\W+(\w{8})", request.text)[-1], **plan
    )


def work(host, names="abcd"):
    """Plain text, because OpenCode downloads a grammar to colour source code."""
    return [host.write(f"{name}.txt") for name in names]


@pytest.mark.parametrize("name", _RIGS)
def test_a_session_from_its_briefing_to_its_trace(name, start, machine, memory):
    host = start(name)
    memory.remember("Deploys go through Argo.")
    with host.terminal() as terminal:
        # A capture that the model lets pass. Its prompt stays off the screen.
        requests = host.turn(terminal, "add the modules", work(host), "They are added.", ".")
        assert "Deploys go through Argo." in requests[0].text
        assert "# Capturing work" in requests[-1].fresh_text
        assert "Capturing work" not in terminal.screen

        # Recall on a prompt, a failure and a file. Then the retry, under the guard.
        memory.remember("ERR_QUOTA_7731 means that the sandbox account has expired.")
        memory.remember("ERR_LOCK_4410 clears once the stale worker is stopped.", kind="lesson")
        (machine.project / "ledger.txt").write_text("x = 1\n")
        memory.remember("Amounts here are in cents.", kind="lesson", files=["ledger.txt"])
        prompted, failed, edited, _, denied, _ = host.turn(
            terminal,
            "why ERR_QUOTA_7731 from the sandbox account",
            host.shell("ls ERR_LOCK_4410"),
            host.edit("ledger.txt", "x = 1", "x = 2"),
            "It expired.",
            host.write("forbidden.txt"),
            save(host, facts=[{"text": FACT}], rules=[{"text": RULE}]),
            ".",
        )
        assert "sandbox account has expired" in prompted.fresh_text
        assert "stale worker" in failed.fresh_text
        assert "in cents" in edited.fresh_text
        assert "this turn only records" in denied.fresh_text
        terminal.expect("1 rule waiting for your approval")
        missed, saved = machine.spans()
        assert (missed.status, saved.status) == ("missed", "saved")
        assert saved.input_tokens == 300

        # Only the person approves, and the model sees nothing of it.
        (rule,) = machine.json("rules", "list", "--status", "pending")
        refused = host.turn(terminal, "approve it", host.ours("memory_review", approve=[rule["id"]]), "I cannot.")[-1]
        assert "Only a person" in refused.fresh_text
        assert memory.get(rule["id"]).status == "pending"
        terminal.submit("/afterword:rules approve all")
        terminal.expect("Approved the rule")
        long_reply = Reply([say("It would save one fact.")], input_tokens=90_000)  # so that a summary is shorter
        script = host.write("forbidden.txt"), save(host, facts=[{"text": "Previews write."}]), long_reply
        asked, denied, previewed = host.turn(terminal, "/afterword:preview now", *script)
        assert "Approved the rule" not in asked.text
        assert "a preview changes nothing" in denied.fresh_text
        assert "would" in previewed.fresh_text.lower()

        if hasattr(host, "delegate"):
            delegated = host.turn(terminal, "ask a helper", host.delegate("Find the port"), "8123", "It is 8123.")[1]
            assert RULE in delegated.text
            assert "Deploys go through Argo." not in delegated.text

        host.compact(terminal)
        rebuilt = host.turn(terminal, "rename the login button", work(host, "efgh"), "Shall I go on?")[0]
        assert re.search(rf"Rules that the user approved\W+n- {RULE}", rebuilt.text)

    assert wait_for(lambda: [hit for hit in memory.recall("login button") if hit.record.kind == "session_trace"])
    assert not [hit for hit in memory.recall("Previews write") if hit.record.text == "Previews write."]
    assert "forbidden.txt" not in git(machine.project, "status", "--porcelain")

    # A script is briefed, and its answer is not replaced by a capture's.
    host.api.script([host.ours("memory_search", query="invoice export"), *work(host, "ijkl")], "The exports queue.")
    before = len(host.api.of())
    assert host.headless("which queue").stdout.strip() == "The exports queue."
    briefed, searched = host.api.of()[before:]
    assert FACT in briefed.text
    assert FACT in searched.fresh_text


def test_a_fact_captured_in_gemini_cli_is_in_opencodes_and_claude_codes_next_briefing(start, machine):
    first = start("gemini")
    with first.terminal() as terminal:
        first.turn(terminal, "move the export", work(first), "Moved.", save(first, facts=[{"text": FACT}]), ".")

    second = start("opencode")
    second.headless("hello")
    assert FACT in str(second.api.of()[0].body["system"])

    third = Claude(machine)
    third.headless("hello")
    third.api.close()
    assert FACT in third.api.of()[0].text
