"""Claude Code, through its own plugin commands."""

import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from afterword.errors import InvalidInput
from afterword.home import write_atomically
from afterword.importers.places import claude_home
from afterword.limits import dig
from afterword.sessions.claude_code_settings import PLUGIN, Settings
from afterword.setup.actions import Action, Change, RunCommands, Step
from afterword.setup.installer import HOOKS_ARE_OFF, Caution, Installer

_MARKETPLACE = "afterword"
_TABLES = ("enabledPlugins", "extraKnownMarketplaces")


class ClaudeCode(Installer):
    name = "claude-code"
    how_to_get = "Get it from https://claude.com/claude-code, or with `npm install -g @anthropic-ai/claude-code`."

    def is_present(self) -> bool:
        return _program() is not None

    def is_installed(self) -> bool:
        return bool(dig(_read("settings.json"), "enabledPlugins", PLUGIN, kind=bool)) and "user" in _scopes()

    def actions(self, plugin: Path) -> list[Action]:
        commands = RunCommands(_program() or "claude", partial(self._install_steps, plugin), _uninstall_steps)
        return [_TidySettings(), commands]

    def next_step(self) -> str:
        return "Start a new Claude Code session."

    def caution(self, project: Path) -> Caution | None:
        settings = Settings(str(project), os.environ)
        if obstacles := " and ".join(settings.against_hooks()):
            return Caution(HOOKS_ARE_OFF, f"Change {obstacles}")
        if obstacles := " and ".join(settings.against_tools()):
            return Caution("It keeps our tools from the model, so there is no capture.", f"Change {obstacles}")
        return None

    def _install_steps(self, plugin: Path) -> list[Step]:
        """A marketplace that is a folder is run in place, so a newer copy there needs no further step."""
        source, steps = _source(), []
        if not source or Path(dig(source, "path") or "/").resolve() != plugin.resolve():
            former = dig(source, "path") or dig(source, "repo") or dig(source, "url")
            instead = f", in place of {former}" if source else ""
            steps.append(Step(f"add the marketplace {plugin}{instead}", ["marketplace", "add", str(plugin)]))
        if not self.is_installed():
            steps.append(Step(f"install the plugin {PLUGIN}", ["install", PLUGIN, "--scope", "user"]))
        elif steps:
            steps.append(Step(f"update the plugin {PLUGIN}", ["update", PLUGIN, "--scope", "user"]))
        return steps


def _uninstall_steps() -> list[Step]:
    steps = []
    if "user" in _scopes():
        steps.append(Step(f"remove the plugin {PLUGIN}", ["uninstall", PLUGIN, "--scope", "user"]))
    if _source():
        steps.append(Step(f"remove the marketplace {_MARKETPLACE}", ["marketplace", "remove", _MARKETPLACE]))
    return steps


class _TidySettings(Action):
    """Claude Code's commands leave behind the two tables that they made for us."""

    def to_uninstall(self) -> list[Change]:
        return [Change("", _drop_emptied_tables)] if _uninstall_steps() else []


def _program() -> str | None:
    """Find `claude`. Its installers use two folders that are often not on the PATH, or only behind an alias."""
    usual = os.pathsep.join(map(str, (Path.home() / ".local" / "bin", claude_home() / "local")))
    return shutil.which("claude") or shutil.which("claude", path=usual)


def _read(name: str) -> Any:
    file = claude_home() / name
    try:
        return json.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON: {error}") from error


def _scopes() -> list[str]:
    return [dig(entry, "scope") for entry in dig(_read("plugins/installed_plugins.json"), "plugins", PLUGIN, kind=list)]


def _source() -> dict[str, Any]:
    return dict(dig(_read("plugins/known_marketplaces.json"), _MARKETPLACE, "source", kind=dict))


def _drop_emptied_tables() -> None:
    settings = _read("settings.json")
    kept = {name: value for name, value in settings.items() if value != {} or name not in _TABLES}
    if kept != settings:
        write_atomically(claude_home() / "settings.json", json.dumps(kept, indent=2, ensure_ascii=False) + "\n")


INSTALLER = ClaudeCode()
