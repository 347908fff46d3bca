"""The settings with which a person, a project or an organization turns our hooks or our tools off in Claude Code."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from afterword.limits import dig
from afterword.switch import is_disabled

PLUGIN = "afterword@afterword"
_SERVER = "plugin:afterword:memory"
_IN_RULES = ("mcp__plugin_afterword_memory", "mcp__plugin_afterword_memory__memory_save")
_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"

Files = dict[str, Any]  # each file's settings. A later file overrides an earlier one


class Settings:
    """What holds in one project. Each obstacle is named as its setting and its file."""

    def __init__(self, project: str, environment: Mapping[str, str]) -> None:
        moved, home = environment.get("CLAUDE_CONFIG_DIR"), environment.get("HOME") or os.path.expanduser("~")
        user = moved or f"{home}/.claude"
        managed = environment.get("CLAUDE_CODE_MANAGED_SETTINGS_PATH") or _MANAGED
        folder = Path(managed, "managed-settings.d")
        parts = sorted(map(str, folder.glob("[!.]*.json"))) if os.path.isdir(folder) else []
        own = _read(
            f"{user}/settings.json", f"{project}/.claude/settings.json", f"{project}/.claude/settings.local.json"
        )
        self._managed = _read(f"{managed}/managed-settings.json", *parts, f"{user}/remote-settings.json")
        self._all = own | self._managed
        self._project, self._state = project, f"{moved or home}/.claude.json"
        self._only_servers = f"{managed}/managed-mcp.json"

    def against_hooks(self) -> Iterator[str]:
        if file := _deciding(self._all, "enabledPlugins", PLUGIN, value=False):
            yield f"enabledPlugins in {file}"
        if file := _deciding(self._all, "disableAllHooks"):
            yield f"disableAllHooks in {file}"
        for file, settings in self._all.items():
            if is_disabled({name: str(value) for name, value in dig(settings, "env", kind=dict).items()}):
                yield f"env.AFTERWORD_DISABLE in {file}"
        is_required = _deciding(self._managed, "enabledPlugins", PLUGIN)
        if not is_required and (file := _deciding(self._managed, "allowManagedHooksOnly")):
            yield f"allowManagedHooksOnly in {file}"

    def against_tools(self) -> Iterator[str]:
        for file, settings in self._unless_only_managed("allowManagedPermissionRulesOnly").items():
            for rule in dig(settings, "permissions", "deny", kind=list):
                if any(fnmatchcase(name, str(rule)) for name in _IN_RULES):
                    yield f"the deny rule {rule} in {file}"
        yield from (f"deniedMcpServers in {file}" for file in _listing_ours(self._all, "deniedMcpServers"))
        allowing = self._unless_only_managed("allowManagedMcpServersOnly")
        if not _listing_ours(allowing, "allowedMcpServers"):
            lists = (file for file, settings in allowing.items() if settings.get("allowedMcpServers") is not None)
            yield from (f"allowedMcpServers in {file}" for file in lists)
        if os.path.exists(self._only_servers):
            yield f"mcpServers in {self._only_servers}"
        for file, state in _read(self._state, holding=b"disabledMcpServers").items():
            if _SERVER in dig(state, "projects", self._project, "disabledMcpServers", kind=list):
                yield f"disabledMcpServers in {file}"

    def _unless_only_managed(self, switch: str) -> Files:
        return self._managed if _deciding(self._managed, switch) else self._all


def _read(*files: str, holding: bytes = b"") -> Files:
    """Read the files that are there and are sound. `holding` spares parsing a large file that lacks those bytes."""
    found = {}
    for file in files:
        try:
            with open(file, "rb") as opened:
                if holding in (data := opened.read()):
                    found[file] = dig(json.loads(data), kind=dict)
        except (OSError, ValueError):
            continue
    return found


def _deciding(files: Files, *path: str, value: bool = True) -> str:
    """Return the file that has the last word on a switch, if that word is `value`."""
    for file, settings in reversed(files.items()):
        if isinstance(given := dig(settings, *path[:-1], kind=dict).get(path[-1]), bool):
            return file if given == value else ""
    return ""


def _listing_ours(files: Files, name: str) -> list[str]:
    """Return the files in which a list of servers has ours. An allowlist takes no name with a colon in it."""

    def is_ours(entry: Any) -> bool:
        command = " ".join(map(str, dig(entry, "serverCommand", kind=list)))
        is_named = name == "deniedMcpServers" and dig(entry, "serverName") == _SERVER
        return is_named or command.endswith("/scripts/afterword mcp --host claude-code")

    return [file for file, settings in files.items() if any(map(is_ours, dig(settings, name, kind=list)))]
