"""Gemini CLI: an extension, and a policy that lets our tools run. Its `settings.json` is only ever read."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import tomlkit

from afterword import __version__
from afterword.hosts import names
from afterword.hosts.gemini import SERVER, TOOL_PREFIX, blocks_our_server
from afterword.limits import dig
from afterword.sessions.guard import TOOL_ROLES
from afterword.setup.actions import MARK, Action, Link, Write, is_marked
from afterword.setup.installer import DESCRIPTION, HOOKS_ARE_OFF, Caution, Installer, ShellHook, server_command
from afterword.text import jsonc

_EDITS = "write_file|replace"
# PreCompress is missing because it fires before every model call, whether or not anything is then compressed.
_HOOKS = {
    "SessionStart": [ShellHook("start")],
    "BeforeAgent": [ShellHook("event")],
    "BeforeTool": [ShellHook("event", f"^{TOOL_PREFIX}"), ShellHook("guard", f"^(?!{TOOL_PREFIX})")],
    "AfterTool": [
        ShellHook("edit", f"^({_EDITS})$"),
        ShellHook("other", f"^(?!{TOOL_PREFIX}|({_EDITS})$)"),
        ShellHook("event", f"^({_EDITS}|activate_skill)$"),
        ShellHook("failure", "^run_shell_command$", pattern=r"\\nExit Code: [1-9]"),
    ],
    "AfterAgent": [ShellHook("event")],
    "SessionEnd": [ShellHook("event")],
}


class Gemini(Installer):
    name = "gemini"
    how_to_get = "It needs an enterprise account. Install it with `npm install -g @google/gemini-cli`."

    def is_present(self) -> bool:
        return bool(shutil.which("gemini")) or (_folder() / "settings.json").is_file()

    def is_installed(self) -> bool:
        is_whole = (_extension() / "skills").exists() and (_extension() / "hooks" / "hooks.json").exists()
        return is_marked(_manifest()) and is_whole

    def actions(self, plugin: Path) -> list[Action]:
        files = {_manifest(): _manifest_text(plugin), _extension() / "hooks" / "hooks.json": _hooks_text(plugin)}
        return [
            Write("the extension", _extension(), files | _command_texts(), marked=_manifest()),
            Link(_extension() / "skills", plugin, "skills", is_optional=True),
            Write("the policy that allows the memory tools,", _policy(), {_policy(): _policy_text()}, marked=_policy()),
        ]

    def caution(self, project: Path) -> Caution | None:
        for file in (_folder() / "settings.json", project / ".gemini" / "settings.json"):
            if caution := _caution_in(file):
                return caution
        enablement = jsonc.peek(_extension().parent / "extension-enablement.json")
        if any(str(scope).startswith("!") for scope in dig(enablement, "afterword", "overrides", kind=list)):
            return Caution("The extension is disabled in some or all folders.", "gemini extensions enable afterword")
        if self.is_installed() and not is_marked(_policy()):
            return Caution("Our policy is missing, so each capture asks for permission.", "afterword install gemini")
        return None


def _caution_in(file: Path) -> Caution | None:
    settings = jsonc.peek(file)
    if dig(settings, "hooksConfig", kind=dict).get("enabled") is False:
        return Caution(HOOKS_ARE_OFF, f"Remove hooksConfig.enabled from {file}")
    if dig(settings, "security", "allowedExtensions", kind=list):
        return Caution("It loads only listed extensions.", f"Remove security.allowedExtensions from {file}")
    if "afterword" in dig(settings, "hooksConfig", "disabled", kind=list):
        return Caution(HOOKS_ARE_OFF, f"Edit hooksConfig.disabled in {file}")
    if blocks_our_server(settings):
        return Caution("It blocks our server, so there are no tools.", f"Edit mcp.allowed or mcp.excluded in {file}")
    return None


def _folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _extension() -> Path:
    return _folder() / "extensions" / "afterword"


def _manifest() -> Path:
    return _extension() / "gemini-extension.json"


def _policy() -> Path:
    return _folder() / "policies" / "afterword.toml"


def _manifest_text(plugin: Path) -> str:
    about = {"name": "afterword", "version": __version__, "description": DESCRIPTION}
    return json.dumps(about | {"mcpServers": {SERVER: server_command(plugin, "gemini")}}, indent=2) + "\n"


def _hooks_text(plugin: Path) -> str:
    def group(hook: ShellHook) -> dict[str, Any]:
        handler = {"type": "command", "name": "afterword", "command": hook.command(plugin, "gemini"), "timeout": 20_000}
        return hook.entry(hooks=[handler])

    hooks = {event: [group(hook) for hook in listed] for event, listed in _HOOKS.items()}
    return json.dumps({"hooks": hooks}, indent=2) + "\n"


def _command_texts() -> dict[Path, str]:
    texts = {}
    for command in names.commands():
        fields = {"description": command.description, "prompt": command.announced.replace("$ARGUMENTS", "{{args}}")}
        for spelling in command.spellings:
            texts[_extension() / "commands" / f"{spelling.replace(':', '/')}.toml"] = tomlkit.dumps(fields)
    return texts


def _policy_text() -> str:
    """Allow our tools, which an extension's own policies cannot do. Our server refuses what needs a person."""
    rules = [{"mcpName": SERVER, "toolName": tool, "decision": "allow", "priority": 1} for tool in TOOL_ROLES]
    header = f"# {MARK}, which undoes any edit. A rule of yours with a higher priority wins.\n"
    return header + tomlkit.dumps({"rule": rules})


INSTALLER = Gemini()
