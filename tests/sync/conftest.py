import pytest

from rig.postgres import running


@pytest.fixture(scope="session")
def postgres():
    """A function that returns the location of a fresh database. Mark a test that uses it `slow`."""
    with running() as server:
        yield server
