"""Codex, through its own plugin commands."""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from afterword import __version__, system
from afterword.bootstrap import runtimes, staging
from afterword.errors import InvalidInput
from afterword.importers.places import codex_home
from afterword.limits import dig
from afterword.setup.actions import Action, Change, Edit, EditFile, RunCommands, Step
from afterword.setup.installer import HOOKS_ARE_OFF, Caution, Installer

_MARKETPLACE = "afterword"
_PLUGIN = "afterword@afterword"


class Codex(Installer):
    name = "codex"
    how_to_get = "Install it with `npm install -g @openai/codex`."

    def is_present(self) -> bool:
        return shutil.which("codex") is not None

    def is_installed(self) -> bool:
        return bool(dig(_settings(), "plugins", _PLUGIN, "enabled", kind=bool))

    def actions(self, plugin: Path) -> list[Action]:
        forget_trust = Edit(f"remove the trust in Afterword's hooks from {_config()}", _without_trust)
        return [
            _MakeHome(),
            EditFile(_config(), install=None, uninstall=forget_trust),
            RunCommands("codex", partial(self._install_steps, plugin), _uninstall_steps),
        ]

    def next_step(self) -> str:
        return "Start Codex and trust Afterword's hooks when it asks, or in /hooks. It asks again after each update."

    def caution(self, project: Path) -> Caution | None:
        settings = _settings()
        for name in ("hooks", "codex_hooks", "plugins"):
            if dig(settings, "features", kind=dict).get(name) is False:
                return Caution(HOOKS_ARE_OFF, f"Remove features.{name} from {_config()}")
        try:
            pid = dig(json.loads((codex_home() / "app-server-daemon" / "daemon.pid").read_bytes()), "pid", kind=int)
        except (OSError, ValueError):
            return None
        if "--managed-daemon" not in system.command_line(pid).split():
            return None
        if system.variable_of(pid, "AFTERWORD_DISABLE") in ("", "0"):
            return None
        return Caution(
            "Codex's daemon was started with AFTERWORD_DISABLE, so memory is off unless a terminal without it is open.",
            "codex app-server daemon restart",
        )

    def _install_steps(self, plugin: Path) -> list[Step]:
        source = dig(_settings(), "marketplaces", _MARKETPLACE, "source")
        is_known = bool(source) and Path(source).resolve() == plugin.resolve()
        steps = []
        if source and not is_known:
            steps.append(Step(f"remove the marketplace at {source}", ["marketplace", "remove", _MARKETPLACE]))
        if not is_known:
            steps.append(Step(f"add the marketplace {plugin}", ["marketplace", "add", str(plugin)]))
        if not self.is_installed():
            steps.append(Step(f"install the plugin {_PLUGIN}", ["add", _PLUGIN]))
        elif steps or not _has_copy_of(plugin):
            steps.append(Step(f"update the plugin {_PLUGIN}", ["add", _PLUGIN]))
        return steps


def _uninstall_steps() -> list[Step]:
    settings, steps = _settings(), []
    if _PLUGIN in dig(settings, "plugins", kind=dict):
        steps.append(Step(f"remove the plugin {_PLUGIN}", ["remove", _PLUGIN]))
    if _MARKETPLACE in dig(settings, "marketplaces", kind=dict):
        steps.append(Step(f"remove the marketplace {_MARKETPLACE}", ["marketplace", "remove", _MARKETPLACE]))
    return steps


class _MakeHome(Action):
    """Codex's commands need its folder, which is missing until its first start."""

    def to_install(self) -> list[Change]:
        return [] if codex_home().is_dir() else [Change("", partial(codex_home().mkdir, parents=True))]


def _config() -> Path:
    return codex_home() / "config.toml"


def _settings() -> dict[str, Any]:
    file = _config()
    try:
        return tomlkit.parse(file.read_bytes().decode("utf-8-sig") if file.exists() else "").unwrap()
    except (TOMLKitError, UnicodeError) as error:
        raise InvalidInput(f"{file} is not valid TOML: {error}") from error


def _has_copy_of(plugin: Path) -> bool:
    """Say whether Codex's own copy is current. Making it again would withdraw the person's trust in the hooks."""
    copy = codex_home() / "plugins" / "cache" / _MARKETPLACE / "afterword" / __version__
    return runtimes.named_by(copy) == runtimes.named_by(plugin) and staging.is_current(copy)


def _without_trust(text: str) -> str:
    """Remove the records of trust in our hooks, which Codex keeps after the plugin has gone."""
    document: Any = tomlkit.parse(text.removeprefix("\ufeff"))
    ours = [key for key in dig(document.unwrap(), "hooks", "state", kind=dict) if key.startswith(f"{_PLUGIN}:")]
    if not ours:
        return text
    for key in ours:
        del document["hooks"]["state"][key]
    if not document["hooks"]["state"]:
        del document["hooks"]["state"]
    if not document["hooks"]:
        del document["hooks"]
    return tomlkit.dumps(document)


INSTALLER = Codex()
