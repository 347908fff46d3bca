"""Sequences of commands that recur across sessions, as candidates for a skill."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_LOOKING_AROUND = re.compile(
    r"(?:cd|ls|pwd|cat|head|tail|echo|grep|rg|find|wc|which|sed -n|sleep|git (?:status|diff|log|show|branch))\b"
)
_LENGTHS = range(8, 2, -1)


class Routine(NamedTuple):
    commands: tuple[str, ...]
    sessions: int


def recurring(history: Iterable[tuple[str, str]], limit: int = 3) -> list[Routine]:
    """`history` is (session, command) in order. Runs of three or more seen in two sessions or more, longest first."""
    by_session: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for session, line in history:
        for command in map(str.strip, line.split("\n")[0].split("&&")):
            steps = by_session[session]
            if command and not _LOOKING_AROUND.match(command) and (not steps or steps[-1][0] != _shape(command)):
                steps.append((_shape(command), command))
    seen: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for session, steps in by_session.items():
        for length in _LENGTHS:
            for start in range(len(steps) - length + 1):
                shapes, commands = zip(*steps[start : start + length], strict=True)
                if len(set(shapes)) == length:
                    seen[shapes][session] = commands
    found: list[Routine] = []
    covered: set[str] = set()
    for shapes, examples in sorted(seen.items(), key=lambda item: (-len(item[1]), -len(item[0]))):
        if len(examples) > 1 and len(covered & set(shapes)) < 2:
            covered.update(shapes)
            found.append(Routine(list(examples.values())[-1], len(examples)))
    return found[:limit]


def _shape(command: str) -> str:
    """A command without what varies between runs: quoted text and anything with a number in it."""
    return " ".join(re.sub(r"\"[^\"]*\"|'[^']*'|(?<= )(?=\S*\d)\S+", "_", command).split()[:5])
