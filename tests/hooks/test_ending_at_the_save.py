"""A capture whose prompt was fetched with a tool is ended by a hook after its save."""

import pytest

from afterword.hosts.claude_code import TOOL_PREFIX
from afterword.server import prompts
from rig.hooks import HookSession


@pytest.fixture
def saved(machine, memory):
    """A session whose capture has just saved, before the hook that follows."""
    session = HookSession(machine)
    session.start()
    session.work()
    span = session.stop()
    assert prompts.offered(memory.workspace, span)
    assert not session.call("memory_save", span=span, summary="Looked around.").is_error
    return session


def ends(session, **fields):
    return session.send("PostToolUse", tool_name=f"{TOOL_PREFIX}memory_save", tool_input={}, **fields).get("stopReason")


def test_the_rest_of_the_reply_is_still_a_quiet_capture(saved, memory):
    assert ends(saved)
    assert saved.may("Bash") == "deny"
    saved.call("memory_save", facts=[{"text": "Staging deploys need the VPN.", "scope": "user"}])
    assert [hit.record.project for hit in memory.recall("staging VPN", types=["fact"])] == [memory.workspace.project]
    assert not ends(saved)


@pytest.mark.parametrize("prompt", ["carry on", "<task-notification>The build has finished.</task-notification>"])
def test_the_next_turn_is_free_whoever_starts_it(saved, machine, prompt):
    assert ends(saved)
    assert "capture" not in saved.prompt(prompt)
    assert saved.may("Bash") == "pass"
    assert not list((machine.home / "live").glob("*.guard"))
    saved.call("memory_save", summary="Asked to save.")
    assert not ends(saved)


def test_a_prompt_typed_during_the_capture_keeps_the_turn_going(saved):
    saved.prompt("and what about the tests?")
    assert not ends(saved)


def test_a_subagents_save_ends_nothing(saved):
    assert not ends(saved, agent_id="a1")
