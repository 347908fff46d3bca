"""Texts that differ in a capital or a dot are different texts, wherever two are compared."""

import pytest

from rig.fleet import Fleet, priorities, texts
from rig.machine import make_repository

PAIRS = [
    ("Clean up with `git branch -D`", "Clean up with `git branch -d`"),
    ("run ls -R", "run ls -r"),
    ("cd .", "cd .."),
]
pytestmark = pytest.mark.parametrize("pair", PAIRS)


def test_a_merge_of_projects_keeps_both(machine, memory, pair):
    with machine.memory(make_repository(machine.folder / "old")) as old:
        old.remember(pair[0])
    memory.remember(pair[1])
    assert machine.afterword("projects", "merge", "old").returncode == 0
    assert texts(memory) == sorted(pair)


def test_a_save_keeps_both(memory, pair):
    for text in pair:
        memory.remember(text)
        memory.propose_rule(text)
    memory.save({"priorities": [{"title": text} for text in pair]})
    assert texts(memory) == texts(memory, "rule", "pending") == sorted(priorities(memory)) == sorted(pair)


def test_a_sync_keeps_both_and_a_purge_takes_only_its_own(machine, pair):
    fleet = Fleet(machine.folder, machine.project)
    laptop, desktop = fleet.joined("laptop", "desktop")
    desktop.remember(pair[1])
    purged = laptop.remember(pair[0])
    fleet.settle()
    assert texts(laptop) == texts(desktop) == sorted(pair)
    laptop.purge(purged.id)
    fleet.settle()
    assert texts(laptop) == texts(desktop) == [pair[1]]
    fleet.close()


def test_a_shared_file_is_not_taken_for_a_purged_fact(machine, memory, pair):
    memory.purge(memory.remember(pair[0]).id)
    (machine.project / ".afterword").mkdir()
    (machine.project / ".afterword/tip.md").write_text(pair[1])
    memory.trust_shared()
    assert texts(memory) == [pair[1]]
