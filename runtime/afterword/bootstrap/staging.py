"""A self-contained copy of the plugin for a host to run, and the `afterword` command that starts it.

The copy outlives the checkout or wheel that it came from. Some ways of installing give the person no command."""

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import afterword
from afterword import clock, system
from afterword.bootstrap import runtimes
from afterword.home import Home, write_atomically
from afterword.rendering import PLUGIN_ROOT
from afterword.text import encoding

PARTS = (
    ".claude-plugin",
    ".codex-plugin",
    "commands",
    "hooks",
    "scripts",
    "skills",
    "templates",
    "LICENSE",
    "README.md",
    "mcp.json",
    "plugin.json",
    "pyproject.toml",
)
_VERSIONS = "plugin-versions"
_LASTING = ".twin"  # holds the name of the same files among the versions


def location(home: Home) -> Path:
    return home.path / "plugin"


def is_staged(home: Home) -> bool:
    """Say whether there is a copy. An uninstall may have left the folder, empty."""
    return any(location(home).glob("*"))


def stage(target: Path) -> None:
    """Copy the plugin to a folder. The copy runs on the interpreter that made it."""
    for name, source in _files(PLUGIN_ROOT, Path(afterword.__file__).parent):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target / name)
        if os.access(source, os.X_OK) or name == Path("scripts/afterword"):
            (target / name).chmod(0o755)
    (target / ".runtime").write_text(f"{sys.executable}\n", encoding="utf-8")
    import compileall  # every command imports this module

    compileall.compile_dir(target / "runtime", quiet=2)


def is_current(plugin: Path) -> bool:
    """Say whether a plugin is a whole copy of what is running now."""
    ours = _digest(PLUGIN_ROOT, Path(afterword.__file__).parent)
    return _digest(plugin, plugin / "runtime" / "afterword") == ours


def refresh(home: Home, *, dry_run: bool) -> list[str]:
    """Bring the home's copy up to date, and list the changes.

    Sessions may be running: a hook finds the old copy, the new one or, for an instant, none, and never a mix.
    """
    plugin = location(home)
    changes = []
    if not is_current(plugin):
        changes.append(f"{'update the plugin in' if is_staged(home) else 'copy the plugin to'} {plugin}")
        if not dry_run:
            with system.Lock(home.folder() / "plugin.lock"):
                _replace(plugin, home.folder(_VERSIONS))
    if is_staged(home) and not runtimes.is_ready(plugin):
        changes = changes or [f"repair the Python that {plugin} runs on"]
        if not dry_run:
            equip(plugin)
    return changes


def equip(plugin: Path) -> None:
    """Point a copy at this interpreter or, if hooks could not use it, as after `pip install --user`, at our own."""
    write_atomically(plugin / ".runtime", f"{sys.executable}\n")
    write_atomically(plugin / ".runtime", runtimes.provide(plugin, say=runtimes.to_terminal) + "\n")


def remove(home: Home, *, dry_run: bool, is_in_use: bool) -> list[str]:
    if not location(home).exists():
        return []
    if not dry_run:
        shutil.rmtree(location(home))
        if is_in_use:  # without the folder, each hook of an open session would fail
            location(home).mkdir()
        shutil.rmtree(home.path / _VERSIONS, ignore_errors=True)
        (home.path / "plugin.lock").unlink(missing_ok=True)
    return [f"remove {location(home)}"]


def lasting_copy(root: Path) -> Path:
    """Return a copy of the same files that no update replaces. A server imports modules for as long as it runs."""
    try:
        lasting = root.with_name(_VERSIONS) / (root / _LASTING).read_text(encoding="utf-8")
        os.utime(lasting)
    except OSError:
        return root
    return lasting


def _replace(plugin: Path, versions: Path) -> None:
    lasting, draft, old = versions / os.urandom(6).hex(), versions / "draft", versions / "old"
    for folder in versions.iterdir():
        if folder in (draft, old) or clock.now() - folder.stat().st_mtime > runtimes.KEPT_UNUSED:
            shutil.rmtree(folder, ignore_errors=True)
    stage(lasting)
    shutil.copytree(lasting, draft)
    (draft / _LASTING).write_text(lasting.name, encoding="utf-8")
    if plugin.exists():
        plugin.rename(old)
    draft.rename(plugin)
    shutil.rmtree(old, ignore_errors=True)


def _files(root: Path, package: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each file's name in a staged copy, and where it is now."""
    places = [(Path(part), root / part) for part in PARTS] + [(Path("runtime/afterword"), package)]
    for name, source in places:
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            inner = file.relative_to(source)
            is_wheel_copy = source == package and inner.parts[:1] == ("plugin",)
            if (name / inner).is_relative_to(".claude-plugin/types"):  # Claude Code writes these when it loads a mod
                continue
            if file.is_file() and not is_wheel_copy and not {"__pycache__", ".DS_Store"} & set(inner.parts):
                yield name / inner, file


def _digest(root: Path, package: Path) -> list[tuple[Path, bytes]]:
    return [(name, hashlib.sha256(file.read_bytes()).digest()) for name, file in _files(root, package)]


_LAUNCHER_HEAD = "#!/bin/sh\n# Made by Afterword, and removed by `afterword uninstall`.\n"
_LAUNCHER_BODY = """script={script}
[ -r "$script" ] || {{ echo "Afterword is no longer at $script. Install it again, or delete $0." >&2; exit 1; }}
exec sh "$script" "$@"
"""


def launcher_path() -> Path:
    return Path.home() / ".local" / "bin" / "afterword"


def add_launcher(plugin: Path, *, dry_run: bool) -> list[str]:
    """Write the command if there is none, and list the changes. Another program's file of that name is left alone."""
    text, current = (
        _LAUNCHER_HEAD + _LAUNCHER_BODY.format(script=shlex.quote(str(plugin / "scripts" / "afterword"))),
        _our_launcher(),
    )
    if current == text or (not current and (os.path.lexists(launcher_path()) or _lasting_command())):
        return []
    if not dry_run:
        launcher_path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(launcher_path(), text)
        launcher_path().chmod(0o755)
    return [f"write the afterword command to {launcher_path()}"]


def remove_launcher(*, dry_run: bool) -> list[str]:
    if not _our_launcher():
        return []
    if not dry_run:
        launcher_path().unlink()
    return [f"remove {launcher_path()}"]


def launcher_advice() -> str:
    if shutil.which("afterword"):
        return ""
    folder = launcher_path().parent
    return f'{folder} is not on your PATH. Add to your shell\'s profile: export PATH="$HOME/.local/bin:$PATH"'


def _our_launcher() -> str:
    """Return the text of the command if we wrote it, or an empty string."""
    try:
        text = encoding.read_text(launcher_path())
    except OSError:
        return ""
    return text if text.startswith(_LAUNCHER_HEAD) else ""


def _lasting_command() -> bool:
    """Say whether the PATH has the command for good. One in a virtual environment, as under `uvx`, will not stay."""
    found = shutil.which("afterword")
    return found is not None and not Path(found).parent.with_name("pyvenv.cfg").exists()
