"""OpenCode: one link in its plugin folder. The plugin registers the tools, commands and skills as it loads."""

import os
import shutil
from pathlib import Path

from afterword.setup import links
from afterword.setup.installer import Installer

_PLUGIN = "hooks/opencode/index.ts"


class OpenCode(Installer):
    name = "opencode"
    how_to_get = "Install it with `npm install -g opencode-ai`."

    def is_present(self) -> bool:
        return bool(shutil.which("opencode")) or _folder().is_dir()

    def is_installed(self) -> bool:
        return links.is_ours(_link(), _PLUGIN) and _link().exists()

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        links.require_free(_link(), _PLUGIN)
        return links.add(_link(), plugin, _PLUGIN, dry_run=dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        return links.remove(_link(), _PLUGIN, dry_run=dry_run)

    def next_step(self) -> str:
        return "Restart OpenCode."


def _folder() -> Path:
    """OpenCode reads this one on macOS too, and besides any that OPENCODE_CONFIG_DIR names."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"


def _link() -> Path:
    return _folder() / "plugins" / "afterword.ts"


INSTALLER = OpenCode()
