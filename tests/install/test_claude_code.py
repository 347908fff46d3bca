"""`afterword install` and the marketplace, with the real Claude Code."""

import json
import shutil
import sys

import pytest

from rig.claude import save, take_offer
from rig.machine import ROOT, commit, git, make_repository
from rig.terminal import Terminal, wait_for

SETTINGS = {"theme": "dark", "autoMemoryEnabled": True, "env": {"GREETING": "Zoë"}}
FACT = "Invoice export runs on the exports queue."


def files_in(*folders):
    return {file: file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file()}


def succeed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("manifest", ["", ".claude-plugin/plugin.json"])
def test_the_repository_passes_strict_validation(host, manifest):
    assert "Validation passed" in succeed(host.cli("plugin", "validate", "--strict", ROOT / manifest))


def test_a_whole_session_and_an_uninstall_leave_only_the_memories(machine, host):
    machine.home = machine.folder / "Zoë's files"
    machine.env["AFTERWORD_HOME"] = str(machine.home)
    settings, command = host.config / "settings.json", machine.user_home / ".local/bin/afterword"
    settings.write_text(json.dumps(SETTINGS))

    said = succeed(machine.afterword("install"))
    assert "install the plugin afterword@afterword" in said
    assert "is not on your PATH" in said
    written = json.loads(settings.read_text())
    assert written.keys() - SETTINGS.keys() == {"enabledPlugins", "extraKnownMarketplaces"}
    assert written.items() >= SETTINGS.items()

    with host.terminal() as terminal:
        host.turn(terminal, "look around", host.reads(20), "Done.", take_offer, save(facts=[{"text": FACT}]), ".")
    assert FACT in succeed(machine.run(command, "recall", "invoice"))
    assert not list(host.config.glob("projects/*/memory/*"))

    assert "Your memories are still in" in succeed(machine.run(command, "uninstall"))
    assert json.loads(settings.read_text()) == SETTINGS
    assert git(machine.project, "status", "--porcelain", "--ignored") == ""
    assert not command.exists()
    assert not list(machine.home.glob("plugin*"))
    assert "afterword" not in succeed(host.cli("plugin", "list")) + succeed(host.cli("plugin", "marketplace", "list"))
    assert [hit["text"] for hit in machine.json("recall", "invoice", "--limit", "1")] == [FACT]
    assert "nothing to remove" in succeed(machine.afterword("uninstall"))


def test_an_uninstall_during_a_session_shows_no_hook_errors(machine, host):
    succeed(machine.afterword("install"))
    with host.terminal() as terminal:
        host.turn(terminal, "hello", "Hello.")
        succeed(machine.afterword("uninstall"))
        host.turn(terminal, "look around", host.reads(1), "Done.")
        assert "hook failed" not in terminal.screen
    assert "lacks" not in machine.afterword("doctor").stdout
    succeed(machine.afterword("uninstall"))
    assert not list(machine.home.glob("plugin*"))
    assert "copy the plugin to" in succeed(machine.afterword("install"))


def test_a_dry_run_names_the_changes_and_a_second_install_makes_none(machine, host):
    def changes(*arguments):
        return [line for line in succeed(machine.afterword(*arguments)).splitlines() if line.startswith("  - ")]

    before = files_in(machine.user_home, machine.home)
    planned = changes("install", "claude-code", "--dry-run")
    assert files_in(machine.user_home, machine.home) == before
    assert not machine.home.exists()
    assert len(planned) == 4
    assert changes("install", "Claude-Code") == planned

    installed = files_in(machine.user_home, machine.home)
    assert changes("install", "claude-code") == []
    planned = changes("uninstall", "--dry-run")
    assert files_in(machine.user_home, machine.home) == installed
    assert changes("uninstall") == planned != []


def test_install_takes_over_from_a_marketplace_and_turns_a_disabled_plugin_on(machine, host):
    succeed(host.cli("plugin", "marketplace", "add", machine.plugin))
    succeed(host.cli("plugin", "install", "afterword@afterword"))
    assert f"in place of {machine.plugin}" in succeed(machine.afterword("install", "claude-code"))
    succeed(host.cli("plugin", "disable", "afterword@afterword"))
    succeed(machine.afterword("install", "claude-code"))
    (found,) = [each for each in json.loads(succeed(host.cli("plugin", "list", "--json"))) if "afterword" in each["id"]]
    assert (found["enabled"], found["readFromFolder"]) == (True, str(machine.home / "plugin"))


def test_a_missing_host_is_named_with_how_to_get_it(machine, programs):
    (programs / "claude").unlink()
    for arguments in (["install"], ["install", "claude-code"]):
        done = machine.afterword(*arguments, PATH=str(programs))
        assert done.returncode == 1
        assert "claude-code was not found. Get it from" in done.stderr
    assert not machine.home.exists()


def test_broken_settings_are_named_and_left_alone(machine, host):
    settings = host.config / "settings.json"
    settings.write_text('{"theme": "dark",,}')
    done = machine.afterword("install", "claude-code")
    assert done.returncode == 1
    assert f"{settings} is not valid JSON" in done.stderr
    assert settings.read_text() == '{"theme": "dark",,}'


def test_install_survives_without_the_model(machine, host):
    offline = {"AFTERWORD_RECALL_MODEL": "Xenova/all-MiniLM-L6-v2", "HF_HUB_OFFLINE": "1"}
    said = succeed(machine.afterword("install", "claude-code", **offline))
    assert "search uses keywords alone" in said
    assert "Afterword is on in claude-code" in said


def test_install_asks_about_capture_after_exit_once(machine, host):
    command = [*machine.command, "install", "claude-code"]
    terminal = Terminal(command, machine.env, machine.project, ready="Capture after exit?")
    terminal.press("y\r")
    assert terminal.ended()
    assert machine.json("config", "capture.after_exit") == {"capture.after_exit": True}
    again = Terminal(command, machine.env, machine.project, ready="Afterword is on")
    assert again.ended()
    assert "Capture after exit?" not in again.screen


def test_a_marketplace_install_works_in_its_first_session(machine, host, bare, index):
    source = make_repository(machine.folder / "source")
    shutil.copytree(bare, source, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    commit(source)
    # Claude Code takes no file:// marketplace, so a second one names the repository, which it then clones.
    listing = json.loads((bare / ".claude-plugin/marketplace.json").read_text())
    listing["plugins"][0]["source"] = {"source": "url", "url": source.as_uri()}
    market = make_repository(machine.folder / "market")
    commit(market, {".claude-plugin/marketplace.json": json.dumps(listing)})
    succeed(host.cli("plugin", "marketplace", "add", market))
    succeed(host.cli("plugin", "install", "afterword@afterword"))

    with machine.memory() as memory:
        memory.remember("Deploys are frozen on Fridays.")
    index.open.clear()
    with host.terminal() as terminal:
        terminal.expect("Afterword is setting itself up")
        (early,) = host.turn(terminal, "hello", "Hello.")
        assert not [tool for tool in early.tools if "memory_save" in tool]
        index.open.set()
        logs = machine.user_home.joinpath("Library/Caches" if sys.platform == "darwin" else ".cache")
        pattern = "claude-cli-nodejs/*/mcp-logs-plugin-afterword-memory/*"
        assert wait_for(lambda: any("list_changed" in log.read_text() for log in logs.glob(pattern)))
        script = [host.reads(20), "Done.", take_offer, save(facts=[{"text": FACT}]), "."]
        late, *_ = host.turn(terminal, "look around", *script)
        screen = terminal.screen
    assert "frozen on Fridays" in late.fresh_text
    assert screen.count("Afterword is setting") == 1
    assert "error" not in screen.lower()
    assert not (host.config / "mcp-needs-auth-cache.json").exists()
    assert FACT in succeed(machine.run(machine.user_home / ".local/bin/afterword", "recall", "invoice"))
