"""What must not grow with the store, the transcript or the sessions that are open. Linux only.

python benchmarks/growth.py save|distill|fork|rest [--cache FOLDER] [--against CHECKOUT]

Times are CPU time, and the two sides of a ratio take turns.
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
import uuid
from contextlib import ExitStack
from pathlib import Path

from measure import ROOT, bare_start, hardware, seconds

import recall_speed
from afterword import Memory
from afterword.bootstrap.staging import stage
from afterword.sessions import state as sessions
from rig.hooks import HookSession
from rig.machine import Machine
from synthetic import Writer, fill_quickly

RUNS = 41
_DISTILL = """
import json, resource, sys, time
sys.path.insert(0, sys.argv[1])
from afterword import Memory
from afterword.sleep import cycle
with Memory.open(sys.argv[2] + "/project", sys.argv[2] + "/home") as memory:
    began = time.process_time()
    steps = cycle.run(memory.workspace, dry_run=True).steps
    spent, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([spent, peak * 1024 / 1e6, [step.to_dict() for step in steps]]))
"""


def store(cache, count, projects=1):
    """The project that was filled last. A folder that is already there is used as it is."""
    folder = cache / (f"{count}-in-{projects}" if projects > 1 else str(count))
    for number in () if (folder / "project").exists() else [*range(1, projects), 0]:
        (project := folder / (f"other{number}" if number else "project")).mkdir(parents=True)
        with Memory.open(project, folder / "home") as memory:
            fill_quickly(memory, count // projects, seed=number and number + 10)
    return Memory.open(folder / "project", folder / "home")


def in_turns(actions, runs=RUNS):
    """Each action's times. The first round warms up, and the order is reversed in every other one."""
    times = {name: [] for name in actions}
    for run in range(runs + 1):
        for name in list(actions)[:: 1 if run % 2 else -1]:
            times[name].append(actions[name]())
    return {name: taken[1:] for name, taken in times.items()}


def ratio(times, others):
    return statistics.median(one / other for one, other in zip(times, others, strict=True))


def save(options, scratch):
    def saving(memory, seed):
        writer = Writer(seed)

        def run():
            plan = {"summary": writer.sentence(), "facts": [{"text": writer.sentence()} for _ in range(5)]}
            began = time.process_time()
            memory.save(plan)
            return time.process_time() - began

        return run

    with ExitStack() as opened:
        sizes = {"1 project": (options.cache, 10**6), "50 projects": (options.cache, 10**6, 50), "": (scratch, 1000)}
        memories = {name: opened.enter_context(store(*size)) for name, size in sizes.items()}
        for when in ("as found", "after a sleep pass"):
            for memory in memories.values() if when != "as found" else ():
                memory.configure({"sleep.backups": 0})
                memory.sleep()
            seed = time.time_ns()  # a kept store has the plans of earlier runs
            times = in_turns({name: saving(memory, seed) for name, memory in memories.items()})
            small = times.pop("")
            for name, taken in times.items():
                print(
                    f"| A save at 1,000,000 records in {name}, over one at 1,000, {when} | {ratio(taken, small):.2f} |"
                )


def distill(options, scratch):
    """It decides on the steps and writes none, so that both checkouts meet the same store."""
    with store(options.cache, 100_000) as memory:
        for text in ("The API uses Redis.", "API uses Redis", "The proxy waits 30 s.", "The proxy waits 60 s."):
            memory.remember(text)

    def run(checkout, unused_days):
        command = [sys.executable, "-c", _DISTILL, str(checkout / "runtime"), str(options.cache / "100000")]
        settings = {"AFTERWORD_SLEEP_DISTILL": "1", "AFTERWORD_SLEEP_UNUSED_DAYS": str(unused_days)}
        return json.loads(subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, check=True).stdout)

    for name, unused_days in (("none of them unused", 90), ("all of them unused", 0)):
        spent, peak, steps = run(ROOT, unused_days)
        figures = f"{spent / bare_start(9):.0f} bare starts, {peak:.0f} MB, {len(steps):,} steps"
        if options.against:
            their_spent, their_peak, their_steps = run(options.against, unused_days)
            assert steps == their_steps
            spent = (spent + run(ROOT, unused_days)[0]) / 2
            figures += f" | {spent / their_spent:.2f} of the other's time, which takes {their_peak:.0f} MB"
        print(f"| First distillation of 100,000 facts, {name} | {figures} |", flush=True)


def fork(options, scratch):
    stage(plugin := scratch / "plugin")
    machine, writer = Machine(scratch / "machine", plugin), Writer()
    line = [HookSession(machine) for _ in range(3)]  # each was forked from the one before
    for session in line:
        session.start()
    line[-1].command("pause")
    said = [writer.sentence(words) for words in (20, 60, 200, 1000)]

    def starting(megabytes):
        session = HookSession(machine, in_process=False)
        with session.transcript.open("w") as file:
            while (share := file.tell() / megabytes / 1e6) < 1:
                ids = {"uuid": str(uuid.uuid4()), "sessionId": session.id, "session_id": line[int(share * 3)].id}
                row = {"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", **ids}
                print(json.dumps(row | {"message": {"content": writer.random.choice(said)}}), file=file)

        def run():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            session.start("fork")
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            with machine.memory() as memory:
                assert sessions.get(memory.workspace.db, session.id).is_paused
            return spent

        return run

    times = in_turns({megabytes: starting(megabytes) for megabytes in (20, 200)}, runs=11)
    print(f"| A fork's start hook on a 200 MB transcript, over one on 20 MB | {ratio(times[200], times[20]):.2f} |")


def rest(options, scratch):
    """A prompt's time is by the clock here, since two processes share the work."""
    os.environ["AFTERWORD_RECALL_MODEL"] = recall_speed.MODEL
    stage(plugin := scratch / "plugin")
    environment = recall_speed.environment_for(scratch, scratch / "cache") | {"AFTERWORD_RECALL_REST_SECONDS": "3"}
    writer, sizes, waits = Writer(1), {"awake": [], "resting": []}, {"awake": [], "resting": []}
    with recall_speed.prepare(scratch / "cache", 500) as memory:
        hook = recall_speed.prompt_hook(plugin, memory.workspace.checkout.root, environment)
        with recall_speed.server(plugin, memory, environment) as (pid, _):
            hook(writer.sentence(10))
            for _ in range(5):
                for state, pause in (("resting", 4.5), ("awake", 0)):
                    time.sleep(pause)
                    sizes[state].append([recall_speed.megabytes(pid, field) for field in ("VmRSS", "RssAnon")])
                    waits[state].append(seconds(lambda: hook(writer.sentence(10))) / bare_start(5))
    for state, measured in sizes.items():
        resident, own = map(statistics.median, zip(*measured, strict=True))
        print(f"| A server whose model is {state} | {resident:.0f} MB resident, {own:.0f} MB of it not shared", end="")
        print(f" | A prompt takes {statistics.median(waits[state]):.1f} bare starts |")


def main():
    measures = {measure.__name__: measure for measure in (save, distill, fork, rest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--cache", type=Path, help="keep the large stores in this folder, for the next run")
    parser.add_argument("--against", type=Path, help="another checkout, whose distillation must give the same steps")
    options = parser.parse_args()
    print(f"{hardware()}, {time.strftime('%Y-%m-%d')}\n")
    with tempfile.TemporaryDirectory() as folder:
        options.cache = options.cache or Path(folder) / "cache"
        for name in options.measures:
            os.environ["AFTERWORD_RECALL_MODEL"] = "none"
            (scratch := Path(folder) / name).mkdir()
            measures[name](options, scratch)


if __name__ == "__main__":
    main()
