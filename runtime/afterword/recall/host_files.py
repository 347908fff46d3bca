"""Whether a host still loads an imported record by itself. People move rules out of CLAUDE.md, and delete the file."""

import os
import re
from contextlib import suppress
from functools import cache

from afterword import limits
from afterword.repo.checkout import Checkout
from afterword.store.records import USER, Record

# For a record that has moved between files, or was here before an import found it in one. Other hosts read AGENTS.md.
_USUAL = {
    "claude-code": ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
    "copilot": ("AGENTS.md", "CLAUDE.md", "GEMINI.md"),
    "cursor": ("AGENTS.md", ".cursorrules"),
    "gemini": ("GEMINI.md",),
    "opencode": ("AGENTS.md", "CLAUDE.md"),
}


class HostFiles:
    """Make one for each recall. It reads a file at most once."""

    def __init__(self, checkout: Checkout, host: str) -> None:
        self._root, self._host, self._words_of = checkout.root, host, cache(self._read)

    def hold(self, record: Record) -> bool:
        """A fact whose line was changed may be out of date, so it counts as held while its file has anything in it."""
        if not record.is_loaded_by(self._host):
            return False
        name = record.origin.get("file", "")
        if record.project == USER and not name.startswith(("~", "/")):  # nothing says where the file is
            return True
        if record.type == "fact" and self._words_of(name).strip():
            return True
        # The import may have put its headings before it.
        *before, last = re.split(r":\s", record.text)
        parts = [last, *(heading for part in before for heading in part.split(", "))]
        said = [words for words in map(_words, parts) if words.strip()]
        return any(all(words in self._words_of(file) for words in said) for file in (name, *self._usual()))

    def _usual(self) -> tuple[str, ...]:
        files = _USUAL.get(self._host, ("AGENTS.md",))
        said = "".join(map(self._words_of, files))
        reads_agents = " agents md " in said or (self._host == "claude-code" and not said)
        return (*files, "AGENTS.md") if reads_agents else files

    def _read(self, name: str) -> str:
        with suppress(OSError, ValueError):
            if os.path.isfile(file := self._root / os.path.expanduser(name)):
                with file.open(encoding="utf-8-sig", errors="replace") as opened:
                    return _words(opened.read(limits.TEXT_BYTES))
        return ""


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "
