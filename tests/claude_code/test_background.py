"""Both ways to run a capture, and the mod's line above the prompt, in the real Claude Code."""

import time

import pytest

from rig.claude import save, take_offer, without_mods
from rig.model import Reply, call, say
from rig.terminal import wait_for

FACT = {"text": "Invoice export runs on the exports queue.", "kind": "decision"}
SAVED = "saved this work: 1 fact"


@pytest.fixture(autouse=True)
def eager(claude, machine):
    del machine.env["AFTERWORD_CAPTURE_BACKGROUND"]
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "1"}


@pytest.mark.parametrize("way", ["fork", "turned off", "no mods"])
def test_either_way_a_refused_plan_is_mended_and_the_next_session_knows_it(claude, machine, way):
    plans = [save(facts=7), save(facts=[FACT], summary="Moved the export.")]
    if way == "turned off":
        machine.env["AFTERWORD_CAPTURE_BACKGROUND"] = "false"
    elif way == "no mods":
        claude.binary = without_mods()
    claude.api.script(*plans, kind="fork")
    with claude.terminal() as terminal:
        claude.turn(terminal, "look", "Seen.", *([] if way == "fork" else [take_offer, *plans, "."]))
        terminal.expect(SAVED)
    assert [(span.kind, span.status) for span in machine.spans()] == [
        ("background" if way == "fork" else "auto", "saved")
    ]
    assert len(claude.api.of("fork")) == (2 if way == "fork" else 0)
    machine.env["AFTERWORD_CAPTURE_THRESHOLD"] = "20"
    with claude.terminal() as terminal:
        (first,) = claude.turn(terminal, "hello again", "Hello.")
    assert FACT["text"] in first.text


@pytest.mark.essential
def test_a_fork_is_one_request_with_the_sessions_prefix_and_holds_nobody_up(claude, machine):
    answered = []

    def when_the_next_turn_is_over(request):
        wait_for(lambda: answered)
        return Reply([call("Bash", command="touch strayed"), save(facts=[FACT])(request)], cached_tokens=30_000)

    claude.api.script(when_the_next_turn_is_over, kind="fork")
    with claude.terminal("--allowedTools", "Bash") as terminal:
        (first,) = claude.turn(terminal, "look", "Seen it all.")
        assert wait_for(lambda: claude.api.of("fork")), terminal.screen
        answered += claude.turn(terminal, "meanwhile", "Done.")
        terminal.expect(f"{SAVED}. It took 30,105 tokens, 30,000 of them cached.")
        (last,) = claude.turn(terminal, "afterwards", "Done.")
    (fork,) = claude.api.of("fork")
    assert fork.continues(first)
    assert "Seen it all." in fork.text
    assert "Capturing work" not in last.text and SAVED not in last.text
    assert not (machine.project / "strayed").exists()


def test_a_fork_that_fails_leaves_the_work_to_the_quiet_turn(claude, machine):
    claude.api.script(Reply(status=400), kind="fork")
    with claude.terminal() as terminal:
        claude.turn(terminal, "look", "Seen.")
        terminal.expect("could not save this work in the background")
        claude.turn(terminal, "next", "Done.", take_offer, save(facts=[FACT]), ".")
    assert [(span.kind, span.status) for span in machine.spans()] == [("background", "missed"), ("auto", "saved")]


def test_the_last_thing_said_is_captured_when_the_person_goes_idle(claude, machine):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "20", "AFTERWORD_CAPTURE_IDLE_SECONDS": "1"}
    claude.api.script(save(facts=[FACT]), kind="fork")
    with claude.terminal() as terminal:
        claude.turn(terminal, "This is wrong, rip the cache out", Reply([say("Done.")], cached_tokens=9000))
        terminal.expect(SAVED)
    assert [(span.kind, span.status) for span in machine.spans()] == [("idle", "saved")]


def test_one_key_answers_unless_the_agent_has_asked_something(claude, machine, memory):
    def status():
        return memory.workspace.db.value("SELECT status FROM records WHERE type = 'rule' ORDER BY seq DESC")

    claude.api.script(save(rules=[{"text": "Never push on a Friday."}]), kind="fork")
    with claude.terminal() as terminal:
        claude.turn(terminal, "look", "Seen.")
        terminal.expect("7: approve")
        for key in "7 things":  # a prompt may begin with the digit
            terminal.press(key)
            time.sleep(0.1)
        terminal.expect("❯ 7 things")
        assert status() == "pending"
        terminal.press("\x15")
        assert wait_for(lambda: "7 things" not in terminal.screen)
        terminal.press("7")
        terminal.expect("0: undo")
        assert status() != "pending"
        terminal.press("0")
        terminal.expect("7: approve")
        terminal.submit("/afterword:rules")
        assert wait_for(lambda: "7: approve" not in terminal.screen)
        assert "blocked by hook" not in terminal.settle(0.5)
        assert len(claude.api.of()) == 1

        (request,) = claude.turn(terminal, "go on", "How many workers do you want?")
        assert "Never push on a Friday." not in request.text
        terminal.expect("[ approve ]")
        claude.turn(terminal, "7", "Seven it is.")
    assert memory.review(approve=["all"])[0]  # it still waited
