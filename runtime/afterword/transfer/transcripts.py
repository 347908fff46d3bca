"""Claude Code's and Codex's conversations, as episodes."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from afterword.hosts.claude_code import transcript as claude_code
from afterword.hosts.codex import transcript as codex
from afterword.sessions import prompts
from afterword.sessions.transcripts import Row, Turn, dig
from afterword.transfer import conversations
from afterword.transfer.conversations import Conversation
from afterword.transfer.job import Item, Job

_PAUSE = re.compile(r"\s*\[?[/$]afterword:pause(?![\w-])")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    sizes = {file: os.path.getsize(file) for path in paths for file in conversations.files_in(path)}
    openings = {file: conversations.opening(file) for file in sizes}
    by_folder: dict[str, list[Conversation]] = defaultdict(list)
    for one in filter(None, openings.values()):
        by_folder[one.folder].append(one)
    job.placing.note(by_folder)
    done, total = 0, sum(sizes.values())
    for file, size in sizes.items():
        job.progress(done, total)
        if not job.only_here or ((began := openings[file]) and job.placing.is_here(began.folder)):
            with job.reading(str(file)):
                yield from _episodes(job, file, openings[file])
        done += size


def turns(
    file: Path, on_bad: Callable[[int, str], None] | None = None, on_pause: Callable[[], None] = lambda: None
) -> Iterator[Turn]:
    """Of either host, up to a pause. The store knows of one only if it happened on this machine, and the hook ran."""

    def until_paused(every: Iterable[Row]) -> Iterator[Row]:
        for row in every:
            if _is_pause(row):
                on_pause()
                return
            yield row

    every = conversations.rows(file, on_bad)
    first = next(every, {})
    for turn in (codex.turns if "payload" in first else claude_code.turns)(until_paused(chain([first], every))):
        if turn.text != ".":  # a lone full stop is how a capture's turn ends
            yield turn


def _episodes(job: Job, file: Path, began: Conversation | None) -> Iterator[Item]:
    left_out, folder, asker = job.result.left_out, "", "program" if began and began.by_program else "user"
    for turn in turns(
        file,
        lambda number, cause: job.skip(f"{file}, line {number}", cause),
        lambda: left_out.update(["ends of paused sessions"]),
    ):
        asker = turn.author if turn.author in ("user", "program") else asker
        if turn.author == "edit":
            continue
        if asker == "program":
            left_out["prompts that a program wrote, and their answers"] += 1
            continue
        id, folder = turn.session or file.stem, folder or (began.folder if began else "") or turn.folder
        # A turn may have wandered into another repository, but the conversation is about the one it began in.
        known = job.session(id)
        project = job.placing.mapped_folder(folder) or (known.project if known else job.placing.project_at(folder))
        # A fork copies its parent's rows with their ids.
        identity = turn.id or (id, turn.at, turn.author)
        origin = {"host": began.host if began else "claude-code", "session": id, "branch": turn.branch}
        place = f"{file}, turn {turn.id or turn.at}"
        yield Item(place, identity, project, "episode", turn.text, turn.author, id, at=turn.at, origin=origin)


def _is_pause(row: Row) -> bool:
    if row.get("type") == "system":  # our hook answered it
        before, _, prompt = dig(row, "content").rpartition("Original prompt:")
        return bool(before and _PAUSE.match(prompts.as_typed(prompt)))
    message = dig(row, "message", kind=dict) or dig(row, "payload", kind=dict)
    texts = [dig(row, "attachment", "prompt")]
    if "user" in (row.get("type"), message.get("role")):
        texts += [dig(message, "content"), *(dig(block, "text") for block in dig(message, "content", kind=list))]
    return any("afterword:pause" in text and _PAUSE.match(prompts.as_typed(text)) for text in texts)
