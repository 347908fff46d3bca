"""The commands with which a host runs our hooks and our server."""

import shlex
from pathlib import Path
from typing import Any


def hook_command(plugin: Path, host: str, job: str, pattern: str = "") -> str:
    """It succeeds even if the plugin is gone. A payload that does not match `pattern` starts no interpreter."""
    script = '"$root/hooks/hook.sh"'
    handler = f"root={shlex.quote(str(plugin))}; host={host}; job={job}; [ -r {script} ] && . {script}"
    if pattern:  # a payload is one line
        handler = f'payload=$(grep -aE {shlex.quote(pattern)}) && printf %s "$payload" | {{ {handler}; }}'
    return f"{handler}; exit 0"


def server_command(plugin: Path, host: str) -> dict[str, Any]:
    return {"command": "sh", "args": [str(plugin / "scripts" / "afterword"), "mcp", "--host", host]}
