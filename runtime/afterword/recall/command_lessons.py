"""Finding the lessons that name a shell command. They come with its result, and stop nothing."""

import re
from collections.abc import Sequence

from afterword.checks import shell
from afterword.scope import location, visibility
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace

_MOST_COMMANDS = 20  # of one line
_MOST_LESSONS = 200  # that are read


def about(workspace: Workspace, line: str) -> list[Record]:
    """Return the lessons that name one of a line's commands, those that name most of it first."""
    if not any(records.current(workspace.db, project, "fact", kind="lesson", limit=1) for project in workspace.scopes):
        return []  # which spares loading the shell's parser
    run = _commands(line)[:_MOST_COMMANDS]
    if not run:
        return []
    found = _mentioning(workspace, sorted({words[0] for words in run}))
    named = [(max(_words_named(lesson, words) for words in run), lesson) for lesson in found]
    return [lesson for count, lesson in sorted(named, key=lambda pair: -pair[0]) if count]


def _mentioning(workspace: Workspace, programs: Sequence[str]) -> list[Record]:
    """Preselect the lessons that hold here and have the name of one of these programs."""
    db = workspace.db
    mentions = "(" + " OR ".join(["instr(r.text, ?)"] * len(programs)) + ")", list(programs)
    found = [
        lesson
        for project in workspace.scopes
        for lesson in records.current(db, project, "fact", kind="lesson", limit=_MOST_LESSONS, where=mentions)
    ]
    if not found:
        return []
    view = visibility.told_in(location.place(workspace), ("fact",))
    return visibility.visible(db, view, [lesson.doc for lesson in found])


def _words_named(lesson: Record, run: list[str]) -> int:
    """Count how many of a command's first words a lesson names, in backticks or in its prose.

    In backticks, the command that is run must begin as the lesson's does. Prose needs a program and its first argument.
    """
    text = lesson.text[:1000]
    quoted = (words for span in re.findall(r"`([^`\n]+)`", text) for words in _commands(span))
    counts = [len(words) for words in quoted if run[: len(words)] == words]
    prose = re.sub(r"`[^`\n]+`", "`", text)
    if len(run) > 1 and re.search(rf"(?<![\w./-]){re.escape(run[0])} {re.escape(run[1])}(?![\w/-]|[.:]\w)", prose):
        counts.append(2)
    return max(counts, default=0)


def _commands(line: str) -> list[list[str]]:
    """Return the words of each simple command, less its options and variables, which a lesson is often about."""
    found = []
    for program, *arguments in (command.words for command in shell.commands(line, "", "") if command.words):
        found.append([program.removeprefix("./"), *(word for word in arguments if word[:1] != "-" and "=" not in word)])
    return found
