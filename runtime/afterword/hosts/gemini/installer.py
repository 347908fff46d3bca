"""Gemini CLI: an extension, and a policy that lets our tools run. Its `settings.json` is only ever read."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import tomlkit

from afterword import __version__
from afterword.hosts import command_files
from afterword.hosts.gemini.adapter import COMMAND_LINE, SERVER, TOOL_PREFIX
from afterword.install import generated, links
from afterword.install.installer import Installer
from afterword.install.jsonc import Document
from afterword.install.shell import hook_command
from afterword.sessions.guard import TOOL_ROLES
from afterword.sessions.transcripts import dig

_EDITS = "write_file|replace"
# Each event's matchers and jobs, with any text that a payload must hold to be worth an interpreter. PreCompress is
# missing because it fires before every model call, whether or not anything is then compressed.
_HOOKS = {
    "SessionStart": [("", "start", "")],
    "BeforeAgent": [("", "event", "")],
    "BeforeTool": [(f"^{TOOL_PREFIX}", "event", ""), (f"^(?!{TOOL_PREFIX})", "guard", "")],
    "AfterTool": [
        (f"^({_EDITS})$", "edit", ""),
        (f"^(?!{TOOL_PREFIX}|({_EDITS})$)", "other", ""),
        (f"^({_EDITS}|activate_skill)$", "event", ""),
        ("^run_shell_command$", "failure", "Exit Code: "),
    ],
    "AfterAgent": [("", "event", "")],
    "SessionEnd": [("", "event", "")],
}


class Gemini(Installer):
    name = "gemini"
    how_to_get = "Install it with `npm install -g @google/gemini-cli`."

    def is_present(self) -> bool:
        return bool(shutil.which("gemini")) or (_folder() / "settings.json").is_file()

    def is_installed(self) -> bool:
        is_whole = (_extension() / "skills").exists() and (_extension() / "hooks" / "hooks.json").exists()
        return generated.is_ours(_manifest()) and is_whole

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        generated.require_free(_manifest(), _policy())
        verb = "update" if _manifest().exists() else "add"
        files = {_manifest(): _manifest_text(plugin), _extension() / "hooks" / "hooks.json": _hooks_text(plugin)}
        changes = []
        if generated.write(files | _command_texts(), dry_run=dry_run):
            changes.append(f"{verb} the extension {_extension()}")
        changes += links.add(_extension() / "skills", plugin, "skills", dry_run=dry_run)
        if generated.write({_policy(): _policy_text()}, dry_run=dry_run):
            changes.append(f"allow the memory tools in {_policy()}")
        return changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        changes = [f"remove {_extension()}"] if generated.is_ours(_manifest()) else []
        if changes and not dry_run:
            shutil.rmtree(_extension())
            generated.remove_if_empty(_extension().parent)
        return changes + generated.remove(_policy(), dry_run=dry_run)

    def obstacle(self) -> str:
        file = _folder() / "settings.json"
        settings = _read(file)
        if dig(settings, "hooksConfig", kind=dict).get("enabled") is False:
            return f"Hooks are off. Remove hooksConfig.enabled from {file}."
        if dig(settings, "security", "allowedExtensions", kind=list):
            return f"Only listed extensions may load. Remove security.allowedExtensions from {file}."
        overrides = dig(_read(_extension().parent / "extension-enablement.json"), "afterword", "overrides", kind=list)
        if overrides and str(overrides[-1]).startswith("!"):
            return "The extension is disabled in some folders. Run `gemini extensions enable afterword`."
        return ""

    def next_step(self) -> str:
        return "Restart Gemini CLI."


def _folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _extension() -> Path:
    return _folder() / "extensions" / "afterword"


def _manifest() -> Path:
    return _extension() / "gemini-extension.json"


def _policy() -> Path:
    return _folder() / "policies" / "afterword.toml"


def _read(file: Path) -> Any:
    """Gemini CLI reports a file that it cannot read."""
    try:
        return Document(file.read_bytes().decode()).value
    except (OSError, ValueError):
        return {}


def _manifest_text(plugin: Path) -> str:
    server = {"command": "sh", "args": [str(plugin / "scripts" / "afterword"), "mcp", "--host", "gemini"]}
    about = {"name": "afterword", "version": __version__, "description": f"Memory across sessions. {generated.MARK}."}
    return json.dumps(about | {"mcpServers": {SERVER: server}}, indent=2) + "\n"


def _hooks_text(plugin: Path) -> str:
    def group(matcher: str, job: str, needed: str) -> dict[str, Any]:
        command = hook_command(plugin, "gemini", job, needed)
        hook = {"type": "command", "name": "afterword", "command": command, "timeout": 20_000}
        return ({"matcher": matcher} if matcher else {}) | {"hooks": [hook]}

    hooks = {event: [group(*entry) for entry in entries] for event, entries in _HOOKS.items()}
    return json.dumps({"hooks": hooks}, indent=2) + "\n"


def _command_texts() -> dict[Path, str]:
    """A hook sees only what a command expands to, so that starts with the command itself."""
    texts = {}
    for command in command_files.commands():
        prompt = f"{COMMAND_LINE}/afterword:{command.name} $ARGUMENTS\n\n{command.body}"
        fields = {"description": command.description, "prompt": prompt.replace("$ARGUMENTS", "{{args}}")}
        for spelling in command.spellings:
            texts[_extension() / "commands" / f"{spelling.replace(':', '/')}.toml"] = tomlkit.dumps(fields)
    return texts


def _policy_text() -> str:
    """An extension's own policies cannot allow anything. Our server refuses what needs a person."""
    rules = [{"mcpName": SERVER, "toolName": tool, "decision": "allow", "priority": 1} for tool in TOOL_ROLES]
    return f"# {generated.MARK}. A rule of yours with a higher priority wins.\n" + tomlkit.dumps({"rule": rules})


INSTALLER = Gemini()
