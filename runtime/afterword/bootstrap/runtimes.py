"""The virtual environments that hold a plugin's dependencies. Code always runs from the plugin itself.

This module runs before any dependency is there, so it uses the standard library alone.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword import clock, system
from afterword.bootstrap import news, packages, uv
from afterword.errors import AfterwordError
from afterword.home import write_atomically

KEPT_UNUSED = 30 * clock.DAY
TO_COMPLETE = f"Install Python {packages.PREFERRED_PYTHON} or uv, then run `afterword doctor --fix`."
_USED = "last-used"  # lists the dependencies. It is made last, so a folder without it is an unfinished build
_LEFT_OUT = "left-out"  # names those of them that had no wheel


def cache() -> Path:
    """Return the folder of the runtimes. `hooks/hook.sh` and `scripts/python.sh` know this place too."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "afterword"


def named_by(root: Path) -> str:
    """Return the interpreter that a plugin's pointer names, whether or not it is still there."""
    return read_note(root / ".runtime").partition("\n")[0]


def shared() -> str:
    """Return the interpreter that serves a plugin whose own pointer does not."""
    return read_note(cache() / "runtime").partition("\n")[0]


def read_note(file: Path) -> str:
    """Read a small file that a set-up leaves. One that is missing says nothing."""
    try:
        return file.read_text(encoding="utf-8").strip()
    except OSError:
        return ""


def point(root: Path, python: str) -> None:
    """Record which interpreter a plugin runs on.

    The pointer in the cache serves a plugin that was just updated, or whose own folder is read-only.
    """
    for pointer in (root / ".runtime", cache() / "runtime"):
        with suppress(OSError):
            write_atomically(pointer, python + "\n")


def unpoint(root: Path) -> None:
    for pointer in (root / ".runtime", cache() / "runtime"):
        with suppress(OSError):
            pointer.unlink()


def find(root: Path, extra: str = "") -> str:
    """Return an interpreter that has all that this plugin needs, or all of it that had wheels, or an empty string."""
    needed = packages.of_runtime(root, extra)
    candidates = [str(used.with_name("bin") / "python") for used in cache().glob(f"python-{_key(needed)}-*/{_USED}")]
    if not extra and (named := named_by(root)):
        candidates.insert(0, named)
    for python in sorted(candidates, key=lambda python: packages.size_of_loss(left_out(python))):
        if _suits(python, needed):
            return python
    return ""


def _suits(python: str, needed: list[str]) -> bool:
    """Say whether an interpreter has these packages. One of ours that does is marked as used."""
    used = Path(python).parent.parent / _USED
    if not used.exists():  # pip leaves out what has no wheel too, and keeps no record of it
        return _has(python, packages.without(needed, packages.OPTIONAL))
    # One that was built for another list of dependencies may have the right names, at the wrong versions.
    if not set(needed) <= set(used.read_text(encoding="utf-8").splitlines()):
        return False
    if not _has(python, packages.without(needed, left_out(python))):
        return False
    with suppress(OSError):
        used.touch()
    return True


def left_out(python: str) -> list[str]:
    """Name the packages that a runtime was built without."""
    return read_note(Path(python).parent.parent / _LEFT_OUT).split()


def is_ready(root: Path) -> bool:
    """Say whether the plugin's hooks would find an interpreter that has what they need."""
    python = find(root)
    return bool(python) and python == named_by(root)


def to_terminal(line: str) -> None:
    print(line, file=sys.stderr)


def _silently(line: str) -> None:
    pass


def provide(root: Path, extra: str = "", say: Callable[[str], object] = _silently) -> str:
    """Find an interpreter, or build one. A second process that wants the same one waits for the first."""
    if python := find(root, extra):
        return python
    with _setting_up(say) as lock:
        if python := find(root, extra):
            return python
        needed = packages.of_runtime(root, extra)
        _prune(_key(needed))
        return _build(needed, lock, say)


def complete(root: Path) -> None:
    """Build a runtime that lacks less than the plugin's present one, which stays for the sessions that use it."""
    with _setting_up(_silently) as lock:
        python = find(root)
        if not python or left_out(python):
            python = _build(packages.of_runtime(root), lock, _silently, to_improve_on=python)
        point(root, python)


@contextmanager
def _setting_up(say: Callable[[str], object]) -> Iterator[int]:
    try:
        cache().mkdir(parents=True, exist_ok=True)
        waiting = "Waiting for a set-up that is already running..."
        with system.Lock(cache() / "setup.lock", on_waiting=lambda: say(waiting)) as lock:
            yield lock
    except OSError as error:
        raise AfterwordError(f"Cannot write to {cache()}: {error.strerror}.") from error


def _key(needed: list[str]) -> str:
    return hashlib.sha256("\n".join(needed).encode()).hexdigest()[:12]


def _has(python: str, needed: list[str]) -> bool:
    """Say whether packages are installed. They are lost when the Python underneath moves to a new minor version."""
    names = [packages.name(requirement) for requirement in needed if ";" not in requirement]
    if python == sys.executable and sys.flags.isolated:
        # `importlib.metadata` would cost every command three Python starts.
        records = [record for folder in sys.path for record in Path(folder).glob("*.dist-info")]
        if {name.replace("-", "_") for name in names} <= {one.name.partition("-")[0].lower() for one in records}:
            return True
    check = "import sys, importlib.metadata as m; [m.distribution(name) for name in sys.argv[1:]]"
    try:
        return subprocess.run([python, "-I", "-c", check, *names], capture_output=True, input=b"").returncode == 0
    except OSError:
        return False


def _build(needed: list[str], lock: int, say: Callable[[str], object], to_improve_on: str = "") -> str:
    """Build a runtime, and return its interpreter. It fails if that would be no better than `to_improve_on`."""
    say(f"Installing Afterword's dependencies, once, into {cache()}...")
    with uv.ready(cache() / "setup.log", lock) as installer:
        base, lacking = packages.choose_python(installer, needed, say)
        if to_improve_on and packages.size_of_loss(lacking) >= packages.size_of_loss(left_out(to_improve_on)):
            raise AfterwordError(f"No Python here has wheels for {' and '.join(lacking)}. See {cache() / 'setup.log'}")
        folder = Path(tempfile.mkdtemp(prefix=f"python-{_key(needed)}-", dir=cache()))
        try:
            installer.make_environment(base, folder)
            installer.install(str(folder / "bin" / "python"), packages.without(needed, lacking))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    if lacking:
        write_atomically(folder / _LEFT_OUT, "\n".join(lacking))
        text = f"{packages.loss(lacking)} {TO_COMPLETE}"
        news.leave(folder, text)
        say(text)
    write_atomically(folder / _USED, "\n".join(needed))
    return str(folder / "bin" / "python")


def _prune(key: str) -> None:
    """Delete the runtimes that are unfinished, broken or long unused. A plugin that still wants one builds it again."""
    for folder in cache().glob("python-*"):
        used = folder / _USED
        if key in folder.name or not used.exists() or clock.now() - used.stat().st_mtime > KEPT_UNUSED:
            shutil.rmtree(folder, ignore_errors=True)
