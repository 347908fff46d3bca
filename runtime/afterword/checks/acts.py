"""What an agent is about to do, or has done, and what that comes to: commands run, files read and files written."""

import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from afterword.checks import paths

Kind = Literal["command", "read", "edit"]


class Act(NamedTuple):
    """A shell command, a read or an edit. A path may be absolute, start with `~`, or be relative to `folder`."""

    kind: Kind
    text: str  # the command line, or the file's path
    added: str = ""  # the text that an edit adds
    root: str = "/project"  # of the checkout
    folder: str = ""  # where the agent is: absolute, or relative to the root
    home: str = "/home"  # what `~` stands for


class Run(NamedTuple):
    """One way to spell a simple command that an act runs."""

    text: str
    without_prose: str  # with each argument of several words left empty, such as a commit message
    folder: str


class Effects(NamedTuple):
    root: str
    home: str
    runs: list[Run]
    reads: list[str]
    writes: list[tuple[str, str]]  # each file, with the text that is added to it


def act_in(root: Path, kind: Kind, text: str, added: str = "", folder: str = "") -> Act:
    """Make an act in a checkout on this machine."""
    return Act(kind, text, added, str(root), folder, os.path.expanduser("~"))


def added_text(before: str, after: str) -> str:
    """Return the lines that an edit adds. One that it only keeps, moves or indents is not among them."""
    unmatched, added = Counter(line.strip() for line in before.splitlines()), []
    for line in after.splitlines():
        unmatched[line.strip()] -= 1
        if unmatched[line.strip()] < 0:
            added.append(line)
    return "\n".join(added)


def effects_of(act: Act) -> Effects:
    effects = Effects(act.root, act.home, [], [], [])
    folder = paths.absolute(act.folder, act.root, act.home)
    if act.kind == "read":
        effects.reads.append(paths.absolute(act.text, folder, act.home))
    elif act.kind == "edit":
        effects.writes.append((paths.absolute(act.text, folder, act.home), act.added))
    else:
        from afterword.checks import shell

        for command in shell.commands(act.text, folder, act.home):
            effects.runs.extend(_spellings(command.words, command.folder, act.root))
            effects.reads.extend(command.reads)
            effects.writes.extend((file, command.given_text) for file in command.writes)
    return effects


def _spellings(words: list[str], folder: str, root: str) -> list[Run]:
    """Spell a command as it is given, and `/usr/bin/npm` also as `npm`. The project's `.venv/bin/pip` is not `pip`."""
    if not words:
        return []
    programs = [words[0]]
    if words[0].startswith(("/", "~/")):
        programs.append(paths.within(words[0], root) or posixpath.basename(words[0]))
    arguments = [" ".join(word.split()) for word in words[1:]]
    without_prose = ['""' if " " in argument else argument for argument in arguments]
    return [Run(" ".join([name, *arguments]), " ".join([name, *without_prose]), folder) for name in programs]
