"""What a tool call does, in the terms that checks are written in. The hosts' tools differ only in their names."""

import os
import re
from collections.abc import Mapping
from typing import Any

from afterword.checks import Act, added_text
from afterword.hooks.events import Event, Tool
from afterword.limits import dig
from afterword.repo.checkout import Checkout

_FOLDERS = ("workdir", "dir_path", "cwd")
_WHOLE_TEXTS = ("content", "contents", "file_text", "new_source")
_REPLACEMENTS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("old_text", "new_text"),
)
_PATCHES = ("command", "input", "patch", "patchText")
# The line with which a patch turns to a file: Codex's form, or Oh-My-Pi's `[path#TAG]`.
_PATCHED_FILE = re.compile(
    r"""^(?:\*\*\* (?:Add|Update|Delete) File: |\[["']?)(.+?)(?:["']?(?:#\w{4})?\])?\r?$""", re.M
)
_LONGEST_FILE = 1 << 20  # bytes of a file that are compared with what replaces it


def of(event: Event, checkout: Checkout) -> list[Act]:
    """Return the command, or each read or edit, of the event's tool call."""
    tool, home = event.tool, os.path.realpath(os.path.expanduser("~"))
    folder = os.path.realpath(os.path.join(event.folder, _first(tool.arguments, _FOLDERS)))
    where = str(checkout.root), folder, home, checkout.worktrees
    if tool.role == "shell":
        return [Act("command", tool.command, "", *where)]
    acts = []
    for file in _files(tool, folder):
        for path in _spellings(file, folder, home):
            if tool.role == "edit":
                added = _added(tool.arguments, file, path if event.kind == "before_tool" else "")
                acts.append(Act("edit", path, added, *where))
            else:
                acts.append(Act("read", path, "", *where))
    return acts


def _first(arguments: Mapping[str, Any], names: tuple[str, ...]) -> str:
    return next(filter(None, (dig(arguments, name) for name in names)), "")


def _files(tool: Tool, folder: str) -> tuple[str, ...]:
    """Return the files that a call reads or edits. A search reads a file only if it is pointed at that very one."""
    if tool.role not in ("look", "edit"):
        return ()
    searched = dig(tool.arguments, "path")
    if not tool.files and searched and os.path.isfile(os.path.join(folder, searched)):
        return (searched,)
    return tool.files


def _spellings(file: str, folder: str, home: str) -> list[str]:
    """Return a file's absolute path, and where it leads if it is a link."""
    path = os.path.join(folder, re.sub(r"^~(?=/)", lambda _: home, file.replace("\0", "")))
    named = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return list(dict.fromkeys([named, os.path.realpath(path)]))


def _added(arguments: Mapping[str, Any], file: str, replaced: str) -> str:
    """Return the lines that an edit adds to one file. `replaced` is that file's path while it is still unchanged."""
    if whole := _first(arguments, _WHOLE_TEXTS):
        return added_text(_text_of(replaced), whole)
    if patch := _first(arguments, _PATCHES):
        lines = _part_for(file, patch).splitlines()
        removed = "\n".join(line[1:] for line in lines if line.startswith("-"))
        return added_text(removed, "\n".join(line[1:] for line in lines if line.startswith("+")))
    edits = [arguments, *dig(arguments, "edits", kind=list)]
    added = [added_text(dig(edit, old), dig(edit, new)) for edit in edits for old, new in _REPLACEMENTS]
    return "\n".join(filter(None, added))


def _part_for(file: str, patch: str) -> str:
    """Return what a patch does to one file, or all of it if it is not divided by files."""
    _, *divided = _PATCHED_FILE.split(patch)
    if not divided:
        return patch
    parts = zip(divided[::2], divided[1::2], strict=True)
    return "\n".join(part for name, part in parts if name.strip() == file or f"*** Move to: {file}\n" in part)


def _text_of(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return file.read(_LONGEST_FILE).decode(errors="replace")
    except OSError:
        return ""
