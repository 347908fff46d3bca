"""A branch as it was last seen, and the work that a record was saved with."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Lines = dict[str, list[str]]  # hashes of changed lines, by file
_ERASED = ("█", "[redacted]")  # in a file's name, which can then no longer be followed


class Sighting(NamedTuple):
    created_at: int = 0  # by git's clock
    start: str = ""  # the commit that it was created at
    parent: str = ""  # the branch that it was cut from
    tip: str = ""
    work: str = ""  # its latest commit, if it has any of its own


class Work(NamedTuple):
    """A sample of the lines that had just been changed when a record was saved."""

    base: str  # a commit from before them
    lines: Lines
    clone: str = ""
    is_uncommitted: bool = False
    ends_it: bool = False  # the record was retired with this work, rather than learned
    is_a_guess: bool = False  # nothing shows that the record is about it

    @classmethod
    def of(cls, detail: Mapping[str, Any]) -> "Work":
        files = (file for file in detail.get("files", ()) if not any(mark in file["path"] for mark in _ERASED))
        lines = {file["path"]: file["lines"] for file in files}
        return cls(detail.get("base", ""), lines, **{name: detail[name] for name in cls._fields[2:] if name in detail})

    @property
    def detail(self) -> dict[str, Any]:
        """The form that a record keeps. No path is a key, since what stands under `secret.py` would be redacted."""
        files = [{"path": path, "lines": lines} for path, lines in self.lines.items()]
        return {name: value for name, value in (self._asdict() | {"lines": None, "files": files}).items() if value}

    def is_among(self, changed: set[str]) -> bool:
        """Say whether a change has added or removed any of its lines."""
        return any(sign + line[1:] in changed for lines in self.lines.values() for line in lines for sign in "+-")


# How some work stands in a checkout.
Standing = Literal[
    "here",
    "uncommitted",  # it is here, and in the files alone
    "reworked",  # its lines are not as they were before it, nor as it left them
    "not yet",
    "taken back",
    "another clone's",  # of a branch there that has this one's name
    "in doubt",
    "unasked",  # git ran out of time
]


def clone_mark(disk_mark: str) -> str:
    from afterword.text.hashing import short_hash

    return short_hash(disk_mark, 4)
