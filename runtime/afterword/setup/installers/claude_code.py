"""Claude Code, through its own plugin commands."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from afterword.errors import AfterwordError, InvalidInput
from afterword.home import write_atomically
from afterword.sessions.transcripts import dig
from afterword.setup.installer import Installer

_MARKETPLACE = "afterword"
_PLUGIN = "afterword@afterword"
_Step = tuple[str, list[str]]


class ClaudeCode(Installer):
    name = "claude-code"
    how_to_get = "Get it from https://claude.com/claude-code, or with `npm install -g @anthropic-ai/claude-code`."

    def is_present(self) -> bool:
        return _program() is not None

    def is_installed(self) -> bool:
        return bool(dig(_read("settings.json"), "enabledPlugins", _PLUGIN, kind=bool)) and "user" in _scopes()

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        """A marketplace that is a folder is run in place, so a newer copy there needs no further step."""
        source, steps = _source(), []
        if not source or Path(dig(source, "path") or "/").resolve() != plugin.resolve():
            former = dig(source, "path") or dig(source, "repo") or dig(source, "url")
            instead = f", in place of {former}" if source else ""
            steps.append((f"add the marketplace {plugin}{instead}", ["marketplace", "add", str(plugin)]))
        if not self.is_installed():
            steps.append((f"install the plugin {_PLUGIN}", ["install", _PLUGIN, "--scope", "user"]))
        elif steps:
            steps.append((f"update the plugin {_PLUGIN}", ["update", _PLUGIN, "--scope", "user"]))
        return self._take(steps, dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        steps = []
        if "user" in _scopes():
            steps.append((f"remove the plugin {_PLUGIN}", ["uninstall", _PLUGIN, "--scope", "user"]))
        if _source():
            steps.append((f"remove the marketplace {_MARKETPLACE}", ["marketplace", "remove", _MARKETPLACE]))
        changes = self._take(steps, dry_run)
        if steps and not dry_run:
            _drop_emptied_settings()
        return changes

    def next_step(self) -> str:
        return "Start a new Claude Code session."

    def _take(self, steps: list[_Step], dry_run: bool) -> list[str]:
        for _, arguments in () if dry_run else steps:
            shown = f"`claude plugin {' '.join(arguments)}`"
            if (program := _program()) is None:
                raise AfterwordError(f"{shown} is needed, and `claude` is missing. {self.how_to_get}")
            try:
                # Away from any project, whose settings it would otherwise edit.
                done = subprocess.run(
                    [program, "plugin", *arguments], cwd="/", input="", capture_output=True, text=True, timeout=120
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise AfterwordError(f"{shown} could not run: {error}") from error
            if done.returncode:
                raise AfterwordError(f"{shown} failed: {' '.join((done.stderr or done.stdout).split())[:400]}")
        return [change for change, _ in steps]


def _folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _program() -> str | None:
    """Its installers use two folders that are often not on the PATH, or only behind an alias."""
    usual = os.pathsep.join(map(str, (Path.home() / ".local" / "bin", _folder() / "local")))
    return shutil.which("claude") or shutil.which("claude", path=usual)


def _read(name: str) -> Any:
    file = _folder() / name
    try:
        return json.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON: {error}") from error


def _scopes() -> list[str]:
    return [
        dig(entry, "scope") for entry in dig(_read("plugins/installed_plugins.json"), "plugins", _PLUGIN, kind=list)
    ]


def _source() -> dict[str, Any]:
    return dict(dig(_read("plugins/known_marketplaces.json"), _MARKETPLACE, "source", kind=dict))


def _drop_emptied_settings() -> None:
    """Its commands leave behind the two tables that they made for us."""
    settings = _read("settings.json")
    kept = {k: v for k, v in settings.items() if v != {} or k not in ("enabledPlugins", "extraKnownMarketplaces")}
    if kept != settings:
        write_atomically(_folder() / "settings.json", json.dumps(kept, indent=2, ensure_ascii=False) + "\n")


INSTALLER = ClaudeCode()
