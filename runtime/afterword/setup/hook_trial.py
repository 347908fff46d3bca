"""Runs a plugin's real hook, as a host's shell would, against a scratch home."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from afterword.bootstrap import runtimes
from afterword.home import Home
from afterword.memory import Memory
from afterword.text.redaction import redact

_FACT = "This rehearsal reached the briefing."
_SECONDS = 60
# With `job=start`, a hook that found no runtime would begin to install one.
_HANDLER = 'root=$0; host=claude-code; job=event; . "$root/hooks/hook.sh"'


def hook_fault(plugin: Path, *, lend_python: bool) -> str:
    """Why a session's start would not be briefed, or nothing. A copy that no host runs is lent this interpreter."""
    if not os.access(plugin / "hooks" / "hook.sh", os.R_OK):
        return f"{plugin / 'hooks' / 'hook.sh'} is missing"
    with tempfile.TemporaryDirectory(prefix="afterword-doctor-") as scratch:
        home, cache = Home(Path(scratch, "home")), Path(scratch, "afterword")
        with Memory.open(scratch, home.path) as memory, memory.workspace.change("remember").applying() as change:
            change.add("fact", _FACT, kind="fact")
        pointers = (runtimes.named_by(plugin), sys.executable if lend_python else _shared_python())
        python = next((pointer for pointer in pointers if os.access(pointer, os.X_OK)), "")
        if not python:
            return f"their Python, {pointers[0] or 'which was never set up'}, is missing"
        cache.mkdir()
        (cache / "runtime").write_text(f"{python}\n", encoding="utf-8")
        env = {"PATH": os.environ.get("PATH", os.defpath), "AFTERWORD_HOME": str(home.path)}
        env |= {"HOME": scratch, "XDG_CACHE_HOME": scratch, "AFTERWORD_RECALL_MODEL": "none"}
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
        except subprocess.TimeoutExpired:
            return f"one gave no answer in {_SECONDS} seconds"
        except OSError as error:
            return f"their Python, {python}, cannot be started: {error.strerror}"
        said = (direct.stderr or handled.stderr).decode(errors="replace").strip().splitlines()
        return redact(said[-1] if said else last_failure(home)[0] or "one gave no briefing")[:300].rstrip(".")


def last_failure(home: Home) -> tuple[str, Path]:
    """The latest failure on record, whether or not a session has been told of it, and its file."""
    for file in (home.problem_file, home.problem_file.with_suffix(".told")):
        with suppress(OSError):
            return file.read_text(encoding="utf-8", errors="replace").strip(), file
    return "", home.problem_file


def _shared_python() -> str:
    with suppress(OSError):
        return (runtimes.cache() / "runtime").read_text(encoding="utf-8").partition("\n")[0]
    return ""
