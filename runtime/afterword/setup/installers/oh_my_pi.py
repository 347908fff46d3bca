"""Oh-My-Pi: an extension and the skills, linked into its agent folder."""

import os
import shutil
from pathlib import Path

from afterword.limits import dig
from afterword.rendering import PLUGIN_ROOT
from afterword.setup.actions import Action, EditFile, Link, is_live_link, json_edit
from afterword.setup.installer import Installer
from afterword.text import jsonc

_EXTENSION = "hooks/oh-my-pi"
# Oh-My-Pi can load Claude Code's plugins, and would then start our server beside the extension's own tools.
_CLAUDES_SERVER = "afterword:memory"
_DISABLED = "disabledServers"


class OhMyPi(Installer):
    name = "oh-my-pi"
    how_to_get = "Get Oh-My-Pi with `bun install -g @oh-my-pi/pi-coding-agent`."

    def is_present(self) -> bool:
        return bool(shutil.which("omp")) or _folder().is_dir()

    def is_installed(self) -> bool:
        return is_live_link(_extension(), _EXTENSION)

    def actions(self, plugin: Path) -> list[Action]:
        file = _folder() / "mcp.json"
        why = "so that Claude Code's copy does not start too"
        # A skill of the same name hides the one from Claude Code's plugin.
        skills = [f"skills/{skill.parent.name}" for skill in sorted(PLUGIN_ROOT.glob("skills/*/SKILL.md"))]
        return [
            EditFile(
                file,
                json_edit(f"add {_CLAUDES_SERVER} to {_DISABLED} in {file}, {why}", _disable_claudes_server),
                json_edit(f"remove {_CLAUDES_SERVER} from {_DISABLED} in {file}", _enable_claudes_server),
                blanks=("{}",),
            ),
            Link(_extension(), plugin, _EXTENSION),
            *(Link(_folder() / skill, plugin, skill, is_optional=True) for skill in skills),
        ]


def _folder() -> Path:
    root = Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")
    profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
    if profile not in ("", "default"):
        return root / "profiles" / profile / "agent"
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or root / "agent").absolute()


def _extension() -> Path:
    return _folder() / "extensions" / "afterword"


def _disable_claudes_server(document: jsonc.Document) -> None:
    if _CLAUDES_SERVER not in dig(document.value, _DISABLED, kind=list):
        document.add([_DISABLED], None, _CLAUDES_SERVER)


def _enable_claudes_server(document: jsonc.Document) -> None:
    if document.remove([_DISABLED], lambda _, server: server == _CLAUDES_SERVER) and not document.value[_DISABLED]:
        document.remove_named([], _DISABLED)


INSTALLER = OhMyPi()
