"""The `afterword` command. Only the module of the command that is run gets imported."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

if sys.platform == "win32":  # the commands would fail on importing fcntl
    sys.exit("Error: Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', and install inside it.")

# Looking for garbage among what imports make, and again at the exit, would be a fifth of a command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would open every installed package to look for them

import click  # noqa: E402

from afterword.cli.frame import main  # noqa: E402

__all__ = ["main"]

# Each module's commands, with their lines in `--help`. One that has no line is hidden.
MODULES = {
    "writing": {
        "remember": "Store a fact, or a preference.",
        "edit": "Correct a fact, a rule or a waiting skill.",
        "widen": "Share a fact with every project.",
        "save": "Apply a plan, from a JSON file or - for standard input.",
        "reindex": "Rebuild the keyword index, and embed every record.",
        "forget": "Move records to the archive.",
        "log": "List changesets, latest first.",
        "undo": "Take back your last change.",
    },
    "reading": {
        "recall": "Search memory.",
        "list": "List what is remembered, latest first.",
        "show": "Show one record in full.",
        "history": "Show every version of a record, earliest first.",
        "brief": "Print what a new session would be sent at its start.",
        "why": "Say what a session's first prompt would be given, and why.",
    },
    "status": {"status": "Show whether memory helps, and its cost."},
    "review": {"review": "Decide on what is waiting for you."},
    "rules": {
        "approve": "Activate rules and skills that are waiting.",
        "reject": "Turn down rules and skills that are waiting.",
        "preferences": "What you said about how you want things done.",
        "rules": "Standing instructions.",
        "skills": "Procedures extracted from repeated work.",
    },
    "projects": {
        "projects": "List projects, or rearrange them.",
        "branches": "List each branch's own facts, or keep or drop them.",
    },
    "sync": {"sync": "Sync with every channel now.", "share": "Share facts and rules as files in the repository."},
    "import_export": {
        "import": "Bring in memory from another tool, or from an export.",
        "export": "Write memory out, as JSONL or Markdown.",
    },
    "settings": {
        "config": "Show the settings, or change one.",
        "off": "Turn memory off for a project or a folder.",
        "on": "Turn memory back on.",
        "setup": "Set up /save and skills.",
    },
    "install": {
        "install": "Turn Afterword on in one host, or in all that are found.",
        "uninstall": "Turn Afterword off in one host, or in all.",
        "doctor": "Check the install, hooks, store, indexes and model.",
        "demo": "Watch one session being remembered by the next.",
    },
    "upkeep": {
        "sleep": "Run a pass of the sleep cycle now.",
        "engine": "Run the sleep cycle until interrupted.",
        "backup": "Copy the store, with every project in it.",
        "restore": "Replace the store with a backup, by default the latest.",
    },
    "serving": {
        "mcp": "Serve the memory tools over standard input and output.",
        "bridge": "",
        "completion": "Print a shell's completion script.",
        "ui": "Review, search and undo in your browser.",
    },
}


class _NotLoaded(click.Command):
    """Stands for a command until it is run. Importing its module puts the real command in its place."""

    def __init__(self, name: str, summary: str, module: str) -> None:
        super().__init__(name, short_help=summary, hidden=not summary)
        self._module = module

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        import_module(f"afterword.cli.{self._module}")
        return main.commands[str(self.name)].make_context(*arguments, **options)


for module, summaries in MODULES.items():
    for name, summary in summaries.items():
        main.add_command(_NotLoaded(name, summary, module))
