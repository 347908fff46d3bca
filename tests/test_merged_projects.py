"""What stays a project's own after `projects merge`."""

from contextlib import closing

import pytest

from afterword.errors import Refused
from afterword.projects import commands
from afterword.store import audiences, projects
from rig.fleet import Mixed, texts
from rig.machine import make_repository


def merge(source, target):
    pair = [projects.get(target.workspace.db, one.workspace.project) for one in (source, target)]
    return commands.merge(target.workspace, *pair, teams={}, dry_run=False)


@pytest.fixture
def merged_fact(machine, memory):
    make_repository(path := machine.folder / "diary")
    with machine.memory(path) as diary:
        fact = diary.remember("The diary has kestrel.")
        diary.approve(diary.propose_rule("Never mention kestrel.").id)
        merge(diary, memory)
    return fact


def test_a_rule_that_came_by_a_merge_is_left_out_of_agents_md(memory, merged_fact):
    assert memory.share_rules_to("AGENTS.md").rules == []


def test_only_the_person_shares_a_fact_that_came_by_a_merge(memory, merged_fact):
    memory.workspace.asker = "agent"
    with pytest.raises(Refused, match="it is private"):
        memory.share(merged_fact.id)
    memory.workspace.asker = "person"
    memory.share(merged_fact.id)
    assert audiences.is_for_the_team(memory.workspace.db, memory.get(merged_fact.id))


def test_a_bare_undo_takes_back_giving_a_fact_to_the_team(memory, merged_fact):
    memory.share_with_team(merged_fact.id)
    given = memory.log()[0]
    assert (given.kind, memory.undo().undoes) == ("team", given.id)
    assert not audiences.is_for_the_team(memory.workspace.db, memory.get(merged_fact.id))


@pytest.mark.parametrize("later", ["fork", "shop"])
def test_undoing_a_merge_gives_a_fork_its_value_back_after_a_correction_elsewhere(machine, later):
    with closing(Mixed(machine.folder, machine.project)) as mixed:
        mixed.fork("desktop").close()
        with mixed.fork("laptop") as fork:
            commands.split(fork.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
        with mixed.fork("laptop") as fork:
            values = [(fork, "The port is 1000."), (mixed.laptop, "The port is 2000.")]
            for memory, text in values if later == "shop" else reversed(values):
                memory.remember(text, key="port")
            mixed.settle()
            done = merge(fork, mixed.laptop)
        mixed.settle()
        mixed.desktop.remember("The port is 3000.", key="port")
        mixed.settle()
        mixed.laptop.undo(done.changeset)
        mixed.settle()
        for name in ("laptop", "desktop"):
            with mixed.fork(name) as fork, mixed.open(name) as shop:
                assert (name, texts(fork), texts(shop)) == (name, ["The port is 1000."], ["The port is 3000."])


def test_two_machines_agree_on_duplicates_that_a_merge_joins_and_its_undo_parts(machine):
    words = "The office is closed on Fridays."
    with closing(Mixed(machine.folder, machine.project)) as mixed:

        def on_each_machine():
            mixed.settle()
            for name in ("laptop", "desktop"):
                with mixed.open(name) as shop, mixed.diary(name) as diary:
                    yield texts(shop), texts(diary)

        with mixed.diary("laptop") as diary:
            diary.remember(words)
            mixed.laptop.remember(words, key="office")
            assert list(on_each_machine()) == [([words], [words])] * 2
            done = merge(diary, mixed.laptop)
        assert list(on_each_machine()) == [([words], [words])] * 2
        mixed.laptop.undo(done.changeset)
        assert list(on_each_machine()) == [([words], [words])] * 2
