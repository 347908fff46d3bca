"""What the benchmarks share. Times are reported as multiples of a bare Python start, measured in the same run."""

import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MEASURED = Path(os.environ.get("BENCHMARK_CHECKOUT", ROOT))  # another release's, to compare with
sys.path[:0] = [str(MEASURED / folder) for folder in ("runtime", "tests", "benchmarks")]


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bare_start(runs=41):
    """The median time of `python -I -S -c pass`."""
    command = [sys.executable, "-I", "-S", "-c", "pass"]
    return statistics.median(seconds(lambda: subprocess.run(command, check=True)) for _ in range(runs))


def percentile(samples, share):
    return sorted(samples)[min(len(samples) - 1, int(share * len(samples)))]


def hardware():
    info = Path("/proc/cpuinfo")
    names = (
        [line.split(":")[1].strip() for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return f"{len(names) or '?'} x {names[0] if names else platform.machine()}, Python {platform.python_version()}"


def print_columns(columns):
    """Print a table, from each column's cells by their rows' names."""
    print(f"{hardware()}, {time.strftime('%Y-%m-%d')}\n")
    print("| |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(column[row] for column in columns.values()), "|")
