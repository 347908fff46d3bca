"""Where and when the person has turned Afterword off, and in which sessions.

Each `afterword off` and `afterword on` adds a turn to one file. It stands apart from the settings and the store, so
that no fault in those turns memory back on.

A session that ran with AFTERWORD_DISABLE, or in a folder that was off, has a file named by its id, which keeps it out
of imports. The file is empty for as long as the session is off. `hooks/hook.sh` writes and reads these files too.
"""

import json
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from afterword import clock, system
from afterword.errors import Refused, StoreError
from afterword.home import Home, write_atomically
from afterword.repo.checkout import Checkout

_SEARCH_SECONDS = 5.0
_Step = tuple[str, str]  # a folder's path and its mark. A route is the steps from a folder up to the root


class Turn:
    """One use of the switch."""

    def __init__(
        self, at: float, is_off: bool, folder: str, mark: str, names: list[str], repositories: list[list[str]]
    ) -> None:
        self.at, self.is_off, self.folder = at, is_off, folder
        self.mark = mark  # finds the folder after a move
        self.names = names  # some of a plain folder's entries, since its inode may pass to another folder
        self.repositories = repositories  # the folder, mark, remote and first commit of each one that it turned off

    def distance(self, route: Sequence[_Step]) -> int | None:
        """Count the steps up a route to this turn's folder, if that is on it."""
        for steps, (path, mark) in enumerate(route):
            if path == self.folder:
                return steps
            is_same = not self.names or any(os.path.lexists(os.path.join(path, name)) for name in self.names)
            if mark and mark == self.mark and is_same:
                return steps
        return None


class Switch:
    """The switch as it holds for one folder, which may be gone. With no turns, asking costs one look for a file."""

    def __init__(self, home: Home, folder: str | os.PathLike[str]) -> None:
        self._home, self._folder, self._turns = home, os.fspath(folder).replace("\0", ""), _read(home)

    def off_by(self, at: float = float("inf")) -> str:
        """Return the folder whose `off` holds here, now or at an earlier time, or nothing if memory is on."""
        turns = [turn for turn in self._turns if turn.at <= at]
        for index, turn in enumerate(turns):
            if turn.is_off and self._holds(turn, [later for later in turns[index:] if not later.is_off]):
                return turn.folder
        return ""

    def keeps_out(self, at: float | None) -> bool:
        """Say whether something from that time stays out: memory is off now, or was then. None may be any time."""
        times = [turn.at for turn in self._turns] if at is None else [at, float("inf")]
        return any(map(self.off_by, times))

    def require_on(self) -> None:
        if folder := self.off_by():
            raise Refused(describe(folder))

    def _holds(self, off: Turn, later_ons: Sequence[Turn]) -> bool:
        """Say whether an `off` holds here. A later `on` in the same folder lifts it, as does one nearer to this."""
        if any(on.mark == off.mark and (on.mark or on.folder == off.folder) for on in later_ons):
            return False
        if any(on.distance(route[:1]) == 0 for on in later_ons for route in self._routes):
            return False
        for route in self._all_routes(off):
            steps = off.distance(route)
            if steps is not None and all(on.distance(route[: steps + 1]) is None for on in later_ons):
                return True
        return False

    def _all_routes(self, off: Turn) -> Iterator[list[_Step]]:
        """Yield this folder's routes, and those that its clones had when they were turned off."""
        yield from self._routes
        if off.repositories and self._checkout and self._checkout.git_dir:
            remote, root = self._origins
            for folder, mark, their_remote, their_root in off.repositories:
                names = {one.rpartition("/")[2] for one in (remote, their_remote) if one}
                is_clone = (remote and remote == their_remote) or (root and root == their_root and len(names) < 2)
                if is_clone or mark == self._checkout.disk_mark():
                    yield [("", mark), *((str(parent), "") for parent in Path(folder).parents)]

    @cached_property
    def _checkout(self) -> Checkout | None:
        return Checkout(self._folder) if os.path.isdir(self._folder) else None

    @cached_property
    def _routes(self) -> list[list[_Step]]:
        """The routes from the project's folder, from a worktree's repository, and through any link that led here."""
        checkout = self._checkout
        starts = {checkout.root, checkout.main_root} if checkout else {Path(os.path.realpath(self._folder))}
        if os.path.abspath(self._folder) != os.path.realpath(self._folder):
            starts.add(Path(os.path.abspath(self._folder)))
        return [[(str(path), _mark(path)) for path in (start, *start.parents)] for start in starts]

    @cached_property
    def _origins(self) -> tuple[str, str]:
        """The remote and the first commit. They are cached, so that a hook need not run git."""
        import zlib

        checkout = self._checkout
        assert checkout
        stamp = [checkout.origin_stamp(), len(self._turns)]
        cache = self._home.path / "compiled" / f"origins-{zlib.crc32(checkout.disk_mark().encode()):08x}.json"
        with suppress(OSError, ValueError, TypeError):
            known, remote, root = json.loads(cache.read_bytes())
            if known == stamp:
                return remote, root
        others = [folder for turn in self._turns for folder, *_ in turn.repositories]
        remote, root = checkout.remote(), checkout.root_commit(others)
        if remote or root:
            with suppress(OSError, StoreError):
                self._home.folder("compiled")
                write_atomically(cache, json.dumps([stamp, remote, root]))
        return remote, root


def describe(folder: str) -> str:
    return f"Afterword is off in {folder}. Only a person can turn it on, with `afterword on` in their own terminal."


def turn(home: Home, folder: str | os.PathLike[str], *, off: bool) -> Path:
    """Turn memory off or on for a folder's project and all below it. Returns the project's folder."""
    root = Checkout(folder).main_root if off or os.path.isdir(folder) else Path(os.path.realpath(folder))
    is_repository = (root / ".git").exists()
    names = sorted(os.listdir(root))[-20:] if root.is_dir() and not is_repository else []
    mark = _mark(root) if names or is_repository else ""
    repositories = []
    if off:
        repositories = [[str(path), one.disk_mark(), one.remote(), one.root_commit()] for path, one in _below(root)]
    with system.Lock(home.folder() / "off.lock"):
        turns = [*_read(home), Turn(clock.now(), off, str(root), mark, names, repositories)]
        write_atomically(home.switch, json.dumps([vars(one) for one in turns], indent=1))
    return root


def folders_off(home: Home) -> list[str]:
    """List the folders that were turned off, and still are."""
    folders = dict.fromkeys(one.folder for one in _read(home) if one.is_off)
    return [folder for folder in folders if Switch(home, folder).off_by()]


def _read(home: Home) -> list[Turn]:
    try:
        return [Turn(**fields) for fields in json.loads(home.switch.read_bytes())]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError) as error:
        advice = "Repair it, or delete it and run `afterword off` again."
        raise StoreError(f"Afterword is off everywhere, because {home.switch} cannot be read. {advice}") from error


def _mark(folder: Path) -> str:
    """Return what tells a folder from others on this machine, wherever it moves."""
    try:
        checkout = Checkout(folder) if (folder / ".git").exists() else None
        return checkout.disk_mark() if checkout and checkout.git_dir else str(folder.stat().st_ino)
    except OSError:
        return ""


def _below(root: Path) -> Iterator[tuple[Path, Checkout]]:
    """Yield the repositories in a folder, each with its path from there, for as long as a person would wait.

    The nearest come first, and those behind a symbolic link last. A link that leads back up is not followed.
    """
    folders, links = deque([root]), deque[Path]()
    visited, deadline = set(root.parents), time.monotonic() + _SEARCH_SECONDS
    while (folders or links) and time.monotonic() < deadline:
        folder = folders.popleft() if folders else links.popleft()
        real = Path(os.path.realpath(folder))
        if real in visited:
            continue
        visited.add(real)
        with suppress(OSError):
            if (folder / ".git").exists() and Checkout(folder).git_dir:
                yield folder, Checkout(folder)
                continue
            for entry in os.scandir(folder):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry))
                elif entry.is_symlink() and os.path.isdir(entry):
                    links.append(Path(entry))


def is_disabled(environment: Mapping[str, str]) -> bool:
    return environment.get("AFTERWORD_DISABLE", "0") not in ("", "0")


def host_is_disabled() -> bool:
    """Say whether the host that started this server has AFTERWORD_DISABLE. Some hosts do not pass it on."""
    if "AFTERWORD_DISABLE" in os.environ:
        return is_disabled(os.environ)
    return system.variable_of(os.getppid(), "AFTERWORD_DISABLE") not in ("", "0")


def opted_out(home: Home, session_id: str) -> bool:
    """Say whether a session was ever off. An id that cannot be a file name has no mark."""
    return "/" not in session_id and os.path.isfile(home.path / "opted-out" / session_id)


def is_still_off(home: Home, session_id: str) -> bool:
    """Say whether a session was off at its latest hook."""
    return opted_out(home, session_id) and not os.path.getsize(home.path / "opted-out" / session_id)


def mark_opted_out(home: Home, session_id: str, *, still_off: bool) -> None:
    (home.folder("opted-out") / os.path.basename(session_id)).write_text("" if still_off else "on again\n")


def clear_mark(home: Home, session_id: str) -> None:
    (home.path / "opted-out" / os.path.basename(session_id)).unlink(missing_ok=True)
