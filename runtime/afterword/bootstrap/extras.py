"""What only some features need is fetched when first used.

It goes into a folder of our cache, never into the running environment, which may be the user's own.
"""

import hashlib
import importlib
import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from afterword import clock, system
from afterword.bootstrap import packages, runtimes, uv
from afterword.errors import AfterwordError
from afterword.rendering import PLUGIN_ROOT

# For each module: what needs it, its package, and the extra in pyproject.toml that declares that.
_EXTRAS = {
    "nacl": ("Sync", "pynacl", "sync"),
    "psycopg": ("Sync", "psycopg", "postgres"),
    "claude_agent_sdk": ("A background model call", packages.SDK, ""),
}


def require(module: str) -> ModuleType:
    """Import one of those modules. If it is missing this waits for the network, so a hook must not call it."""
    with suppress(ImportError):
        return importlib.import_module(module)
    needed, folder = _needed(module), _folder(module)
    try:
        if not folder.is_dir():
            _install(needed, folder)
    except (AfterwordError, OSError) as error:
        reason = f"Cannot write to {folder.parent}: {error.strerror}." if isinstance(error, OSError) else error
        raise AfterwordError(f"{_EXTRAS[module][0]} needs {needed[0]}, which could not be fetched. {reason}") from error
    with suppress(OSError):
        os.utime(folder)
    try:
        return _import_from(folder, module)
    except ImportError as error:
        raise AfterwordError(f"Cannot load {module}: {error}. Delete {folder} to have it fetched again.") from error


def is_here(module: str) -> bool:
    return bool(find_spec(module)) or _folder(module).is_dir()


def _needed(module: str) -> list[str]:
    _, package, extra = _EXTRAS[module]
    return [one for one in packages.declared(PLUGIN_ROOT, extra) if packages.name(one) == package]


def _folder(module: str) -> Path:
    """Return the folder for a module. Compiled packages suit one kind of interpreter."""
    kind = f"{_needed(module)} {sysconfig.get_config_var('SOABI')} {sysconfig.get_platform()}"
    return runtimes.cache() / "extras" / f"{module}-{hashlib.sha256(kind.encode()).hexdigest()[:12]}"


def _install(needed: list[str], folder: Path) -> None:
    """Install packages into a folder, which appears whole or not at all. A second process waits for the first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with system.Lock(folder.parent / "install.lock") as lock:
        if folder.is_dir():
            return
        draft = folder.with_name("draft")
        for old in folder.parent.glob("*/"):
            if old == draft or clock.now() - old.stat().st_mtime > runtimes.KEPT_UNUSED:
                shutil.rmtree(old, ignore_errors=True)
        try:
            with uv.ready(folder.parent / "install.log", lock) as installer:
                installer.install(sys.executable, needed, "--target", str(draft))
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _import_from(folder: Path, module: str) -> ModuleType:
    """Import a module from a folder, and leave that on the path.

    It comes last, since it repeats packages that are already in use, perhaps at other versions.
    Only if the environment has a copy of this module that fails does it come first, for this import.
    """
    for name in [name for name in sys.modules if name.startswith(f"{module}.")]:
        del sys.modules[name]
    sys.path.insert(0 if find_spec(module) else len(sys.path), str(folder))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module)
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
