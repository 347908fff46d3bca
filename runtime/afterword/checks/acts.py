"""What an agent is about to do, or has done, and what that comes to: commands run, files read and files written."""

import os
import posixpath
from collections import Counter
from typing import Literal, NamedTuple

from afterword.checks import paths, programs
from afterword.repo.checkout import Checkout

Kind = Literal["command", "read", "edit"]


class Act(NamedTuple):
    """A shell command, a read or an edit. A path may be absolute, start with `~`, or be relative to `folder`."""

    kind: Kind
    text: str  # the command line, or the file's path
    added: str = ""  # the text that an edit adds
    root: str = "/project"  # of the checkout
    folder: str = ""  # where the agent is: absolute, or relative to the root
    home: str = "/home"  # what `~` stands for
    worktrees: tuple[str, ...] = ()  # the roots of the repository's checkouts


class Run(NamedTuple):
    """One way to spell a simple command that an act runs."""

    text: str
    without_prose: str  # with each argument of several words left empty, such as a commit message
    folder: str
    skips_options: bool  # those before its subcommand are left out


class Effects(NamedTuple):
    root: str
    home: str
    runs: list[Run]
    reads: list[str]
    writes: list[tuple[str, str]]  # each file, with the text that is added to it
    worktrees: tuple[str, ...]

    def root_of(self, path: str) -> str:
        """Return the root of the checkout that holds a path. An agent may reach into one without moving there."""
        holding = (root for root in (self.root, *self.worktrees) if paths.within(path, root) is not None)
        return max(holding, key=len, default=self.root)

    def covers(self, glob: str, file: str) -> bool:
        return paths.covers(glob, file, self.root_of(file), self.home)


def act_in(checkout: Checkout, kind: Kind, text: str, added: str = "", folder: str = "") -> Act:
    """Make an act in a checkout on this machine."""
    return Act(kind, text, added, str(checkout.root), folder, os.path.expanduser("~"), checkout.worktrees)


def added_text(before: str, after: str) -> str:
    """Return the lines that an edit adds. One that it only keeps, moves or indents is not among them."""
    unmatched, added = Counter(line.strip() for line in before.splitlines()), []
    for line in after.splitlines():
        unmatched[line.strip()] -= 1
        if unmatched[line.strip()] < 0:
            added.append(line)
    return "\n".join(added)


def effects_of(act: Act) -> Effects:
    effects = Effects(act.root, act.home, [], [], [], act.worktrees)
    folder = paths.absolute(act.folder, act.root, act.home)
    if act.kind == "read":
        effects.reads.append(paths.absolute(act.text, folder, act.home))
    elif act.kind == "edit":
        effects.writes.append((paths.absolute(act.text, folder, act.home), act.added))
    else:
        from afterword.checks import shell

        for command in shell.commands(act.text, folder, act.home):
            effects.runs.extend(_spellings(command.words, command.folder, effects))
            effects.reads.extend(command.reads)
            effects.writes.extend((file, command.given_text) for file in command.writes)
    return effects


def _spellings(words: list[str], folder: str, effects: Effects) -> list[Run]:
    """Spell a command as it is given, and `/usr/bin/npm` also as `npm`. The project's `.venv/bin/pip` is not `pip`."""
    if not words:
        return []
    names = [words[0]]
    if words[0].startswith(("/", "~/")):
        names.append(paths.within(words[0], effects.root_of(words[0])) or posixpath.basename(words[0]))
    runs = []
    for rest in dict.fromkeys([tuple(words[1:]), tuple(programs.from_subcommand(words))]):
        arguments = [" ".join(word.split()) for word in rest]
        without_prose = ['""' if " " in argument else argument for argument in arguments]
        skips = len(rest) < len(words) - 1
        runs += [Run(" ".join([name, *arguments]), " ".join([name, *without_prose]), folder, skips) for name in names]
    return runs
