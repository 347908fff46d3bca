"""What a project could bring in, found cheaply enough for a hook: nothing is read but settings and first rows."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword.host_specs import spec_of
from afterword.importers import conversations as files
from afterword.importers import places
from afterword.importers.conversations import Conversation, Repository
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.sessions.opting_out import opted_out
from afterword.sessions.transcripts import Turn
from afterword.store.database import Database
from afterword.switch import Switch

__all__ = ["Conversation", "Finding", "conversations", "found", "turns"]

_HOSTS = ("claude-code", "codex")  # those whose conversations can be read
_OTHER_TOOLS = {
    "claude-mem": "claude-mem's database",
    "sibyl": "Sibyl's database",
    "memory-bank": "a Cline memory bank",
    "mcp-memory": "the MCP memory server's graph",
}
_ROWS_WITH_CLUES = 50


class Finding(NamedTuple):
    """`what` is for a person, such as "12 Claude Code conversations". The times are those of the files' last writes."""

    source: str
    what: str
    paths: list[Path]
    earliest: float
    latest: float
    host: str = ""  # of conversations

    @property
    def command(self) -> str:
        if self.source in ("transcripts", "claude-memory"):
            return f"afterword import {self.source} --here"
        return f"afterword import {self.source}"


def found(checkout: Checkout, seconds: float = 0.3) -> list[Finding]:
    """List what there is to import.

    When the time runs out, the oldest conversations go uncounted, and `what` says "at least".
    """
    root, findings = checkout.root, []
    held, is_whole = _held_here(checkout, time.monotonic() + seconds)
    for host in _HOSTS:
        paths = [one.path for one in held if one.host == host]
        counted = _counted(paths, f"{spec_of(host).title} conversation")
        findings += _finding("transcripts", counted if is_whole else f"at least {counted}", paths, host)
    paths = places.instructions(root, max(seconds, 0.1))
    findings += _finding("instructions", _counted(paths, "instruction file"), paths)
    folder = places.claude_memory_of(checkout.main_root, places.claude_settings(root))
    paths = sorted(folder.rglob("*.md"))
    paths = [file for file in paths if file.name != "MEMORY.md"] or paths
    findings += _finding("claude-memory", _counted(paths, "Claude Code memory file"), paths)
    for source, what in _OTHER_TOOLS.items():
        findings += _finding(source, what, places.USUAL[source](root))
    return findings


def conversations(
    checkout: Checkout, is_known: Callable[[Conversation], bool] = lambda one: False
) -> list[Conversation]:
    """List those that a person held in this project, newest first. That takes in its worktrees and earlier places.

    `is_known` says whether the store places one, whose folder is gone, in this project.
    """
    return _held_here(checkout, float("inf"), is_known)[0]


def turns(db: Database, conversation: Conversation) -> Iterator[Turn]:
    """Yield a conversation's turns, redacted and less any pause.

    A turn by `user` is the person's own words. An unreadable file ends them early.
    """
    from afterword.importers import transcripts
    from afterword.text.redaction import redact

    if opted_out(db.home, conversation.session):
        return
    known, switch = state.get(db, conversation.session), Switch(db.home, conversation.folder)
    with suppress(OSError, ValueError):
        for turn in transcripts.turns(conversation.path):
            is_hidden = (known and known.was_paused_at(turn.at)) or opted_out(db.home, turn.session)
            if not is_hidden and not switch.keeps_out(turn.at) and (text := redact(turn.text).strip()):
                yield turn._replace(text=text, question=redact(turn.question))


def _held_here(
    checkout: Checkout, deadline: float, is_known: Callable[[Conversation], bool] = lambda one: False
) -> tuple[list[Conversation], bool]:
    """Return this project's conversations, and whether there was time to look at all.

    The likeliest are looked at first.
    """
    repository, own = Repository(checkout), files.claude_folders(checkout)
    by_folder: dict[str, list[Conversation]] = defaultdict(list)
    is_whole = True
    for file in _candidates(own):
        if time.monotonic() > deadline:
            is_whole = False
            break
        if (one := files.opening(file)) and one.folder and not one.by_program:
            by_folder[one.folder].append(one)
    held = []
    for folder, some in by_folder.items():
        if repository.has(folder):
            held += [one for one in some if not files.is_of_another(one, repository.remote)]
        elif os.path.isdir(folder):
            held += [one for one in some if one.remote and one.remote == repository.remote]
        elif any(map(is_known, some)):
            held += some
        elif time.monotonic() > deadline:
            is_whole = False
        elif repository.left(files.clues(some, rows_each=None if deadline == float("inf") else _ROWS_WITH_CLUES)):
            held += some
    return sorted(held, key=lambda one: one.at, reverse=True), is_whole


def _candidates(own: list[Path]) -> Iterator[Path]:
    for folder in own:
        yield from sorted(folder.glob("*.jsonl"), key=_written_at, reverse=True)
    for folder in places.codex_folders():
        yield from reversed(files.files_in(folder))  # their paths begin with the date
    for folder in (places.claude_home() / "projects").glob("*"):
        others = [] if folder in own else list(folder.glob("*.jsonl"))
        sample = next(filter(None, map(files.opening, others)), None)
        # A folder that is still there is another project's. Its sample is given so that the caller watches the time.
        yield from others if sample and not os.path.isdir(sample.folder) else others[:1]


def _finding(source: str, what: str, paths: list[Path], host: str = "") -> list[Finding]:
    times = list(map(_written_at, paths))
    return [Finding(source, what, paths, min(times), max(times), host)] if paths else []


def _counted(paths: list[Path], noun: str) -> str:
    return f"1 {noun}" if len(paths) == 1 else f"{len(paths):,} {noun}s"


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
