"""Signs that an approved skill has gone out of date: a command of its own failed, or what it names has gone."""

import os
import re
from collections.abc import Sequence

from afterword.repo.checkout import Checkout, is_commit
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace

_PATH = re.compile(r"(?<![\w./~-])(?:\./)?(\w[\w.-]*[./][\w./-]*\w)")
_TASK = re.compile(r"\b(?:make|just|task|(?:npm|pnpm|yarn|bun)(?: run)?) +(\w[\w:-]*\w)")
_FILES_OF_TASKS = ("*Makefile", "*.mk", "*[jJ]ustfile", "*Taskfile.y*ml", "*package.json")


def in_doubt(workspace: Workspace, failed: Sequence[str], *, every_flagged: bool) -> list[tuple[Record, str]]:
    """Return the approved skills that name a failed command, with the reason. `every_flagged` adds those by `flag`."""
    commands = [part.strip() for line in failed for part in re.split("&&|[;|\n]", line)]
    waiting = {skill.key for skill in records.current(workspace.db, workspace.project, "skill", status="pending")}
    found = []
    for skill in records.current(workspace.db, workspace.project, "skill"):
        reasons = [f"`{command}` failed." for command in commands if _has_command(skill, command)]
        if every_flagged:
            reasons.append(flag(workspace, skill))
        if any(reasons) and skill.key not in waiting:
            found.append((skill, reasons[0]))
    return found


def _has_command(skill: Record, command: str) -> bool:
    """Say whether a step has a command's first two words. One bare word, such as `make`, says too little."""
    start = " ".join(command.split()[:2])
    return not start.isalpha() and any(start and start in step for step in skill.steps)


def flag(workspace: Workspace, skill: Record) -> str:
    """Say which of the files and tasks in an approved skill's steps have gone, if any.

    Only what git once had can have gone, so a word of prose or a file that a step makes is never flagged.
    """
    if (skill.type, skill.status) != ("skill", "active") or skill.has_ended:
        return ""
    checkout, text = workspace.checkout, "\n".join([*skill.steps, skill.body or ""])
    gone = _deleted(checkout, _PATH.findall(text)) + _removed_tasks(checkout, text, skill.origin.get("commit", ""))
    return f"It names what has gone: {', '.join(gone)}." if gone else ""


def _deleted(checkout: Checkout, paths: list[str]) -> list[str]:
    missing = [path for path in dict.fromkeys(paths) if ".." not in path and not os.path.exists(checkout.root / path)]
    if not missing:
        return []
    log = checkout.git("log", "--format=", "--name-only", "--no-renames", "-z", "--", *missing, seconds=2) or ""
    return [path for path in missing if any(f"{name}/".startswith(f"{path}/") for name in log.split("\0"))]


def _removed_tasks(checkout: Checkout, text: str, commit: str) -> list[str]:
    """Return the commands in a text whose make target or package script has been removed since a commit."""
    tasks = {found[1]: found[0] for found in _TASK.finditer(text)}
    if not tasks or not is_commit(commit):
        return []
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0")
    diff = checkout.git("diff", *options, commit, "--", *_FILES_OF_TASKS, seconds=2) or ""
    return [
        command
        for name, command in tasks.items()
        if set(re.findall(rf'(?m)^([+-])(?:.*"|\s*){re.escape(name)}"? *:', diff)) == {"-"}
    ]
