"""Peak memory of importing large sources, each in a process of its own. The limit is 300 MB.

    python benchmarks/importing.py [--megabytes 1024] [--folder SCRATCH]

As in real files, most of the bytes are tool traffic, which is not kept. The files are deleted afterwards.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import measure

from synthetic import Writer

LIMIT_MB = 300
_KEPT_PER_MB = 30


def transcript(folder, megabytes):
    """One file, which is the worst case. Every thousandth tool result is 8 MB."""
    writer, path = Writer(), folder / "session.jsonl"
    place = {"sessionId": "s", "cwd": str(folder), "timestamp": "2025-03-14T09:30:00Z"}
    with path.open("w") as file:
        number = 0
        while file.tell() < megabytes << 20:
            number += 1
            result = [{"type": "tool_result", "content": "x" * (8 << 20 if number % 1000 == 0 else 25_000)}]
            for type, content in ((("user", "assistant")[number % 2], writer.sentence(150)), ("user", result)):
                row = {"type": type, "uuid": str(number), "message": {"content": content}, **place}
                file.write(json.dumps(row) + "\n")
    return path


def claude_mem(folder, megabytes):
    writer, path = Writer(1), folder / "claude-mem.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE observations (id INTEGER PRIMARY KEY, project, title, narrative, metadata)")
        rows = (
            (folder.name, writer.sentence(8), writer.sentence(150), "x" * ((1 << 20) // _KEPT_PER_MB))
            for _ in range(megabytes * _KEPT_PER_MB)
        )
        db.executemany("INSERT INTO observations VALUES (NULL, ?, ?, ?, ?)", rows)
    return path


def run(folder, home, *arguments):
    """What the command printed, and its peak resident memory in MB."""
    env = {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": str(measure.ROOT / "runtime")}
    env |= {"AFTERWORD_HOME": str(folder / home), "AFTERWORD_RECALL_MODEL": "none"}
    argv = [sys.executable, "-m", "afterword", *map(str, arguments)]
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{arguments} failed"
    return printed, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--folder")
    options, peaks = parser.parse_args(), []

    def report(what, path, records, peak):
        peaks.append(peak)
        print(f"{what:20}{path.stat().st_size / 1e6:8,.0f} MB{records:>10} records{peak:6.0f} MB peak", flush=True)

    def bring(home, source, path):
        printed, peak = run(folder, home, "import", source, path, "--json")
        report(f"import {source}", path, sum(json.loads(printed)["added"].values()), peak)
        path.unlink()

    print(measure.hardware())
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch).resolve()
        bring("home", "transcripts", transcript(folder, options.megabytes))
        bring("home", "claude-mem", claude_mem(folder, options.megabytes))
        _, peak = run(folder, "home", "export", "-o", export := folder / "export.jsonl")
        report("export", export, "all", peak)
        bring("other", "jsonl", export)
    return max(peaks) >= LIMIT_MB


if __name__ == "__main__":
    sys.exit(main())
