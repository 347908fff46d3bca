"""What may run during a capture or a preview, and what pausing stops."""

import pytest

from afterword.hosts.claude_code import TOOL_PREFIX
from rig.hooks import HookSession
from rig.plans import PLAN, rows


@pytest.fixture
def span(clock, session):
    session.work()
    return session.stop()


def test_a_capture_may_only_record_and_look_things_up(session, span):
    verdicts = {
        "allow": [TOOL_PREFIX + "memory_save", TOOL_PREFIX + "memory_remember", "ToolSearch"],
        "pass": ["Read", "Grep", "Glob"],
        "deny": ["Bash", "Edit", "Write", "Agent", "Skill", "mcp__other__memory_save", TOOL_PREFIX + "memory_review"],
    }
    for verdict, tools in verdicts.items():
        assert [session.may(tool) for tool in tools] == [verdict] * len(tools)
    assert session.may("Bash", agent_id="background") == "pass"
    assert HookSession(session.machine).may("Bash") == "pass"


@pytest.mark.parametrize(
    ("happening", "lifts"),
    [
        (lambda session, clock: session.prompt("Carry on."), True),
        (lambda session, clock: session.stop(continued=True), True),
        (lambda session, clock: session.send("StopFailure", error="unknown"), True),
        (lambda session, clock: session.start("resume"), True),
        (lambda session, clock: clock.advance(301), True),
        (lambda session, clock: clock.advance(days=-1), True),
        (lambda session, clock: session.prompt("<task-notification>done"), False),
        (lambda session, clock: session.start("compact"), False),
    ],
)
def test_what_lifts_the_guard(session, span, clock, happening, lifts):
    happening(session, clock)
    assert session.may("Bash") == ("pass" if lifts else "deny")


def test_a_save_that_was_on_its_way_when_the_person_typed_still_counts(session, span, machine):
    session.prompt("One more thing.")
    session.call("memory_save", span=span, summary="Saved.")
    session.stop(continued=True)
    assert [span.status for span in machine.spans()] == ["saved"]


@pytest.mark.parametrize("command", [("save", "preview"), ("save", "--dry-run"), ("preview", "")])
def test_a_preview_writes_nothing_whatever_the_model_does(session, memory, machine, clock, command):
    session.work()
    assert "This is a preview" in session.command(*command)["additionalContext"]
    session.tool("Skill", skill="afterword:save-session")
    assert [session.may(tool) for tool in ("Bash", "Write", TOOL_PREFIX + "memory_remember")] == ["deny"] * 3
    assert "Nothing was written." in session.call("memory_save", **PLAN, dry_run=False).text
    clock.advance(1000)
    assert session.call("memory_set_state", key="late", body=1).is_error
    assert not session.stop()
    assert rows(memory) == ([], [])
    assert "Cover the whole conversation" in session.command("save")["additionalContext"]
    assert "Saved as" in session.call("memory_save", **PLAN).text


def test_dry_run_default_affects_only_a_bare_save(session, memory):
    memory.configure({"save.dry_run_default": True})
    session.capture(summary="Quiet.")
    replies = []
    for arguments in ("", "run"):
        session.command("save", arguments)
        replies.append(session.call("memory_save", summary="Deliberate.").text.split()[0])
        session.stop()
    assert replies == ["Preview.", "Saved"]
    assert [event.kind for event in memory.journal()] == ["session_save", "capture"]


def test_save_has_its_own_marker_which_captures_and_setup_leave_alone(session, memory):
    session.capture(summary="Quiet.")
    assert "Cover the whole conversation" in session.command("save")["additionalContext"]
    session.call("memory_save", summary="Deliberate.")
    session.stop()
    session.command("save", "setup")
    session.call("memory_configure", settings={"save.priorities_cap": 9})
    assert "since the last /save" in session.command("save")["additionalContext"]


def test_a_pause_keeps_the_session_out_by_every_route(session, machine, memory):
    assert "paused" in session.command("pause")["reason"]
    session.prompt("The zebra plan is secret.")
    session.tool("Bash", command="echo zebra")
    session.work()
    assert not session.stop()
    assert "paused" in session.command("save")["reason"]
    assert session.call("memory_save", summary="zebra").is_error
    assert session.call("memory_record_event", kind="note", body={"text": "zebra"}).is_error
    assert "paused" in machine.afterword("remember", "zebra", CLAUDE_CODE_SESSION_ID=session.id).stderr
    session.start("compact")
    session.send("SessionEnd")
    session.start("resume")
    assert session.call("memory_save", summary="zebra").is_error

    fork = HookSession(machine)
    fork.start("fork")
    fork.write_transcript({"uuid": "1", "session_id": session.id, "timestamp": "2026-01-01T00:00:00Z"})
    assert fork.call("memory_save", summary="zebra").is_error
    assert (memory.log(), machine.spans(), b"zebra" in machine.stored_bytes()) == ([], [], False)
    assert HookSession(machine).capture(summary="Another session goes on.")


@pytest.mark.parametrize(("arguments", "quiet"), [("", False), ("-q", True)])
def test_a_typed_capture_is_guarded_and_quiet_only_if_asked(session, arguments, quiet):
    assert ("reply with exactly `.`" in session.command("capture", arguments)["additionalContext"]) == quiet
    assert session.may("Bash") == "deny"
    session.call("memory_save", summary="Saved.")
    assert not session.stop(".")
    assert ("displayContent" in session.send("MessageDisplay", index=0, final=True, delta=".")) == quiet


def test_someone_elses_save_skill_is_left_alone(session):
    assert session.send("PreToolUse", tool_name="Skill", tool_input={"skill": "save"}) == {}
    assert session.tool("Skill", skill="save") == ""
