"""The one installer. From a host's list of actions come its install, uninstall, dry run and doctor's check."""

import shlex
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, final

from afterword.host_specs import spec_of
from afterword.rendering import PLUGIN_ROOT
from afterword.setup.actions import MARK, Action, Change, RunCommands

DESCRIPTION = f"Memory across sessions. {MARK}."  # for a manifest that we write
HOOKS_ARE_OFF = "Its hooks are off, so there is no briefing or capture."


class Caution(NamedTuple):
    """Something that keeps an installed Afterword from working as usual."""

    text: str
    fix: str


class Installer:
    """Each module in `installers/` exports one of these as `INSTALLER`."""

    name: str
    how_to_get: str  # one sentence, for when the host is missing

    def is_present(self) -> bool:
        """Say whether the host is on this machine."""
        raise NotImplementedError

    def is_installed(self) -> bool:
        """Say whether Afterword is turned on in the host, from whichever copy of the plugin."""
        raise NotImplementedError

    def actions(self, plugin: Path) -> list[Action]:
        """List the parts of an install, which an uninstall takes in reverse. `plugin` may not have been staged yet."""
        raise NotImplementedError

    def next_step(self) -> str:
        """Say what the person must still do in the host."""
        return f"Restart {spec_of(self.name).title}."

    def caution(self, project: Path) -> Caution | None:
        """Say what turns Afterword off in this host, everywhere or in that project."""
        return None

    @final
    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        """Make the changes that are still needed, and return a line for each."""
        changes = [change for action in self.actions(plugin) for change in action.to_install()]
        return _carry_out(changes, dry_run)

    @final
    def uninstall(self, *, dry_run: bool) -> list[str]:
        """Take out what any copy of the plugin put in, and return a line for each change."""
        changes = [change for action in reversed(self.actions(PLUGIN_ROOT)) for change in action.to_uninstall()]
        return _carry_out(changes, dry_run)

    @final
    def needed_repairs(self, plugin: Path) -> list[str]:
        """Describe what an install would put right. A plugin from the host's own marketplace is not a fault."""
        actions = [action for action in self.actions(plugin) if not isinstance(action, RunCommands)]
        return [change.description for action in actions for change in action.to_install() if change.description]


def _carry_out(changes: list[Change], dry_run: bool) -> list[str]:
    if not dry_run:
        for change in changes:
            change.apply()
    return [change.description for change in changes if change.description]


def installer(host: str) -> Installer:
    found: Installer = import_module(f"afterword.setup.installers.{host.replace('-', '_')}").INSTALLER
    return found


class ShellHook(NamedTuple):
    """One run of `hooks/hook.sh` that a host is asked to make at an event."""

    job: str
    matcher: str = ""  # the tools that it is for
    pattern: str = ""  # a payload that does not match this starts no interpreter

    def command(self, plugin: Path, host: str) -> str:
        """Return the shell command, which succeeds even if the plugin is gone."""
        script = '"$root/hooks/hook.sh"'
        handler = f"root={shlex.quote(str(plugin))}; host={host}; job={self.job}; [ -r {script} ] && . {script}"
        if self.pattern:  # a payload is one line
            handler = f'payload=$(grep -aE {shlex.quote(self.pattern)}) && printf %s "$payload" | {{ {handler}; }}'
        return f"{handler}; exit 0"

    def entry(self, **fields: Any) -> dict[str, Any]:
        """Return an entry for a hooks file: the matcher, if there is one, and the host's own fields."""
        return {"matcher": self.matcher, **fields} if self.matcher else fields


def server_command(plugin: Path, host: str) -> dict[str, Any]:
    return {"command": "sh", "args": [str(plugin / "scripts" / "afterword"), "mcp", "--host", host]}
