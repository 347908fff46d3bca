"""`afterword off` in a folder that holds symbolic links to projects."""

import pytest

from afterword import switch
from rig.machine import make_repository


@pytest.fixture
def clients(machine):
    (folder := machine.folder / "clients").mkdir()
    return folder


@pytest.mark.parametrize("target", ["disk/acme", "disk"])
def test_a_linked_repository_is_off_by_either_path_until_it_is_turned_on(machine, memory, clients, target):
    home = memory.workspace.home
    (machine.folder / "disk").mkdir()
    make_repository(real := machine.folder / "disk/acme")
    (clients / "link").symlink_to(machine.folder / target)
    switch.turn(home, clients, off=True)
    assert switch.Switch(home, real).off_by() == switch.Switch(home, clients / "link").off_by() == str(clients)
    switch.turn(home, real, off=False)
    assert not switch.Switch(home, real).off_by()


def test_a_link_made_later_is_off_when_reached_through_the_folder(machine, memory, clients):
    switch.turn(memory.workspace.home, clients, off=True)
    make_repository(real := machine.folder / "disk")
    (clients / "acme").symlink_to(real)
    assert switch.Switch(memory.workspace.home, clients / "acme").off_by()


def test_a_link_that_leads_back_up_turns_off_nothing_more(machine, memory, clients):
    (clients / "up").symlink_to(machine.folder)
    switch.turn(memory.workspace.home, clients, off=True)
    assert not switch.Switch(memory.workspace.home, machine.project).off_by()
