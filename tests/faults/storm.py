"""Many processes save, search, consolidate and compact in one home, and are killed at random moments.

Run it as a program: it prints its figures as JSON, and exits with 1 if anything was lost, torn or refused.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "runtime"))

from afterword import Memory
from afterword.home import Home
from afterword.index import maintenance
from afterword.privacy import backups
from afterword.store import records

FACTS_IN_A_SAVE = 3
MAINTAINERS = 2  # these also consolidate and compact, and are killed less often, so that some passes end


def plan_for(tag):
    return {
        "summary": f"Work {tag}.",
        "facts": [{"text": f"Finding {tag} part{part}.", "key": f"{tag}-{part}"} for part in range(FACTS_IN_A_SAVE)],
        "entities": [{"category": "run", "name": tag, "body": {}}],
        "state": {"latest": {"tag": tag}},
    }


def work(folder, number, maintains, rest):
    """A line in the journal file is this worker's word that a call has returned."""
    chance = random.Random(number)
    journal = os.open(folder / "journal", os.O_WRONLY | os.O_APPEND)

    def note(*words):
        os.write(journal, json.dumps(words).encode() + b"\n")

    try:
        with Memory.open(folder / "project", folder / "home") as memory:
            for turn in itertools.count():
                tag = f"w{number}x{turn}"
                memory.save(plan_for(tag))
                note("save", tag)
                found = memory.recall(tag, types=["fact"], tiers=["warm", "cold"])
                note("search" if any(f" {tag} " in hit.text for hit in found) else "error", f"looking for {tag}")
                if maintains and chance.random() < 0.5:
                    problems = memory.sleep().problems
                    note("error" if problems else "sleep", *problems)
                elif maintains:
                    memory.reindex()
                    note("compaction")
                time.sleep(chance.uniform(0, 2 * rest))
    except Exception:
        note("error", traceback.format_exc())


def storm(folder, workers, kills, pause, rest):
    (folder / "project").mkdir()
    (folder / "journal").touch()
    os.environ |= {"AFTERWORD_SLEEP_DISTILL": "1", "AFTERWORD_SLEEP_WARM_BUDGET": "50"}
    os.environ |= {"AFTERWORD_SLEEP_JOURNAL_BUDGET": "20", "AFTERWORD_SLEEP_UNUSED_DAYS": "0"}
    chance, numbers = random.Random(0), itertools.count()

    def start(place):
        arguments = (folder, next(numbers), place < MAINTAINERS, rest)
        process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
        process.start()
        return process

    running = [start(place) for place in range(workers)]
    try:
        deadline = time.monotonic() + 120
        while not (folder / "journal").stat().st_size and time.monotonic() < deadline:
            time.sleep(0.05)
        for _ in range(kills):
            time.sleep(chance.uniform(0, 2 * pause))
            (victim,) = chance.choices(range(workers), [0.3] * MAINTAINERS + [1] * (workers - MAINTAINERS))
            running[victim].kill()
            running[victim].join()
            running[victim] = start(victim)
    finally:
        for process in running:
            process.kill()
            process.join()


def audit(folder):
    lines = [json.loads(line) for line in (folder / "journal").read_text().splitlines()]
    acknowledged = [line[1] for line in lines if line[0] == "save"]
    with Memory.open(folder / "project", folder / "home") as memory:
        db = memory.workspace.db
        parts = Counter(
            tag
            for record in records.select(
                db, "WHERE seq = doc AND changeset IN (SELECT id FROM changesets WHERE kind = 'save')"
            )
            for tag in set(re.findall(r"w\d+x\d+", record.text))
        )
        whole = FACTS_IN_A_SAVE + 4  # with the entity, the state document, the handoff and the event

        def unfound():
            return sum(
                not any(f" {tag} " in hit.text for hit in memory.recall(tag, types=["fact"])) for tag in acknowledged
            )

        figures = {
            "operations": Counter(line[0] for line in lines if line[0] != "error"),
            "lost": sum(tag not in parts for tag in acknowledged),
            "half applied": sum(count != whole for count in parts.values()),
            "not found": unfound(),
            "errors": [line[1:] for line in lines if line[0] == "error"][:5],
            "damage": backups.damage(db),
        }
        for file in (folder / "home").glob("vectors/**/*"):
            if file.is_file():
                os.truncate(file, file.stat().st_size // 2)
    with Memory.open(folder / "project", folder / "home") as memory:
        figures["not found with the vector files truncated"] = unfound()
        memory.reindex()
        return figures | {"search": maintenance.describe(memory.workspace)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.4, help="mean seconds between kills")
    parser.add_argument("--rest", type=float, default=0, help="mean seconds between a worker's saves")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        maintenance.fetch_model(Home(Path(scratch) / "home"))
        storm(Path(scratch), options.workers, options.kills, options.pause, options.rest)
        figures = audit(Path(scratch))
    print(json.dumps({"workers": options.workers, "kills": options.kills, **figures}, indent=2))
    return int(any(value for name, value in figures.items() if name not in ("operations", "search")))


if __name__ == "__main__":
    sys.exit(main())
