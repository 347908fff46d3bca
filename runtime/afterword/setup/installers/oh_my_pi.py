"""Oh-My-Pi: an extension and the skills, linked into its agent folder."""

import os
import shutil
from pathlib import Path

from afterword.rendering import PLUGIN_ROOT
from afterword.sessions.transcripts import dig
from afterword.setup import jsonc, links
from afterword.setup.installer import Installer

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
        link = _links()[_EXTENSION]
        return links.is_ours(link, _EXTENSION) and link.exists()

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        links.require_free(_links()[_EXTENSION], _EXTENSION)
        changes = _disable_claudes_server(True, dry_run)
        for part, link in _links().items():
            changes += links.add(link, plugin, part, dry_run=dry_run)
        return changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        changes = _disable_claudes_server(False, dry_run)
        for part, link in _links().items():
            changes += links.remove(link, part, dry_run=dry_run)
        return changes

    def next_step(self) -> str:
        return "Restart Oh-My-Pi."


def _folder() -> Path:
    root = Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")
    profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
    if profile not in ("", "default"):
        return root / "profiles" / profile / "agent"
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or root / "agent").absolute()


def _links() -> dict[str, Path]:
    """A skill of the same name hides the one from Claude Code's plugin."""
    skills = [f"skills/{file.parent.name}" for file in sorted(PLUGIN_ROOT.glob("skills/*/SKILL.md"))]
    return {_EXTENSION: _folder() / "extensions" / "afterword", **{part: _folder() / part for part in skills}}


def _disable_claudes_server(wanted: bool, dry_run: bool) -> list[str]:
    file = _folder() / "mcp.json"
    if not wanted and not (file.exists() and _CLAUDES_SERVER.encode() in file.read_bytes()):
        return []

    def change(document: jsonc.Document) -> None:
        if not wanted and document.remove([_DISABLED], lambda _, server: server == _CLAUDES_SERVER):
            document.remove([], lambda name, servers: name == _DISABLED and not servers)
        elif wanted and _CLAUDES_SERVER not in dig(document.value, _DISABLED, kind=list):
            document.add([_DISABLED], None, _CLAUDES_SERVER)

    if not jsonc.edit(file, change, dry_run=dry_run):
        return []
    if wanted:
        return [f"add {_CLAUDES_SERVER} to {_DISABLED} in {file}, so that Claude Code's copy does not start too"]
    return [f"remove {_CLAUDES_SERVER} from {_DISABLED} in {file}"]


INSTALLER = OhMyPi()
