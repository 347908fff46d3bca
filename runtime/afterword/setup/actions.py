"""The things that an install can do to a host: link, write, copy, edit a file, or run the host's own command.

An action only reads. It returns the changes that an install or an uninstall still needs, and `Installer` makes them.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword import system
from afterword.errors import AfterwordError, InvalidInput, Refused
from afterword.home import write_atomically
from afterword.text import jsonc

# What we write whole holds a mark, so that a person's own file or folder by that name is left alone.
MARK = "Written by `afterword install`"
COPY_MARK = ".afterword"


class Change(NamedTuple):
    description: str  # empty for tidying that is not worth a line
    apply: Callable[[], object]


class Action:
    """One part of an install. Both methods raise if something is in the way, so before any change is made."""

    def to_install(self) -> list[Change]:
        return []

    def to_uninstall(self) -> list[Change]:
        return []


@dataclass
class Link(Action):
    """A link to a part of the staged plugin, so that an update reaches the host with no second copy."""

    path: Path
    plugin: Path
    part: str
    is_optional: bool = False  # something of the person's by that name stays, and the install goes on

    def to_install(self) -> list[Change]:
        if os.path.lexists(self.path) and not _links_to(self.path, self.part):
            if self.is_optional:
                return []
            raise _in_the_way(self.path)
        _require_folder_for(self.path)
        if system.link_target(self.path) == str(self.plugin / self.part):
            return []
        return [Change(f"link {self.path} to the plugin", self._link)]

    def to_uninstall(self) -> list[Change]:
        return [_removal(self.path)] if _links_to(self.path, self.part) else []

    def _link(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.unlink(missing_ok=True)
        system.make_link(self.path, self.plugin / self.part)


@dataclass
class Write(Action):
    """A file, or a folder of files, that we write whole."""

    title: str
    path: Path
    files: Mapping[Path, str]
    marked: Path  # the file that holds `MARK`

    def to_install(self) -> list[Change]:
        is_ours = is_marked(self.marked)
        if os.path.lexists(self.path) and not is_ours:
            raise _in_the_way(self.path)
        _require_folder_for(self.path)
        if all(file.is_file() and file.read_bytes() == text.encode() for file, text in self.files.items()):
            return []
        verb = "update" if is_ours else "add"
        return [Change(f"{verb} {self.title} {self.path}", self._write)]

    def to_uninstall(self) -> list[Change]:
        return [_removal(self.path)] if is_marked(self.marked) else []

    def _write(self) -> None:
        for file, text in self.files.items():
            _write(file, text)


@dataclass
class CopySkill(Action):
    """A copy of a skill, for a host that passes over links. A skill of the person's with the same name stays."""

    path: Path
    source: Path

    def to_install(self) -> list[Change]:
        if not self.source.exists():  # an earlier version had it
            return self.to_uninstall()
        if not os.path.lexists(self.path):
            return [Change(f"add the skill {self.path}", self._copy)]
        if (self.path / COPY_MARK).exists() and _contents(self.path) != _contents(self.source):
            return [Change(f"update the skill {self.path}", self._copy)]
        return []

    def to_uninstall(self) -> list[Change]:
        if not (self.path / COPY_MARK).exists():
            return []
        return [Change(f"remove the skill {self.path}", partial(shutil.rmtree, self.path))]

    def _copy(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(self.source, self.path, copy_function=shutil.copyfile)
        (self.path / COPY_MARK).touch()


class Edit(NamedTuple):
    description: str
    rewrite: Callable[[str], str]  # raises ValueError for a text that it cannot edit


def json_edit(description: str, change: Callable[[jsonc.Document], None]) -> Edit:
    return Edit(description, partial(jsonc.edited, change))


@dataclass
class EditFile(Action):
    """Our entries in a settings file that belongs to the person."""

    file: Path
    install: Edit | None
    uninstall: Edit
    blanks: tuple[str, ...] = ()  # the file goes if it is left as one of these, apart from white space

    def to_install(self) -> list[Change]:
        return self._changes(self.install) if self.install else []

    def to_uninstall(self) -> list[Change]:
        if not self.file.is_file() or b"afterword" not in self.file.read_bytes():
            return []  # then it does not matter whether the file can be understood
        return self._changes(self.uninstall)

    def _changes(self, edit: Edit) -> list[Change]:
        if self._edited(edit) is None:
            return []
        return [Change(edit.description, partial(self._apply, edit))]

    def _edited(self, edit: Edit) -> str | None:
        """Return the file's text after the edit, or None if the edit changes nothing."""
        try:
            before = self.file.read_bytes().decode() if self.file.exists() else ""
            after = edit.rewrite(before)
        except ValueError as error:
            raise InvalidInput(f"Cannot edit {self.file}: {error}. Nothing was changed.") from error
        return None if after == before else after

    def _apply(self, edit: Edit) -> None:
        text = self._edited(edit)  # again, since an earlier change may have written the same file
        if text is None:
            return
        if "".join(text.split()) in self.blanks and not self.file.is_symlink():
            self.file.unlink()
        else:
            _write(self.file, text)


class Step(NamedTuple):
    description: str
    arguments: list[str]


@dataclass
class RunCommands(Action):
    """Steps that a host takes with its own `PROGRAM plugin ...` command. Each function gives those still needed."""

    program: str
    install: Callable[[], list[Step]]
    uninstall: Callable[[], list[Step]]

    def to_install(self) -> list[Change]:
        return [Change(step.description, partial(self._run, step)) for step in self.install()]

    def to_uninstall(self) -> list[Change]:
        return [Change(step.description, partial(self._run, step)) for step in self.uninstall()]

    def _run(self, step: Step) -> None:
        name = os.path.basename(self.program)
        shown = f"`{name} plugin {' '.join(step.arguments)}`"
        command = [self.program, "plugin", *step.arguments]
        try:
            # Away from any project, whose settings it would otherwise edit.
            done = subprocess.run(command, cwd="/", input="", capture_output=True, text=True, timeout=120)
        except FileNotFoundError as error:
            raise AfterwordError(f"{shown} is needed, and `{name}` is missing. Install it again.") from error
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AfterwordError(f"{shown} could not run: {error}") from error
        if done.returncode:
            lines = (done.stderr or done.stdout).splitlines()
            said = " ".join(line.strip() for line in lines if line.strip() and not line.startswith("WARNING"))
            raise AfterwordError(f"{shown} failed: {said[:400]}")


def is_marked(file: Path) -> bool:
    return file.is_file() and MARK.encode() in file.read_bytes()


def is_live_link(link: Path, part: str) -> bool:
    """Say whether a link leads to that part of a copy of the plugin that is still there."""
    return _links_to(link, part) and link.exists()


def _links_to(link: Path, part: str) -> bool:
    """Say whether a link points at that part of a copy of the plugin, or of one that has since been removed."""
    target = Path(system.link_target(link))
    if not target.match(part):
        return False
    plugin = target.parents[len(Path(part).parts) - 1]
    return not target.exists() or (plugin / "scripts" / "afterword").exists()


def _in_the_way(path: Path) -> Refused:
    return Refused(f"{path} is already there, and is not ours. Move it away, then install again.")


def _require_folder_for(path: Path) -> None:
    """Refuse a path whose folder neither exists nor can be made."""
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir():
        raise Refused(f"{nearest} should be a folder, and is not. Move it away, then install again.")


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)


def _removal(path: Path) -> Change:
    return Change(f"remove {path}", partial(_remove, path))


def _remove(path: Path) -> None:
    """Remove a file, a link or a folder, and then its parent if that is left empty."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
    if not path.parent.is_symlink() and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _contents(folder: Path) -> dict[Path, bytes]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != COPY_MARK)
    return {file.relative_to(folder): file.read_bytes() for file in files}
