"""What a host loads by itself, and so is not told again. People move rules out of CLAUDE.md, or delete it."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache, cached_property

from afterword import limits
from afterword.host_specs import spec_of
from afterword.repo.checkout import Checkout
from afterword.store import USER
from afterword.store.records import Record
from afterword.text import encoding

IN_THE_HOSTS_MEMORY = "host memory"  # why a session counts as told a fact that we never sent it
_SHORTEST_LINE = 20  # bytes


class HostFiles:
    """Make one for each recall. It reads a file at most once. `in_memory` are ids in the host's own memory."""

    def __init__(self, checkout: Checkout, host: str, in_memory: Collection[str] = ()) -> None:
        self._root, self._host, self._in_memory = checkout.root, host, set(in_memory)
        self._text_of = cache(self._read)
        self._words_of = cache(lambda name: _words(self._text_of(name)) if self._text_of(name) else "")

    def hold(self, record: Record) -> bool:
        """Return whether the host still loads an imported record, or has a fact's very words as a line of its own.

        A fact whose line was changed may be out of date, so it counts as held while its file has anything in it.
        """
        if record.id in self._in_memory:
            return True
        if record.type == "fact" and self._lines and _plain(record.text) in self._lines:
            return True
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
        return any(all(words in self._words_of(file) for words in said) for file in (name, *self._usual_files()))

    @cached_property
    def _lines(self) -> set[str]:
        """The lines of the host's instruction files. A short one may mean the opposite under its heading."""
        if not self._host:
            return set()
        lines = (_plain(line) for file in self._usual_files() for line in self._text_of(file).splitlines())
        return {line for line in lines if encoding.byte_length(line) >= _SHORTEST_LINE}

    def _usual_files(self) -> tuple[str, ...]:
        """List where else to look, for a record that has moved, or was here before an import found it in a file."""
        files = spec_of(self._host).instruction_files
        said = "".join(map(self._words_of, files))
        reads_agents = " agents md " in said or (self._host == "claude-code" and not said)
        return (*files, "AGENTS.md") if reads_agents else files

    def _read(self, name: str) -> str:
        with suppress(OSError, ValueError):
            file = self._root / os.path.expanduser(name)
            if os.path.isfile(file):
                return encoding.read_text(file, limits.TEXT_BYTES)
        return ""


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "


def _plain(line: str) -> str:
    """Return a line without its list marker, emphasis, case, spacing and full stop."""
    bare = line if line[:1].isalpha() else re.sub(r"^\s*(?:[-*+]|\d+[.)])\s+", "", line)
    bare = bare.replace("**", "").replace("`", "")
    return " ".join(bare.casefold().split()).rstrip(".。")
