"""A folder that an agent works in, and what git knows about it."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from afterword.errors import InvalidInput
from afterword.text import encoding

DETACHED = "detached in "  # and the worktree's name. No branch's name has a space
_MANIFESTS = frozenset(
    """package.json deno.json deno.jsonc pyproject.toml setup.py Pipfile Cargo.toml go.mod pom.xml build.gradle
    build.gradle.kts build.sbt composer.json Gemfile mix.exs pubspec.yaml Package.swift deps.edn project.clj
    build.zig""".split()  # noqa: SIM905
)
_MANIFEST_ENDINGS = (".csproj", ".fsproj", ".gemspec", ".cabal")
# A partial clone fetches what it lacks at any read. A git that is too old to know the first variable is left with no
# protocol to fetch by, whatever its settings allow.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}
# Checking a signature may fetch its key.
_READING = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")


class Checkout:
    """A folder and the repository that it is in. Finding that runs no program, because every hook does it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().resolve()
        if not self.folder.is_dir():
            raise InvalidInput(f"{self.folder} is not a folder.")
        self.root = self.folder
        self.git_dir: Path | None = None
        self.common_dir: Path | None = None
        self._head: tuple[object, list[str]] | None = None
        self._refs: tuple[object, list[list[str]]] | None = None
        for candidate in (self.folder, *self.folder.parents):
            git_dir = candidate / ".git"
            if git_dir.is_file():
                git_dir = (candidate / _first_line(candidate, ".git").removeprefix("gitdir: ")).resolve()
            if (git_dir / "HEAD").is_file():
                self.root, self.git_dir = candidate, git_dir
                self.common_dir = (git_dir / _first_line(git_dir, "commondir")).resolve()
                break

    @property
    def main_root(self) -> Path:
        """The repository's own folder, also when this is one of its worktrees."""
        return self.common_dir.parent if self.common_dir and self.common_dir.name == ".git" else self.root

    @cached_property
    def worktrees(self) -> tuple[str, ...]:
        """The root of each checkout of this repository."""
        links = self.common_dir.glob("worktrees/*/gitdir") if self.common_dir else ()
        marks = (os.path.realpath(link.parent / _first_line(link.parent, link.name)) for link in links)
        return str(self.main_root), *sorted(os.path.dirname(mark) for mark in marks if os.path.isfile(mark))

    @cached_property
    def package(self) -> str:
        """The nearest folder below the root, from the current one up, that has a manifest of its own."""
        for folder in (self.folder, *self.folder.parents):
            if folder == self.root:
                break
            with suppress(OSError):
                if any(map(is_manifest, os.listdir(folder))):
                    return encoding.storable(folder.relative_to(self.root).as_posix())
        return ""

    def git(self, *arguments: str, seconds: float = 5.0) -> str | None:
        """Run git offline. Returns what it printed, or None if it failed, is missing or ran out of time."""
        if self.git_dir is None:
            return None
        import subprocess

        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            done = subprocess.run(
                ["git", *_READING, *arguments],
                cwd=self.root,
                env=environment | _OFFLINE,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        return done.stdout.decode("utf-8", "replace").strip() if done.returncode == 0 else None

    def head(self) -> tuple[str, str]:
        """Return the branch and the commit; either may be empty."""
        commit, *_, ref = self._at_head()
        return "" if ref == "HEAD" else ref.removeprefix("refs/heads/"), commit

    def parent_of_head(self) -> str:
        _, *parents, _ = self._at_head()
        return parents[0] if parents else ""

    def _at_head(self) -> list[str]:
        """List HEAD's commit, its parents and its ref. Git is asked again only once HEAD has moved."""
        stamp = self.head_stamp()
        if self._head is None or self._head[0] != stamp:
            lines = (self.git("rev-parse", "HEAD", "HEAD^@", "--symbolic-full-name", "HEAD") or "").split("\n")
            self._head = stamp, lines if len(lines) > 1 else ["", self.git("symbolic-ref", "-q", "HEAD") or ""]
        return self._head[1]

    def head_stamp(self) -> str:
        """Return something that changes whenever HEAD moves, and seldom when it does not."""
        if not (self.git_dir and self.common_dir):
            return ""
        own = [_stamp(self.git_dir, name) for name in ("HEAD", "logs/HEAD", "reftable/tables.list")]
        ref = _first_line(self.git_dir, "HEAD").removeprefix("ref: ")
        return " ".join([*own, _stamp(self.common_dir, ref) or _stamp(self.common_dir, "packed-refs")])

    def refs(self, git: Callable[..., str]) -> list[list[str]]:
        """List each branch's commit, ref and target, here and at the remotes. An unchanged list is kept a moment."""
        assert self.common_dir
        folders = [self.common_dir / name for name in ("refs/heads", "refs/remotes", "reftable")]
        stamp = [_stamp(self.common_dir, "packed-refs"), str(time.monotonic() // 2)]  # some disks keep times no finer
        for folder in folders:  # git renames a file into place at each change, which shows in its folder's time
            stamp.append(_stamp(folder))
            with suppress(OSError):
                folders += [Path(entry) for entry in os.scandir(folder) if entry.is_dir()]
        if self._refs is None or self._refs[0] != stamp:
            listed = git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes")
            self._refs = stamp, [line.split(" ") for line in listed.splitlines()]
        return self._refs[1]

    def index_stamp(self) -> str:
        return _stamp(self.git_dir, "index") if self.git_dir else ""

    @property
    def branch(self) -> str:
        """The branch that is checked out, or is being rebased. Finding it mostly runs no program."""
        if self.git_dir is None:
            return ""
        for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
            ref = _first_line(self.git_dir, name).removeprefix("ref: ")
            if ref == "refs/heads/.invalid":  # the repository keeps its refs in tables, which only git reads
                return self.head()[0]
            if ref.startswith("refs/heads/"):
                return ref.removeprefix("refs/heads/").encode("utf-8", "surrogateescape").decode("utf-8", "replace")
        return ""

    @property
    def is_merging(self) -> bool:
        """Whether a merge or a rebase is half done."""
        names = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
        return any(self.git_dir and _stamp(self.git_dir, name) for name in names)

    @property
    def line_of_work(self) -> str:
        """What a handoff is filed under: the branch, or the worktree when HEAD is detached."""
        return self.branch or (DETACHED + self.root.name if self.head()[1] else "")

    @cached_property
    def default_branch(self) -> str:
        refs = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "refs/heads/trunk")
        listed = self.git("for-each-ref", "--sort=-symref", "--format=%(symref) %(refname)", *refs) or ""
        return re.sub("^refs/(heads|remotes/origin)/", "", listed.split()[0]) if listed else ""

    def branch_files(self, *, is_trunk: bool) -> list[str]:
        """Return the files that this branch has changed, committed or not."""
        base = "HEAD"
        if not is_trunk and self.default_branch:
            base = self.git("merge-base", "HEAD", f"refs/heads/{self.default_branch}") or base
        listed = self.git("diff", "--name-only", "--no-renames", "-z", base, "--") or ""
        return [name for name in listed.split("\0") if name]

    def has_committed(self, file: Path) -> bool:
        """Say whether the last commit has a file, with the content that it has on disk."""
        committed = self.git("rev-parse", "--verify", "--quiet", f"HEAD:{self.relative(str(file))}")
        return bool(committed) and committed == self.git("hash-object", "--", str(file))

    def relative(self, file: str) -> str:
        """Return a file's path from the root. A relative one is tried from the root, then from the current folder."""
        file = file.replace("\0", "")
        path = Path(os.path.expanduser(file))
        if not os.path.exists(self.root / path) and os.path.exists(self.folder / path):
            path = self.folder / path
        path = Path(os.path.realpath(self.root / path))
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def disk_mark(self) -> str:
        """Return what tells this repository from any other on the machine, and survives a move.

        Inodes are reused, so the mark adds the time of a file that git writes once, when it makes the repository.
        """
        assert self.common_dir
        return f"{self.common_dir.stat().st_ino}:{_stamp(self.common_dir, 'description')}"

    def log_stamp(self, branch: str) -> str:
        """Return something that changes when a branch moves or is made anew."""
        return _stamp(self.common_dir, "logs/refs/heads/" + branch.replace("\0", "")) if self.common_dir else ""

    def origin_stamp(self) -> list[str]:
        """Return something that changes when the remote or the first commit may have."""
        return [_stamp(self.common_dir, name) for name in ("config", "shallow")] if self.common_dir else []

    def root_commit(self, others: Iterable[str] = ()) -> str:
        """Find the first commit. A shallow clone lacks it, and asks a local origin or the `others` for its history."""
        first = ("rev-list", "--max-parents=0", "--first-parent")
        oldest = (self.git(*first, "HEAD") or "").split("\n")[-1]
        if not (oldest and self.common_dir and (self.common_dir / "shallow").exists()):
            return oldest
        origin = (self.git("config", "--get", "remote.origin.url") or "").removeprefix("file://")
        for folder in filter(os.path.isdir, dict.fromkeys((origin, *others))):
            found = self.git("-C", folder, *first, oldest)
            if found and self.git("-C", folder, "rev-parse", "--is-shallow-repository") == "false":
                return found
        return ""

    def remote(self) -> str:
        return remote_of(self.git("config", "--get", "remote.origin.url") or "")

    def cloned_as(self) -> str:
        """Return the name of the repository that it was cloned from, while git's log still has that."""
        source = _first_line(self.common_dir, "logs/HEAD").partition("\tclone: from ")[2] if self.common_dir else ""
        return re.split("[/:]", source.rstrip("/").removesuffix(".git"))[-1].lower()

    def remotes(self) -> set[str]:
        listed = self.git("config", "--get-regexp", r"^remote\..*\.url$") or ""
        return {remote_of(line.partition(" ")[2]) for line in listed.splitlines()}


def remote_of(url: str) -> str:
    """Return `host/owner/name`, the same for a remote's SSH and HTTPS forms and with no credentials."""
    found = re.fullmatch(r"(?:(?!file:)[\w+]+://)?(?:[^/]*@)?([\w.-]{2,})(?::\d+/|[:/])/?(.+?)(?:\.git)?/*", url[:2000])
    is_network = ":" in url and not url.startswith(("file:", "/", "."))
    return f"{found[1]}/{found[2]}".lower() if found and is_network else ""


def is_manifest(name: str) -> bool:
    return name in _MANIFESTS or name.endswith(_MANIFEST_ENDINGS)


def is_named_trunk(name: str, patterns: Sequence[str]) -> bool:
    """Say whether a branch is a trunk by its name. A folder without git has one line of work, with no name."""
    return not name or name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def is_commit(text: str) -> bool:
    """Say whether a text is safe on git's command line as a commit. An imported record's origin is anyone's text."""
    return bool(re.fullmatch("[0-9a-f]{7,64}", text))


def _first_line(folder: Path, name: str) -> str:
    with suppress(OSError), open(f"{folder}/{name}", "rb") as opened:
        return os.fsdecode(opened.readline(4096)).strip().replace("\0", "")
    return ""


def _stamp(folder: Path, name: str = "") -> str:
    try:
        status = os.stat(f"{folder}/{name}")  # joining paths would take longer than this
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
