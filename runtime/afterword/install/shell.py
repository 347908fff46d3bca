"""The shell command with which a host runs `hooks/hook.sh`."""

import shlex
from pathlib import Path


def hook_command(plugin: Path, host: str, job: str, only_if_it_holds: str = "") -> str:
    """It succeeds even if the plugin is gone. A payload that lacks the given text starts no interpreter."""
    handler = f'root={shlex.quote(str(plugin))}; host={host}; job={job}; [ -r "$root/hooks/hook.sh" ] && . "$root/hooks/hook.sh"'
    if only_if_it_holds:  # a payload is one line
        handler = f'payload=$(grep -aE {shlex.quote(only_if_it_holds)}) && printf %s "$payload" | {{ {handler}; }}'
    return f"{handler}; exit 0"
