"""A self-contained copy of the plugin, for a host to run. It outlives the checkout or wheel that it came from."""

import compileall
import shutil
import sys
from pathlib import Path

import afterword
from afterword.rendering import PLUGIN_ROOT

PARTS = (
    ".claude-plugin",
    "commands",
    "hooks",
    "scripts",
    "skills",
    "templates",
    "plugin.json",
    "mcp.json",
    "pyproject.toml",
)


def stage(target: Path) -> None:
    """The copy runs on the interpreter that made it."""
    unwanted = shutil.ignore_patterns("__pycache__", "plugin")
    shutil.copytree(Path(afterword.__file__).parent, target / "runtime" / "afterword", ignore=unwanted)
    for part in PARTS:
        if (PLUGIN_ROOT / part).is_dir():
            shutil.copytree(PLUGIN_ROOT / part, target / part, ignore=unwanted)
        else:
            shutil.copy(PLUGIN_ROOT / part, target / part)
    (target / ".runtime").write_text(f"{sys.executable}\n", encoding="utf-8")
    compileall.compile_dir(target / "runtime", quiet=2)
