"""Recall's speed, and the server's memory, over a large embedded store. Linux only.

python benchmarks/recall_speed.py [--cache FOLDER] [--records 100000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from measure import bare_start, hardware, percentile, seconds

import synthetic
from afterword import Memory, __version__, config, servers
from afterword.bootstrap.staging import stage
from afterword.home import Home
from afterword.index import maintenance
from afterword.store import records

MODEL = config.Settings().recall.model


def prepare(cache, count):
    """Embedding takes minutes, so a folder that already has the records is used as it is."""
    (cache / "project").mkdir(parents=True, exist_ok=True)
    memory = Memory.open(cache / "project", cache / "home")
    stored = records.count(memory.workspace.db, memory.workspace.project, "fact")
    if stored not in (0, count):
        sys.exit(f"{cache} holds {stored} records, not {count}. Give another folder.")
    synthetic.fill(memory, count - stored)
    if maintenance.check(memory.workspace)[0] != "ok":
        memory.reindex()
    state, sentence = maintenance.check(memory.workspace)
    if state != "ok":
        sys.exit(f"Search is not ready: {sentence}")
    return memory


def queries(count):
    writer = synthetic.Writer(seed=1)

    def pasted():
        log = [f"2026-03-04 10:12:{line:02} INFO worker_{line % 4} {writer.sentence(12)}" for line in range(28)]
        return "\n".join([*log, f"ERROR {writer.sentence(14)}", writer.sentence(10)[:-1] + "?"])

    short = [writer.sentence(writer.random.randint(3, 12)) for _ in range(count)]
    logs = [pasted() for _ in range(count)]
    prose = [" ".join(writer.sentence(14) for _ in range(12)) for _ in range(count)]
    return {"short": short, "pasted": logs, "long prose": prose}


@contextmanager
def server(plugin, memory, environment):
    """The real MCP server, once its model is loaded."""
    workspace = memory.workspace
    command = [sys.executable, "-I", str(plugin / "hooks" / "run.py"), "cli", "mcp"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=workspace.checkout.root, env=environment, text=True, **pipes) as process:

        def call(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=process.stdin)
            process.stdin.flush()
            return json.loads(process.stdout.readline())["result"]

        client = {"name": "benchmark", "version": __version__}
        call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=process.stdin)
        call("tools/call", name="memory_search", arguments={"query": "load the model"})
        while not servers.listed(workspace.home.path):
            assert process.poll() is None, "the server ended"
            time.sleep(0.1)
        yield process.pid, call


def prompt_hook(plugin, project, environment):
    """The handler in `hooks.json`, through a shell, as the host runs it."""
    (group,) = json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"]["UserPromptSubmit"]
    session = os.urandom(8).hex()
    given = {"CLAUDE_PLUGIN_ROOT": str(plugin), "CLAUDE_PROJECT_DIR": str(project), "CLAUDE_CODE_SESSION_ID": session}
    payload = {"session_id": session, "cwd": str(project), "hook_event_name": "UserPromptSubmit", "transcript_path": ""}

    def run(prompt):
        command, typed = ["sh", "-c", group["hooks"][0]["command"]], json.dumps(payload | {"prompt": prompt}).encode()
        return subprocess.run(command, input=typed, env=environment | given, capture_output=True, check=True).stdout

    return run


def timed(name, action, texts, target=""):
    """A bare start is measured among each row's runs, so that a machine whose load changes still gives fair ratios."""
    for text in texts[:5]:
        action(text)
    answers = []
    samples, starts = [], []
    for text in texts[5:]:
        samples.append(seconds(lambda text=text: answers.append(action(text))))
        starts += [bare_start(1)] if len(samples) % 3 == 0 else []
    bare = statistics.median(starts)
    middle, high = statistics.median(samples) / bare, percentile(samples, 0.95) / bare
    found = sum(map(bool, answers)) / len(answers)
    print(f"| {name} | {middle:.2f} | {high:.2f} | {target} | {found:.0%} | {bare * 1000:.1f} |", flush=True)


def megabytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def environment_for(scratch, cache):
    return {
        "PATH": os.defpath,
        "HOME": str(scratch),
        "HF_HOME": os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")),
        "AFTERWORD_HOME": str(cache / "home"),
        "AFTERWORD_SLEEP_IDLE_SECONDS": "1000000000",  # a sleep pass would take a core from what is timed
        "AFTERWORD_SLEEP_EVERY_SECONDS": "1000000000",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the embedded store in this folder, for the next run")
    parser.add_argument("--records", type=int, default=100_000)
    arguments = parser.parse_args()
    os.environ["AFTERWORD_RECALL_MODEL"] = MODEL
    with tempfile.TemporaryDirectory() as scratch:
        cache, plugin = (arguments.cache or Path(scratch) / "cache").absolute(), Path(scratch) / "plugin"
        plugin.mkdir()
        stage(plugin)
        with prepare(cache, arguments.records) as memory:
            measure(memory, plugin, environment_for(scratch, cache))
        assert not Home(cache / "home").problem(), Home(cache / "home").problem()


def measure(memory, plugin, environment):
    asked = queries(205)
    hook = prompt_hook(plugin, memory.workspace.checkout.root, environment)
    print(f"{hardware()}. Times are in bare Python starts.\n")
    print("| Measure | p50 | p95 | Must, aim | Gave something | Bare start, ms |\n|---|---|---|---|---|---|")
    for name, texts in asked.items():
        timed(f"Warm `recall`, {name}", memory.recall, texts, "3, 1.5")
    with server(plugin, memory, environment) as (pid, call):
        for name, texts in asked.items():
            timed(f"Prompt hook, server warm, {name}", hook, texts[:65], "7, 4")
        for text in (*asked["short"][:50], *asked["pasted"][:50]):
            assert not call("tools/call", name="memory_search", arguments={"query": text}).get("isError")
        resident, peak = megabytes(pid, "VmRSS"), megabytes(pid, "VmHWM")
    timed("Prompt hook, no server, short", hook, asked["short"][65:130])
    print(f"\nThe server after these: {resident:.0f} MB resident, {peak:.0f} MB at its peak (must 400, aim 250).")


if __name__ == "__main__":
    main()
