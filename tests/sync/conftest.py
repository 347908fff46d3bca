from contextlib import closing

import pytest

from afterword.home import Home
from afterword.sync.transports import connect
from rig.fleet import Fleet
from rig.postgres import running
from rig.transports import git


@pytest.fixture(scope="session")
def postgres():
    """A function that returns the location of a fresh database. Mark a test that uses it `slow`."""
    with running() as server:
        yield server


@pytest.fixture
def fleet(machine):
    with closing(Fleet(machine.folder, machine.project)) as found:
        yield found


@pytest.fixture
def remote(tmp_path):
    git(tmp_path / "remote.git", "init", "--bare")
    return tmp_path / "remote.git"


@pytest.fixture
def join(tmp_path):
    opened = []

    def joined(location, home="one", create=True):
        opened.append(connect(location, Home(tmp_path / home), create=create))
        return opened[-1]

    yield joined
    for transport in opened:
        transport.close()
