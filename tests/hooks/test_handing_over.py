"""A server answers as the hook's own process would, whatever its own environment is."""

import json
import re
import subprocess

import pytest

from afterword import servers
from afterword.hooks import entry
from afterword.sessions import activity
from rig.driver import driver_of
from rig.embedding import is_warm
from rig.machine import ROOT
from rig.terminal import wait_for

TEMPLATE = "Review the staged changes for $1 and list every risk."


@pytest.fixture
def serve(machine):
    started = []

    def start(**env):
        argv, env = [*machine.command, "mcp"], machine.env | env
        started.append(subprocess.Popen(argv, env=env, cwd=machine.project, stdin=subprocess.PIPE))
        assert wait_for(lambda: is_warm(machine), 60)

    yield start
    for server in started:
        server.communicate()


@pytest.fixture
def host(request, machine):
    driver = driver_of(request.param)(machine)
    driver.start()
    yield driver
    driver.close()


@pytest.mark.parametrize("host", ["cursor"], indirect=True)
def test_who_started_the_server_has_no_bearing_on_who_may_approve(host, memory, serve):
    serve(CURSOR_AGENT="1", CLAUDECODE="1")
    memory.save({"rules": [{"text": "Use pnpm, not npm."}]})
    assert "Only a person" in host.command("/afterword:rules approve all", by_a_person=False)
    assert "Approved the rule" in host.command("/afterword:rules approve all")


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_a_server_reads_the_hooks_folders_and_not_its_own(host, machine, memory, serve):
    for folder, name in (("hooks", "review"), ("servers", "other")):
        (machine.folder / folder / "prompts").mkdir(parents=True)
        (machine.folder / folder / "prompts" / f"{name}.md").write_text(TEMPLATE)
    serve(CODEX_HOME=str(machine.folder / "servers"))
    machine.env["CODEX_HOME"] = str(machine.folder / "hooks")
    host.prompt(TEMPLATE.replace("$1", "billing"))
    assert activity.since(memory.workspace.db, host.id, "prompt", 0, 9) == ["/prompts:review billing"]


def test_a_server_declines_a_hook_with_another_home_folder_or_time_zone(machine, session, serve):
    serve()
    payload = json.dumps(session.payload("UserPromptSubmit", prompt="Hello")).encode()
    for own, is_answered in (({}, True), ({"HOME": str(machine.folder)}, False), ({"TZ": "Asia/Tokyo"}, False)):
        request = entry.encode("claude-code", 0, machine.env | own, payload)
        assert bool(servers.first_answer(machine.home, request)) == is_answered


def test_a_server_briefs_a_session_unless_the_start_has_to_begin_a_sync(machine, memory, session, serve):
    memory.remember("The service listens on port 8123.")
    serve()
    payload = json.dumps(session.payload("SessionStart", source="startup")).encode()
    request = entry.encode("claude-code", 0, machine.env, payload)
    assert b"port 8123" in servers.first_answer(machine.home, request)
    (machine.home / "sync").mkdir(exist_ok=True)
    (machine.home / "sync" / "channels.json").write_text("[]")
    assert servers.first_answer(machine.home, request) == b""


def test_a_key_stays_behind_and_reading_it_is_an_error():
    request = entry.encode("cursor", 0, {"ANTHROPIC_API_KEY": "dummy-key"}, b"{}")
    assert b"dummy-key" not in request
    with pytest.raises(LookupError):
        entry.decode(request)[2].get("ANTHROPIC_API_KEY")


def test_every_variable_that_is_named_on_the_hook_path_is_handed_over():
    handed_over = entry.decode(entry.encode("cursor", 0, {}, b"{}"))[2]
    source = "".join(file.read_text() for file in (ROOT / "runtime" / "afterword").rglob("*.py"))
    names = re.findall(r'(?:environment\.get|environment\.variable|folder_from)\("(\w+)"', source)
    assert "CODEX_HOME" in names
    for name in names:
        handed_over.get(name)
