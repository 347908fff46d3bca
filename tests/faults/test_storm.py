"""A small run of the storm. `scripts/faults` runs the full one."""

import json
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_killed_writers_lose_nothing(machine):
    done = machine.run(
        sys.executable, Path(__file__).with_name("storm.py"), "--workers", 8, "--kills", 20, "--pause", 0.2
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["operations"]["save"] > 0
