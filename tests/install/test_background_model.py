"""Background model calls, with the real SDK and Claude Code against the scripted model."""

import json
import shutil
import sys

from afterword import config
from rig.model import say

PROGRAM = """
import asyncio, json
from afterword import background_model
print(json.dumps(asyncio.run(background_model.ask("Say hello.", seconds=60, max_turns=1))._asdict()))
"""


def ask(machine):
    done = machine.run(sys.executable, "-c", PROGRAM, PYTHONPATH=str(machine.plugin / "runtime"))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content))


def test_the_users_key_helper_signs_in_and_none_of_their_hooks_or_plugins_load(host, machine):
    def hooks(mark):
        handlers = [{"hooks": [{"type": "command", "command": f"touch {machine.folder}/ran-{mark}"}]}]
        return {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), handlers)}

    def ran():
        return sorted(file.name for file in machine.folder.glob("ran-*"))

    market = machine.folder / "market"
    listed = {"name": "theirs", "owner": {"name": "Test"}, "plugins": [{"name": "theirs", "source": "./"}]}
    write(market / ".claude-plugin/marketplace.json", listed)
    write(market / ".claude-plugin/plugin.json", {"name": "theirs"})
    write(market / "hooks/hooks.json", hooks("plugin"))
    for arguments in (["marketplace", "add", market], ["install", "theirs@theirs"]):
        assert host.cli("plugin", *arguments).returncode == 0
    del machine.env["ANTHROPIC_API_KEY"]
    sign_in = {"apiKeyHelper": "echo dummy-from-the-helper", "env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: billing"}}
    write(file := host.config / "settings.json", json.loads(file.read_text()) | sign_in | hooks("user"))
    write(machine.project / ".claude/settings.json", {"apiKeyHelper": f"touch {machine.folder}/ran-project"})
    host.api.script(say("Hello."), kind="side")

    outcome = ask(machine)

    assert (outcome["text"], outcome["failure"]) == ("Hello.", "")
    (request,) = host.api.of("side")
    assert (request.headers["x-api-key"], request.headers["x-team"]) == ("dummy-from-the-helper", "billing")
    assert ran() == []
    shutil.rmtree(machine.project / ".claude")
    host.headless("Say hello.")
    assert ran() == ["ran-plugin", "ran-user"]  # so an ordinary session does run them


def test_settings_that_cannot_be_read_stop_the_call(host, machine):
    (host.config / "settings.json").write_text('{"apiKeyHelper": ')
    assert f"Cannot read how to sign in from {host.config}" in ask(machine)["failure"]
    assert host.api.requests == []


def test_a_clone_fetches_the_sdk_only_when_a_feature_needs_it(host, machine, online, clock):
    clone = shutil.copytree(machine.plugin, machine.folder / "clone", ignore=shutil.ignore_patterns(".runtime"))
    machine.env["AFTERWORD_HOME"] = str(machine.home)

    def afterword(*arguments):
        done = machine.run("sh", clone / "scripts" / "afterword", *arguments, "--json", timeout=1500)
        return json.loads(done.stdout)

    def packages():
        return next(finding for finding in afterword("doctor") if finding["id"] == "packages")

    clock.advance(days=-60)
    with machine.memory() as memory:
        for text in ("Moved export to a worker.", "Gave it a queue."):
            memory.record_event("note", {"summary": text})
    clock.advance(days=60)
    assert packages()["status"] == "ok"
    turned_on = {"sleep.distill": True, "sleep.model_digests": True, "sleep.journal_budget": 0}
    config.edit(machine.home / "config.toml", turned_on)
    assert "The Claude Agent SDK is not here yet" in packages()["text"]
    assert not list(machine.user_home.glob(".cache/afterword/**/claude_agent_sdk"))
    host.api.script(say("The export moved."), kind="side")

    assert afterword("sleep")["problems"] == []

    with machine.memory() as memory:
        assert memory.journal()[0].text.endswith("The export moved.")
    assert packages()["status"] == "ok"
