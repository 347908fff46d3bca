"""Cursor, through the hooks, MCP servers and skills in the user's own `~/.cursor`."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from afterword.home import Home
from afterword.rendering import PLUGIN_ROOT
from afterword.sessions.transcripts import dig
from afterword.setup import jsonc
from afterword.setup.installer import Installer
from afterword.setup.jsonc import Document

# `hook.sh` looks for this in hooks.json, to know that the Claude plugin's hooks must stand down.
_HOOK_MARK = "host=cursor"
_SKILL_MARK = ".afterword"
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

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        # An application started from the desktop may not have the shell's variables.
        env = {"AFTERWORD_HOME": str(Home().path)} if os.environ.get("AFTERWORD_HOME") else {}
        edits = [
            ("hooks.json", "add the hooks to", lambda document: _set_hooks(document, plugin, env)),
            ("mcp.json", "add the memory server to", lambda document: _set_server(document, plugin, env)),
        ]
        return _edit(edits, dry_run) + _copy_skills(dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        edits = [
            ("hooks.json", "remove the hooks from", _remove_hooks),
            ("mcp.json", "remove the memory server from", _remove_server),
        ]
        changes = _edit(edits, dry_run)
        for mark in sorted(_folder().glob(f"skills/*/{_SKILL_MARK}")):
            changes.append(f"remove the skill {mark.parent}")
            if not dry_run:
                shutil.rmtree(mark.parent)
        return changes

    def next_step(self) -> str:
        return "Restart Cursor. For captures with no prompt, add the memory tools to its MCP allowlist."


def _folder() -> Path:
    return Path.home() / ".cursor"


def _edit(edits: list[tuple[str, str, Any]], dry_run: bool) -> list[str]:
    """Nothing is written until every file has been read and understood."""
    changed = [
        (verb, _folder() / name, text) for name, verb, edit in edits if (text := jsonc.edited(_folder() / name, edit))
    ]
    for _, file, text in () if dry_run else changed:
        jsonc.write(file, text, is_empty="".join(text.split()) in ("{}", '{"version":1}'))
    return [f"{verb} {file}" for verb, file, _ in changed]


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
    """Cursor runs it in the user's own shell, which need not be a POSIX one."""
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
    arguments = [str(plugin / "scripts" / "afterword"), "mcp", "--host", "cursor"]
    wanted = {"type": "stdio", "command": "sh", "args": arguments} | ({"env": env} if env else {})
    servers = dig(document.value, "mcpServers", kind=dict)
    if any(server | wanted == server for server in servers.values() if _is_ours(server)):
        return
    _remove_server(document)
    taken = dig(document.value, "mcpServers", kind=dict)
    if (name := next((name for name in ("memory", "afterword") if name not in taken), None)) is None:
        raise ValueError('it has other servers named "memory" and "afterword"')
    document.add(["mcpServers"], name, wanted)


def _is_ours(server: Any) -> bool:
    arguments = dig(server, "args", kind=list)
    return arguments[1:] == ["mcp", "--host", "cursor"] and str(arguments[0]).endswith("scripts/afterword")


def _remove_server(document: Document) -> None:
    if document.remove(["mcpServers"], lambda _, server: _is_ours(server)):
        document.remove([], lambda name, servers: name == "mcpServers" and not servers and _is_bare(document, name))


def _is_bare(document: Document, name: str) -> bool:
    """Whether the file has nothing of the person's in it, so that it can go."""
    return set(document.value) <= {name, "version"} and "/" not in document.text


def _copy_skills(dry_run: bool) -> list[str]:
    """Copies, because Cursor is reported to pass over links. A skill of the person's with the same name stays."""
    changes = []
    for source in sorted(file.parent for file in PLUGIN_ROOT.glob("skills/*/SKILL.md")):
        target = _folder() / "skills" / source.name
        is_ours = (target / _SKILL_MARK).exists()
        if (os.path.lexists(target) and not is_ours) or (is_ours and _contents(target) == _contents(source)):
            continue
        changes.append(f"{'update' if is_ours else 'add'} the skill {target}")
        if not dry_run:
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, target, copy_function=shutil.copyfile)
            (target / _SKILL_MARK).touch()
    return changes


def _contents(folder: Path) -> dict[Path, bytes]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _SKILL_MARK)
    return {file.relative_to(folder): file.read_bytes() for file in files}


INSTALLER = Cursor()
