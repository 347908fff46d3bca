"""Gemini CLI: an extension, and a policy that lets our tools run. Its `settings.json` is only ever read."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import tomlkit

from afterword import __version__
from afterword.hosts import command_files
from afterword.hosts.gemini.adapter import SERVER, TOOL_PREFIX
from afterword.sessions.guard import TOOL_ROLES
from afterword.sessions.transcripts import dig
from afterword.setup import generated, jsonc, links
from afterword.setup.installer import Installer
from afterword.setup.shell import hook_command, server_command

_EDITS = "write_file|replace"
# Each event's matchers and jobs, with any pattern that a payload must hold to be worth an interpreter. PreCompress is
# missing because it fires before every model call, whether or not anything is then compressed.
_HOOKS = {
    "SessionStart": [("", "start", "")],
    "BeforeAgent": [("", "event", "")],
    "BeforeTool": [(f"^{TOOL_PREFIX}", "event", ""), (f"^(?!{TOOL_PREFIX})", "guard", "")],
    "AfterTool": [
        (f"^({_EDITS})$", "edit", ""),
        (f"^(?!{TOOL_PREFIX}|({_EDITS})$)", "other", ""),
        (f"^({_EDITS}|activate_skill)$", "event", ""),
        ("^run_shell_command$", "failure", r"\\nExit Code: [1-9]"),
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
        generated.require_free(_extension(), _manifest())
        generated.require_free(_policy(), _policy())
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
        changes = generated.remove_folder(_extension(), _manifest(), dry_run=dry_run)
        return changes + generated.remove(_policy(), dry_run=dry_run)

    def caution(self) -> tuple[str, str] | None:
        file = _folder() / "settings.json"
        settings = jsonc.peek(file)
        if dig(settings, "hooksConfig", kind=dict).get("enabled") is False:
            return "Its hooks are off, so there is no briefing or capture.", f"Remove hooksConfig.enabled from {file}"
        if dig(settings, "security", "allowedExtensions", kind=list):
            return "It loads only listed extensions.", f"Remove security.allowedExtensions from {file}"
        if "afterword" in dig(settings, "hooksConfig", "disabled", kind=list):
            return "Its hooks are off, so there is no briefing or capture.", f"Edit hooksConfig.disabled in {file}"
        allowed, excluded = (dig(settings, "mcp", name, kind=list) for name in ("allowed", "excluded"))
        if "afterword" in excluded or (allowed and "afterword" not in allowed):
            return "It blocks our server, so there are no tools.", f"Edit mcp.allowed or mcp.excluded in {file}"
        enablement = jsonc.peek(_extension().parent / "extension-enablement.json")
        if any(str(scope).startswith("!") for scope in dig(enablement, "afterword", "overrides", kind=list)):
            return "The extension is disabled in some or all folders.", "gemini extensions enable afterword"
        if self.is_installed() and not generated.is_ours(_policy()):
            return "Our policy is missing, so each capture asks for permission.", "afterword install gemini"
        return None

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


def _manifest_text(plugin: Path) -> str:
    about = {"name": "afterword", "version": __version__, "description": generated.DESCRIPTION}
    return json.dumps(about | {"mcpServers": {SERVER: server_command(plugin, "gemini")}}, indent=2) + "\n"


def _hooks_text(plugin: Path) -> str:
    def group(matcher: str, job: str, needed: str) -> dict[str, Any]:
        command = hook_command(plugin, "gemini", job, needed)
        hook = {"type": "command", "name": "afterword", "command": command, "timeout": 20_000}
        return ({"matcher": matcher} if matcher else {}) | {"hooks": [hook]}

    hooks = {event: [group(*entry) for entry in entries] for event, entries in _HOOKS.items()}
    return json.dumps({"hooks": hooks}, indent=2) + "\n"


def _command_texts() -> dict[Path, str]:
    texts = {}
    for command in command_files.commands():
        fields = {"description": command.description, "prompt": command.announced.replace("$ARGUMENTS", "{{args}}")}
        for spelling in command.spellings:
            texts[_extension() / "commands" / f"{spelling.replace(':', '/')}.toml"] = tomlkit.dumps(fields)
    return texts


def _policy_text() -> str:
    """An extension's own policies cannot allow anything. Our server refuses what needs a person."""
    rules = [{"mcpName": SERVER, "toolName": tool, "decision": "allow", "priority": 1} for tool in TOOL_ROLES]
    header = f"# {generated.MARK}, which undoes any edit. A rule of yours with a higher priority wins.\n"
    return header + tomlkit.dumps({"rule": rules})


INSTALLER = Gemini()
