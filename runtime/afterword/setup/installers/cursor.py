"""Cursor, through the hooks, MCP servers and skills in the user's own `~/.cursor`."""

import os
import shlex
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from afterword.home import Home
from afterword.limits import dig
from afterword.rendering import PLUGIN_ROOT
from afterword.setup.actions import COPY_MARK, Action, CopySkill, EditFile, json_edit
from afterword.setup.installer import Installer, server_command
from afterword.text.jsonc import Document

# `hook.sh` looks for this in hooks.json, to know that the Claude plugin's hooks must stand down.
_HOOK_MARK = "host=cursor"
_OURS = "MCP:memory_"
_HOOKS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "sessionStart": [("start", {})],
    "beforeSubmitPrompt": [("event", {})],
    "preToolUse": [("event", {"matcher": f"^{_OURS}"}), ("guard", {"matcher": f"^(?!{_OURS})"})],
    "postToolUse": [
        ("edit", {"matcher": "^(Write|Delete)$"}),
        ("other", {"matcher": f"^(?!{_OURS}|(Write|Delete)$)"}),
    ],
    "postToolUseFailure": [("failure", {"matcher": "^Shell$"}), ("other", {"matcher": f"^(?!{_OURS})"})],
    "afterFileEdit": [("event", {})],
    "afterAgentResponse": [("event", {})],
    "preCompact": [("event", {})],
    "stop": [("event", {"loop_limit": None})],  # Cursor's limit of five may cover a whole conversation
    "sessionEnd": [("event", {})],
}


class Cursor(Installer):
    name = "cursor"
    how_to_get = "Get it from cursor.com."

    def is_present(self) -> bool:
        return _folder().is_dir() or any(map(shutil.which, ("cursor", "cursor-agent")))

    def is_installed(self) -> bool:
        file = _folder() / "hooks.json"
        return file.is_file() and _HOOK_MARK.encode() in file.read_bytes()

    def actions(self, plugin: Path) -> list[Action]:
        # An application started from the desktop may not have the shell's variables.
        env = {"AFTERWORD_HOME": str(Home().path)} if os.environ.get("AFTERWORD_HOME") else {}
        hooks, servers = _folder() / "hooks.json", _folder() / "mcp.json"
        return [
            EditFile(
                hooks,
                json_edit(f"add the hooks to {hooks}", partial(_set_hooks, plugin=plugin, env=env)),
                json_edit(f"remove the hooks from {hooks}", _remove_hooks),
                blanks=("{}", '{"version":1}'),
            ),
            EditFile(
                servers,
                json_edit(f"add the memory server to {servers}", partial(_set_server, plugin=plugin, env=env)),
                json_edit(f"remove the memory server from {servers}", _remove_server),
                blanks=("{}",),
            ),
            # Cursor is reported to pass over links.
            *(CopySkill(_folder() / "skills" / name, PLUGIN_ROOT / "skills" / name) for name in _skill_names()),
        ]

    def next_step(self) -> str:
        return "Restart Cursor. For captures with no prompt, add the memory tools to its MCP allowlist."


def _folder() -> Path:
    return Path.home() / ".cursor"


def _skill_names() -> list[str]:
    """List our skills, and those that an earlier install copied."""
    files = [*PLUGIN_ROOT.glob("skills/*/SKILL.md"), *_folder().glob(f"skills/*/{COPY_MARK}")]
    return sorted({file.parent.name for file in files})


def _set_hooks(document: Document, plugin: Path, env: dict[str, str]) -> None:
    wanted = {
        event: [{"command": _command(plugin, env, job), "timeout": 20, **more} for job, more in jobs]
        for event, jobs in _HOOKS.items()
    }
    if _our_hooks(document) == wanted:
        return
    _remove_hooks(document)
    for event, entries in reversed(wanted.items()):
        for entry in reversed(entries):
            document.add(["hooks", event], None, entry)
    if "version" not in document.value:
        document.add([], "version", 1)


def _command(plugin: Path, env: dict[str, str], job: str) -> str:
    """Return a hook's command. Cursor runs it in the user's own shell, which need not be a POSIX one."""
    script = f'root=$1; {_HOOK_MARK}; job={job}; [ -r "$root/hooks/hook.sh" ] && . "$root/hooks/hook.sh"; exit 0'
    prefix = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
    return shlex.join([*prefix, "sh", "-c", script, "afterword", str(plugin)])


def _is_our_hook(entry: Any) -> bool:
    return all(mark in dig(entry, "command") for mark in (_HOOK_MARK, "hooks/hook.sh", "afterword"))


def _our_hooks(document: Document) -> dict[str, list[Any]]:
    hooks = dig(document.value, "hooks", kind=dict)
    found = {event: list(filter(_is_our_hook, dig(hooks, event, kind=list))) for event in hooks}
    return {event: entries for event, entries in found.items() if entries}


def _remove_hooks(document: Document) -> None:
    if ours := _our_hooks(document):
        for event in ours:
            document.remove(["hooks", event], lambda _, entry: _is_our_hook(entry))
        document.remove(["hooks"], lambda event, entries: event in ours and not entries)
        document.remove([], lambda name, hooks: name == "hooks" and not hooks and _is_bare(document, name))


def _set_server(document: Document, plugin: Path, env: dict[str, str]) -> None:
    wanted = {"type": "stdio", **server_command(plugin, "cursor")}
    if env:
        wanted["env"] = env
    servers = dig(document.value, "mcpServers", kind=dict)
    if any(server | wanted == server for server in servers.values() if _is_our_server(server)):
        return
    _remove_server(document)
    taken = dig(document.value, "mcpServers", kind=dict)
    for name in ("memory", "afterword"):
        if name not in taken:
            document.add(["mcpServers"], name, wanted)
            return
    raise ValueError('it has other servers named "memory" and "afterword"')


def _is_our_server(server: Any) -> bool:
    arguments = dig(server, "args", kind=list)
    return arguments[1:] == ["mcp", "--host", "cursor"] and str(arguments[0]).endswith("scripts/afterword")


def _remove_server(document: Document) -> None:
    if document.remove(["mcpServers"], lambda _, server: _is_our_server(server)):
        document.remove([], lambda name, servers: name == "mcpServers" and not servers and _is_bare(document, name))


def _is_bare(document: Document, name: str) -> bool:
    """Say whether the file has nothing of the person's in it, so that it can go."""
    return set(document.value) <= {name, "version"} and "/" not in document.text


INSTALLER = Cursor()
