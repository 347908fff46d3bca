"""What git's logs of its refs say about branches: when each was made, renamed or reset, and what was committed on it.

A branch's own log goes when it is deleted. The log of each worktree's HEAD, and that of a trunk, still speak of it.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

FORMAT = "%gD %H %gs"  # with `--date=unix`
_MAKES_A_COMMIT = re.compile(r"commit(?! \(merge\))|cherry-pick|revert|am:")
_DROPS_COMMITS = re.compile(r"^reset:|^branch: Reset|^(fetch|pull).*: forced-update$")


class Entry(NamedTuple):
    at: int
    commit: str
    message: str


class Stay(NamedTuple):
    """A stretch for which a worktree was on one branch. If it was detached, `name` is the commit that it left."""

    name: str
    entries: list[Entry]
    then: str  # what was checked out next
    until: int

    @property
    def made(self) -> list[str]:
        """The commits that were made during it."""
        return _made(self.entries)


class Creation(NamedTuple):
    at: int = 0
    commit: str = ""
    parent: str = ""  # the branch that it was cut from, if the log says


class Reflog:
    def __init__(self, listing: str) -> None:
        self._logs: dict[str, list[Entry]] = defaultdict(list)  # earliest first
        for ref, at, commit, message in reversed(re.findall(r"(?m)^(\S+)@\{(\d+)\} (\w+) ?(.*)$", listing)):
            self._logs[ref].append(Entry(int(at), commit, message))
        self._stays: list[Stay] = []
        for entries in (entries for ref, entries in self._logs.items() if ref.endswith("HEAD")):
            since = 0
            for place, entry in enumerate(entries):
                if moved := re.fullmatch(r"checkout: moving from (\S+) to (.+)", entry.message):
                    self._stays.append(Stay(moved[1], entries[since:place], moved[2], entry.at))
                    since = place
        self._stays.sort(key=lambda stay: stay.until)

    def positions(self, name: str) -> list[str]:
        """Return the commits that a branch which exists has been at."""
        return [entry.commit for entry in self._of(name)]

    def last_moved(self, name: str) -> int:
        return max((entry.at for entry in self._of(name)), default=0)

    def creation(self, name: str) -> Creation:
        """Return how a branch that exists was made. That is empty if the log is off or has expired."""
        entries = self._of(name)
        if not entries or not entries[0].message.startswith("branch: Created from "):
            return Creation()
        first = entries[0]
        parent = first.message.removeprefix("branch: Created from ").removeprefix("refs/heads/")
        if parent == "HEAD":
            names = {name, *(old for old, new, _ in self._renames() if new == name)}
            cuts = (stay.name for stay in self._stays if stay.then in names and 0 <= stay.until - first.at <= 1)
            parent = next((cut for cut in cuts if cut != name), "")
        return Creation(first.at, first.commit, parent)

    def made_on(self, name: str) -> list[str]:
        """Return the commits made on a branch that exists, earliest first."""
        return _made(self._of(name))

    def made_before_deletion(self, name: str, since: int, start: str) -> list[str]:
        """Return the commits made on a branch that is gone, and that was created at that time and commit."""
        stays = (stay for stay in self._stays if stay.name == name and stay.until >= since)
        made = [commit for stay in stays for commit in stay.made if commit not in self.positions(name)]
        merges = [
            entry.commit
            for ref, entries in self._logs.items()
            for before, entry in pairwise(entries)
            if ref.startswith("refs/heads/") and entry.at >= since and entry.message.startswith(f"merge {name}: ")
            if before.commit != entry.commit != start
        ]
        return made or merges

    def dropped_tips(self, name: str) -> list[str]:
        """Return where a branch, or any other ref of this log, stood before each reset or forced push."""
        logs = [log for ref, log in self._logs.items() if not ref.endswith("HEAD")]
        logs += [stay.entries for stay in self._stays if stay.name == name]
        moves = (pair for log in logs for pair in pairwise(log) if pair[0].commit != pair[1].commit)
        dropped = [before.commit for before, after in sorted(moves) if _DROPS_COMMITS.search(after.message)]
        # A clone does not log where the remote's branches first stood, but git can name that.
        first = (f"{ref}@{{{len(log)}}}" for ref, log in self._logs.items() if log[0].message.endswith("forced-update"))
        return [*first, *dropped]

    def detached_at(self, commit: str) -> Stay | None:
        """Return the latest stretch, since ended, in which a detached HEAD was at this commit."""
        stays = (stay for stay in reversed(self._stays) if re.fullmatch("[0-9a-f]{40,64}", stay.name))
        return next((stay for stay in stays if any(entry.commit == commit for entry in stay.entries)), None)

    def new_name(self, name: str, since: int) -> str:
        """Return what a branch has been renamed to since then, if anything."""
        latest = name
        for old, new, at in self._renames():
            if old == latest and at >= since:
                latest = new
        return "" if latest == name else latest

    def _of(self, name: str) -> list[Entry]:
        return self._logs.get(f"refs/heads/{name}", [])

    def _renames(self) -> list[tuple[str, str, int]]:
        pattern = re.compile(r"(?i)branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
        found = ((pattern.fullmatch(entry.message), entry.at) for log in self._logs.values() for entry in log)
        return sorted(dict.fromkeys((match[1], match[2], at) for match, at in found if match), key=lambda one: one[2])


def _made(entries: list[Entry]) -> list[str]:
    return [entry.commit for entry in entries if _MAKES_A_COMMIT.match(entry.message)]
