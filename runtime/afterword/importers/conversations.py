"""Past conversations as files: which there are, where each was held, and what says whose a vanished folder was."""

import math
import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from afterword import transcripts
from afterword.errors import require
from afterword.importers import places
from afterword.limits import Row, dig
from afterword.repo.checkout import Checkout, remote_of
from afterword.sessions.claude_code_folders import slug
from afterword.transcripts import is_from_a_program

_OPENING_ROWS = 50
_PULL_REQUEST = re.compile(r"(.+?)(?:/-)?/(?:pull|merge_requests|pull-requests)/\d+")


class Conversation(NamedTuple):
    """`at` is when it was last written to. `folder` and `remote` are where it began, if it says."""

    host: str
    session: str
    path: Path
    at: float
    folder: str = ""
    remote: str = ""
    by_program: bool = False


class Clues(NamedTuple):
    """To the repository that a folder was: its remotes, the checkouts that it was a worktree of, and its commits."""

    remotes: set[str]
    checkouts: set[str]
    commits: set[str]


def files_in(path: Path) -> list[Path]:
    """List the conversations under a path, but not those of subagents.

    While Codex resumes a compressed rollout there are two, and the plain one is newer.
    """
    found = {file for file in path.rglob("*.jsonl*") if file.name.endswith((".jsonl", ".jsonl.zst"))}
    kept = (file for file in found if file.with_suffix("") not in found) if path.is_dir() else [path]
    return sorted(file for file in kept if "subagents" not in file.parts[-4:-1] and file.is_file())


def is_of_another(conversation: Conversation, remote: str) -> bool:
    """Say whether a conversation names another repository than the one now in its folder. A fork has the same name."""
    names = {one.rpartition("/")[2] for one in (conversation.remote, remote)}
    return len(names) == 2 and "" not in names


def claude_folders(checkout: Checkout) -> list[Path]:
    """List Claude Code's folders whose names fit this repository, one of its worktrees, or a folder inside those."""
    names = [slug(root) for root in {checkout.main_root, checkout.root, *worktrees(checkout)}]
    every = sorted((places.claude_home() / "projects").glob("*"))
    return [folder for folder in every if any(f"{folder.name}-".startswith(f"{name}-") for name in names)]


def worktrees(checkout: Checkout) -> list[Path]:
    """List a repository's worktrees, with those that were deleted without telling git."""
    found = []
    for link in checkout.common_dir.glob("worktrees/*/gitdir") if checkout.common_dir else ():
        with suppress(OSError, ValueError):
            found.append((link.parent / link.read_text(encoding="utf-8").strip()).resolve().parent)
    return found


def rows(file: Path, on_bad: Callable[[int, str], None] | None = None) -> Generator[Row, None, None]:
    """Yield a conversation's rows. Codex compresses a rollout after a week."""
    if file.suffix != ".zst":
        yield from transcripts.read(file, on_bad=on_bad)
        return
    program = shutil.which("zstd")
    require(program, "it is compressed. Install zstd, and run this again")
    with file.open("rb") as packed:
        command = [str(program), "-dcq"]
        with subprocess.Popen(command, stdin=packed, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as zstd:
            assert zstd.stdout
            yield from transcripts.parse(zstd.stdout, on_bad)
    require(zstd.returncode == 0, "it is damaged or cut short, and zstd could not read it to the end")


def opening(file: Path) -> Conversation | None:
    """Describe a conversation from its first rows. None means that they are not those of one."""
    with suppress(OSError, ValueError), closing(rows(file)) as every:
        at = file.stat().st_mtime
        for row in islice(every, _OPENING_ROWS):
            if row.get("type") == "session_meta":
                meta = dig(row, "payload", kind=dict)
                if "subagent" in dig(meta, "source", kind=dict):
                    return None
                remote = remote_of(dig(meta, "git", "repository_url"))
                return Conversation(
                    "codex", dig(meta, "id"), file, at, dig(meta, "cwd"), remote, is_from_a_program(row)
                )
            if row.get("type") == "user":
                found = Conversation("claude-code", file.name.partition(".")[0], file, at, dig(row, "cwd"))
                return None if row.get("isSidechain") else found._replace(by_program=is_from_a_program(row))
    return None


def clues(held_there: Iterable[Conversation], *, rows_each: int | None = None) -> Clues:
    """Gather what conversations say of their folder's repository.

    Codex names the remote. Claude Code names pull requests, its own worktrees, and the commit that HEAD was at.
    """
    found = Clues(set(), set(), set())
    for conversation in held_there:
        found.remotes.add(conversation.remote)
        if conversation.host != "claude-code":
            continue
        with suppress(OSError, ValueError):
            for row in islice(rows(conversation.path), rows_each):
                if row.get("type") == "pr-link" and (link := _PULL_REQUEST.match(dig(row, "prUrl"))):
                    found.remotes.add(remote_of(link[1]))
                if dig(row, "worktreeSession", "worktreePath") == conversation.folder:
                    found.checkouts.add(dig(row, "worktreeSession", "originalCwd"))
                if dig(row, "cwd") == conversation.folder:
                    status = dig(row, "attachment", "context", "gitStatus")
                    found.commits.update(re.findall(r"\nRecent commits:\n([0-9a-f]{7})", status))
    return Clues(*(some - {""} for some in found))


class Repository:
    """Tells whether a folder is, or was, a part of one checkout's repository."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def has(self, folder: str) -> bool:
        """Say by its path whether a folder is in the repository. For a folder that is gone, see also `left`."""
        path = Path(folder)
        nearest = next((one for one in (path, *path.parents) if path.is_absolute() and os.path.isdir(one)), None)
        if nearest is None:
            return False
        ours, theirs = self._checkout, Checkout(nearest)
        if not ours.common_dir:
            return nearest == path and theirs.root == ours.root
        is_deleted_worktree = nearest != path and any(map(path.is_relative_to, self._worktrees))
        return theirs.common_dir == ours.common_dir or is_deleted_worktree

    def left(self, found: Clues) -> bool:
        """Say whether this repository left these clues.

        A remote decides. A commit counts only if it was made here, since the clones of a starter share the rest.
        """
        if any(map(self.has, found.checkouts)):
            return True
        if found.remotes and self.remote:
            return found.remotes == {self.remote}
        return bool(found.commits) and not found.commits.isdisjoint(self._made_here)

    @cached_property
    def remote(self) -> str:
        return self._checkout.remote()

    @cached_property
    def _worktrees(self) -> list[Path]:
        return worktrees(self._checkout)

    @cached_property
    def _made_here(self) -> set[str]:
        log = self._checkout.git("reflog", "--all", "--format=%H %gs") or ""
        return set(re.findall(r"(?m)^([0-9a-f]{7})[0-9a-f]+ commit(?! \(initial\))", log))


def held_here(
    checkout: Checkout, is_known: Callable[[Conversation], bool] = lambda one: False, seconds: float = math.inf
) -> tuple[list[Conversation], bool]:
    """List those that a person held in this project, newest first, and say whether there was time to look at all.

    That takes in its worktrees and earlier places. `is_known` says whether the store places one, whose folder is gone,
    in this project. The likeliest are looked at first.
    """
    repository, own = Repository(checkout), claude_folders(checkout)
    by_folder: dict[str, list[Conversation]] = defaultdict(list)
    is_whole, deadline = True, time.monotonic() + seconds
    for file in _candidates(own):
        if time.monotonic() > deadline:
            is_whole = False
            break
        if (one := opening(file)) and one.folder and not one.by_program:
            by_folder[one.folder].append(one)
    held = []
    for folder, some in by_folder.items():
        if repository.has(folder):
            held += [one for one in some if not is_of_another(one, repository.remote)]
        elif os.path.isdir(folder):
            held += [one for one in some if one.remote and one.remote == repository.remote]
        elif any(map(is_known, some)):
            held += some
        elif time.monotonic() > deadline:
            is_whole = False
        elif repository.left(clues(some, rows_each=None if seconds == math.inf else _OPENING_ROWS)):
            held += some
    return sorted(held, key=lambda one: one.at, reverse=True), is_whole


def _candidates(own: list[Path]) -> Iterator[Path]:
    for folder in own:
        yield from sorted(folder.glob("*.jsonl"), key=_written_at, reverse=True)
    for folder in places.codex_folders():
        yield from reversed(files_in(folder))  # their paths begin with the date
    for folder in (places.claude_home() / "projects").glob("*"):
        others = [] if folder in own else list(folder.glob("*.jsonl"))
        sample = next(filter(None, map(opening, others)), None)
        # A folder that is still there is another project's. Its sample is given so that the caller watches the time.
        yield from others if sample and not os.path.isdir(sample.folder) else others[:1]


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
