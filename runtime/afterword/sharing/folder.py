"""The files under `.afterword/`, in the working tree and in commits, and writing a file inside the checkout."""

import hashlib
import os
import stat
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from afterword.errors import InvalidInput, Refused
from afterword.home import write_atomically
from afterword.repo.checkout import Checkout
from afterword.repo.history import Unknown
from afterword.sharing.ledger import GONE, Digests
from afterword.sharing.trust import FOLDER
from afterword.text import encoding
from afterword.text.hashing import name_digest

MOST_FILES, MOST_BYTES = 1000, 32 << 10
TOO_LARGE = "it is over the limit of 32 KiB"
TOO_MANY = f"it has more than {MOST_FILES:,} files"
_UNREADABLE = "unreadable"  # stands for the digest of such a file


class Folder:
    """The shared files. The working tree is read once. Raises `InvalidInput` if the folder as a whole cannot be."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._path = checkout, checkout.root / FOLDER
        self.contents: dict[str, bytes] = {}
        self.unreadable: dict[str, str] = {}  # each with the cause
        self.at = cache(self._at)
        self._names = names(checkout)
        for name, file in self._names.items():
            try:
                self.contents[name] = read(self._path / file)
            except InvalidInput as error:
                self.unreadable[name] = str(error)
        self.digests = {name: digest(content) for name, content in self.contents.items()}
        self.digests |= dict.fromkeys(self.unreadable, _UNREADABLE)

    def path(self, name: str, commits: Iterable[str] = ()) -> str:
        """Return a file's path from the root, if the working tree, a commit read so far or one of these has it."""
        for commit in commits:
            if name not in self._names:
                self.at(commit)
        return f"{FOLDER}/{self._names.get(name, '')}"

    def changes_since(self, commit: str) -> Digests:
        """Return how the working tree differs from a commit. What a sparse checkout leaves out is not deleted."""
        base = self.at(commit)
        changed = {name: mine for name, mine in self.digests.items() if not self._has(name, base.get(name, GONE))}
        if missing := base.keys() - self.digests.keys():
            listed = self._git("ls-files", "-tz", "--", FOLDER).split("\0")
            missing -= {name_digest(row.removeprefix(f"S {FOLDER}/")) for row in listed}
        return changed | dict.fromkeys(missing, GONE)

    def text(self, name: str, wanted: str) -> str | None:
        """Return a file's content by its digest, or None if only another worktree has that."""
        if wanted == _UNREADABLE:
            raise InvalidInput(self.unreadable.get(name, "it is not an ordinary file"))
        if self._has(name, wanted):
            return encoding.decode(self.contents[name])
        if int(self._checkout.git("cat-file", "-s", wanted) or 0) > MOST_BYTES:
            raise InvalidInput(TOO_LARGE)
        return self._checkout.git("cat-file", "blob", wanted)

    def is_on_another_branch(self, name: str) -> bool:
        return name in self.digests or name in self._on_other_branches

    @cached_property
    def _on_other_branches(self) -> set[str]:
        listing = ("--format=", "--name-only", "--no-renames", "--relative", "-z")
        paths = self._checkout.git("log", *listing, "--all", "--full-history", "--not", "HEAD", "--", FOLDER) or ""
        return {name_digest(path.removeprefix(f"{FOLDER}/")) for path in paths.split("\0")}

    def _has(self, name: str, wanted: str) -> bool:
        return name in self.contents and is_content_of(wanted, self.contents[name])

    def _at(self, commit: str) -> Digests:
        if not commit:
            return {}
        found = {}
        for row in filter(None, self._git("ls-tree", "-rz", commit, "--", f"{FOLDER}/").split("\0")):
            details, path = row.split("\t", 1)
            mode, _, blob = details.split()
            file = path.removeprefix(f"{FOLDER}/")
            if _is_entry(file):
                name = name_digest(file)
                self._names[name] = file
                found[name] = blob if mode.startswith("100") else _UNREADABLE
        if len(found) > MOST_FILES:
            raise InvalidInput(TOO_MANY)
        return found

    def _git(self, *arguments: str) -> str:
        if (output := self._checkout.git(*arguments)) is None:
            raise Unknown(f"git {arguments[0]} failed")
        return output


def names(checkout: Checkout) -> dict[str, str]:
    """Return the names of the Markdown files at any depth, by their digests. No link is followed."""
    top = checkout.root / FOLDER
    if top.is_symlink():
        raise InvalidInput("it is a symbolic link")
    if not top.is_dir():
        return {}
    found, waiting, seen = [], [top], 0
    try:
        while waiting:
            with os.scandir(waiting.pop()) as listing:
                for item in listing:
                    name = Path(item.path).relative_to(top).as_posix()
                    if item.is_dir(follow_symlinks=False):
                        waiting.append(Path(item.path))
                    elif _is_entry(name):
                        found.append(name)
                    seen += 1
                    if seen > 5 * MOST_FILES or len(found) > MOST_FILES:
                        raise InvalidInput(TOO_MANY)
    except OSError as error:
        raise InvalidInput(f"it cannot be read: {error.strerror}") from None
    return {name_digest(name): name for name in sorted(found)}


def read(file: Path) -> bytes:
    try:
        if not stat.S_ISREG(file.lstat().st_mode):
            raise InvalidInput("it is a symbolic link, or not an ordinary file")
        with file.open("rb") as opened:
            content = opened.read(MOST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"it cannot be read: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InvalidInput(TOO_LARGE)
    return content


def digest(content: bytes, algorithm: str = "sha1") -> str:
    """Return the id that git gives it, once its line ends are LF. Committing a file then changes nothing."""
    return _blob_id(content.replace(b"\r\n", b"\n"), algorithm)


def is_content_of(wanted: str, content: bytes) -> bool:
    algorithm = "sha256" if len(wanted) == 64 else "sha1"
    return wanted in (digest(content, algorithm), _blob_id(content, algorithm))


def target(checkout: Checkout, path: str | os.PathLike[str]) -> Path:
    """Return where to write a file, or refuse if that is unsafe. A relative path is from the root."""
    file = Path(os.path.normpath(checkout.root / path))
    if not file.is_relative_to(checkout.root) or ".git" in map(str.lower, file.relative_to(checkout.root).parts):
        raise Refused(f"{file} is outside the working tree, so nothing was written.")
    for step in (file, *file.parents[: len(file.relative_to(checkout.root).parts) - 1]):
        if step.is_symlink():
            raise Refused(f"{step} is a symbolic link, so nothing was written.")
        if step == file and step.exists() and not step.is_file():
            raise Refused(f"{step} is not a file, so nothing was written.")
        if step != file and step.exists() and not step.is_dir():
            raise Refused(f"{step} is not a folder, so nothing was written.")
    return file


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)


def _blob_id(content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _is_entry(name: str) -> bool:
    """Say whether a file is one to read.

    Editors keep their drafts in hidden files. A name that is not UTF-8 differs between git and the disk.
    """
    parts = name.lower().split("/")
    is_hidden = any(part.startswith(".") for part in parts)
    is_text = name.isprintable() and "\ufffd" not in name
    return parts[-1].endswith(".md") and parts[-1] != "readme.md" and is_text and not is_hidden
