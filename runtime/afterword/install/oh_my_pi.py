"""Oh-My-Pi: an extension and the skills, linked into its agent folder."""

import json
import os
import shutil
from pathlib import Path

from afterword.errors import InvalidInput
from afterword.home import write_atomically
from afterword.install import links
from afterword.install.installer import Installer
from afterword.rendering import PLUGIN_ROOT

_EXTENSION = "hooks/oh-my-pi"
# Oh-My-Pi can load Claude Code's plugins, and would then start our server beside the extension's own tools.
_CLAUDES_SERVER = "afterword:memory"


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
    try:
        text = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        if not wanted and _CLAUDES_SERVER not in text:
            return []
        settings = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON, so nothing was changed: {error}") from None
    if not isinstance(settings, dict) or not isinstance(disabled := settings.get("disabledServers", []), list):
        raise InvalidInput(f"{file} must hold an object whose disabledServers is a list. Nothing was changed.")
    if (_CLAUDES_SERVER in disabled) == wanted:
        return []
    settings["disabledServers"] = [name for name in disabled if name != _CLAUDES_SERVER] + [_CLAUDES_SERVER] * wanted
    if not settings["disabledServers"]:
        del settings["disabledServers"]
    if not dry_run and (settings or file.is_symlink()):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    elif not dry_run:
        file.unlink()
    if wanted:
        return [f"add {_CLAUDES_SERVER} to disabledServers in {file}, so that Claude Code's copy does not start too"]
    return [f"remove {_CLAUDES_SERVER} from disabledServers in {file}"]


INSTALLER = OhMyPi()
