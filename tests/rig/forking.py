"""A stand-in for the plugin's Python, which forks one that has done its imports. Those are most of a command's time.

A hook or a command still has a process of its own, with the arguments, environment, folder and pipes that it was given.
Whatever else the stand-in is asked to run goes to a new interpreter, and so does everything where there is no /proc.
"""

import atexit
import gc
import importlib
import os
import re
import runpy
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

_STAND_IN = """#!/bin/sh
case "$*" in
*" mcp") ;; # a test may kill a server, or look for its process
*{run}" hook "* | *{run}" cli "* | *{run}" start "*)
    if [ -p {requests} ] && [ ! -S /dev/stdin ] && {mkfifo} -m 600 {folder}/$$; then
        exec 3<&0 4>&1 # the redirections below hide these
        echo $$ >{requests}
        read -r status <{folder}/$$
        exit "$status"
    fi
    ;;
esac
exec {python} "$@"
"""
# These load numpy, which starts threads, or the servers' libraries, which few commands need.
_NOT_IMPORTED = re.compile(
    r"afterword\.(__main__|vectors|viewer|index\.(calibration|embeddings)|server\.(in_process|stdio)|setup\.demo|sync\.)"
)


@contextmanager
def stand_in(plugin, folder):
    """Point a staged plugin at a stand-in, for the length of the block."""
    python = folder / "python"
    command = [sys.executable, "-I", "-X", "utf8", __file__, plugin, python]
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "AFTERWORD_RECALL_MODEL": "none"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        places = {"run": plugin / "hooks" / "run.py", "requests": f"/proc/{server.pid}/fd/0", "folder": folder}
        places |= {"python": sys.executable, "mkfifo": shutil.which("mkfifo")}
        python.write_text(_STAND_IN.format_map({name: shlex.quote(str(path)) for name, path in places.items()}))
        python.chmod(0o755)
        (plugin / ".runtime").write_text(f"{python}\n")
        assert server.stdout.readline() == b"ready\n"
        yield


def _serve(plugin, python):
    """Fork for each stand-in that sends its process id, and tell it how the fork ended."""
    sys.path[:0] = [str(plugin / "runtime"), str(Path(__file__).parents[1])]
    sys.executable = str(python)
    _warm_up(plugin, python.parent)
    assert threading.active_count() == 1, "a fork would inherit another thread's locks"
    gc.collect()
    gc.freeze()
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    print("ready", flush=True)
    waiting = {}
    while True:
        if signals in select.select([0, signals], [], [])[0]:
            os.read(signals, 4096)
            _report(waiting)
            continue
        if not (senders := os.read(0, 65536).decode().split()):
            return
        for sender in senders:
            reply = python.with_name(sender).open("wb")
            python.with_name(sender).unlink()
            if not (child := os.fork()):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os._exit(_run_as(Path("/proc", sender), plugin / "hooks" / "run.py"))
            waiting[child] = reply


def _report(waiting):
    while waiting and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        with suppress(BrokenPipeError), waiting.pop(ended[0]) as reply:
            reply.write(b"%d\n" % (os.waitstatus_to_exitcode(ended[1]) % 256))


def _warm_up(plugin, folder):
    """Import the package, and play a session, so that its patterns, models and templates are compiled."""
    import jinja2

    from afterword import rendering
    from afterword.store import database
    from rig import hooks, machine, rules, stores, templates

    for file in sorted((plugin / "runtime").rglob("*.py")):
        name = ".".join(file.relative_to(plugin / "runtime").with_suffix("").parts).removesuffix(".__init__")
        if not _NOT_IMPORTED.match(name):
            importlib.import_module(name)
    jinja2.Environment.compile = templates.compile_once
    database._create_alone = stores.copier(folder / "store")
    scratch = machine.Machine(folder / "machine", plugin)
    os.environ.update(scratch.env)
    environment = rendering.environment(scratch.home)
    for name in environment.list_templates(["md"]):
        environment.get_template(name)
    with scratch.memory() as memory:
        rules.approve(memory)
    session = hooks.HookSession(scratch)
    session.start()
    session.capture(facts=[{"text": "Invoices go to the exports queue."}])
    session.prompt("Where do invoices go?")
    session.send("PreToolUse", tool_name="Bash", tool_input={"command": "cd web && npm install"})
    tempfile.tempdir = None


def _run_as(process, script):
    """Take a stand-in's place, run the script as Python would, and return the exit code."""
    try:
        _take_over(process, script)
        runpy.run_path(str(script), run_name="__main__")
        code = 0
    except SystemExit as ended:
        code = ended.code or 0
    except BaseException:
        code = traceback.format_exc()
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    return code


def _take_over(process, script):
    arguments = os.fsdecode((process / "cmdline").read_bytes()).split("\0")[:-1]
    sys.argv = arguments[arguments.index(str(script)) :]
    os.environb.clear()
    os.environb.update(entry.split(b"=", 1) for entry in (process / "environ").read_bytes().split(b"\0")[:-1])
    time.tzset()
    os.chdir(process / "cwd")
    os.umask(int(re.search(r"Umask:\s*(\d+)", (process / "status").read_text())[1], 8))
    for number, theirs in enumerate("342"):
        flags = os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY
        os.close(number)
        os.set_inheritable(os.open(process / "fd" / theirs, flags), True)
    sys.stdin = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
