import pytest

from rig.story import Story


@pytest.fixture
def story(machine, memory):
    return Story(machine, memory)
