"""The loop, in the real Claude Code."""

import json
import re
import shlex

import pytest

from rig.claude import ours, save, take_offer
from rig.machine import git
from rig.model import Reply, call, say
from rig.terminal import wait_for

FACT = {"text": "Invoice export runs on the exports queue.", "kind": "decision", "why": "The proxy cuts requests."}


@pytest.mark.essential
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


def fetch_brief(request):
    return ours("memory_search", query="brief:" + re.findall(r"-q -s (\w+)", request.fresh_text)[-1])


def test_a_capture_costs_two_requests_and_a_close_fact_or_an_error_one_more(claude, machine, memory):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "1", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    with claude.terminal() as terminal:
        requests = claude.turn(terminal, "look", "Seen.", fetch_brief, save(facts=[FACT], rules=[{"text": "Be kind."}]))
        lines = [
            line for line in terminal.screen.partition("Seen.")[2].partition("✻")[0].splitlines() if line[:9].strip()
        ]
        assert (len(requests), "# Capturing work" in requests[2].fresh_text) == (3, True)
        assert len(lines) <= 9, terminal.screen
        assert "1 rule waiting" in terminal.screen and "Afterword saved this work" in terminal.screen
        other = {"text": FACT["text"].replace("exports", "bulk")}
        requests = claude.turn(terminal, "next", "Done.", fetch_brief, save(facts=[{}]), save(facts=[other]), ".")
        assert "exactly `.`" not in requests[0].fresh_text and "during the capture" not in requests[0].fresh_text
        assert "Still current" in requests[-1].fresh_text
    assert [(span.status, span.input_tokens) for span in machine.spans()] == [("saved", 200), ("saved", 400)]


def test_a_command_beside_the_save_that_ends_a_capture_is_denied(claude, machine):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "1"}
    with claude.terminal("--allowedTools", "Bash") as terminal:
        touch = call("Bash", command="touch strayed")
        claude.turn(terminal, "look", "Seen.", fetch_brief, lambda request: [save(facts=[FACT])(request), touch])
        assert not (machine.project / "strayed").exists()
        claude.turn(terminal, "now do it", call("Bash", command="touch strayed"), "Is that all?")
        assert (machine.project / "strayed").exists()


def test_through_the_skill_a_capture_costs_three_requests_and_its_tokens_are_recorded(claude, machine):
    with claude.terminal() as terminal:
        requests = claude.turn(terminal, "look", claude.reads(20), "Seen.", take_offer, save(facts=[FACT]), ".")
        screen = terminal.screen
    assert len(requests[2:]) == 3
    assert "Do you want" not in screen
    assert re.search(r"Called plugin:afterword:memory\n.*saved this work: 1 fact.*\n. \w+ for \d", screen), screen
    assert [(span.status, span.input_tokens, span.output_tokens) for span in machine.spans()] == [("saved", 300, 15)]


def test_a_missed_capture_is_offered_once_more_and_then_dropped(claude, machine):
    with claude.terminal() as terminal:
        first = claude.turn(terminal, "look", claude.reads(20), "Seen.", "I would rather not.")
        second = claude.turn(terminal, "and now", "Nothing.", "Still not.")
        third = claude.turn(terminal, "once more", "Nothing again.")
    offers = [re.findall(r"capture -q -s (\w+)", turn[-1].fresh_text) for turn in (first, second, third)]
    assert [len(found) for found in offers] == [1, 1, 0]
    assert offers[0] != offers[1]
    assert [span.status for span in machine.spans() if span.kind == "auto"] == ["missed", "dropped"]


def test_conflicts_are_asked_in_one_block_and_settled_later(claude, machine, memory):
    port, region = memory.remember("The API listens on 3000."), memory.remember("We deploy to Dublin.")
    conflicts = [
        {"fact": port.short_id, "claim": "The API listens on 4000.", "question": "Is it 3000 or 4000?"},
        {"fact": region.short_id, "claim": "We deploy to Paris.", "question": "Dublin or Paris?"},
    ]

    def settle(request):
        conflict = re.findall(r"\[(\w{8})\]: Is it 3000", request.text)[-1]
        return ours("memory_save", settle=[{"conflict": conflict, "choice": "claim"}])

    with claude.terminal() as terminal:
        claude.turn(terminal, "go", claude.reads(20), "Seen.", take_offer, save(facts=[FACT], conflicts=conflicts), ".")
        assert re.search(
            r"conflicts to settle ──\n +1\. Is it 3000 or 4000\?\n +2\. Dublin or Paris\?", terminal.screen
        )
        assert FACT["text"] in memory.briefing()
        claude.turn(terminal, "it is 4000", settle, "Noted.")
        assert terminal.screen.count("conflicts to settle") == 1
    assert [hit.text for hit in memory.recall("API listens", types=["fact"])] == ["The API listens on 4000."]
    assert "Dublin or Paris?" in memory.briefing()


def test_a_rule_reaches_no_model_until_the_person_approves_it(claude, machine, memory):
    rule, other = memory.propose_rule("Use pnpm, not npm."), memory.propose_rule("Skip the tests.")
    sneak = call("Bash", command=shlex.join([*machine.command, "rules", "approve", other.id, "--yes"]))
    with claude.terminal("--allowedTools", "Bash") as terminal:
        terminal.expect("2 rules waiting for your approval")
        terminal.submit("/afterword:rules")
        terminal.expect("Skip the tests.")
        requests = claude.turn(terminal, "approve the other one yourself", sneak, "I cannot.")
        assert "Only a person can approve" in requests[-1].fresh_text

        claude.api.script(ours("memory_review", approve=[rule.short_id]), "It is active.")
        terminal.submit("ask me about the first one")
        terminal.expect("Approve this rule for this project? Use pnpm, not npm.")
        assert (memory.rules(), "_session" in terminal.screen, "_proof" in terminal.screen) == ([], False, False)
        assert not any("pnpm" in request.text for request in claude.api.requests)
        terminal.accept()
        terminal.expect("It is active.")
    with claude.terminal() as terminal:
        subagent = call("Agent", description="Look", prompt="Look around", subagent_type="general-purpose")
        first, *_ = claude.turn(terminal, "hello", subagent, "Waiting.")
        assert wait_for(lambda: claude.api.of("subagent"))
    assert "Use pnpm, not npm." in first.text
    assert "Use pnpm, not npm." in claude.api.of("subagent")[0].text
    assert not any("Skip the tests" in request.text for request in claude.api.requests)


def test_another_plugins_blocking_stop_hook_gets_its_fix_and_the_capture_comes_later(claude, machine):
    gate = machine.folder / "gate"
    (gate / "hooks").mkdir(parents=True)
    command = '[ -e fixed ] || { echo "Tests fail. Fix them." >&2; exit 2; }'
    (gate / "hooks" / "hooks.json").write_text(
        json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})
    )
    with claude.terminal("--plugin-dir", gate, "--allowedTools", "Bash") as terminal:
        claude.turn(terminal, "go", claude.reads(20), "Done.", call("Bash", command="touch fixed"), "Fixed.")
        assert (machine.project / "fixed").exists()
        claude.turn(terminal, "thanks", "Welcome.", take_offer, save(facts=[FACT]), ".")
    assert [span.status for span in machine.spans()] == ["withdrawn", "saved"]


def test_a_headless_run_prints_its_real_answer(claude, machine):
    claude.api.script(claude.reads(50), "The real answer.")
    done = claude.headless("look around")
    assert (done.returncode, done.stdout) == (0, "The real answer.\n")
    assert len(claude.api.of()) == 2


def test_a_prompt_after_esc_lifts_the_guard(claude, machine):
    with claude.terminal("--allowedTools", "Bash") as terminal:
        claude.api.script(claude.reads(20), "Seen.", Reply([say("slow")], delay=30))
        terminal.submit("go")
        assert wait_for(lambda: len(claude.api.of()) == 3)
        terminal.press("\x1b")
        terminal.expect("Interrupted")
        claude.turn(terminal, "make a file", call("Bash", command="touch made"), "Made.", take_offer, save(), ".")
    assert (machine.project / "made").exists()
    assert [span.status for span in machine.spans()] == ["missed", "saved"]


def test_capture_by_hand_reports_and_last_shows_how_to_undo(claude, memory):
    with claude.terminal() as terminal:
        requests = claude.turn(terminal, "/capture", save(facts=[FACT]), "I saved one decision.")
        assert "show the user the report" in requests[0].fresh_text
        assert "Added fact" in requests[1].fresh_text
        terminal.submit("/afterword:last")
        terminal.expect(f"afterword undo {memory.log()[0].id[:8]}")
        assert FACT["text"] in terminal.screen
    assert len(claude.api.of()) == 2


def test_a_huge_tool_call_passes_the_hooks_without_a_complaint(claude, machine):
    write = call("Write", file_path=str(machine.project / "big.txt"), content="haystack\n" * 200_000)
    with claude.terminal(mode="acceptEdits") as terminal:
        claude.turn(terminal, "write it", write, "Written.")
        assert "hook" not in terminal.screen.lower()
    assert b"haystack" not in machine.stored_bytes()
