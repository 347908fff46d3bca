"""Claude Code's and Codex's conversations, as episodes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from afterword.importers import conversations
from afterword.importers.conversations import Conversation
from afterword.importers.job import OFF, Item, Job
from afterword.limits import Row, dig
from afterword.sessions import prompts, state
from afterword.store.changes import CLONE
from afterword.store.database import Database
from afterword.switch import Switch, opted_out
from afterword.text.redaction import redact
from afterword.transcripts import Turn, claude_code, codex

_COMMAND = re.compile(r"\s*\[?[/$]afterword:(pause|resume)(?![\w-])")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    sizes = {file: os.path.getsize(file) for path in paths for file in conversations.files_in(path)}
    openings = {file: conversations.opening(file) for file in sizes}
    folders = job.placing.note(openings.values())
    done, total, home = 0, sum(sizes.values()), job.db.home
    for file, size in sizes.items():
        job.watcher.progress(done, total)
        began = openings[file]
        if opted_out(home, file.stem) or (began and opted_out(home, began.session)):
            job.result.left_out["sessions that ran with Afterword off"] += 1
        elif not job.only_here or (began and job.placing.is_here(began.folder)):
            with job.reading(str(file)):
                bad: dict[int, str] = {}
                yield from _episodes(job, file, began, bad)
                job.skip_lines(file, bad, "" if began else "it is no conversation of Claude Code's or Codex's")
        done += size
    if job.only_here and not any(map(job.placing.is_here, folders)):  # one of these may be its old place
        job.placing.unplaced.update(one for one in folders if not (os.path.isdir(one) or job.placing.known_at(one)))


def turns(
    file: Path, on_bad: Callable[[int, str], None] | None = None, on_pause: Callable[[], None] = lambda: None
) -> Iterator[Turn]:
    """Yield the turns of either host's file, less its pauses.

    The store knows of a pause only if it happened on this machine, and the hook ran.
    """

    def unpaused(every: Iterable[Row]) -> Iterator[Row]:
        is_paused = False
        for row in every:
            if command := _command_in(row):
                is_paused = command == "pause"
                if is_paused:
                    on_pause()
            elif not is_paused:
                yield row

    every = conversations.rows(file, on_bad)
    first = next(every, {})
    host = codex if "payload" in first else claude_code
    for turn in host.turns(unpaused(chain([first], every))):
        if turn.text != ".":  # a lone full stop is how a capture's turn ends
            yield turn


def turns_to_learn_from(db: Database, conversation: Conversation) -> Iterator[Turn]:
    """Yield a conversation's turns, redacted and less any pause.

    A turn by `user` is the person's own words. An unreadable file ends them early.
    """
    if opted_out(db.home, conversation.session):
        return
    known, switch = state.get(db, conversation.session), Switch(db.home, conversation.folder)
    with suppress(OSError, ValueError):
        for turn in turns(conversation.path):
            is_hidden = (known and known.was_paused_at(turn.at)) or opted_out(db.home, turn.session)
            if not is_hidden and not switch.keeps_out(turn.at) and (text := redact(turn.text).strip()):
                yield turn._replace(text=text, question=redact(turn.question))


def _episodes(job: Job, file: Path, began: Conversation | None, bad: dict[int, str]) -> Iterator[Item]:
    left_out = job.result.left_out
    folder = began.folder if began else ""
    asker = "program" if began and began.by_program else "user"
    for turn in turns(file, bad.__setitem__, lambda: left_out.update(["paused parts of sessions"])):
        if turn.author in ("user", "program"):
            asker = turn.author
        if turn.author == "edit" or opted_out(job.db.home, turn.session):
            continue
        if asker == "program":
            left_out["prompts that a program wrote, and their answers"] += 1
            continue
        id, folder = turn.session or file.stem, folder or turn.folder
        if any(job.switch_at(one).keeps_out(turn.at) for one in (folder, turn.folder) if one):
            left_out[OFF] += 1
            continue
        # A turn may have wandered into another repository, but the conversation is about the one it began in.
        known = job.session(id)
        project = job.placing.mapped_folder(folder) or (
            known.project if known else job.placing.project_of(began, folder)
        )
        # A fork copies its parent's rows with their ids.
        identity = turn.id or (id, turn.at, turn.author)
        origin = {"host": began.host if began else "claude-code", "session": id, "branch": turn.branch}
        origin[CLONE] = job.placing.clone_at(folder)
        if job.only_here and began and began.remote and project != job.workspace.project:
            continue
        place = f"{file}, turn {turn.id or turn.at}"
        yield Item(place, identity, project, "episode", turn.text, turn.author, id, at=turn.at, origin=origin)


def _command_in(row: Row) -> str:
    """Return "pause" or "resume" if a row has that command, or else an empty string."""
    message = dig(row, "message", kind=dict) or dig(row, "payload", kind=dict)
    texts = [dig(row, "attachment", "prompt")]
    if row.get("subtype") == "local_command":  # our mod answered it
        texts = [dig(row, "content")]
    elif row.get("type") == "system":  # our hook answered it
        before, _, prompt = dig(row, "content").rpartition("Original prompt:")
        texts = [prompt] if before else []
    elif "user" in (row.get("type"), message.get("role")):
        texts += [dig(message, "content"), *(dig(block, "text") for block in dig(message, "content", kind=list))]
    for text in texts:
        if "afterword:" in text and (command := _COMMAND.match(prompts.as_typed(text))):
            return command[1]
    return ""
