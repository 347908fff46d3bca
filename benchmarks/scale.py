"""Hooks, save, briefing, recall and sleep as the store grows, in bare Python starts. Search is by keywords here.

python benchmarks/scale.py [--records 1000 10000 100000] [--projects 1] [--beside CHECKOUT]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from measure import bare_start, print_columns, seconds

from afterword.bootstrap.staging import stage
from rig.hooks import HookSession
from rig.machine import Machine, make_repository
from synthetic import Writer, fill

RUNS = 21


def median(action, before=lambda: None, runs=RUNS):
    """`action` returns its own time. Each run is divided by bare starts next to it, since the machine's pace drifts."""
    action_and_bare = [(before(), action() / bare_start(3))[1] for _ in range(runs + 1)]
    return statistics.median(action_and_bare[1:])


def handlers(session, event, background=False, **fields):
    """The summed time of an event's handlers, each in a shell of its own. For async ones it is CPU time."""
    payload = json.dumps(session.payload(event, **fields))
    chosen = [h for h in session.handlers(event, fields.get("tool_name", "")) if h.get("async", False) == background]

    def run():
        for handler in chosen:
            options = {"env": session.machine.env | session.env, "cwd": session.folder, "stdout": subprocess.PIPE}
            session.output = subprocess.run(["sh", "-c", handler["command"]], input=payload.encode(), **options).stdout

    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    elapsed = seconds(run)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before if background else elapsed


@contextmanager
def server(machine):
    """The MCP server, once it listens for hooks. Its sleep cycle is put off."""
    never = dict.fromkeys(("AFTERWORD_SLEEP_IDLE_SECONDS", "AFTERWORD_SLEEP_EVERY_SECONDS"), "1000000000")
    options = {"env": machine.env | never, "cwd": machine.project, "stdin": subprocess.PIPE}
    with subprocess.Popen([*machine.command, "mcp"], **options) as process:
        while not any((machine.home / "run").glob("[!.]*")):
            assert process.poll() is None, "the server ended"
            time.sleep(0.1)
        time.sleep(2)  # for its imports
        yield


def add_earlier_calls(session, db, tally, count):
    from afterword.sessions import activity, state  # which release 0.2 has elsewhere

    writer = Writer(3)
    tally.write_bytes(b"o" * count)
    with db.transaction():
        row = state.get(db, session.id)
        for number in range(count):
            activity.note(db, row, "read", f"src/module{number % 700}.py")
            session.write_transcript({"type": "assistant", "message": {"content": writer.sentence(100)}})


def measure_hooks(machine, memory, earlier_calls):
    writer = Writer(1)
    session = HookSession(machine, AFTERWORD_CAPTURE_MIN_GAP_SECONDS="0", AFTERWORD_CAPTURE_DAILY_CAP="100000")
    session.start()
    tally = machine.home / "live" / f"{session.id}.tally"
    tally.parent.mkdir(exist_ok=True)
    if earlier_calls:
        add_earlier_calls(session, memory.workspace.db, tally, earlier_calls)
    read = {"tool_name": "Read", "tool_input": {"file_path": "notes.txt"}, "tool_response": "x" * 4000}

    def work():
        session.call("memory_save")
        session.stop(continued=True)
        with tally.open("ab") as file:
            file.write(b"o" * 20)

    def offering_stop():
        elapsed = handlers(session, "Stop", stop_hook_active=False, last_assistant_message="Done.")
        assert b"capture -q" in session.output
        return elapsed

    def first_prompt(text):  # a session that has used up its budget is given nothing, which is quicker
        fresh = HookSession(machine)
        fresh.start()
        return handlers(fresh, "UserPromptSubmit", prompt=text)

    def events():
        return {
            "prompt": median(lambda: first_prompt(writer.sentence(10))),
            "prompt that is given a fact": median(lambda: first_prompt(Writer().sentence())),  # the oldest one's words
            "Stop, with an offer": median(offering_stop, work),
            "SessionStart": median(lambda: handlers(HookSession(machine), "SessionStart", source="startup")),
        }

    figures = {
        "tool call, blocking": median(lambda: sum(handlers(session, e, **read) for e in ("PreToolUse", "PostToolUse"))),
        "tool call, async CPU": median(lambda: handlers(session, "PostToolUse", background=True, **read)),
    }
    figures |= {f"{name}, no server": figure for name, figure in events().items()}
    with server(machine):
        figures |= {f"{name}, with a server": figure for name, figure in events().items()}
    assert not memory.workspace.home.problem()
    return figures


def measure(folder, plugin, count, projects, earlier_calls):
    machine, writer = Machine(folder, plugin), Writer(2)
    for number in range(1, projects):
        with machine.memory(make_repository(folder / f"other{number}")) as other:
            fill(other, count // projects, seed=number + 10)
    with machine.memory() as memory:
        fill(memory, count // projects)
        memory.configure({"sleep.backups": 0})

        def save():
            plan = {"summary": writer.sentence(), "facts": [{"text": writer.sentence()} for _ in range(5)]}
            return seconds(lambda: memory.save(plan))

        figures = measure_hooks(machine, memory, earlier_calls) | {
            "save, 5 facts": median(save),
            "briefing": median(lambda: seconds(memory.briefing)),
            "recall": median(lambda: seconds(lambda: memory.recall(writer.sentence(8)))),
            "sleep, upkeep": seconds(memory.sleep) / bare_start(9),
        }
        memory.configure({"sleep.distill": True})
        figures["sleep, distilling"] = seconds(memory.sleep) / bare_start(9)
    bare = bare_start()
    return {name: f"{value:.2f}" for name, value in figures.items()} | {"bare start, ms": f"{bare * 1000:.1f}"}


def measure_another(checkout, count, projects):
    """Measure another release's code with this script, in a process of its own."""
    command = [sys.executable, __file__, "--json", "--records", str(count), "--projects", str(projects)]
    printed = subprocess.check_output(command, env=os.environ | {"BENCHMARK_CHECKOUT": str(checkout.absolute())})
    return json.loads(printed)[f"{count:,}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--projects", type=int, default=1, help="to spread the records over")
    parser.add_argument("--earlier-calls", type=int, default=0, help="tool calls that the session has already made")
    parser.add_argument("--beside", type=Path, help="a checkout of another release, to measure too")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options = parser.parse_args()
    os.environ["AFTERWORD_RECALL_MODEL"] = "none"
    os.environ |= {"AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0", "AFTERWORD_CAPTURE_DAILY_CAP": "100000"}
    with tempfile.TemporaryDirectory() as scratch:
        stage(plugin := Path(scratch) / "plugin")
        columns = {}
        for count in options.records:
            folder = Path(scratch) / str(count)
            columns[f"{count:,}"] = measure(folder, plugin, count, options.projects, options.earlier_calls)
            if options.beside:
                columns[f"{count:,}, {options.beside.name}"] = measure_another(options.beside, count, options.projects)
    if options.json:
        print(json.dumps(columns))
    else:
        print_columns(columns)


if __name__ == "__main__":
    main()
