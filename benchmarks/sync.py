"""What a sync costs as the store and a fact's history grow, and what a first one takes.

python benchmarks/sync.py [--records N ...]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from measure import ROOT, bare_start, hardware, seconds

import synthetic
from afterword.store import records
from rig.fleet import Fleet
from rig.machine import make_repository

ROUNDS = 15


def command(memory):
    workspace = memory.workspace
    environment = {"PATH": os.defpath, "AFTERWORD_HOME": str(workspace.home.path), "AFTERWORD_RECALL_MODEL": "none"}
    argv = [sys.executable, "-I", str(ROOT / "hooks" / "run.py"), "cli", "sync"]
    return subprocess.Popen(
        argv, cwd=workspace.checkout.root, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def facts(memory):
    return records.count(memory.workspace.db, memory.workspace.project, "fact")


def peak(process, stop=lambda: False):
    """In MB. The kernel's own figure for a child starts from its parent's size."""
    megabytes = 0.0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        megabytes = max([megabytes, *(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM"))])
        if stop():
            process.kill()
        time.sleep(0.25)
    return megabytes


def first_sync(fleet, count):
    """The receiver is killed halfway, and run again."""
    sender, receiver = fleet.joined("a", "b")
    synthetic.fill(sender, count)
    began = time.monotonic()
    sending = peak(command(sender))
    sent = time.monotonic()
    receiving = peak(command(receiver), lambda: facts(receiver) > count / 2)
    at_the_kill = facts(receiver)
    receiving = max(receiving, peak(command(receiver)))
    assert at_the_kill < facts(receiver) == facts(sender)
    times = f"{sent - began:.0f} s, {sending:.0f} MB | {time.monotonic() - sent:.0f} s, {receiving:.0f} MB"
    print(f"| {count:,} | {times} | {at_the_kill:,} |", flush=True)
    fleet.settle()


def later_syncs(fleet, writer):
    sender, receiver = fleet.members
    idle = seconds(sender.sync)
    sender.save({"facts": [{"text": writer.sentence()} for _ in range(10)]})
    return idle, seconds(sender.sync), seconds(receiver.sync)


def after_confirmations(folder, count, *, team):
    """The bytes that a sync adds to the channel after a fact's first confirmation, and after its last."""
    with closing(Fleet(folder, make_repository(folder / "origin"))) as fleet:
        (memory,) = fleet.joined("a", team=team)
        fact, sizes = memory.remember("The service listens on port 8123.", files=["notes.txt"]), []
        for times in (0, 1, count - 2, 1):
            for _ in range(times):
                memory.save({"confirm": [fact.id]})
            memory.sync()
            sizes.append(sum(file.stat().st_size for file in Path(fleet.location).rglob("*.blob")))
    return sizes[1] - sizes[0], sizes[3] - sizes[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[10_000, 100_000])
    counts = parser.parse_args().records
    os.environ["AFTERWORD_RECALL_MODEL"] = "none"
    print(f"{hardware()}\n\n| Channel | After 1 confirmation | After 200 | Ratio |\n|---|---|---|---|")
    for name in ("Personal", "Team"):
        with tempfile.TemporaryDirectory() as folder:
            first, last = after_confirmations(Path(folder), 200, team=name == "Team")
        print(f"| {name} | {first:,} bytes | {last:,} bytes | {last / first:.2f} |", flush=True)
    print("\n| Records | First send | First receive | Held when killed |\n|---|---|---|---|")
    with ExitStack() as stack:
        fleets, writer = [], synthetic.Writer(seed=7)
        for count in counts:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            fleets.append(stack.enter_context(closing(Fleet(folder, make_repository(folder / "origin")))))
            first_sync(fleets[-1], count)
        rounds = [[later_syncs(fleet, writer) for fleet in fleets] for _ in range(ROUNDS)]  # in turn, under one load
        bare = bare_start()
    print("\n| Records | Nothing new | Sending 10 | Receiving 10 |\n|---|---|---|---|")
    for count, samples in zip(counts, zip(*rounds, strict=True), strict=True):
        medians = (statistics.median(column) / bare for column in zip(*samples, strict=True))
        print(f"| {count:,} | " + " | ".join(f"{median:.2f}" for median in medians) + " |")


if __name__ == "__main__":
    main()
