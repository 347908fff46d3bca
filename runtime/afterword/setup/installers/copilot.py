"""Copilot CLI: a plugin in a marketplace of its own. `copilot plugin install` would drop the settings' comments."""

import json
import os
import shlex
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from afterword import __version__
from afterword.errors import Refused
from afterword.hosts import command_files
from afterword.hosts.copilot.adapter import FOLDER_VARIABLE, SERVER, TOOL_PREFIX
from afterword.sessions.transcripts import dig
from afterword.setup import generated, jsonc, links
from afterword.setup.installer import Installer
from afterword.setup.shell import hook_command, server_command

_OURS = f"{TOOL_PREFIX}memory_.*"
_EDITS = "Write|Edit"
# Each event's matchers and jobs, with any pattern that a payload must hold to be worth an interpreter.
_HOOKS = {
    "UserPromptSubmit": [("", "event", "")],
    "PreToolUse": [(_OURS, "event", ""), (f"(?!{_OURS}).*", "guard", "")],
    "PostToolUse": [
        (_EDITS, "edit", ""),
        (f"(?!({_OURS}|{_EDITS})$).*", "other", ""),
        (f"{_EDITS}|skill", "event", ""),
        ("Bash", "failure", "with exit code [1-9][0-9]*>"),
    ],
    "Stop": [("", "event", "")],
    "SessionEnd": [("", "event", "")],
}


class Copilot(Installer):
    name = "copilot"
    how_to_get = "Install it with `npm install -g @github/copilot`, and start it once."

    def is_present(self) -> bool:
        """Editors use the folder too, and Amazon has a tool of the same name."""
        return (_folder() / "session-state").is_dir() or bool(shutil.which("copilot") and _folder().is_dir())

    def is_installed(self) -> bool:
        settings = jsonc.peek(_settings())
        is_named = all(dig(settings, group, kind=dict).get(name) == value for group, name, value in _entries())
        return is_named and generated.is_ours(_manifest()) and (_plugin() / "skills").exists()

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        generated.require_free(_plugin(), _manifest())
        if _has_anothers():
            raise Refused(f"{_settings()} has another marketplace called afterword. Remove or rename it first.")
        verb = "update" if _manifest().exists() else "add"
        is_edited = jsonc.edit(_settings(), _add_entries, dry_run=dry_run)
        changes = [f"{verb} the plugin {_plugin()}"] if generated.write(_files(plugin), dry_run=dry_run) else []
        changes += links.add(_plugin() / "skills", plugin, "skills", dry_run=dry_run)
        return changes + ([f"enable the plugin in {_settings()}"] if is_edited else [])

    def uninstall(self, *, dry_run: bool) -> list[str]:
        is_named = _settings().exists() and b'"afterword' in _settings().read_bytes() and not _has_anothers()
        is_edited = is_named and jsonc.edit(_settings(), _remove_entries, dry_run=dry_run)
        changes = [f"remove the plugin from {_settings()}"] if is_edited else []
        return changes + generated.remove_folder(_plugin(), _manifest(), dry_run=dry_run)

    def caution(self) -> tuple[str, str] | None:
        if dig(jsonc.peek(_settings()), "disableAllHooks", kind=bool):
            return (
                "Its hooks are off, so there is no briefing or capture.",
                f"Remove disableAllHooks from {_settings()}",
            )
        return None

    def next_step(self) -> str:
        return "Restart Copilot CLI."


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


def _has_anothers() -> bool:
    group, name, ours = _entries()[0]
    return bool(dig(jsonc.peek(_settings()), group, kind=dict).get(name, ours) != ours)


def _add_entries(document: jsonc.Document) -> None:
    for group, name, value in _entries():
        if dig(document.value, group, kind=dict).get(name) != value:
            document.remove([group], partial(_is_named, name))
            document.add([group], name, value)


def _remove_entries(document: jsonc.Document) -> None:
    for group, name, _ in _entries():
        if document.remove([group], partial(_is_named, name)) and not document.value[group]:
            document.remove([], partial(_is_named, group))


def _is_named(wanted: str, name: str | None, value: Any) -> bool:
    return name == wanted


def _files(plugin: Path) -> dict[Path, str]:
    def hook(matcher: str, job: str, needed: str) -> dict[str, Any]:
        command = (
            f"export {FOLDER_VARIABLE}={shlex.quote(str(_folder()))}; {hook_command(plugin, 'copilot', job, needed)}"
        )
        return ({"matcher": matcher} if matcher else {}) | {"type": "command", "bash": command, "timeoutSec": 20}

    values = {
        _manifest(): {"name": "afterword", "version": __version__, "description": generated.DESCRIPTION},
        _manifest().with_name("marketplace.json"): {
            "name": "afterword",
            "owner": {"name": "Afterword"},
            "plugins": [{"name": "afterword", "source": "./"}],
        },
        _plugin() / ".mcp.json": {"mcpServers": {SERVER: server_command(plugin, "copilot")}},
        _plugin() / "hooks" / "hooks.json": {
            "version": 1,
            "hooks": {event: [hook(*entry) for entry in entries] for event, entries in _HOOKS.items()},
        },
    }
    files = {file: json.dumps(value, indent=2) + "\n" for file, value in values.items()}
    for command in command_files.commands():
        front = f"description: {json.dumps(command.description)}\ndisable-model-invocation: true"
        files[_plugin() / "commands" / f"{command.name}.md"] = f"---\n{front}\n---\n{command.announced}\n"
    return files


INSTALLER = Copilot()
