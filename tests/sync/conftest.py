from contextlib import closing

import pytest

from rig.fleet import Fleet
from rig.postgres import running


@pytest.fixture(scope="session")
def postgres():
    """A function that returns the location of a fresh database. Mark a test that uses it `slow`."""
    with running() as server:
        yield server


@pytest.fixture
def fleet(machine):
    with closing(Fleet(machine.folder, machine.project)) as found:
        yield found
