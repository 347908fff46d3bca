"""The `afterword` command, for someone whose way of installing gave them none."""

import os
import shlex
import shutil
from pathlib import Path

from afterword.home import write_atomically
from afterword.text import encoding

_HEAD = "#!/bin/sh\n# Made by Afterword, and removed by `afterword uninstall`.\n"
_BODY = """script={script}
[ -r "$script" ] || {{ echo "Afterword is no longer at $script. Install it again, or delete $0." >&2; exit 1; }}
exec sh "$script" "$@"
"""


def path() -> Path:
    return Path.home() / ".local" / "bin" / "afterword"


def add(plugin: Path, *, dry_run: bool) -> list[str]:
    """Write the command if there is none, and list the changes. Another program's file of that name is left alone."""
    text, current = _HEAD + _BODY.format(script=shlex.quote(str(plugin / "scripts" / "afterword"))), _ours()
    if current == text or (not current and (os.path.lexists(path()) or _lasting_command())):
        return []
    if not dry_run:
        path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path(), text)
        path().chmod(0o755)
    return [f"write the afterword command to {path()}"]


def remove(*, dry_run: bool) -> list[str]:
    if not _ours():
        return []
    if not dry_run:
        path().unlink()
    return [f"remove {path()}"]


def advice() -> str:
    if shutil.which("afterword"):
        return ""
    return f'{path().parent} is not on your PATH. Add to your shell\'s profile: export PATH="$HOME/.local/bin:$PATH"'


def _ours() -> str:
    """Return the text of the command if we wrote it, or an empty string."""
    try:
        text = encoding.read_text(path())
    except OSError:
        return ""
    return text if text.startswith(_HEAD) else ""


def _lasting_command() -> bool:
    """Say whether the PATH has the command for good. One in a virtual environment, as under `uvx`, will not stay."""
    found = shutil.which("afterword")
    return found is not None and not Path(found).parent.with_name("pyvenv.cfg").exists()
