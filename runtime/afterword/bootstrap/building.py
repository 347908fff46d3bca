"""Building a runtime on the Python that loses least: every Python is tried before any package is left out."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from afterword.bootstrap import packages, pythons
from afterword.bootstrap.installing import Installer, NoWheel
from afterword.errors import AfterwordError


def build(
    root: Path,
    prefix: Path,
    needed: list[str],
    omissions: Sequence[tuple[str, ...]],
    installer: Installer,
    say: Callable[[str], object],
) -> tuple[Path, list[str]]:
    """A new environment whose path starts with `prefix`, and the names of the packages that it lacks."""
    faults: list[AfterwordError] = []
    names = [packages.name(one) for one in needed]
    search = _usable(root, installer, faults, say)
    found: list[pythons.Python] = []
    for left_out in dict.fromkeys(tuple(name for name in omitted if name in names) for omitted in omissions):
        for python in _again(found, search):
            folder = Path(tempfile.mkdtemp(prefix=prefix.name, dir=prefix.parent))
            try:
                installer.make_environment(python.path, folder)
                installer.install(str(folder / "bin" / "python"), packages.without(needed, left_out))
                return folder, list(left_out)
            except BaseException as error:
                shutil.rmtree(folder, ignore_errors=True)
                if not isinstance(error, NoWheel):
                    raise
                if python == found[0]:  # with the least asked for, this names a package that cannot be left out
                    faults[:] = [NoWheel(str(error).replace(":", f" as wheels for Python {python.version}:", 1))]
    raise faults[0] if faults else AfterwordError("No Python on this machine could be started.")


def _again(found: list[pythons.Python], search: Iterator[pythons.Python]) -> Iterator[pythons.Python]:
    yield from found
    for python in search:
        found.append(python)
        yield python


def _usable(
    root: Path, installer: Installer, faults: list[AfterwordError], say: Callable[[str], object]
) -> Iterator[pythons.Python]:
    """One Python for each kind of wheel, and last the one that uv can fetch."""
    offered: dict[str, str] = {}
    for python in pythons.on_this_machine(root):
        if not python.has_sqlite:
            needs = "SQLite 3.31 or later, with FTS5 and JSON"
            faults.append(AfterwordError(f"{python.path} lacks {needs}. Install uv, which fetches a Python with it."))
        elif not (python.has_pip or installer.uv):
            faults.append(AfterwordError("This Python cannot make virtual environments. Install python3-venv, or uv."))
        elif python.wheels not in offered:
            if offered:
                say(f"Some have no wheel for that Python. Trying Python {python.version}...")
            offered[python.wheels] = python.version
            yield python
    if installer.uv and not any(version.startswith(f"{pythons.PREFERRED}.") for version in offered.values()):
        say(f"Asking uv for Python {pythons.PREFERRED}...")
        with suppress(AfterwordError):  # the log has why, and the Pythons that are here may still do
            yield from filter(None, [pythons.described(installer.fetch_python(pythons.PREFERRED))])
