"""Where other tools keep their files. A hook may ask, so this imports no importer."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword import environment
from afterword.limits import dig
from afterword.repo.checkout import Checkout
from afterword.sessions.claude_code_folders import LONGEST_SLUG, slug
from afterword.text import jsonc

CLAUDE_MEM_FILE = "claude-mem.db"
INSTRUCTION_NAMES = frozenset(
    """claude.md claude.local.md agents.md gemini.md copilot-instructions.md .cursorrules .clinerules .roorules
    .windsurfrules""".split()  # noqa: SIM905
)
_COPILOTS = ("copilot-instructions.md", "instructions/**/*.instructions.md")
_INSTRUCTION_FOLDERS = (
    ".claude/CLAUDE.md",
    *(f".{tool}/rules/**/*.md" for tool in ("claude", "cursor", "roo", "windsurf", "continue")),
    ".cursor/rules/**/*.mdc",
    *(f".github/{pattern}" for pattern in _COPILOTS),
    ".clinerules/*.md",
    ".kilocode/rules/*.md",
    ".kiro/steering/*.md",
)
_GRAPH_VARIABLE = "MEMORY_FILE_PATH"


def folder_from(variable: str, default: str) -> Path:
    """Return another tool's folder: where its variable points, else under the user's home."""
    return Path(environment.variable(variable) or Path.home() / default).expanduser()


def claude_home() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", ".claude")


def codex_home() -> Path:
    return folder_from("CODEX_HOME", ".codex")


def serenas_own() -> Path:
    """Return the folder of the memories that Serena keeps for every project."""
    return folder_from("SERENA_HOME", ".serena") / "memories/global"


def codex_folders() -> list[Path]:
    return [codex_home() / name for name in ("sessions", "archived_sessions")]


def claude_settings(root: Path) -> dict[str, Any]:
    """Read Claude Code's settings. A repository's own file is anyone's text, so it cannot say where memory is."""
    shared = _settings(root / ".claude/settings.json")
    shared.pop("autoMemoryDirectory", None)
    return _settings(claude_home() / "settings.json") | shared | _settings(root / ".claude/settings.local.json")


def claude_memory_of(root: Path, settings: dict[str, Any]) -> Path:
    """Return the folder in which Claude Code keeps its memory of the repository at `root`."""
    if moved := dig(settings, "autoMemoryDirectory"):
        return root / os.path.expanduser(str(moved).replace("\0", ""))
    projects, name = claude_home() / "projects", slug(root)
    hashed = sorted(projects.glob(f"{name}-*")) if len(name) == LONGEST_SLUG else []
    folder = hashed[0] if hashed else projects / name
    return folder / "memory"


def users_instructions() -> dict[Path, str]:
    """Return the person's own files, each with the host that loads it."""
    own: dict[str, tuple[Path, *tuple[str, ...]]] = {
        "claude-code": (claude_home(), "CLAUDE.md", "rules/**/*.md"),
        "codex": (codex_home(), "AGENTS.md"),
        "gemini": (Path.home() / ".gemini", "GEMINI.md"),
        "copilot": (folder_from("COPILOT_HOME", ".copilot"), *_COPILOTS),
    }
    return {
        file: host for host, (folder, *names) in own.items() for name in names for file in sorted(folder.glob(name))
    }


def instructions_in(checkout: Checkout, seconds: float = 5.0) -> list[Path]:
    """List the instruction files at the top, and those below it that git does not ignore and lists in time."""
    folder, nested = checkout.folder, ("*/CLAUDE.md", "*/AGENTS.md", "*/GEMINI.md")
    listed = checkout.git("ls-files", "-zco", "--exclude-standard", "--", *nested, seconds=seconds) or ""
    below = [checkout.root / name for name in sorted(listed.split("\0")) if name]
    files = [file for file in sorted(folder.iterdir()) if file.name.lower() in INSTRUCTION_NAMES]
    files += [file for pattern in _INSTRUCTION_FOLDERS for file in sorted(folder.glob(pattern))]
    return [file for file in dict.fromkeys(files + below) if file.is_relative_to(folder) and file.is_file()]


def _instructions(root: Path) -> list[Path]:
    return instructions_in(Checkout(root)) + [file for file in users_instructions() if file.is_file()]


def _transcripts(root: Path) -> list[Path]:
    return [folder for folder in (claude_home() / "projects", *codex_folders()) if any(folder.rglob("*.jsonl*"))]


def _claude_memory(root: Path) -> list[Path]:
    folders = sorted(claude_home().glob("projects/*/memory"))
    for file in (claude_home() / "settings.json", root / ".claude/settings.json", root / ".claude/settings.local.json"):
        folders.append(claude_memory_of(root, _settings(file)))
    return _with_notes(*folders)


def _claude_mem(root: Path) -> list[Path]:
    folder = folder_from("CLAUDE_MEM_DATA_DIR", ".claude-mem")
    if not environment.variable("CLAUDE_MEM_DATA_DIR"):
        settings = _settings(folder / "settings.json")
        moved = dig(settings, "CLAUDE_MEM_DATA_DIR") or dig(settings, "env", "CLAUDE_MEM_DATA_DIR")
        folder = Path(os.path.expanduser(moved or folder))
    file = folder / CLAUDE_MEM_FILE
    return [file] if os.path.isfile(file) else []


def _sibyl(root: Path) -> list[Path]:
    hermes = folder_from("HERMES_HOME", ".hermes") / "sibyl"
    own = Path(environment.variable("SIBYL_MEMORY_DB") or "~/.sibyl-memory/memory.db").expanduser()
    files = (own, hermes / "memory.db", *sorted(hermes.glob("profiles/*/memory.db")))
    return [file for file in files if file.is_file()]


def _with_notes(*folders: Path) -> list[Path]:
    return [folder for folder in dict.fromkeys(folders) if any(folder.rglob("*.md"))]


def _mcp_memory(root: Path) -> list[Path]:
    """Look where a host's configuration sends the server, and beside its code, which is where it writes by default."""
    own = [root / name for name in (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json")]
    configs = list(map(_settings, [*own, Path.home() / ".cursor/mcp.json"]))
    claude = _settings(folder_from("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    configs += [claude, dig(claude, "projects", str(root), kind=dict)]
    tables = (dig(config, name, kind=dict) for config in configs for name in ("mcpServers", "servers"))
    named = [dig(server, "env", _GRAPH_VARIABLE) for servers in tables for server in servers.values()]
    named.append(environment.variable(_GRAPH_VARIABLE))
    files = [root / os.path.expanduser(name.replace("${workspaceFolder}", str(root))) for name in named if name]
    files += sorted(Path.home().glob(".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"))
    return [file for file in dict.fromkeys(files) if os.path.isfile(file)]


def _settings(file: Path) -> dict[str, Any]:
    with suppress(RecursionError):
        return dict(jsonc.peek(file)) if os.path.isfile(file) else {}
    return {}


class Source(NamedTuple):
    """Another tool's memory. `usual` lists its files on this machine, given the project's root."""

    what: str  # for a person
    usual: Callable[[Path], list[Path]]
    is_one_project: bool = False
    names_folders: bool = False  # so `--here` can choose among its projects


SOURCES = {
    "transcripts": Source("conversation", _transcripts, names_folders=True),
    "claude-memory": Source("Claude Code's memory", _claude_memory, names_folders=True),
    "instructions": Source("instruction file", _instructions, is_one_project=True),
    "claude-mem": Source("claude-mem's database", _claude_mem),
    "sibyl": Source("Sibyl's database", _sibyl, is_one_project=True),
    "memory-bank": Source(
        "a Cline memory bank",
        lambda root: _with_notes(root / "memory-bank", root / "cline_docs", root / ".kilocode/rules/memory-bank"),
        is_one_project=True,
    ),
    "serena": Source(
        "Serena's memories", lambda root: _with_notes(root / ".serena/memories", serenas_own()), is_one_project=True
    ),
    "codex-memory": Source(
        "Codex's memories", lambda root: list(codex_home().glob("memories/MEMORY.md")), names_folders=True
    ),
    "mcp-memory": Source("the MCP memory server's graph", _mcp_memory, is_one_project=True),
    "jsonl": Source("an export", lambda root: []),
}


def from_home(file: Path) -> str:
    return f"~/{file.relative_to(Path.home())}" if file.is_relative_to(Path.home()) else str(file)
