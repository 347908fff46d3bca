"""Installing into the hosts that we set up with files alone, which needs none of them."""

import json

import pytest
import yaml

from afterword.errors import InvalidInput, Refused
from afterword.setup.installers.copilot import INSTALLER as COPILOT
from afterword.setup.installers.gemini import INSTALLER as GEMINI
from afterword.setup.installers.hermes import INSTALLER as HERMES
from afterword.setup.installers.oh_my_pi import INSTALLER as OH_MY_PI
from afterword.setup.installers.opencode import INSTALLER as OPENCODE
from afterword.text import jsonc

INSTALLERS = [HERMES, OH_MY_PI, GEMINI, OPENCODE, COPILOT]


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def files(machine):
    found = (path for path in machine.user_home.rglob("*") if path.is_symlink() or path.is_file())
    return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in found}


@pytest.mark.parametrize("installer", INSTALLERS, ids=lambda installer: installer.name)
def test_a_dry_run_tells_what_an_install_does_and_an_uninstall_leaves_no_file(installer, machine):
    planned = installer.install(machine.plugin, dry_run=True)
    assert (files(machine), installer.is_installed()) == ({}, False)
    assert installer.install(machine.plugin, dry_run=False) == planned
    assert installer.is_installed()
    assert installer.install(machine.plugin, dry_run=False) == []

    planned = installer.uninstall(dry_run=True)
    assert installer.is_installed()
    assert installer.uninstall(dry_run=False) == planned
    assert (files(machine), installer.uninstall(dry_run=False)) == ({}, [])


@pytest.mark.parametrize("installer", INSTALLERS, ids=lambda installer: installer.name)
def test_links_to_a_plugin_that_is_gone_are_repaired(installer, machine):
    installer.install(machine.folder / "gone", dry_run=False)
    assert not installer.is_installed()
    installer.install(machine.plugin, dry_run=False)
    assert installer.is_installed()


@pytest.mark.parametrize(
    "text",
    [
        "# Only a comment\n",
        "model: x  # mine\n",
        "\ufeffmodel: Zoë\r\nmemory:\r\n    # on\r\n    memory_enabled: true\r\n",
        "memory:\n  provider: ''  # none yet\n  nudge_interval: 10\nmodel: x\n",
        'memory:\n  provider: ""\n',
        "memory:\n  provider:\nmodel: x\n",
        "memory:  # later\nmodel: x\n",
        "memory: {}\n",
        "memory: {memory_enabled: true}\n",
        "model:\n  provider: afterword\n",
        "plugins:\n  enabled:\n  - mine  # keep\n  disabled: [other]\n",
        "plugins:\r\n    enabled:\r\n        # first\r\n        - mine\r\n",
        "plugins:\n  enabled: [mine]\n",
        "plugins:\n  enabled: []\n",
        "plugins:\n  disabled: [other]\n",
        "plugins: {}\n",
    ],
)
def test_hermes_settings_keep_their_comments_and_come_back_byte_for_byte(text, machine):
    config = put(machine.user_home / ".hermes" / "config.yaml", text)
    HERMES.install(machine.plugin, dry_run=False)
    before = yaml.safe_load(text) or {}
    plugins = before.get("plugins", {})
    assert yaml.safe_load(config.read_bytes()) == before | {
        "memory": (before.get("memory") or {}) | {"provider": "afterword"},
        "plugins": plugins | {"enabled": ["afterword", *plugins.get("enabled", [])]},
    }
    HERMES.uninstall(dry_run=False)
    assert config.read_bytes() == text.encode()


@pytest.mark.parametrize("text", ["model: x", "memory:", "memory: null\n", "memory:\n  provider: ~\n"])
def test_hermes_settings_that_end_abruptly_or_hold_a_null_keep_their_meaning(text, machine):
    config = put(machine.user_home / ".hermes" / "config.yaml", text)
    HERMES.install(machine.plugin, dry_run=False)
    assert HERMES.is_installed()
    HERMES.uninstall(dry_run=False)
    assert yaml.safe_load(config.read_text()) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("plugins:\n", []),
        ("plugins:\n  enabled:  # none\nmodel: x\n", []),
        ("plugins:\n  enabled:\n  - a\n  - afterword\n  - b\n", ["a", "b"]),  # as Hermes writes it
        ("plugins: {enabled: [a, 'afterword']}\n", ["a"]),
    ],
)
def test_only_our_name_leaves_the_list_of_hermes_plugins(text, left, machine):
    config = put(machine.user_home / ".hermes" / "config.yaml", text)
    HERMES.install(machine.plugin, dry_run=False)
    assert HERMES.is_installed()
    HERMES.uninstall(dry_run=False)
    assert yaml.safe_load(config.read_text())["plugins"] == {"enabled": left}


def test_hermes_settings_that_were_changed_since_the_install_are_kept(machine):
    config = machine.user_home / ".hermes" / "config.yaml"
    HERMES.install(machine.plugin, dry_run=False)
    put(config, config.read_text() + "  nudge_interval: 3\n")
    HERMES.uninstall(dry_run=False)
    assert config.read_text() == "memory:\n  nudge_interval: 3\n"

    put(config, "memory:\n  nudge_interval: 3\n  provider: afterword\n")  # as Hermes writes it
    HERMES.uninstall(dry_run=False)
    assert yaml.safe_load(config.read_text()) == {"memory": {"nudge_interval": 3, "provider": None}}


def test_another_hermes_provider_is_not_replaced(machine, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(machine.user_home / "profile"))
    config = put(machine.user_home / "profile" / "config.yaml", "memory:\n  provider: honcho\n")
    HERMES.install(machine.plugin, dry_run=False)
    assert (machine.user_home / "profile" / "plugins" / "afterword" / "__init__.py").exists()
    assert "honcho" in HERMES.next_step()
    HERMES.uninstall(dry_run=False)
    assert files(machine) == {config: b"memory:\n  provider: honcho\n"}


@pytest.mark.parametrize(
    "text",
    [
        '{\n\t"mcpServers": {"mine": {"command": "x"}}\n}\n',
        '\ufeff{\r\n  "disabledServers": ["other"]\r\n}',
    ],
)
def test_oh_my_pi_keeps_the_users_servers_and_skills(text, machine, monkeypatch):
    monkeypatch.setenv("OMP_PROFILE", "work")
    folder = machine.user_home / ".omp" / "profiles" / "work" / "agent"
    servers = put(folder / "mcp.json", text)
    skill = put(folder / "skills" / "save-session" / "SKILL.md", "Mine.")
    before = files(machine)
    OH_MY_PI.install(machine.plugin, dry_run=False)
    assert "afterword:memory" in json.loads(servers.read_bytes())["disabledServers"]
    assert skill.read_text() == "Mine."
    OH_MY_PI.uninstall(dry_run=False)
    assert files(machine) == before


@pytest.mark.parametrize(
    ("installer", "name", "text"),
    [
        (HERMES, ".hermes/config.yaml", "memory: [unclosed"),
        (HERMES, ".hermes/config.yaml", "memory: on"),
        (HERMES, ".hermes/config.yaml", "plugins: [mine]"),
        (HERMES, ".hermes/config.yaml", "plugins: {enabled: mine}"),
        (HERMES, ".hermes/config.yaml", "base: &shared {a: 1}\nmemory: *shared\n"),
        (HERMES, ".hermes/plugins/afterword/__init__.py", "# Someone else's"),
        (OH_MY_PI, ".omp/agent/mcp.json", "{oops"),
        (OH_MY_PI, ".omp/agent/mcp.json", '{"disabledServers": "all"}'),
        (OH_MY_PI, ".omp/agent/extensions/afterword/index.ts", "// Someone else's"),
        (GEMINI, ".gemini/extensions/afterword/gemini-extension.json", '{"name": "afterword"}'),
        (GEMINI, ".gemini/policies/afterword.toml", "# Mine"),
        (OPENCODE, ".config/opencode/plugins/afterword.ts", "// Someone else's"),
        (COPILOT, ".copilot/settings.json", "{oops"),
        (COPILOT, ".copilot/settings.json", '{"enabledPlugins": []}'),
        (COPILOT, ".copilot/afterword/notes.md", "Mine"),
    ],
)
def test_what_cannot_be_edited_is_named_and_nothing_changes(installer, name, text, machine):
    put(machine.user_home / name, text)
    before = files(machine)
    with pytest.raises((InvalidInput, Refused), match=r"config\.yaml|(mcp|settings)\.json|[st]/afterword"):
        installer.install(machine.plugin, dry_run=False)
    assert files(machine) == before


@pytest.mark.parametrize(
    "text",
    [
        '// Mine\n{\n  "theme": "dim" // for now\n}\n',
        '\ufeff{\r\n\t"enabledPlugins": {"other@theirs": true,},\r\n}',
        "{ /* nothing yet */ }",
    ],
)
@pytest.mark.parametrize(
    ("installer", "name"),
    [
        (COPILOT, ".copilot/settings.json"),
        (GEMINI, ".gemini/settings.json"),
        (OPENCODE, ".config/opencode/opencode.jsonc"),
    ],
    ids=["copilot", "gemini", "opencode"],
)
def test_settings_keep_their_values_and_come_back_byte_for_byte(installer, name, text, machine):
    settings = put(machine.user_home / name, text)
    before, values = files(machine), jsonc.peek(settings)
    installer.install(machine.plugin, dry_run=False)
    assert installer.is_installed()
    assert jsonc.peek(settings).get("theme") == values.get("theme")
    assert jsonc.peek(settings).get("enabledPlugins", {}).items() >= values.get("enabledPlugins", {}).items()
    installer.uninstall(dry_run=False)
    assert files(machine) == before


@pytest.mark.parametrize(
    ("host", "name", "text", "advice"),
    [
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}} // quiet', "hooksConfig.enabled"),
        ("copilot", ".copilot/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
    ],
)
def test_install_and_doctor_name_a_setting_that_keeps_the_hooks_from_running(host, name, text, advice, machine):
    put(machine.user_home / name, text)
    (machine.user_home / ".copilot" / "session-state").mkdir(parents=True)
    assert advice in machine.afterword("install", host).stdout
    assert advice in machine.afterword("doctor").stdout


@pytest.mark.parametrize(("installer", "name"), [(GEMINI, ".gemini/policies"), (OPENCODE, ".config/opencode/plugins")])
def test_a_file_in_the_place_of_a_folder_is_named_before_anything_is_written(installer, name, machine):
    put(machine.user_home / name, "mine")
    before = files(machine)
    with pytest.raises(Refused, match="should be a folder"):
        installer.install(machine.plugin, dry_run=False)
    assert files(machine) == before


def test_doctor_misses_geminis_policy(machine):
    put(machine.user_home / ".gemini/settings.json", "{}")
    machine.afterword("install", "gemini")
    (machine.user_home / ".gemini/policies/afterword.toml").unlink()
    assert "policy is missing" in machine.afterword("doctor").stdout


def test_doctor_names_a_part_that_an_install_would_put_back(machine):
    put(machine.user_home / ".gemini/settings.json", "{}")
    machine.afterword("install", "gemini")
    assert "out of date" not in machine.afterword("doctor").stdout
    (machine.user_home / ".gemini/extensions/afterword/commands/afterword/save.toml").unlink()
    assert "An install would update the extension" in machine.afterword("doctor").stdout


@pytest.mark.parametrize(("installer", "name"), [(HERMES, ".hermes/config.yaml"), (COPILOT, ".copilot/settings.json")])
def test_an_uninstall_passes_over_broken_settings_that_hold_nothing_of_ours(installer, name, machine):
    put(machine.user_home / name, "{oops")
    assert installer.uninstall(dry_run=False) == []
