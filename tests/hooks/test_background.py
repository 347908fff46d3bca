"""The capture in a fork, and the line above the prompt, with the mod's part played by the test."""

import json

import pytest

from afterword.browse import figures
from rig.hooks import HookSession
from rig.machine import git

FACT = {"text": "Invoice export runs on the exports queue."}
TURN = {"input_tokens": 5000, "cache_read_input_tokens": 900_000, "output_tokens": 1000}  # costs 100,000
FORK = {"input_tokens": 2000, "cache_read_input_tokens": 40_000, "output_tokens": 400}  # costs 8,000


@pytest.fixture
def session(machine, clock, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CAPTURE_THRESHOLD", "4")
    monkeypatch.setenv("AFTERWORD_CAPTURE_MIN_GAP_SECONDS", "0")
    started = HookSession(machine)
    started.start()
    return started


def turn(session, calls=2, usage=TURN, **fields):
    """Play a turn that must not become a quiet one, and return the mod's orders."""
    session.prompt("Move the export to a worker")
    session.work(calls)
    assert not session.stop(afterword_can_fork=True)
    return session.relay("turn_over", usage=usage, **fields)


def answer(session, orders, **plan):
    return session.answer_fork(orders["fork"]["ticket"], plan, usage=FORK)


def spans(machine):
    return [(span.kind, span.status) for span in machine.spans()]


def test_a_fork_saves_and_says_what_it_kept_and_cost(session, machine, memory):
    orders = turn(session)
    assert session.may("Bash") == "pass"
    line = answer(session, orders, facts=[FACT], summary="Moved it.")["line"]
    assert "1 fact, where the work stands. It took 42,400 tokens, 40,000 of them cached." in line
    assert memory.recall("invoice export")
    spent = figures.background(memory.workspace, memory.workspace.scopes, ["2020-01-01"])
    assert spent == {"captures": 1, "percent": 8, "budget_percent": 10}
    assert "8%" in machine.afterword("status").stdout
    assert "line" not in answer(session, orders, facts=[{"text": "It came twice."}])
    assert spans(machine) == [("background", "saved")]


def test_work_that_arrives_meanwhile_is_captured_once_and_later(session, machine):
    first = turn(session)
    assert "fork" not in turn(session)
    answer(session, first)
    answer(session, turn(session, calls=0))
    assert "fork" not in turn(session, calls=0)
    assert [span.upto for span in machine.spans()] == [4, 10]


def test_a_refused_plan_gets_one_more_try(session, machine):
    again = answer(session, turn(session), facts=7)
    assert "facts" in again["fork"]["prompt"]
    assert "1 fact" in answer(session, again, facts=[FACT])["line"]
    assert machine.spans()[0].cached_tokens == 80_000


def test_a_list_that_comes_as_json_text_takes_no_second_try(session):
    assert "1 fact" in answer(session, turn(session), facts=json.dumps([FACT]))["line"]


@pytest.mark.parametrize("failure", ["refused twice", "no call", "an error", "no answer", "never fetched"])
def test_a_fork_that_fails_is_followed_by_one_quiet_turn(session, machine, memory, clock, failure):
    session.work(4)
    session.stop(afterword_can_fork=True)
    orders = {} if failure == "never fetched" else session.relay("turn_over")
    if failure == "refused twice":
        assert "refused twice" in answer(session, answer(session, orders, facts=7), facts=7)["line"]
    elif failure == "no call":
        again = session.relay("forked", ticket=orders["fork"]["ticket"], content=[{"type": "text", "text": "."}])
        assert "fork" not in session.relay("forked", ticket=again["fork"]["ticket"])
    elif failure == "an error":
        assert "overloaded" in session.relay("forked", ticket=orders["fork"]["ticket"], failure="overloaded")["line"]
    else:
        clock.advance(31 if failure == "never fetched" else 301)
    assert session.stop(afterword_can_fork=True)
    if orders:
        answer(session, orders, facts=[FACT])
    assert not memory.recall("invoice export")
    assert not session.stop(".", continued=True, afterword_can_fork=True)
    assert spans(machine) == [("background", "missed"), ("auto", "dropped")]


@pytest.mark.parametrize("meanwhile", ["pause", "save", "capture", "exit", "branch", "off"])
def test_a_fork_that_is_overtaken_saves_nothing(session, machine, memory, meanwhile):
    orders = turn(session)
    if meanwhile == "exit":
        session.send("SessionEnd", reason="other")
    elif meanwhile == "branch":
        git(machine.project, "checkout", "-qb", "elsewhere")
    elif meanwhile == "off":
        assert machine.afterword("off").returncode == 0
    else:
        session.command(meanwhile)
    assert "line" not in answer(session, orders, facts=[FACT])
    assert b"Invoice export" not in machine.stored_bytes()


def test_a_rate_limit_pauses_captures(session, machine):
    session.relay("forked", ticket=turn(session)["fork"]["ticket"], failure="rate_limit")
    assert "fork" not in turn(session)
    assert spans(machine) == [("background", "withdrawn")]


def test_the_daily_cap_counts_forks(session, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CAPTURE_DAILY_CAP", "1")
    answer(session, turn(session))
    orders = turn(session)
    assert "fork" not in orders | session.relay("idle", ticket=orders["wake"]["ticket"])


def test_over_the_budget_nothing_runs_until_the_session_has_caught_up(session):
    answer(session, turn(session, usage={"input_tokens": 10_000}))
    assert "fork" not in turn(session, usage={"input_tokens": 10_000})
    session.relay("turn_over", usage=TURN, subagent="a1")
    assert "fork" in turn(session)


def test_with_the_setting_off_the_quiet_turn_runs(session, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CAPTURE_BACKGROUND", "false")
    session.work(4)
    assert session.stop(afterword_can_fork=True)


def test_what_the_person_said_last_is_captured_once_while_the_cache_is_warm(session, machine):
    assert "wake" not in session.relay("turn_over", warm_seconds=-1)
    assert session.relay("turn_over", warm_seconds=100)["wake"]["seconds"] == 55
    wake = turn(session, calls=0)["wake"]
    assert wake["seconds"] == 240
    assert not session.relay("idle", ticket=wake["ticket"], warm_seconds=0)
    answer(session, session.relay("idle", ticket=wake["ticket"]), facts=[FACT])
    assert not session.relay("idle", ticket=wake["ticket"])
    assert spans(machine) == [("idle", "saved")]


def test_no_idle_capture_once_the_person_has_typed_again_or_paused(session):
    wake = turn(session, calls=0)["wake"]
    session.prompt("And another thing")
    assert not session.relay("idle", ticket=wake["ticket"])
    wake = session.relay("turn_over")["wake"]
    session.command("pause")
    assert not session.relay("idle", ticket=wake["ticket"])


def press(session, orders, label, **fields):
    (button,) = (button for button in orders["band"]["buttons"] if button["label"] == label)
    return session.relay("press", pressed=button["press"], **fields)


def status(memory):
    return memory.workspace.db.value("SELECT status FROM records WHERE type = 'rule' ORDER BY seq DESC")


@pytest.fixture
def offered(session):
    return answer(session, turn(session), rules=[{"text": "Never push on a Friday."}])


def test_a_key_answers_and_another_takes_it_back(session, memory, offered):
    assert "Never push on a Friday." in offered["band"]["line"]
    assert press(session, offered, "later") == {"skip": offered["band"]["mark"], "band": None}
    answered = press(session, offered, "approve")
    assert status(memory) != "pending"
    assert "Nothing was changed" in press(session, offered, "reject")["line"]
    assert "Never push on a Friday." in press(session, answered, "undo")["band"]["line"]


@pytest.mark.parametrize("reply", ["How many workers?", "Which one? I can wait.", "Pick one.\n7. Redis\n8. None"])
def test_no_digit_answers_when_it_might_be_meant_for_the_agent(session, offered, reply):
    assert {button["key"] for button in session.relay("turn_over", reply=reply)["band"]["buttons"]} == {None}


def test_an_agents_shell_can_neither_read_nor_answer_a_question(session, memory, offered, monkeypatch):
    monkeypatch.setenv("AI_AGENT", "claude-code")
    assert "band" not in session.relay("turn_over")
    assert not press(session, offered, "approve")
    assert not session.relay("command", command="afterword:rules", arguments="approve all")
    assert status(memory) == "pending"
