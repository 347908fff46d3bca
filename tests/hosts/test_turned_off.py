"""The hosts' settings that turn Afterword off: doctor names them, and a model with no tool is offered no capture."""

import json
import re

import pytest

from afterword.home import Home
from afterword.setup.doctor import Checkup
from afterword.setup.installer import installer
from rig.hooks import HookSession

FILES = {
    "user": "user/.claude/settings.json",
    "project": "project/.claude/settings.json",
    "local": "project/.claude/settings.local.json",
    "managed": "managed/managed-settings.json",
    "drop-in": "managed/managed-settings.d/10-policy.json",
    "servers": "managed/managed-mcp.json",
    "state": "user/.claude.json",
}
OURS = {"serverCommand": ["sh", "/a/plugin/scripts/afterword", "mcp", "--host", "claude-code"]}
OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}


def deny(rule):
    return {"permissions": {"deny": ["Read(.env)", rule]}}


def put(machine, files):
    for name, settings in files.items():
        (file := machine.folder / FILES.get(name, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings).replace("PROJECT", str(machine.project)))


@pytest.mark.parametrize(
    ("files", "named"),
    [
        *(({scope: OFF}, f"disableAllHooks in .*{FILES[scope]}") for scope in list(FILES)[:5]),
        ({"user": OFF, "local": ON}, None),
        ({"managed": OFF, "local": ON}, "disableAllHooks"),
        ({"local": {"env": {"AFTERWORD_DISABLE": "1"}}}, "env.AFTERWORD_DISABLE"),
        ({"local": {"enabledPlugins": {"afterword@afterword": False}}}, "enabledPlugins"),
        ({"managed": {"allowManagedHooksOnly": True}}, "allowManagedHooksOnly"),
        ({"managed": {"allowManagedHooksOnly": True, "enabledPlugins": {"afterword@afterword": True}}}, None),
        ({"user": {"allowManagedHooksOnly": True}, "project": [], "local": {"permissions": 3}}, None),
    ],
)
def test_what_turns_the_hooks_off_is_named(machine, files, named):
    put(machine, files)
    caution = installer("claude-code").caution(machine.project)
    assert re.search(named, caution.fix) if named else caution is None


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"user": deny("mcp__*")}, "mcp__*"),
        ({"local": deny("mcp__plugin_afterword_memory")}, "deny rule"),
        ({"project": deny("mcp__plugin_afterword_memory__memory_save")}, "deny rule"),
        ({"user": deny("mcp__github__*"), "local": deny("mcp__plugin_afterword_memory__memory_forget")}, None),
        ({"user": deny("mcp__*"), "managed": {"allowManagedPermissionRulesOnly": True}}, None),
        ({"managed": {"allowedMcpServers": [{"serverName": "plugin:afterword:memory"}]}}, "allowedMcpServers"),
        ({"managed": {"allowedMcpServers": [{"serverName": "github"}]}, "user": {"allowedMcpServers": [OURS]}}, None),
        (
            {
                "managed": {"allowedMcpServers": [], "allowManagedMcpServersOnly": True},
                "user": {"allowedMcpServers": [OURS]},
            },
            "allowedMcpServers",
        ),
        ({"user": {"deniedMcpServers": [{"serverName": "plugin:afterword:memory"}]}}, "deniedMcpServers"),
        ({"servers": {"mcpServers": {}}}, "managed-mcp.json"),
        ({"state": {"projects": {"PROJECT": {"disabledMcpServers": ["plugin:afterword:memory"]}}}}, "disabledMcp"),
    ],
)
def test_a_model_with_no_tool_is_offered_no_capture(machine, session, files, named):
    put(machine, files)
    caution = installer("claude-code").caution(machine.project)
    assert named in caution.fix if named else caution is None
    session.work()
    assert bool(session.stop()) == (not named)


@pytest.mark.parametrize(
    ("host", "file", "settings"),
    [
        ("gemini", "project/.gemini/settings.json", {"mcp": {"excluded": ["afterword"]}}),
        ("copilot", "project/.github/copilot/settings.local.json", OFF),
    ],
)
def test_other_hosts_have_project_settings_too(machine, host, file, settings):
    put(machine, {file: settings})
    assert file in installer(host).caution(machine.project).fix


def test_doctor_counts_a_setting_and_days_with_no_capture_as_problems(machine, clock, monkeypatch):
    for question in ("is_present", "is_installed"):
        monkeypatch.setattr(installer("claude-code"), question, lambda: True)

    def finding():
        return Checkup(Home(machine.home), str(machine.project))._check_host("claude-code")

    def a_day_of_work():
        clock.advance(days=1)
        session = HookSession(machine)
        session.start()
        session.work()
        return session, session.stop()

    statuses = [a_day_of_work() and finding().status for _ in range(3)]
    assert statuses == ["ok", "ok", "problem"]
    assert "none was captured" in finding().text
    session, span = a_day_of_work()
    session.call("memory_save", span=span, summary="Moved the export.")
    assert finding().status == "ok"
    put(machine, {"local": OFF})
    assert finding().status == "problem"


def test_a_teammate_does_not_hold_a_capture_back(session):
    session.work()
    assert session.stop(background_tasks=[{"type": "teammate", "status": "running"}])
