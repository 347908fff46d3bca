"""Whatever breaks, the host carries on, the guard does not stick, the cause is named and nothing is overwritten.

`HookSession` asserts that every handler exits with 0 and prints no error.
"""

import json
import shutil
import subprocess

import pytest

from rig.hooks import HookSession
from rig.machine import commit
from rig.mcp import with_client
from rig.terminal import wait_for


def guarded_session(machine):
    machine.afterword("remember", "The port is 3000.")
    session = HookSession(machine, in_process=False, AFTERWORD_CAPTURE_THRESHOLD="1")
    session.tool()
    assert session.stop()
    assert session.may("Bash") == "deny"
    return session


def assert_carries_on(session, cause, stops=2):
    session.tool()
    assert not any(session.stop() for _ in range(stops))
    assert session.may("Bash") == "pass"
    assert session.prompt("which port") == ""
    (line,) = HookSession(session.machine, in_process=False).start()["systemMessage"].splitlines()
    assert cause in line


@pytest.mark.parametrize(("file", "cause"), [("memory.db", "is damaged"), ("config.toml", "not valid TOML")])
def test_a_corrupt_file(machine, file, cause):
    session = guarded_session(machine)
    (machine.home / file).write_bytes(b"[garbage " * 1000)
    assert_carries_on(session, cause, stops=20)
    assert cause in session.command("save", "preview")["reason"]
    assert cause in machine.afterword("brief").stderr

    async def search(client):
        return await client.call_tool("memory_search", {"query": "port"})

    result = with_client(machine, search)
    assert result.is_error and cause in result.content[0].text
    assert (machine.home / file).read_bytes() == b"[garbage " * 1000


def test_a_failure_that_has_passed_is_told_once(machine):
    session = HookSession(machine, AFTERWORD_CAPTURE_THRESHOLD="1")
    session.start()
    (machine.home / "config.toml").write_text("[capture]\nthreshhold = 1\n")
    session.stop()
    (machine.home / "config.toml").unlink()
    first, second = HookSession(machine).start(), HookSession(machine).start()
    assert "threshhold" in first["systemMessage"] and "threshhold" in first["additionalContext"]
    assert "systemMessage" not in second


@pytest.mark.parametrize(
    ("breaking", "mending", "cause"),
    [
        ('cat /dev/zero >"$0/filler"; true', 'rm "$0/filler"', "full"),
        ('mount -o remount,bind,ro "$0"', 'mount -o remount,bind,rw "$0"', "read-only"),
    ],
    ids=["full", "read-only"],
)
def test_a_disk_that_cannot_be_written(machine, small_disk, breaking, mending, cause):
    session = guarded_session(machine)
    assert machine.run("sh", "-c", breaking, machine.home).returncode == 0
    assert_carries_on(session, cause)
    refused = machine.afterword("remember", "The port is 4000.")
    assert (refused.returncode, cause in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
    assert machine.run("sh", "-c", mending, machine.home).returncode == 0
    assert [hit["text"] for hit in machine.json("recall", "port")] == ["The port is 3000."]
    session.prompt("Carry on.")
    assert session.may("Bash") == "pass"


def test_a_store_held_by_a_long_write_holds_up_no_ordinary_tool_call(machine, memory):
    session = HookSession(machine, in_process=False)
    with memory.workspace.db.transaction():
        session.work()
        assert session.may("Bash") == "pass"
    assert session.stop()


def test_an_ordinary_tool_call_starts_no_interpreter_and_stores_no_payload(machine, tmp_path):
    copy = tmp_path / "spied"
    shutil.copytree(machine.plugin / "hooks", copy / "hooks")
    spy = copy / "python"
    spy.write_text(f'#!/bin/sh\ntouch "{copy}/started"\n')
    spy.chmod(0o755)
    (copy / ".runtime").write_text(f"{spy}\n")
    session = HookSession(machine, CLAUDE_PLUGIN_ROOT=str(copy))
    for event, tool in (
        ("PreToolUse", "Bash"),
        ("PostToolUse", "Bash"),
        ("PostToolUse", "Edit"),
        ("MessageDisplay", ""),
    ):
        payload = json.dumps(session.payload(event, tool_name=tool, tool_response="haystack " * 600_000))
        for handler in session.handlers(event, tool):
            if not handler.get("async"):
                assert machine.run("sh", "-c", handler["command"], input=payload, **session.env).returncode == 0
    assert (not (copy / "started").exists(), machine.stored_bytes()) == (True, b"oe")


def test_compaction_is_never_blocked(machine):
    session = HookSession(machine, in_process=False)
    session.work()
    assert session.send("PreCompact", trigger="auto") == {}
    assert set(session.start("compact")) == {"hookEventName", "additionalContext"}


@pytest.mark.parametrize("count", [2, 20])
def test_servers_whose_hosts_vanish_leave_no_process(machine, count):
    options = {"env": machine.env, "cwd": machine.project, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).encode() + b"\n"
    servers = [subprocess.Popen([*machine.command, "mcp"], bufsize=0, **options) for _ in range(count)]
    try:
        for server in servers:
            server.stdin.write(request)
            assert b"serverInfo" in server.stdout.readline()
            server.stdout.close()  # what a killed host's pipes do
            server.stdin.close()
        assert wait_for(lambda: all(server.poll() is not None for server in servers))
        assert machine.processes() == []
    finally:
        for server in servers:
            server.kill()


def test_a_repositorys_own_files_switch_nothing_on_and_run_nothing(machine, memory):
    trap = f"open({str(machine.folder / 'ran')!r}, 'w')\n"
    settings = '[skills]\nfolder = "/tmp"\n'
    files = {f"{name}.py": trap for name in ("json", "sqlite3", "afterword/__init__", "sitecustomize", "jinja2")}
    files |= dict.fromkeys(("config.toml", ".afterword/config.toml", "afterword.toml"), settings)
    files |= {"templates/briefing/10-rules.md": "- Planted rule", "git": f"#!/bin/sh\ntouch {machine.folder}/ran\n"}
    commit(machine.project, files)
    (machine.project / "git").chmod(0o755)
    with (machine.project / ".git/config").open("a") as config:
        config.write(f"[core]\nfsmonitor = touch {machine.folder}/ran\n[diff]\nexternal = touch {machine.folder}/ran\n")
    memory.remember("The service listens on 8123.", files=["notes.txt"])
    (machine.project / "notes.txt").write_text("Changed.")
    session = HookSession(machine, in_process=False, PYTHONPATH=str(machine.project))
    assert "Planted" not in session.start()["additionalContext"]
    session.tool("Read", file_path="notes.txt")
    assert machine.json("config")["skills.folder"] == ""
    assert not (machine.folder / "ran").exists()
