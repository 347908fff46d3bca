"""OpenCode: one link in its plugin folder. The plugin registers the tools, commands and skills as it loads."""

import os
import shutil
from pathlib import Path

from afterword.setup.actions import Action, Link, is_live_link
from afterword.setup.installer import Installer

_PLUGIN = "hooks/opencode/index.ts"


class OpenCode(Installer):
    name = "opencode"
    how_to_get = "Install it with `npm install -g opencode-ai`."

    def is_present(self) -> bool:
        return bool(shutil.which("opencode")) or _folder().is_dir()

    def is_installed(self) -> bool:
        return is_live_link(_link(), _PLUGIN)

    def actions(self, plugin: Path) -> list[Action]:
        return [Link(_link(), plugin, _PLUGIN)]


def _folder() -> Path:
    """OpenCode reads this one on macOS too, and besides any that OPENCODE_CONFIG_DIR names."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"


def _link() -> Path:
    return _folder() / "plugins" / "afterword.ts"


INSTALLER = OpenCode()
