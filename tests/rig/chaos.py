"""Seeded runs of 3 to 5 devices: every verb, shared wording, skewed clocks, partitions, and syncs that are cut short.

PYTHONPATH=tests:runtime python -m rig.chaos RUNS [FIRST_SEED]
"""

import io
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from afterword import clock, rendering
from afterword.errors import Refused
from afterword.privacy import tombstones
from afterword.store import database, records
from afterword.store.database import Database
from afterword.sync import entries, transports
from rig import stores
from rig.fleet import Fleet, current, priorities
from rig.machine import make_repository

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # no check here depends on a disk
SKEWS = (0, 0, 3, -200, 3600, -86400, 400 * 86400)
VERBS = {"learn": 4, "set": 5, "correct": 3, "forget": 2, "confirm": 1, "undo": 3, "purge": 1, "propose": 1}
VERBS |= {"rule_on": 2, "prioritize": 2, "hand_off": 1, "answer": 3, "keep": 1, "carry": 1, "sync": 11, "die": 2}


class Killed(BaseException):
    pass


class Run:
    """One run in four is a team's. A device that is not picked to sync is cut off for as long as that lasts."""

    def __init__(self, folder, origin, seed):
        self.chance, self.fleet = random.Random(seed), Fleet(folder, origin)
        self.is_team, self.time, self.skew = seed % 4 == 3, 1.8e9, 0
        self.written, self.purged, self.approved, self.kept, self.wanted = {}, {}, set(), {}, {}
        self.done, self.authors, self.retired = Counter(), {}, set()

    def now(self):
        self.time += 0.001
        return self.time + self.skew

    def play(self, steps=60):
        with ExitStack() as stack:
            stack.enter_context(patch.object(clock, "now", self.now))
            stack.callback(self.fleet.close)
            devices = self.fleet.joined(*(f"d{n}" for n in range(self.chance.randint(3, 5))), team=self.is_team)
            self.skews = {device: self.chance.choice(SKEWS) for device in devices}
            for _ in range(steps):
                (verb,) = self.chance.choices(list(VERBS), list(VERBS.values()))
                with suppress(Refused, IndexError):  # or there was nothing to choose from
                    getattr(self, verb)(self.on(self.chance.choice(devices)))
                    self.done[verb] += 1
            for _ in range(10):
                outcomes = [self.sync(self.on(device)) for device in devices]
                if not any(outcome.sent or outcome.received for outcome in outcomes):
                    break
            else:
                raise AssertionError("The devices keep sending to each other.")
            self.check(devices)
        return self.done

    def on(self, device):
        self.time, self.skew = self.time + 1, self.skews[device]
        self.device = device
        return device

    def wrote(self, record):
        self.written[record.id] = record
        self.authors.setdefault(record.id, self.device)
        return record

    def fact(self, device):
        return self.chance.choice(
            sorted((one for one in current(device) if one.id not in self.kept), key=lambda one: one.text)
        )

    def learn(self, device):
        self.wrote(device.remember(f"Module m{self.chance.randrange(4)} is slow."))

    def set(self, device):
        key = self.chance.choice("ab")
        self.wrote(device.remember(f"Setting {key} is {self.chance.randrange(4)}.", key=key))

    def correct(self, device):
        self.wrote(device.remember(f"Private p{self.chance.randrange(10**9)} holds.", supersedes=self.fact(device).id))

    def forget(self, device):
        device.forget(self.fact(device).id)

    def confirm(self, device):
        device.save({"confirm": [self.fact(device).id]})

    def keep(self, device):
        """Nobody touches these afterwards."""
        fact = device.remember(f"Lasting l{self.chance.randrange(10**9)} stays.")
        self.kept[fact.id] = fact.changeset

    def prioritize(self, device):
        title = f"Task t{self.chance.randrange(10**9)}"
        device.save({"priorities": [{"title": title}]})
        self.wanted[title] = device.log(1)[0].id

    def hand_off(self, device):
        device.save({"summary": f"Reached step {self.chance.randrange(100)}."})

    def answer(self, device):
        conflict = self.chance.choice(sorted(current(device, "conflict"), key=lambda one: one.data["claim"]))
        device.save({"settle": [{"conflict": conflict.id, "answer": conflict.data["claim"]}]})

    def undo(self, device):
        own = [one for one in device.log(6) if one.seq > 0 and one.kind not in ("sync", "import", "correction")]
        target = self.chance.choice([one for one in own if one.id not in self.kept.values()])
        device.undo(target.id)
        if target.kind in ("save", "undo"):
            self.wanted = {}

    def purge(self, device):
        fact = self.fact(device)
        for gone in device.purge(fact.id).versions:
            if self.is_team and self.authors.get(gone.id) is not device:
                self.retired |= {gone.id} if gone.type == "fact" else set()
            else:
                self.purged[gone.id] = gone.text if gone.id == fact.id and gone.text.startswith("Private") else ""

    def propose(self, device):
        self.wrote(device.propose_rule(f"Always do r{self.chance.randrange(3)}."))

    def rule_on(self, device):
        rule = self.chance.choice(sorted(device.rules("pending") + device.rules(), key=lambda one: one.text))
        if rule.status == "active":
            device.forget(rule.id)
        elif self.chance.random() < 0.7:
            self.approved.add((device if self.is_team else None, device.approve(rule.id).id))
        else:
            device.reject(rule.id)

    def carry(self, device):
        """By a file, beside the channel."""
        if not self.is_team:
            device.export(text := io.StringIO())
            (file := self.fleet.folder / "carried.jsonl").write_text(text.getvalue())
            self.on(self.chance.choice(self.fleet.members)).import_from("jsonl", file, trust=True)

    def sync(self, device):
        (outcome,) = device.sync()
        assert not outcome.error, outcome.error
        return outcome

    def die(self, device):
        """From some statement on, nothing more reaches the store, as after a kill."""
        left, execute = [self.chance.randrange(60)], Database.execute

        def dying(db, *arguments):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return execute(db, *arguments)

        with patch.object(Database, "execute", dying), suppress(Killed):
            device.sync()

    def state(self, device):
        self.on(device)
        types = ("fact",) if self.is_team else ("fact", "rule", "conflict", "state", "event")
        found = [one for type in types for status in ("active", "pending") for one in current(device, type, status)]
        return {(one.type, one.id, one.status, one.text) for one in found}

    def check(self, devices):
        first = self.state(devices[0])
        for device in devices:
            db = self.on(device).workspace.db
            assert self.state(device) == first, f"They disagree on {self.state(device) ^ first}"
            keys = [fact.key for fact in current(device) if fact.key]
            assert len(keys) == len(set(keys)), "A key has two values."
            assert self.kept.keys() <= {fact.id for fact in current(device)}, "A fact that nobody touched is gone."
            if not self.is_team:
                held = set(db.column("SELECT id FROM records"))
                assert all(id in held or tombstones.has(db, id) for id in self.written), "A version never arrived."
                assert self.wanted.keys() <= set(priorities(device)), "A priority is lost."
            for rule in device.rules():
                assert (device if self.is_team else None, rule.id) in self.approved, "A rule is active unapproved."
            rows = records.select(db, "")
            assert not self.purged.keys() & {row.id for row in rows}, "A purged version is back."
            assert not self.retired & {fact.id for fact in current(device)}, "A fact that a teammate purged holds."
            for text in filter(None, self.purged.values()):
                assert not any(text in f"{row.text} {row.data}" for row in rows if row.type != "event"), text
        with transports.connect(self.fleet.location, devices[0].workspace.home) as channel:
            for device in channel.heads():
                for blob in channel.read(device, 0):
                    sent = {line["id"] for line in entries.opened(self.fleet.key, device, *blob)["records"]}
                    assert not sent & self.purged.keys(), "A purged version is still on the channel."


def main(runs, first=0, run=Run):
    done, failed, began = Counter(), [], time.monotonic()
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as scratch:
        origin = make_repository(Path(scratch) / "origin")
        templates = rendering.environment(Path(scratch))
        rendering.environment = lambda home: templates  # or each home would compile them again
        database._create_alone = stores.copier(Path(scratch) / "store")
        for seed in range(first, first + runs):
            (folder := Path(scratch) / str(seed)).mkdir()
            try:
                done += run(folder, origin, seed).play()
            except Exception:
                failed.append(seed)
                print(f"Seed {seed}: {traceback.format_exc()}", flush=True)
            shutil.rmtree(folder)
    print(f"{runs} runs, {len(failed)} failed, in {time.monotonic() - began:.0f} s. Done: {dict(done.most_common())}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
