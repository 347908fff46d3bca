"""What a sync needs beyond the base install is fetched when first used.

It goes into a folder of our cache, never into the running environment, which may be the user's own.
"""

import hashlib
import importlib
import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from afterword.bootstrap import runtimes
from afterword.errors import AfterwordError
from afterword.rendering import PLUGIN_ROOT

_EXTRAS = {"nacl": "sync", "psycopg": "postgres"}  # each module's optional dependencies in pyproject.toml


def require(module: str) -> ModuleType:
    """Import `nacl` or `psycopg`. If it is missing this waits for the network, so a hook must not call it."""
    extra = _EXTRAS[module]
    with suppress(ImportError):
        return importlib.import_module(module)
    needed = sorted(set(runtimes.requirements(PLUGIN_ROOT, extra)) - set(runtimes.requirements(PLUGIN_ROOT)))
    # Compiled packages suit one kind of interpreter.
    kind = f"{needed} {sysconfig.get_config_var('SOABI')} {sysconfig.get_platform()}"
    folder = runtimes.cache() / "extras" / f"{module}-{hashlib.sha256(kind.encode()).hexdigest()[:12]}"
    try:
        if not folder.is_dir():
            _install(needed, folder)
    except (AfterwordError, OSError) as error:
        reason = f"Cannot write to {folder.parent}: {error.strerror}." if isinstance(error, OSError) else error
        raise AfterwordError(f"Sync needs {' and '.join(needed)}, which could not be fetched. {reason}") from error
    try:
        return _import_from(folder, module)
    except ImportError as error:
        raise AfterwordError(f"Cannot load {module}: {error}. Delete {folder} to have it fetched again.") from error


def _install(needed: list[str], folder: Path) -> None:
    """The folder appears whole or not at all. A second process waits for the first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with runtimes.locked(folder.parent / "install.lock") as lock:
        if folder.is_dir():
            return
        draft = folder.with_name("draft")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            with (folder.parent / "install.log").open("w+", encoding="utf-8", errors="replace") as log:
                for step in _steps(needed, draft):
                    runtimes._run(step, log, lock)
            (draft / "packages").rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _steps(needed: list[str], draft: Path) -> list[list[str]]:
    target = ["--target", str(draft / "packages"), *needed]
    if uv := shutil.which("uv"):
        return [[uv, "pip", "install", "--compile-bytecode", "--python", sys.executable, *target]]
    # The running environment may have no pip, so a throwaway one lends its own.
    base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    pip = [str(draft / "installer" / "bin" / "python"), "-I", "-m", "pip"]
    quietly = ["--no-input", "--disable-pip-version-check", "--progress-bar=off"]
    return [
        [base, "-I", "-m", "venv", str(draft / "installer")],
        [*pip, "install", "--no-user", "--prefer-binary", *quietly, *target],
    ]


def _import_from(folder: Path, module: str) -> ModuleType:
    """The folder comes first for this import, in case the environment has a copy that fails, and last afterwards."""
    for name in [name for name in sys.modules if name.startswith(f"{module}.")]:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module)
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
