"""A real process is killed at a random moment of a migration, a landing, a sync or a purge, again and again.

Run it as a program: it prints its figures as JSON, and exits with 1 if anything was lost, torn or left behind.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import time
import traceback
from contextlib import closing
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS.parent / "runtime"), str(TESTS)]

from afterword import Memory  # noqa: E402
from afterword.privacy import backups  # noqa: E402
from afterword.setup import doctor  # noqa: E402
from rig.fleet import Fleet, texts  # noqa: E402
from rig.machine import commit, git, make_repository  # noqa: E402

SECRET = "The acquisition target is Zorblatt Industries."


class Scenario:
    """`prepare` fills `live`, which is put back before each kill. `check` sees it as the kill left it."""

    def __init__(self, folder):
        self.live, self.project = folder / "live", make_repository(folder / "project")
        self.live.mkdir()
        self.prepare()
        self.saved = shutil.copytree(self.live, folder / "saved")

    def reset(self):
        shutil.rmtree(self.live)
        shutil.copytree(self.saved, self.live)

    def open(self, name="home"):
        return Memory.open(self.project, self.live / name)


def assert_sound(memory):
    assert backups.damage(memory.workspace.db) + doctor.keyword_fault(memory.workspace.db) == ""


class Migration(Scenario):
    def prepare(self):
        (self.live / "home").mkdir()
        self.before = self.rows(shutil.copy(TESTS / "formats" / "1.db", self.live / "home" / "memory.db"))

    def rows(self, file):
        with closing(sqlite3.connect(file)) as db:
            return db.execute("SELECT seq, id, status, text, origin FROM records").fetchall()

    def job(self):
        self.open().close()

    def check(self):
        with self.open() as memory:
            assert_sound(memory)
        for file in ("memory.db", "backups/format-1.db"):
            assert self.rows(self.live / "home" / file) == self.before


class Landing(Scenario):
    def prepare(self):
        with self.open() as memory:
            memory.save({"facts": [{"text": f"Setting {n} is off.", "key": f"s{n}"} for n in range(20)]})
            git(self.project, "switch", "-qc", "feature")
            commit(self.project, {"new.py": "ON = True\n"})
            memory.save({"facts": [{"text": f"Setting {n} is on.", "key": f"s{n}"} for n in range(20)]})
        git(self.project, "switch", "-q", "main")
        git(self.project, "merge", "-q", "--squash", "feature")
        commit(self.project)

    def job(self):
        with self.open() as memory:
            memory.branches()

    def check(self):
        with self.open() as memory:
            assert len({memory.get(f"s{n}").text.split()[-1] for n in range(20)}) == 1, "It landed in part."
            assert memory.branches() == []
            assert texts(memory) == sorted(f"Setting {n} is on." for n in range(20))
            assert [change.kind for change in memory.log()].count("landing") == 1
            assert_sound(memory)


class Sync(Scenario):
    """One device has another's facts and a purge to take in, and its own facts to send."""

    def prepare(self):
        fleet = Fleet(self.live.parent, self.project, str(self.live / "channel"))
        a, b = fleet.members = [fleet.join(self.open(name)) for name in "ab"]
        a.save({"summary": SECRET, "facts": [{"text": SECRET, "key": "deal"}]})
        fleet.settle()
        b.purge("deal")
        for name, device in (("a", a), ("b", b)):
            device.save({"facts": [{"text": f"Fact {n} of {name}."} for n in range(10)]})
        b.sync()
        fleet.close()

    def reset(self):
        """In place, because a home that is a copy becomes a new device."""
        for file in [file for file in self.live.rglob("*") if file.is_file()]:
            if not (self.saved / file.relative_to(self.live)).exists():
                file.unlink()
        shutil.copytree(self.saved, self.live, dirs_exist_ok=True)

    def job(self):
        with self.open("a") as memory:
            assert not memory.sync()[0].error

    def check(self):
        with self.open("a") as a, self.open("b") as b:
            assert [memory.sync()[0].error for memory in (a, b)] == ["", ""]
            assert texts(a) == texts(b) == sorted(f"Fact {n} of {name}." for n in range(10) for name in "ab")
            assert_sound(a)
        assert_erased(self.live / "a")


class Purge(Scenario):
    def prepare(self):
        with self.open() as memory:
            memory.save({"summary": SECRET, "forward": ["Ship it"], "facts": [{"text": SECRET, "key": "deal"}]})

    def job(self):
        with self.open() as memory:
            memory.purge("deal")

    def check(self):
        with self.open() as memory:
            assert bool(texts(memory)) == (SECRET in memory.get_state("session").text), "It was erased in part."
            memory.purge("deal") if texts(memory) else memory.sleep()
            assert memory.get_state("session").body["forward"] == ["Ship it"]
            assert_sound(memory)
        assert_erased(self.live / "home")


def assert_erased(home):
    assert not any(b"zorblatt" in file.read_bytes().lower() for file in home.rglob("*") if file.is_file())


def run(scenario, kills):
    """A job that ends before its kill does not count."""
    chance, faults, killed, seconds = random.Random(0), [], 0, None
    scenario.job()  # so that a child has nothing left to import
    while killed < kills:
        scenario.reset()
        child, began = multiprocessing.get_context("fork").Process(target=scenario.job), time.monotonic()
        child.start()
        child.join(seconds and chance.uniform(0, seconds))
        child.kill()
        child.join()
        if child.exitcode == 0:
            seconds = 1.2 * (time.monotonic() - began)
            continue
        killed, seconds = killed + 1, (seconds or 1) * 1.02
        try:
            assert child.exitcode < 0, "The job failed."
            scenario.check()
        except Exception:
            faults.append(traceback.format_exc())
    return {"kills": killed, "faults": len(faults), "first": faults[:1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=400, help="of each kind")
    parser.add_argument("kinds", nargs="*")
    options, figures = parser.parse_args(), {}
    os.environ["AFTERWORD_RECALL_MODEL"] = "none"
    for kind in Scenario.__subclasses__():
        if kind.__name__.lower() in options.kinds or not options.kinds:
            with tempfile.TemporaryDirectory() as scratch:
                figures[kind.__name__.lower()] = run(kind(Path(scratch)), options.kills)
    print(json.dumps(figures, indent=2))
    return int(any(found["faults"] for found in figures.values()))


if __name__ == "__main__":
    sys.exit(main())
