"""A branch, as it was last seen."""

from typing import NamedTuple

Lines = dict[str, list[str]]  # hashes of changed lines, by file


class Sighting(NamedTuple):
    created_at: int = 0  # by git's clock
    start: str = ""  # the commit that it was created at
    parent: str = ""  # the branch that it was cut from
    tip: str = ""
    work: str = ""  # its latest commit, if it has any of its own
    base: str = ""  # its tip when `lines` were taken
    lines: Lines | None = None  # what it had changed and not committed
    saved_with: dict[str, Lines] | None = None  # by commit: the uncommitted edits that a save there was about
