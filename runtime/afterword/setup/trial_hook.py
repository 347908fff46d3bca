"""Doctor's trial of the hooks: a session's start, run through the real handler against a scratch store."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from afterword.api import Memory
from afterword.bootstrap import runtimes
from afterword.home import Home
from afterword.text import encoding
from afterword.text.redaction import redact

_FACT = "This rehearsal reached the briefing."
_SECONDS = 60
# With `job=start`, a hook that found no runtime would begin to install one.
_HANDLER = 'root=$0; host=claude-code; job=event; . "$root/hooks/hook.sh"'


def fault(plugin: Path, *, lend_python: bool) -> str:
    """Say why a session's start would not be briefed, if so. A copy that no host runs is lent this interpreter."""
    handler = plugin / "hooks" / "hook.sh"
    if not os.access(handler, os.R_OK):
        return f"{handler} is missing"
    named = runtimes.named_by(plugin)
    python = named
    if not os.access(python, os.X_OK):
        python = sys.executable if lend_python else _shared_python()
    if not os.access(python, os.X_OK):
        return f"their Python, {named or 'which was never set up'}, is missing"
    try:
        with tempfile.TemporaryDirectory(prefix="afterword-doctor-") as scratch:
            return _start_a_session(plugin, python, scratch)
    except subprocess.TimeoutExpired:
        return f"one gave no answer in {_SECONDS} seconds"


def _start_a_session(plugin: Path, python: str, scratch: str) -> str:
    """Return what went wrong, or nothing."""
    home, cache = Home(Path(scratch, "home")), Path(scratch, "afterword")
    with Memory.open(scratch, home.path) as memory, memory.workspace.change("remember").applying() as change:
        change.add("fact", _FACT, kind="fact")
    cache.mkdir()
    (cache / "runtime").write_text(f"{python}\n", encoding="utf-8")
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": scratch,
        "XDG_CACHE_HOME": scratch,
        "AFTERWORD_HOME": str(home.path),
        "AFTERWORD_RECALL_MODEL": "none",
    }
    payload = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "doctor", "cwd": scratch}

    def run(*command: str | Path) -> subprocess.CompletedProcess[bytes]:
        data = json.dumps(payload).encode()
        return subprocess.run(command, input=data, env=env, cwd=scratch, capture_output=True, timeout=_SECONDS)

    try:
        handled = run("/bin/sh", "-c", _HANDLER, plugin)
        if _FACT.encode() in handled.stdout:
            return ""
        # The handler hides its interpreter's errors from the host.
        direct = run(python, "-I", "-X", "utf8", plugin / "hooks" / "run.py", "hook", "claude-code")
    except OSError as error:
        return f"their Python, {python}, cannot be started: {error.strerror}"
    last_line = encoding.decode(direct.stderr or handled.stderr).strip().rpartition("\n")[2]
    logged, _ = last_failure(home)
    return redact(last_line or logged or "one gave no briefing")[:300].rstrip(".")


def last_failure(home: Home) -> tuple[str, Path]:
    """Return the latest failure on record, whether or not a session has been told of it, and its file."""
    for file in (home.problem_file, home.problem_file.with_suffix(".told")):
        with suppress(OSError):
            return encoding.read_text(file).strip(), file
    return "", home.problem_file


def _shared_python() -> str:
    with suppress(OSError):
        return (runtimes.cache() / "runtime").read_text(encoding="utf-8").partition("\n")[0]
    return ""
