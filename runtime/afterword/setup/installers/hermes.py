"""Hermes: a link in its plugins folder, and `memory.provider` and `plugins.enabled` in its settings."""

import os
import shutil
from pathlib import Path

from afterword.errors import InvalidInput
from afterword.setup.actions import Action, Edit, EditFile, Link, is_live_link
from afterword.setup.installer import Caution, Installer
from afterword.setup.installers import hermes_settings
from afterword.setup.installers.hermes_settings import NAME

_PROVIDER = "hooks/hermes"
_SELECT = f"hermes config set memory.provider {NAME}"


class Hermes(Installer):
    name = "hermes"
    how_to_get = "Get Hermes with `uv tool install hermes-agent`."

    def is_present(self) -> bool:
        return bool(shutil.which("hermes")) or _config().exists()

    def is_installed(self) -> bool:
        return is_live_link(_link(), _PROVIDER) and hermes_settings.provider(_read()) == NAME

    def actions(self, plugin: Path) -> list[Action]:
        file = _config()
        return [
            Link(_link(), plugin, _PROVIDER),
            EditFile(
                file,
                Edit(f"add {NAME} to plugins.enabled in {file}", hermes_settings.with_our_plugin),
                Edit(f"remove {NAME} from plugins.enabled in {file}", hermes_settings.without_our_plugin),
                blanks=("",),
            ),
            EditFile(
                file,
                Edit(f"set memory.provider to {NAME} in {file}", hermes_settings.with_our_provider),
                Edit(f"clear memory.provider in {file}", hermes_settings.without_our_provider),
                blanks=("",),
            ),
        ]

    def caution(self, project: Path) -> Caution | None:
        if NAME in hermes_settings.plugins(_read()):
            return None
        # Version 0.1 set up the provider alone.
        return Caution("Its plugin is not enabled, so there is no capture and no command.", "afterword install hermes")

    def next_step(self) -> str:
        other = hermes_settings.provider(_read())
        if other not in ("", NAME):
            return f"Hermes runs one memory provider, and yours is {other}. To switch, run `{_SELECT}`."
        return super().next_step()


def _config() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes").absolute() / "config.yaml"


def _link() -> Path:
    return _config().with_name("plugins") / NAME


def _read() -> str:
    """Return the text of the settings, once it is known to be sound."""
    try:
        text = _config().read_bytes().decode() if _config().exists() else ""
        hermes_settings.load(text)
    except ValueError as error:
        raise InvalidInput(f"Cannot read {_config()}: {error}.") from None
    return text


INSTALLER = Hermes()
