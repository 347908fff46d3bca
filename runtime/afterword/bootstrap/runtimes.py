"""The virtual environments that hold a plugin's dependencies. Code always runs from the plugin itself.

This module runs before any dependency is there, so it uses the standard library alone.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from afterword import clock
from afterword.errors import AfterwordError
from afterword.home import write_atomically

KEPT_UNUSED = 30 * clock.DAY
_USED = "last-used"  # lists the dependencies. It is made last, so a folder without it is an unfinished build
_BUILD_SECONDS = 3600
_OF_ANOTHER_ENVIRONMENT = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON\w+|PIP_(USER|TARGET|PREFIX|ROOT|PYTHON)|UV_(PYTHON|SYSTEM_PYTHON|VENV_SEED)"
)


def cache() -> Path:
    """`hooks/hook.sh` and `scripts/python.sh` know this place too."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "afterword"


def requirements(root: Path, extra: str = "") -> list[str]:
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return sorted(project["dependencies"] + (project["optional-dependencies"][extra] if extra else []))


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
    """An interpreter that has all that this plugin needs, or nothing."""
    needed = requirements(root, extra)
    prefix, named = f"python-{_key(needed)}-", "" if extra else named_by(root)
    built = [str(used.with_name("bin") / "python") for used in cache().glob(f"{prefix}*/{_USED}")]
    for python in filter(None, [named, *built]):
        used = Path(python).parent.parent / _USED
        is_ours = used.exists()
        # One that was built for another list of dependencies may have the right names, at the wrong versions.
        suits = not is_ours or set(needed) <= set(used.read_text(encoding="utf-8").splitlines())
        if suits and _has(python, needed):
            if is_ours:
                with suppress(OSError):
                    used.touch()
            return python
    return ""


def is_ready(root: Path) -> bool:
    """Whether the plugin's hooks would find such an interpreter."""
    return bool(python := find(root)) and python == named_by(root)


def to_terminal(line: str) -> None:
    print(line, file=sys.stderr)


def provide(root: Path, extra: str = "", say: Callable[[str], object] = str) -> str:
    """Find an interpreter, or build one. A second process that wants the same one waits for the first."""
    if python := find(root, extra):
        return python
    try:
        cache().mkdir(parents=True, exist_ok=True)
        with locked(cache() / "setup.lock", lambda: say("Waiting for a set-up that is already running...")) as lock:
            return find(root, extra) or _build(requirements(root, extra), lock, say)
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


def _has(python: str, needed: list[str]) -> bool:
    """An environment can outlive its packages, as when the Python under it moves to a new minor version."""
    names = [re.split(r"[^\w.-]", requirement)[0] for requirement in needed if ";" not in requirement]
    if python == sys.executable and sys.flags.isolated:
        from importlib.metadata import distributions

        return all(any(distributions(name=name)) for name in names)
    check = "import sys, importlib.metadata as m; [m.distribution(name) for name in sys.argv[1:]]"
    try:
        return subprocess.run([python, "-I", "-c", check, *names], capture_output=True, input=b"").returncode == 0
    except OSError:
        return False


def _build(needed: list[str], lock: int, say: Callable[[str], object]) -> str:
    key = _key(needed)
    _prune(key)
    uv = shutil.which("uv")
    say(f"Installing Afterword's dependencies with {'uv' if uv else 'pip'}, once, into {cache()}...")
    # A shim picks its version by the current folder, and an active environment may be deleted tomorrow.
    base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    folder = Path(tempfile.mkdtemp(prefix=f"python-{key}-", dir=cache()))
    python = str(folder / "bin" / "python")
    if uv:
        steps = [
            [uv, "venv", "--no-project", "--python", base, str(folder)],
            [uv, "pip", "install", "--compile-bytecode", "--python", python, *needed],
        ]
    else:
        quietly = ["--no-input", "--disable-pip-version-check", "--progress-bar=off"]
        steps = [
            [base, "-I", "-m", "venv", str(folder)],
            [python, "-I", "-m", "pip", "install", "--no-user", "--prefer-binary", *quietly, *needed],
        ]
    try:
        with (cache() / "setup.log").open("w+", encoding="utf-8", errors="replace") as log:
            for step in steps:
                _run(step, log, lock)
        write_atomically(folder / _USED, "\n".join(needed))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return python


def _run(step: list[str], log: IO[str], lock: int) -> None:
    """The child shares the lock, so that it holds for as long as something writes to the folder."""
    env = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_ENVIRONMENT.fullmatch(name)}
    try:
        done = subprocess.run(
            step,
            cwd=cache(),  # away from the settings of whatever project is open
            env=env | {"NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            timeout=_BUILD_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise AfterwordError(f"Installing the dependencies took over an hour. See {log.name}") from None
    if done.returncode:
        log.seek(0)
        raise AfterwordError(f"{_cause(log.read())} See {log.name}")


def _cause(output: str) -> str:
    from afterword.text.redaction import redact

    if "ensurepip" in output:
        return "This Python cannot make virtual environments. Install python3-venv, or uv."
    if re.search(r"(?i)certificate.verify.failed|invalid peer certificate", output):
        return "The package index's certificate is not trusted."
    if re.search(r"(?i)NewConnectionError|ConnectTimeout|ProxyError|error sending request|failed to connect", output):
        return "The package index could not be reached."
    errors = (
        re.findall(r"(?im)^\W*(?:error:|×) *(.+)", output) or output.strip().splitlines()[-1:] or ["no reason given"]
    )
    return f"The dependencies could not be installed: {redact(errors[0])[:200].rstrip('.')}."


def _prune(key: str) -> None:
    """What is unfinished, broken or long unused. A plugin that still wants one of these builds it again."""
    for folder in cache().glob("python-*"):
        used = folder / _USED
        if key in folder.name or not used.exists() or clock.now() - used.stat().st_mtime > KEPT_UNUSED:
            shutil.rmtree(folder, ignore_errors=True)
