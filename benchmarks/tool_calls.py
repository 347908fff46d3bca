"""How long a tool call waits for the hook before it, in bare Python starts. The cases take turns, in one run.

python benchmarks/tool_calls.py [--rounds 200] [--against ANOTHER_CHECKOUT]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from measure import hardware, percentile, seconds

from afterword.bootstrap import staging
from rig.hooks import HookSession
from rig.machine import Machine
from rig.terminal import wait_for

COMMAND = "cd web && CI=1 pnpm test --filter checkout | tail -20"


def check(number):
    """Seven in ten are about commands, which cost the most to judge."""
    if number % 10 < 7:
        return {"command": rf"tool{number}\s+run\b", "breaks": f"tool{number} run", "fine": f"tool{number} list"}
    return {"path": f"made{number}/**", "breaks": f"made{number}/a.py", "fine": "src/a.py"}


def case(stack, folder, plugin, checks=0, is_served=False):
    """Set a session up, and return a function that runs its hook once."""
    folder.mkdir()
    machine = Machine(folder, plugin)
    with machine.memory() as memory:
        for number in range(checks):
            memory.save({"rules": [{"text": f"Keep to rule {number}.", "check": check(number)}]})
        if checks:
            memory.review(approve=["all"])
    if is_served:
        argv = [*machine.command, "mcp"]
        stack.enter_context(subprocess.Popen(argv, env=machine.env, cwd=machine.project, stdin=subprocess.PIPE))
        assert wait_for(lambda: list(machine.home.glob("run/.screen-*")))
    session = HookSession(machine, in_process=False)
    if checks:
        stopped = session.send("PreToolUse", tool_name="Bash", tool_input={"command": "tool0 run"})
        assert stopped["permissionDecision"] == "deny"
    (handler,) = session.handlers("PreToolUse", "Bash")
    payload = json.dumps(session.payload("PreToolUse", tool_name="Bash", tool_input={"command": COMMAND}))
    return partial(machine.run, "sh", "-c", handler["command"], input=payload, timeout=None, **session.env)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--against", type=Path, help="another checkout, whose hook is timed with no check")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name).resolve()
        plugin = folder / "plugin"
        staging.stage(plugin)
        staging.equip(plugin)
        cases = {
            "a bare Python start": partial(subprocess.run, [sys.executable, "-I", "-S", "-c", "pass"]),
            "no check": case(stack, folder / "none", plugin),
            "100 checks, a server": case(stack, folder / "served", plugin, 100, is_served=True),
        }
        if given.against:
            cases["no check, the other checkout"] = case(stack, folder / "other", given.against.resolve())
        alone = case(stack, folder / "alone", plugin, 100)
        times = {name: [] for name in (*cases, "100 checks, no server")}
        for number in range(given.rounds):
            for name, run in cases.items():
                times[name].append(seconds(run))
            if number % 20 == 0:
                times["100 checks, no server"].append(seconds(alone))
    bare = times["a bare Python start"]
    median, tail = statistics.median(bare), percentile(bare, 0.95)
    print(f"{hardware()}. A bare start takes {median * 1000:.1f} ms.")
    print(f"{'':30}{'median':>8}{'p95':>8}{'p95 / bare p95':>16}")
    for name, samples in times.items():
        slow = percentile(samples, 0.95)
        print(f"{name:30}{statistics.median(samples) / median:8.2f}{slow / median:8.2f}{slow / tail:16.2f}")


if __name__ == "__main__":
    main()
