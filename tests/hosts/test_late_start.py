"""What Gemini CLI's and Copilot CLI's payloads do not say, and the adapters work out."""

import json

import pytest

from rig.driver import driver_of

FACT = "Invoice export runs on the exports queue."
both = pytest.mark.parametrize("host", ["gemini", "copilot"], indirect=True)


@pytest.fixture
def host(request, machine):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "5", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    driver = driver_of(request.param)(machine)
    yield driver
    driver.close()
    assert not (machine.home / "problem").exists()


@both
def test_a_command_that_the_model_never_sees_does_not_use_up_the_briefing(host, memory):
    memory.remember(FACT)
    assert "No rule" in host.command("/afterword:rules")
    assert FACT in host.prompt("Hello")


@both
def test_a_resumed_session_keeps_its_briefing_and_is_told_the_time(host, memory):
    memory.remember(FACT)
    host.start()
    host.end()
    resumed = host.prompt("Hello again")
    assert "Time now" in resumed
    assert FACT not in resumed


@both
def test_a_script_gets_the_briefing_and_no_capture_turn(host, memory):
    memory.remember(FACT)
    assert FACT in host.submit("Fix the build", by_a_person=False)["additionalContext"]
    host.edit("a.py")
    assert not host.stop()


@pytest.mark.parametrize(
    ("host", "stop", "prompt"),
    [("gemini", "AfterAgent", "BeforeAgent"), ("copilot", "Stop", "UserPromptSubmit")],
    indirect=["host"],
)
def test_another_hooks_continuation_is_not_guarded_and_is_not_a_miss(host, stop, prompt, machine):
    host.start()
    host.edit("a.py")
    ours = host.send(stop, prompt_response="Done.")["reason"]
    assert not host.may_run("pytest")
    host.send(prompt, prompt=f"The tests still fail.\n{ours}")
    assert host.may_run("pytest")
    assert [span.status for span in machine.spans()] == ["withdrawn"]


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_a_failed_model_call_is_not_answered_with_a_capture(host):
    host.start()
    host.edit("a.py")
    assert not host.stop("[no response text]")
    assert host.stop()


@pytest.mark.parametrize("host", ["copilot"], indirect=True)
def test_a_notice_that_came_with_the_briefing_is_shown_at_the_stop(host, memory):
    memory.save({"facts": [{"text": FACT}], "rules": [{"text": "Use pnpm, not npm."}]})
    assert FACT in host.start()
    assert "1 rule waiting" in host.send("Stop")["message"]
    assert host.send("Stop") == {}


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_a_folder_where_gemini_cli_starts_no_server_gets_no_capture_turn(host, machine):
    trust = machine.user_home / ".gemini" / "trustedFolders.json"
    trust.write_text(json.dumps({str(machine.folder): "DO_NOT_TRUST"}))
    host.start()
    host.edit("a.py")
    assert not host.stop()
    trust.write_text(json.dumps({str(machine.folder): "DO_NOT_TRUST", str(machine.project): "TRUST_FOLDER"}))
    (settings := trust.with_name("settings.json")).write_text('{"mcp": {"excluded": ["afterword"]}} // mine')
    assert not host.stop()
    settings.unlink()
    assert host.stop()
