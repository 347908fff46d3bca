"""Small runs of the kills. `scripts/faults` has the full ones."""

import json
import sys
from pathlib import Path


def test_killed_writers_lose_nothing(machine):
    done = machine.run(
        sys.executable, Path(__file__).with_name("storm.py"), "--workers", 8, "--kills", 20, "--pause", 0.2
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["operations"]["save"] > 0


def test_a_killed_migration_landing_sync_or_purge_is_whole_or_finished_later(machine):
    done = machine.run(sys.executable, Path(__file__).with_name("kills.py"), "--kills", 4)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [found["kills"] for found in json.loads(done.stdout).values()] == [4] * 4
