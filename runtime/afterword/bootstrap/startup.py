"""What runs on any Python 3.11, before the dependencies are known to be there. Standard library only."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from afterword import system
from afterword.bootstrap import runtimes, staging
from afterword.errors import AfterwordError
from afterword.home import Home, write_atomically
from afterword.rendering import PLUGIN_ROOT


def start(arguments: list[str]) -> None:
    """Run a command on the right interpreter. Returns if that is this one."""
    serving = arguments[:1] == ["mcp"] and not {"-h", "--help"} & set(arguments)
    root = staging.lasting_copy(PLUGIN_ROOT) if serving or arguments[:1] == ["bridge"] else PLUGIN_ROOT
    python = runtimes.find(PLUGIN_ROOT)
    if serving and not python:
        from afterword.bootstrap import placeholder_server

        placeholder_server.serve(lambda: _command(_await_set_up(), root, "cli", *arguments))
    python = python or _provide()
    if python != runtimes.named_by(PLUGIN_ROOT):
        _adopt(python, for_a_host=serving)
    if (python, root) != (sys.executable, PLUGIN_ROOT):
        system.replace_process(_command(python, root, "cli", *arguments))


def print_dev_python() -> None:
    print(_provide("dev"))


def set_up() -> None:
    """Build the runtime, in the background. A failure is left for the hooks to tell, and for the next try to clear."""
    failure, untold = _failure_file(), _failure_file().with_suffix(".untold")
    try:
        _adopt(runtimes.provide(PLUGIN_ROOT), for_a_host=True)
    except AfterwordError as error:
        is_news = not failure.exists()
        write_atomically(failure, f"{error}\n")
        if is_news:
            untold.touch()
        sys.exit(1)


def tell_status(session_starts: bool) -> None:
    """Print the answer of a hook that doubts its runtime, or nothing if that is sound."""
    if python := runtimes.find(PLUGIN_ROOT):
        _adopt(python, for_a_host=python != runtimes.named_by(PLUGIN_ROOT))
        return
    if session_starts:  # the set-up that is started below points them again
        runtimes.unpoint(PLUGIN_ROOT)  # until then, hooks would offer captures while the server has no tools
    try:
        runtimes.cache().mkdir(parents=True, exist_ok=True)
        _failure_file().with_suffix(".untold").unlink(missing_ok=True)
        if why := last_failure():
            line = f"Afterword could not set itself up, and will keep trying. {why}"
        else:
            line = "Afterword is setting itself up in the background. Memory starts in a minute or two."
        if session_starts:
            _spawn_set_up()
    except OSError as error:
        line = f"Afterword could not set itself up. Cannot write to {runtimes.cache()}: {error.strerror}."
    print(json.dumps({"systemMessage": line}))


def last_failure() -> str:
    return runtimes.read_note(_failure_file())


def _failure_file() -> Path:
    return runtimes.cache() / "failure"


def _provide(extra: str = "") -> str:
    try:
        return runtimes.provide(PLUGIN_ROOT, extra, runtimes.to_terminal)
    except AfterwordError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _adopt(python: str, *, for_a_host: bool) -> None:
    """Make this the plugin's interpreter, and forget any failure to get one."""
    import compileall

    compileall.compile_dir(Path(__file__).parents[1], quiet=2)
    with suppress(OSError):
        _failure_file().unlink(missing_ok=True)
        _failure_file().with_suffix(".untold").unlink(missing_ok=True)
    # A marketplace never runs `afterword install`, and reports name commands such as `afterword undo`.
    with suppress(OSError):
        if for_a_host and not staging.is_staged(Home()):
            staging.add_launcher(PLUGIN_ROOT, dry_run=False)
    runtimes.point(PLUGIN_ROOT, python)


def _command(python: str, root: Path, *arguments: str) -> list[str]:
    return [python, "-I", "-X", "utf8", str(root / "hooks" / "run.py"), *arguments]


def _spawn_set_up() -> "subprocess.Popen[bytes]":
    """Start a set-up that outlives a short session, which would otherwise leave every later one to start again."""
    return system.start_detached(_command(sys.executable, PLUGIN_ROOT, "set-up"), cwd="/")


def _await_set_up() -> str:
    pause = 15
    while True:
        _spawn_set_up().wait()
        if python := runtimes.find(PLUGIN_ROOT):
            return python
        time.sleep(pause)
        pause = min(pause * 4, 3600)
