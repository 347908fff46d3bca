"""What each host's installer provides. It is `INSTALLER` in `hosts/<name>/installer.py`."""

from importlib import import_module
from pathlib import Path


class Installer:
    """`install` and `uninstall` are repeatable, and return a line for each thing that they changed or would change."""

    name: str
    how_to_get: str  # one sentence, for when the host is missing

    def is_present(self) -> bool:
        """Whether the host is on this machine."""
        raise NotImplementedError

    def is_installed(self) -> bool:
        """Whether Afterword is turned on in it."""
        raise NotImplementedError

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        """`plugin` is the staged copy, which a dry run may not have made."""
        raise NotImplementedError

    def uninstall(self, *, dry_run: bool) -> list[str]:
        raise NotImplementedError

    def next_step(self) -> str:
        """What the person must still do in the host."""
        return ""

    def caution(self) -> tuple[str, str] | None:
        """What keeps an installed Afterword from working as usual, and the command that puts it right."""
        return None


def installer(host: str) -> Installer:
    found: Installer = import_module(f"afterword.setup.installers.{host.replace('-', '_')}").INSTALLER
    return found
