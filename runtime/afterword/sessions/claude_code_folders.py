"""The names under which Claude Code files a project's transcripts and memory."""

import os
import re
from contextlib import suppress
from pathlib import Path

LONGEST_SLUG = 200


def slug(folder: str | os.PathLike[str]) -> str:
    """Name a project's folder as Claude Code does: a dash for each UTF-16 unit that is no ASCII letter or digit."""
    text = str(folder)
    if not text.isascii():
        import unicodedata  # every hook asks, and few need this

        text = unicodedata.normalize("NFC", text)
    return re.sub("[^a-zA-Z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", text)[:LONGEST_SLUG]


def has_slug(folder: str | os.PathLike[str], name: str) -> bool:
    """Say whether Claude Code would give a folder this name. It cuts a long one, and adds a hash."""
    return slug(folder) == name[:LONGEST_SLUG]


def folders_with_slug(name: str, under: Path = Path("/")) -> list[Path]:
    """List the folders that Claude Code would give this name. `work/甲店` and `work/乙店` get the same."""
    found = []
    with suppress(OSError):
        for child in sorted(under.iterdir()):
            if has_slug(child, name) and os.path.isdir(child) and not child.is_symlink():
                found.append(child)
            elif name.startswith(slug(child) + "-") and not child.is_symlink():
                found += folders_with_slug(name, child)
    return found
