"""How a check would have done on the project's recent work, which whoever approves it is shown."""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from afterword import rendering
from afterword.checks.acts import Act, Effects, act_in, effects_of
from afterword.checks.check import Bounds, Check
from afterword.checks.judging import bounds_of, check_of
from afterword.errors import InvalidInput
from afterword.repo import patches
from afterword.store.records import Record
from afterword.workspace import Workspace

_MOST_ACTS = 2000
_MOST_COMMITS = 50
_SECONDS = 1.0  # after which it reports on as many as it has tried
_EXAMPLES = 3
_FEWEST_TO_ALARM = 10
_COMMANDS = ("command", "failed command")  # kinds in the activity log
_COUNTED = {"command": "commands", "read": "reads", "edit": "edits", "finishing": "turns with edits"}

Outcome = tuple[str, bool]  # what was done, and whether the check would have stopped it


class Trial(NamedTuple):
    counted: str  # what `total` and `fired` are numbers of, in the plural
    total: int
    fired: int
    examples: list[str]  # the latest that it would have stopped, each one different

    @property
    def summary(self) -> str:
        if not self.total:
            return f"There are no recent {self.counted} here to try it on."
        fired = f"{self.fired:,}" if self.fired else "none"
        share = f", which is {self.fired / self.total:.0%} of them" if self.is_alarming else ""
        return f"It would have stopped {fired} of your last {self.total:,} {self.counted}{share}."

    @property
    def is_alarming(self) -> bool:
        """Whether it fires on a fifth of everything, and there was enough to tell."""
        return self.total >= _FEWEST_TO_ALARM and self.fired * 5 >= self.total


def of(workspace: Workspace, record: Record) -> Trial | None:
    """Try a record's check, if it has a sound one, on recent work."""
    check = check_of(record)
    if check is None:
        return None
    replay, counted = _single_acts, _COUNTED[check.watches]
    if check.after:
        replay = _turns
    elif check.adds:
        replay, counted = _changes_in_git, "changes to a file"
    total, stopped, deadline = 0, [], time.monotonic() + _SECONDS
    for text, is_stopped in replay(workspace, check, bounds_of(record)):
        total += 1
        if is_stopped:
            stopped.append(text)
        if time.monotonic() > deadline:
            break
    return Trial(counted, total, len(stopped), list(dict.fromkeys(stopped))[:_EXAMPLES])


def lines(workspace: Workspace, record: Record) -> list[str]:
    """Say what a record's check stops, and how it would have done. There are no lines if it has no check."""
    if not record.check:
        return []
    try:
        check, fault = Check.parse(record.check), ""
    except InvalidInput as error:
        check, fault = None, str(error)
    values = {"check": check, "fault": fault, "trial": of(workspace, record)}
    return rendering.render(workspace.home, "check.md", **values).splitlines()


def _single_acts(workspace: Workspace, check: Check, bounds: Bounds) -> Iterator[Outcome]:
    """Replay the acts that a check watches. For a check on files, those include the commands that name any."""
    kind = check.watches
    for _, logged_as, text in _logged(workspace, (kind, *_COMMANDS)):
        act = _act(workspace, logged_as, text)
        effects = _effects(act)
        if check.command or logged_as == kind or (effects.reads if check.read else effects.writes):
            yield act.text, check.stops(effects, bounds)


def _changes_in_git(workspace: Workspace, check: Check, bounds: Bounds) -> Iterator[Outcome]:
    """Replay the uncommitted changes and the latest commits. The activity log never holds what a file says."""
    checkout = workspace.checkout
    for asked in (("diff", "HEAD"), ("log", "--format=", f"--max-count={_MOST_COMMITS}")):
        for file, added in patches.additions(checkout.git(*asked, *patches.OPTIONS) or ""):
            yield file, check.stops(effects_of(act_in(checkout, "edit", file, added)), bounds)


def _turns(workspace: Workspace, check: Check, bounds: Bounds) -> Iterator[Outcome]:
    """Replay each turn that edited a file. It goes by the prompt that began it."""
    logged = _logged(workspace, ("prompt", "edit", *_COMMANDS))
    for _, rows in groupby(sorted(logged, key=lambda row: row[0]), key=lambda row: row[0]):
        turn: list[Effects] = []
        for _, kind, text in rows:
            if kind != "prompt":
                turn.insert(0, _effects(_act(workspace, kind, text)))
                continue
            if any(effects.writes for effects in turn):
                yield text, check.is_owed(turn, bounds)
            turn = []


def _logged(workspace: Workspace, kinds: tuple[str, ...]) -> list[tuple[str, str, str]]:
    """Return the session, kind and text of the project's latest entries of these kinds, latest first."""
    sql = """SELECT at, rowid, session, kind, substr(text, 1, 5000) FROM activity WHERE project = ? AND kind = ?
             ORDER BY at DESC LIMIT ?"""
    rows = [row for kind in set(kinds) for row in workspace.db.rows(sql, [workspace.project, kind, _MOST_ACTS])]
    return [row[2:] for row in sorted(rows, reverse=True)[:_MOST_ACTS]]


def _act(workspace: Workspace, kind: str, text: str) -> Act:
    if kind in _COMMANDS:
        return act_in(workspace.checkout, "command", text)
    return act_in(workspace.checkout, "read" if kind == "read" else "edit", text)


_effects = lru_cache(maxsize=_MOST_ACTS)(effects_of)  # several checks are often tried in a row
