"""Copilot CLI: a plugin in a marketplace of its own. `copilot plugin install` would drop the settings' comments."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from afterword import __version__
from afterword.errors import Refused
from afterword.hosts import names
from afterword.hosts.copilot import FOLDER_VARIABLE, SERVER, TOOL_PREFIX
from afterword.limits import dig
from afterword.setup.actions import Action, EditFile, Link, Write, is_marked, json_edit
from afterword.setup.installer import DESCRIPTION, HOOKS_ARE_OFF, Caution, Installer, ShellHook, server_command
from afterword.text import jsonc

_OURS = f"{TOOL_PREFIX}memory_.*"
_EDITS = "Write|Edit"
_HOOKS = {
    "UserPromptSubmit": [ShellHook("event")],
    "PreToolUse": [ShellHook("event", _OURS), ShellHook("guard", f"(?!{_OURS}).*")],
    "PostToolUse": [
        ShellHook("edit", _EDITS),
        ShellHook("other", f"(?!({_OURS}|{_EDITS})$).*"),
        ShellHook("event", f"{_EDITS}|skill"),
        ShellHook("failure", "Bash", pattern="with exit code [1-9][0-9]*>"),
    ],
    "Stop": [ShellHook("event")],
    "SessionEnd": [ShellHook("event")],
}


class Copilot(Installer):
    name = "copilot"
    how_to_get = "Install it with `npm install -g @github/copilot`, and start it once."

    def is_present(self) -> bool:
        # Editors use the folder too, and Amazon has a tool of the same name.
        return (_folder() / "session-state").is_dir() or bool(shutil.which("copilot") and _folder().is_dir())

    def is_installed(self) -> bool:
        settings = jsonc.peek(_settings())
        is_named = all(dig(settings, group, kind=dict).get(name) == value for group, name, value in _entries())
        return is_named and is_marked(_manifest()) and (_plugin() / "skills").exists()

    def actions(self, plugin: Path) -> list[Action]:
        return [
            Write("the plugin", _plugin(), _files(plugin), marked=_manifest()),
            Link(_plugin() / "skills", plugin, "skills", is_optional=True),
            EditFile(
                _settings(),
                json_edit(f"enable the plugin in {_settings()}", _add_entries),
                json_edit(f"remove the plugin from {_settings()}", _remove_entries),
                blanks=("{}",),
            ),
        ]

    def caution(self, project: Path) -> Caution | None:
        for file in (_settings(), *project.glob(".github/copilot/settings*.json")):
            if dig(jsonc.peek(file), "disableAllHooks", kind=bool):
                return Caution(HOOKS_ARE_OFF, f"Remove disableAllHooks from {file}")
        return None


def _folder() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot").absolute()


def _settings() -> Path:
    return _folder() / "settings.json"


def _plugin() -> Path:
    return _folder() / "afterword"


def _manifest() -> Path:
    return _plugin() / ".plugin" / "plugin.json"


def _entries() -> list[tuple[str, str, Any]]:
    marketplace = {"source": {"source": "directory", "path": str(_plugin())}}
    return [("extraKnownMarketplaces", "afterword", marketplace), ("enabledPlugins", "afterword@afterword", True)]


def _has_another_marketplace(document: jsonc.Document) -> bool:
    group, name, ours = _entries()[0]
    return bool(dig(document.value, group, kind=dict).get(name, ours) != ours)


def _add_entries(document: jsonc.Document) -> None:
    if _has_another_marketplace(document):
        raise Refused(f"{_settings()} has another marketplace called afterword. Remove or rename it first.")
    for group, name, value in _entries():
        if dig(document.value, group, kind=dict).get(name) != value:
            document.remove_named([group], name)
            document.add([group], name, value)


def _remove_entries(document: jsonc.Document) -> None:
    if _has_another_marketplace(document):
        return
    for group, name, _ in _entries():
        if document.remove_named([group], name) and not document.value[group]:
            document.remove_named([], group)


def _files(plugin: Path) -> dict[Path, str]:
    def entry(hook: ShellHook) -> dict[str, Any]:
        command = f"export {FOLDER_VARIABLE}={shlex.quote(str(_folder()))}; {hook.command(plugin, 'copilot')}"
        return hook.entry(type="command", bash=command, timeoutSec=20)

    values = {
        _manifest(): {"name": "afterword", "version": __version__, "description": DESCRIPTION},
        _manifest().with_name("marketplace.json"): {
            "name": "afterword",
            "owner": {"name": "Afterword"},
            "plugins": [{"name": "afterword", "source": "./"}],
        },
        _plugin() / ".mcp.json": {"mcpServers": {SERVER: server_command(plugin, "copilot")}},
        _plugin() / "hooks" / "hooks.json": {
            "version": 1,
            "hooks": {event: [entry(hook) for hook in hooks] for event, hooks in _HOOKS.items()},
        },
    }
    files = {file: json.dumps(value, indent=2) + "\n" for file, value in values.items()}
    for command in names.commands():
        front = f"description: {json.dumps(command.description)}\ndisable-model-invocation: true"
        files[_plugin() / "commands" / f"{command.name}.md"] = f"---\n{front}\n---\n{command.announced}\n"
    return files


INSTALLER = Copilot()
