"""The virtual environments that hold a plugin's dependencies. Code always runs from the plugin itself.

This module runs before any dependency is there, so it uses the standard library alone.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword import clock
from afterword.bootstrap import building, installing, news, packages, pythons
from afterword.errors import AfterwordError
from afterword.home import write_atomically

KEPT_UNUSED = 30 * clock.DAY
TO_COMPLETE = f"Install Python {pythons.PREFERRED} or uv, then run `afterword doctor --fix`."
_USED = "last-used"  # lists the dependencies. It is made last, so a folder without it is an unfinished build
_LEFT_OUT = "left-out"  # names those of them that had no wheel


def cache() -> Path:
    """`hooks/hook.sh` and `scripts/python.sh` know this place too."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "afterword"


def named_by(root: Path) -> str:
    """The interpreter that a plugin's pointer names, whether or not it is still there."""
    try:
        return (root / ".runtime").read_text(encoding="utf-8").partition("\n")[0]
    except OSError:
        return ""


def point(root: Path, python: str) -> None:
    """The pointer in the cache serves a plugin that was just updated, or whose own folder is read-only."""
    for pointer in (root / ".runtime", cache() / "runtime"):
        with suppress(OSError):
            write_atomically(pointer, python + "\n")


def unpoint(root: Path) -> None:
    for pointer in (root / ".runtime", cache() / "runtime"):
        with suppress(OSError):
            pointer.unlink()


def find(root: Path, extra: str = "") -> str:
    """An interpreter that has all that this plugin needs, or all of it that had wheels, or nothing."""
    needed = packages.of_runtime(root, extra)
    prefix, named = f"python-{_key(needed)}-", "" if extra else named_by(root)
    built = [str(used.with_name("bin") / "python") for used in cache().glob(f"{prefix}*/{_USED}")]
    for python in sorted(filter(None, [named, *built]), key=_rank):
        used = Path(python).parent.parent / _USED
        is_ours = used.exists()
        # One that was built for another list of dependencies may have the right names, at the wrong versions.
        suits = not is_ours or set(needed) <= set(used.read_text(encoding="utf-8").splitlines())
        # pip leaves out what has no wheel too, and keeps no record of it.
        excused = left_out(python) if is_ours else packages.OMISSIONS[-1]
        if suits and _has(python, packages.without(needed, excused)):
            if is_ours:
                with suppress(OSError):
                    used.touch()
            return python
    return ""


def left_out(python: str) -> list[str]:
    """The packages that a runtime was built without."""
    try:
        return (Path(python).parent.parent / _LEFT_OUT).read_text(encoding="utf-8").split()
    except OSError:
        return []


def is_ready(root: Path) -> bool:
    """Whether the plugin's hooks would find such an interpreter."""
    return bool(python := find(root)) and python == named_by(root)


def to_terminal(line: str) -> None:
    print(line, file=sys.stderr)


def provide(root: Path, extra: str = "", say: Callable[[str], object] = str) -> str:
    """Find an interpreter, or build one. A second process that wants the same one waits for the first."""
    if python := find(root, extra):
        return python
    with _setting_up(say) as lock:
        if python := find(root, extra):
            return python
        needed = packages.of_runtime(root, extra)
        _prune(_key(needed))
        return _build(root, needed, packages.OMISSIONS, lock, say)


def complete(root: Path) -> None:
    """Build a runtime that lacks less than the plugin's present one, which stays for the sessions that use it."""
    with _setting_up(str) as lock:
        python = find(root)
        if better := packages.OMISSIONS[: _rank(python) if python else None]:
            python = _build(root, packages.of_runtime(root), better, lock, str)
        point(root, python)


@contextmanager
def _setting_up(say: Callable[[str], object]) -> Iterator[int]:
    try:
        cache().mkdir(parents=True, exist_ok=True)
        with locked(cache() / "setup.lock", lambda: say("Waiting for a set-up that is already running...")) as lock:
            yield lock
    except OSError as error:
        raise AfterwordError(f"Cannot write to {cache()}: {error.strerror}.") from error


@contextmanager
def locked(path: Path, on_waiting: Callable[[], object] = str) -> Iterator[int]:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_waiting()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def _key(needed: list[str]) -> str:
    return hashlib.sha256("\n".join(needed).encode()).hexdigest()[:12]


def _rank(python: str) -> int:
    """0 for a runtime that lacks nothing, and more for a greater loss."""
    lacking = set(left_out(python))
    return next((rank for rank, omitted in enumerate(packages.OMISSIONS) if lacking <= set(omitted)), 0)


def _has(python: str, needed: list[str]) -> bool:
    """An environment can outlive its packages, as when the Python under it moves to a new minor version."""
    names = [packages.name(requirement) for requirement in needed if ";" not in requirement]
    if python == sys.executable and sys.flags.isolated:
        from importlib.metadata import distributions

        return all(any(distributions(name=name)) for name in names)
    check = "import sys, importlib.metadata as m; [m.distribution(name) for name in sys.argv[1:]]"
    try:
        return subprocess.run([python, "-I", "-c", check, *names], capture_output=True, input=b"").returncode == 0
    except OSError:
        return False


def _build(
    root: Path, needed: list[str], omissions: Sequence[tuple[str, ...]], lock: int, say: Callable[[str], object]
) -> str:
    with installing.installer(cache() / "setup.log", lock) as installer:
        say(f"Installing Afterword's dependencies with {'uv' if installer.uv else 'pip'}, once, into {cache()}...")
        folder, lacking = building.build(root, cache() / f"python-{_key(needed)}-", needed, omissions, installer, say)
    if lacking:
        write_atomically(folder / _LEFT_OUT, "\n".join(lacking))
        news.leave(folder, text := f"{packages.loss(lacking)} {TO_COMPLETE}")
        say(text)
    write_atomically(folder / _USED, "\n".join(needed))
    return str(folder / "bin" / "python")


def _prune(key: str) -> None:
    """What is unfinished, broken or long unused. A plugin that still wants one of these builds it again."""
    for folder in cache().glob("python-*"):
        used = folder / _USED
        if key in folder.name or not used.exists() or clock.now() - used.stat().st_mtime > KEPT_UNUSED:
            shutil.rmtree(folder, ignore_errors=True)
