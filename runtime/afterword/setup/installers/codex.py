"""Codex, through its own plugin commands."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from afterword import __version__
from afterword.bootstrap import staging
from afterword.errors import AfterwordError, InvalidInput
from afterword.home import write_atomically
from afterword.sessions.transcripts import dig
from afterword.setup.installer import Installer

_MARKETPLACE = "afterword"
_PLUGIN = "afterword@afterword"


class Codex(Installer):
    name = "codex"
    how_to_get = "Install it with `npm install -g @openai/codex`."

    def is_present(self) -> bool:
        return shutil.which("codex") is not None

    def is_installed(self) -> bool:
        return bool(dig(_settings(), "plugins", _PLUGIN, "enabled", kind=bool))

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        source = dig(_settings(), "marketplaces", _MARKETPLACE, "source")
        is_known = bool(source) and Path(source).resolve() == plugin.resolve()
        steps = []
        if source and not is_known:
            steps.append((f"remove the marketplace at {source}", ["marketplace", "remove", _MARKETPLACE]))
        if not is_known:
            steps.append((f"add the marketplace {plugin}", ["marketplace", "add", str(plugin)]))
        if steps or not self.is_installed() or not _has_copy_of(plugin):
            steps.append((f"{'update' if self.is_installed() else 'install'} the plugin {_PLUGIN}", ["add", _PLUGIN]))
        return _take(steps, dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        settings, steps = _settings(), []
        if _PLUGIN in dig(settings, "plugins", kind=dict):
            steps.append((f"remove the plugin {_PLUGIN}", ["remove", _PLUGIN]))
        if _MARKETPLACE in dig(settings, "marketplaces", kind=dict):
            steps.append((f"remove the marketplace {_MARKETPLACE}", ["marketplace", "remove", _MARKETPLACE]))
        return _take(steps, dry_run) + _forget_trust(dry_run)

    def next_step(self) -> str:
        return "Start Codex and trust Afterword's hooks when it asks, or in /hooks. It asks again after each update."

    def caution(self) -> tuple[str, str] | None:
        """What `doctor` should know of the running daemon, and the command that puts it right."""
        try:
            pid = dig(json.loads((_home() / "app-server-daemon" / "daemon.pid").read_bytes()), "pid", kind=int)
            listed = subprocess.run(["ps", "eww", "-o", "command=", "-p", str(pid)], capture_output=True).stdout
        except (OSError, ValueError):
            return None
        if b" --managed-daemon " not in listed or not re.search(rb" AFTERWORD_DISABLE=(?!0?(\s|$))", listed):
            return None
        text = (
            "Codex's daemon was started with AFTERWORD_DISABLE, so memory is off unless a terminal without it is open."
        )
        return text, "codex app-server daemon restart"


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _document() -> tomlkit.TOMLDocument:
    file = _home() / "config.toml"
    try:
        return tomlkit.parse(file.read_bytes().decode("utf-8-sig") if file.exists() else "")
    except (TOMLKitError, UnicodeError) as error:
        raise InvalidInput(f"{file} is not valid TOML: {error}") from error


def _settings() -> dict[str, Any]:
    return _document().unwrap()


def _has_copy_of(plugin: Path) -> bool:
    """Codex runs a copy of its own. Making that again would withdraw the person's trust in the hooks."""
    copy = _home() / "plugins" / "cache" / _MARKETPLACE / "afterword" / __version__
    pointers = [folder / ".runtime" for folder in (copy, plugin)]
    return len({file.exists() and file.read_bytes() for file in pointers}) == 1 and staging.is_current(copy)


def _take(steps: list[tuple[str, list[str]]], dry_run: bool) -> list[str]:
    for _, arguments in () if dry_run else steps:
        _home().mkdir(parents=True, exist_ok=True)
        command = ["codex", "plugin", *arguments]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AfterwordError(f"`{' '.join(command)}` could not run: {error}") from error
        if done.returncode:
            said = [line for line in done.stderr.splitlines() if line.strip() and not line.startswith("WARNING")]
            raise AfterwordError(f"`{' '.join(command)}` failed: {' '.join(said)[:300]}")
    return [change for change, _ in steps]


def _forget_trust(dry_run: bool) -> list[str]:
    """Codex keeps a removed plugin's trust records."""
    document: Any = _document()
    ours = [key for key in dig(document.unwrap(), "hooks", "state", kind=dict) if key.startswith(f"{_PLUGIN}:")]
    if not ours:
        return []
    if not dry_run:
        for key in ours:
            del document["hooks"]["state"][key]
        if not document["hooks"]["state"]:
            del document["hooks"]["state"]
        if not document["hooks"]:
            del document["hooks"]
        write_atomically(_home() / "config.toml", tomlkit.dumps(document))
    return [f"remove the trust in Afterword's hooks from {_home() / 'config.toml'}"]


INSTALLER = Codex()
