"""Links from a host's folders into the staged plugin, so that an update reaches the host with no second copy."""

import os
from pathlib import Path

from afterword.errors import Refused
from afterword.setup.generated import remove_if_empty, require_folder_for


def is_ours(link: Path, part: str) -> bool:
    """Whether it points at that part of a copy of the plugin, or of one that has since been removed."""
    if not link.is_symlink() or not (target := link.readlink()).match(part):
        return False
    plugin = target.parents[len(Path(part).parts) - 1]
    return not target.exists() or (plugin / "scripts" / "afterword").exists()


def require_free(link: Path, part: str) -> None:
    if _is_taken(link, part):
        raise Refused(f"{link} is already there, and is not ours. Move it away, then install again.")
    require_folder_for(link)


def add(link: Path, plugin: Path, part: str, *, dry_run: bool) -> list[str]:
    """Leaves alone anything of the user's own by that name."""
    if _is_taken(link, part) or (link.is_symlink() and link.readlink() == plugin / part):
        return []
    if not dry_run:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(plugin / part)
    return [f"link {link} to the plugin"]


def remove(link: Path, part: str, *, dry_run: bool) -> list[str]:
    if not is_ours(link, part):
        return []
    if not dry_run:
        link.unlink()
        remove_if_empty(link.parent)
    return [f"remove {link}"]


def _is_taken(link: Path, part: str) -> bool:
    return os.path.lexists(link) and not is_ours(link, part)
