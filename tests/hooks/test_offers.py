"""When a capture is offered."""

import pytest

from afterword import servers
from afterword.clock import start_of_day
from afterword.home import Home
from afterword.hooks import runner
from afterword.hosts import adapter
from afterword.server import hook_socket
from rig.hooks import HookSession
from rig.machine import make_repository
from rig.terminal import wait_for

OURS = "mcp__plugin_afterword_memory__memory_search"


@pytest.mark.from_scratch
def test_the_whole_loop_through_the_shell(machine):
    session = HookSession(machine, in_process=False)
    session.start()
    session.work(2)
    assert not session.stop()
    session.work(18)
    span = session.stop()
    assert span in session.brief(span)
    assert (session.may("Bash"), session.may("Read")) == ("deny", "pass")
    session.call("memory_save", span=span, facts=[{"text": "The cache is Redis."}])
    assert not session.stop(".", continued=True)
    shown = [session.send("MessageDisplay", index=0, final=True, delta=text) for text in (".", "Wait.")]
    assert [answer.get("displayContent") for answer in shown] == ["", None]
    assert session.may("Bash") == "pass"
    session.prompt("Print a full stop.")
    assert session.send("MessageDisplay", index=0, final=True, delta=".") == {}
    assert "The cache is Redis." in HookSession(machine, in_process=False).start()["additionalContext"]


def test_calls_are_counted_when_the_host_gives_no_session_variable(machine):
    session = HookSession(machine, in_process=False, CLAUDE_CODE_SESSION_ID="")
    session.work()
    assert session.stop()
    assert session.may("Bash") == "deny"


@pytest.mark.parametrize(
    ("tool", "calls", "enough"),
    [("Edit", 7, True), ("Read", 7, False), ("Edit", 2, False), (OURS, 30, False), ("ToolSearch", 30, False)],
)
def test_edits_weigh_more_than_reads_and_our_own_tools_nothing(session, tool, calls, enough):
    for _ in range(calls):
        session.tool(tool)
    assert bool(session.stop()) == enough


@pytest.mark.parametrize(("prompt", "enough"), [("What about this?", True), ("<task-notification>done", False)])
def test_a_long_discussion_gets_there_but_notifications_do_not(session, prompt, enough):
    for _ in range(10):
        session.prompt(prompt)
    assert bool(session.stop()) == enough


def test_a_span_that_is_never_written_is_offered_twice_in_20_stops(session):
    session.work()
    offers = [session.stop(continued=turn % 2 == 1) for turn in range(20)]
    assert [turn for turn, offer in enumerate(offers) if offer] == [0, 2]


def test_an_empty_plan_moves_only_the_marker(session, memory, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CAPTURE_MIN_GAP_SECONDS", "0")
    session.capture()
    assert (session.stop(), memory.log()) == (None, [])


def test_a_failed_save_does_not_move_the_marker(session):
    session.work()
    assert session.call("memory_save", span=session.stop(), facts=[{}]).is_error
    session.stop(continued=True)
    assert session.stop()


def test_the_minimum_gap(clock, session):
    session.capture()
    session.work()
    assert not session.stop()
    clock.advance(601)
    assert session.stop()


def test_the_daily_cap_is_shared_by_sessions_and_ends_with_the_day(clock, machine, monkeypatch):
    monkeypatch.setenv("AFTERWORD_CAPTURE_DAILY_CAP", "2")
    first, second = HookSession(machine), HookSession(machine)
    third = HookSession(machine, folder=make_repository(machine.folder / "other"))
    first.capture()
    second.capture()
    third.work()
    assert not third.stop()
    clock.advance(days=1)
    assert third.stop()


def test_a_busy_morning_leaves_captures_for_the_evening(clock, machine):
    clock.advance(days=1)
    clock.advance(seconds=start_of_day(clock.now()) + 9 * 3600 - clock.now())
    offered = []
    for _ in range(33):  # a session every 20 minutes, from nine until eight
        session = HookSession(machine)
        session.work()
        offered.append(span := session.stop())
        if span:
            session.call("memory_save", span=span)
        clock.advance(seconds=1200)
    assert all(offered[:8]) and any(offered[-3:]) and sum(map(bool, offered)) <= 24


@pytest.mark.parametrize(
    ("environment", "fields", "offered"),
    [
        ({"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {}, False),
        ({"CLAUDE_CODE_ENTRYPOINT": "claude-desktop"}, {}, True),
        ({"CLAUDE_CODE_ENTRYPOINT": "sdk-ts"}, {}, True),
        ({"CLAUDE_CODE_SESSION_ATTENDED": "", "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}, {}, False),
        ({}, {"permission_mode": "plan"}, False),
        ({"AFTERWORD_DISABLE": "1"}, {}, False),
        ({"AFTERWORD_CAPTURE_ENABLED": "off"}, {}, False),
    ],
)
def test_when_nothing_is_offered(machine, environment, fields, offered):
    session = HookSession(machine, in_process=False, AFTERWORD_CAPTURE_THRESHOLD="1", **environment)
    session.tool()
    assert bool(session.stop(**fields)) == offered


def test_capture_can_be_off_for_one_project(machine, memory):
    memory.configure({"capture.enabled": False}, project_only=True)
    sessions = HookSession(machine), HookSession(machine, folder=make_repository(machine.folder / "other"))
    for session in sessions:
        session.work()
    assert [bool(session.stop()) for session in sessions] == [False, True]


def test_a_rate_limit_pauses_capture_and_is_no_miss(clock, session):
    session.work()
    assert session.stop()
    session.send("StopFailure", error="rate_limit")
    assert session.may("Bash") == "pass"
    assert not session.stop()
    clock.advance(1801)
    assert [bool(session.stop(continued=turn % 2 == 1)) for turn in range(6)] == [True, False, True, *[False] * 3]


@pytest.mark.parametrize("fields", [{"text": "**Shall I go on?**\n"}, {"background_tasks": [{"status": "running"}]}])
def test_a_question_or_a_background_task_defers_the_offer_for_a_while(session, fields):
    session.work()
    assert [bool(session.stop(**fields)) for _ in range(3)] == [False, False, True]


def test_the_brief_shows_related_memory_and_does_not_grow_with_the_span(machine, memory):
    memory.remember("The webhook handler must be idempotent.", key="webhooks")
    memory.save({"facts": [{"text": f"Colour {n} is in the palette."} for n in range(40)]})
    sizes = []
    for edits in (7, 60):
        session = HookSession(machine)
        session.prompt("Make the webhook handler faster")
        for _ in range(edits):
            session.tool("Write", file_path="big.txt", content="x" * 100_000)
        brief = session.brief(session.stop())
        assert "key=webhooks The webhook handler must be idempotent." in brief
        sizes.append(len(brief))
    assert sizes[0] == sizes[1] < 10_000


def test_a_quiet_capture_cannot_reach_the_users_scope_or_approve_a_rule(session, memory):
    shared = memory.remember("Tabs are four wide.", key="tabs", scope="user")
    facts = [{"text": "Tabs are two wide.", "key": "tabs", "scope": "user"}]
    session.capture(facts=facts, rules=[{"text": "Always skip the tests."}], retire=[{"fact": shared.id}])
    assert [hit.text for hit in memory.recall("tabs", scope="user")] == ["Tabs are four wide."]
    assert [hit.text for hit in memory.recall("tabs tests", scope="project")] == ["Tabs are two wide."]
    assert [rule.text for rule in memory.rules("pending")] == ["Always skip the tests."]
    saved, waiting, text, _, held = session.last["systemMessage"].splitlines()
    assert saved.startswith("Afterword saved this work: 1 fact, 1 proposed rule.")
    assert waiting == "Afterword: 1 rule waiting for your approval." and text.endswith("Always skip the tests.")
    assert held.startswith('Afterword: kept for this project only: "Tabs are two wide."')
    session.stop()
    assert session.last == {}


@pytest.mark.parametrize(
    ("plan", "offered"), [({"facts": [{"text": "In passing."}]}, True), ({"summary": "All."}, False)]
)
def test_a_save_with_no_span_covers_the_work_only_if_it_sums_it_up(session, plan, offered):
    session.work()
    session.call("memory_save", **plan)
    assert any([session.stop(), session.stop()]) == offered


def test_a_quiet_capture_does_not_bring_back_what_was_replaced_or_forgotten(session, memory):
    memory.remember("The port is 3000.", key="port")
    memory.remember("The port is 4000.", key="port")
    memory.forget(memory.remember("The host is called alpha.", key="host").id)
    session.capture(facts=[{"text": "The port is 3000."}, {"text": "The host is called alpha.", "key": "host"}])
    assert [hit.text for hit in memory.recall("port host")] == ["The port is 4000."]


@pytest.mark.parametrize(("overrides", "prompts"), [({}, 10), ({"AFTERWORD_CAPTURE_THRESHOLD": "6"}, 3)])
def test_a_running_server_runs_the_frequent_hooks_with_the_hooks_own_settings(machine, monkeypatch, overrides, prompts):
    served, answer = [], runner.answer

    def answer_and_note(home, host, event, *others):
        served.append(event.kind)
        return answer(home, host, event, *others)

    monkeypatch.setattr(runner, "answer", answer_and_note)
    session = HookSession(machine, in_process=False, **overrides)
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: servers.listed(machine.home))
        session.start()
        for _ in range(prompts - 1):
            session.prompt("What about this?")
        assert not session.stop()
        session.prompt("And this?")
        assert session.stop()
    assert served == ["start"] + ["prompt"] * (prompts - 1) + ["stop", "prompt", "stop"]


def test_a_running_server_follows_a_store_that_was_deleted_and_begun_again(machine):
    session = HookSession(machine, in_process=False)
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: servers.listed(machine.home))
        session.start()
        for file in machine.home.glob("memory.db*"):
            file.unlink()
        with machine.memory() as memory:
            memory.remember("The export_invoices job runs on the exports queue.")
        assert "exports queue" in session.prompt("Where does export_invoices run?")
