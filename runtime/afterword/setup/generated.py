"""Files that an installer writes whole. Each holds a mark, so that a person's own file by that name is left alone."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from afterword.errors import Refused
from afterword.home import write_atomically

MARK = "Written by `afterword install`"
DESCRIPTION = f"Memory across sessions. {MARK}."


def is_ours(file: Path) -> bool:
    return file.is_file() and MARK.encode() in file.read_bytes()


def require_free(path: Path, marked: Path) -> None:
    """`marked` is the file that shows whose `path` is: itself, or one inside it."""
    if os.path.lexists(path) and not is_ours(marked):
        raise Refused(f"{path} is already there, and is not ours. Move it away, then install again.")
    require_folder_for(path)


def require_folder_for(path: Path) -> None:
    """Or room to make one."""
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir():
        raise Refused(f"{nearest} should be a folder, and is not. Move it away, then install again.")


def write(files: Mapping[Path, str], *, dry_run: bool) -> bool:
    """Returns whether any was missing or different."""
    stale = [file for file, text in files.items() if not file.is_file() or file.read_bytes() != text.encode()]
    for file in () if dry_run else stale:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, files[file])
    return bool(stale)


def remove(file: Path, *, dry_run: bool) -> list[str]:
    if not is_ours(file):
        return []
    if not dry_run:
        file.unlink()
        remove_if_empty(file.parent)
    return [f"remove {file}"]


def remove_folder(folder: Path, marked: Path, *, dry_run: bool) -> list[str]:
    if not is_ours(marked):
        return []
    if not dry_run:
        shutil.rmtree(folder)
        remove_if_empty(folder.parent)
    return [f"remove {folder}"]


def remove_if_empty(folder: Path) -> None:
    if not folder.is_symlink() and not any(folder.iterdir()):
        folder.rmdir()
