"""Telling a person what there is to bring in, cheaply enough for a hook: it reads only settings and first rows."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from afterword import rendering
from afterword.home import Home
from afterword.host_specs import spec_of
from afterword.importers import conversations, places
from afterword.repo.checkout import Checkout

MOST_TOKENS = 15_000  # of material, in one turn
_FEWEST_COMMITS = 10
_OF_THE_MACHINE = ("claude-mem", "sibyl", "codex-memory")


class Finding(NamedTuple):
    source: str
    what: str  # for a person, such as "12 Claude Code conversations"

    @property
    def command(self) -> str:
        here = " --here" if places.SOURCES[self.source].names_folders else ""
        return f"afterword import {self.source}{here}"


def findings(checkout: Checkout, host: str = "", seconds: float = 0.3) -> list[Finding]:
    """List what a project could import, but not Claude Code's memory files, which are picked up unasked.

    When the time runs out, the oldest conversations go uncounted. Instruction files count unless `host` loads them all.
    """
    held, is_whole = conversations.held_here(checkout, seconds=seconds)
    found = []
    for name in sorted({one.host for one in held}):
        what = _counted([one for one in held if one.host == name], f"{spec_of(name).title} conversation")
        found.append(Finding("transcripts", what if is_whole else f"at least {what}"))
    files = [*places.instructions_in(Checkout(checkout.root), max(seconds, 0.1)), *places.users_instructions()]
    if files and host:
        from afterword.importers import project_files

        if all(is_loaded for _, is_loaded in project_files.instructions(checkout, host)):
            files = []
    if files:
        found.append(Finding("instructions", _counted(files, "instruction file")))
    for name, source in places.SOURCES.items():
        if name not in ("transcripts", "claude-memory", "instructions") and source.usual(checkout.root):
            found.append(Finding(name, source.what))
    return found


def offer(home: Home, checkout: Checkout, host: str, seconds: float = 0.3, imported: Collection[str] = ()) -> str:
    """Word the offer, without the sources that were `imported`."""
    found = [one for one in findings(checkout, host, seconds) if one.source not in imported]
    commits = int(checkout.git("rev-list", "--count", "--max-count=1000", "HEAD", seconds=seconds) or 0)
    if commits < _FEWEST_COMMITS:
        commits = 0
    if not (found or commits):
        return ""
    return rendering.render(home, "notices/found.md", found=found, commits=commits, host=host, tokens=MOST_TOKENS)


def for_the_machine(home: Home) -> str:
    held = sum(len(conversations.files_in(folder)) for folder in places.SOURCES["transcripts"].usual(Path.home()))
    others = [source for source in _OF_THE_MACHINE if places.SOURCES[source].usual(Path.home())]
    return rendering.render(home, "notices/found-here.md", conversations=held, others=others)


def _counted(things: Collection[object], noun: str) -> str:
    return f"1 {noun}" if len(things) == 1 else f"{len(things):,} {noun}s"
