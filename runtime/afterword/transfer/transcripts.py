"""Claude Code's and Codex's conversations, as episodes."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from afterword.hosts.claude_code import transcript as claude_code
from afterword.hosts.codex import transcript as codex
from afterword.sessions import transcripts
from afterword.sessions.transcripts import Row, dig
from afterword.transfer.job import Item, Job, folder_from

_PAUSE = re.compile(r"\s*\[?[/$]afterword:pause(?![\w-])")


def found(root: Path) -> list[Path]:
    claude, codex_home = folder_from("CLAUDE_CONFIG_DIR", ".claude"), folder_from("CODEX_HOME", ".codex")
    folders = (claude / "projects", codex_home / "sessions", codex_home / "archived_sessions")
    return [folder for folder in folders if any(folder.rglob("*.jsonl"))]


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    files = [file for path in paths for file in (sorted(path.rglob("*.jsonl")) if path.is_dir() else [path])]
    sizes = {file: os.path.getsize(file) for file in files if file.is_file() and file.parent.name != "subagents"}
    done, total = 0, sum(sizes.values())
    for file, size in sizes.items():
        job.progress(done, total)
        with job.reading(str(file)):
            yield from _episodes(job, file)
        done += size


def _episodes(job: Job, file: Path) -> Iterator[Item]:
    every = transcripts.read(file, on_bad=lambda number, cause: job.skip(f"{file}, line {number}", cause))
    first = next(every, {})
    host, turns = ("codex", codex.turns) if "payload" in first else ("claude-code", claude_code.turns)
    folder = ""
    for turn in turns(_until_paused(job, chain([first], every))):
        if turn.author == "user" and _PAUSE.match(turn.text):
            job.result.left_out["ends of paused sessions"] += 1
            return
        if turn.author == "edit" or turn.text == ".":  # a lone full stop is how a capture's turn ends
            continue
        id, folder = turn.session or file.stem, folder or turn.folder
        # A turn may have wandered into another repository, but the conversation is about the one it began in.
        if known := job.session(id):
            project = known.project
        else:
            project = job.project_at(folder) if folder else job.workspace.project
        # A fork copies its parent's rows with their ids.
        identity = turn.id or (id, turn.at, turn.author)
        origin = {"host": host, "session": id, "branch": turn.branch}
        place = f"{file}, turn {turn.id or turn.at}"
        yield Item(place, identity, project, "episode", turn.text, turn.author, id, at=turn.at, origin=origin)


def _until_paused(job: Job, every: Iterable[Row]) -> Iterator[Row]:
    """The store knows of a pause only if it happened on this machine, and the hook ran."""
    for row in every:
        if _is_pause(row):
            job.result.left_out["ends of paused sessions"] += 1
            return
        yield row


def _is_pause(row: Row) -> bool:
    if row.get("type") == "system":  # our hook answered it
        before, _, prompt = dig(row, "content").rpartition("Original prompt:")
        return bool(before and _PAUSE.match(prompt))
    content = dig(row, "message", "content") if row.get("type") == "user" else ""
    return content.startswith("<command-") and "<command-name>/afterword:pause</command-name>" in content
