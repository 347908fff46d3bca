"""What a set-up has to tell the person, kept in the runtime that it is about. Hooks import this."""

import sys
from pathlib import Path

_FILE = "afterword-news"


def leave(runtime: Path, text: str) -> None:
    (runtime / _FILE).write_text(text, encoding="utf-8")


def take() -> str:
    """Return and remove the running interpreter's news. Of several sessions that start together, one gets it."""
    file = Path(sys.prefix, _FILE)
    try:
        text = file.read_text(encoding="utf-8")
        file.unlink()
    except OSError:
        return ""
    return text
