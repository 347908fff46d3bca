"""The loop, in the real Claude Code."""

from rig.claude import save, take_offer
from rig.machine import git
from rig.model import call

FACT = {"text": "Invoice export runs on the exports queue.", "kind": "decision", "why": "The proxy cuts requests."}


def test_work_is_captured_quietly_and_the_next_session_knows_it(claude, machine):
    (machine.project / "build").mkdir()
    with claude.terminal() as terminal:
        requests = claude.turn(
            terminal,
            "look around",
            claude.reads(20),
            "The answer is 8123.",
            take_offer,
            call("Bash", command="rmdir build"),
            save(summary="Moved export to a worker.", facts=[FACT], forward=["Delete build/"]),
            ".",
        )
        screen = terminal.screen
    print(screen)
    assert len(requests) == 6
    assert "# Capturing work" in requests[3].fresh_text
    assert "this turn only records" in requests[4].fresh_text
    assert (machine.project / "build").exists()
    assert screen.count("run /afterword:capture -q -s ") == 1
    assert "Capturing work" not in screen
    assert "● ." not in screen
    assert git(machine.project, "status", "--porcelain") == ""

    with claude.terminal() as terminal:
        (first,) = claude.turn(terminal, "hello again", "Hello.")
    assert FACT["text"] in first.text
    assert "Next: Delete build/" in first.text
