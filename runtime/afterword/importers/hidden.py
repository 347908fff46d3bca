"""Whether one of Claude Code's memory files was written by a session that asked to stay out of memory."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from afterword.importers.job import Job
from afterword.sessions import transcripts
from afterword.sessions.opting_out import opted_out
from afterword.sessions.transcripts import dig

_TRANSCRIPT_TAIL = 8 << 20
_LAG = 5.0  # seconds by which the clocks of a file and a transcript may differ


class Hidden:
    """Sessions that asked to stay out of memory: those that were paused, and those that ran with Afterword off."""

    def __init__(self, job: Job, folders: Iterable[Path], unknown_since: float = float("inf")) -> None:
        """`folders` have their transcripts. From `unknown_since` on, a session that we never saw counts too."""
        self._job, self._since = job, unknown_since
        self._writes = cache(lambda transcript, folder: list(_writes(transcript, folder)))
        self._transcripts = [file for folder in folders for file in folder.glob("*.jsonl")]

    def wrote(self, file: Path, author: str) -> bool:
        """`author` is the session that a new file's header names. An edit leaves that as it is, so we also look."""
        at = file.stat().st_mtime
        if author and self._is_hidden(author, at):
            return True
        suspects = (
            one for one in self._transcripts if os.path.getmtime(one) >= at - _LAG and self._is_hidden(one.stem, at)
        )
        name = re.compile(rf"(?<![\w.-]){re.escape(file.name)}")
        return any(name.search(written) for one in suspects for written in self._writes(one, file.parent))

    def _is_hidden(self, id: str, at: float) -> bool:
        session = self._job.session(id)
        if session is None:
            return at >= self._since or opted_out(self._job.db.home, id)
        return opted_out(self._job.db.home, id) or session.was_paused_at(at) or session.was_paused_at(at + _LAG)


def _writes(transcript: Path, folder: Path) -> Iterator[str]:
    """The paths and shell commands of its tool calls that may have changed a file in the folder."""
    for row in transcripts.read(transcript, last=_TRANSCRIPT_TAIL):
        for block in dig(row, "message", "content", kind=list):
            named = dig(block, "input", "file_path") or dig(block, "input", "command")
            if folder.name in named and dig(block, "name") != "Read":
                yield named
