"""Preferences follow the person to their other machines, and never reach a team."""

from contextlib import closing

import pytest

from afterword.errors import Refused
from rig.fleet import Fleet

TEXT, QUOTE = "Use pnpm.", "for Zorblatt's sake use pnpm"
CHECK = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}


@pytest.fixture
def fleet(machine):
    with closing(Fleet(machine.folder, machine.project)) as found:
        yield found


@pytest.mark.parametrize("is_known_to_both", [True, False])
def test_the_times_that_two_machines_heard_it_add_up(fleet, is_known_to_both):
    both = fleet.joined("laptop", "desktop")
    if is_known_to_both:
        both[0].remember_preference(TEXT, QUOTE)
        fleet.settle()
    for memory in both:
        memory.remember_preference(TEXT, QUOTE)
    fleet.settle()
    for memory in both:
        assert [(one.quote, len(one.said)) for one in memory.preferences()] == [(QUOTE, 2 + is_known_to_both)]
        assert len(memory.rules("pending")) == is_known_to_both


def test_an_approval_on_one_machine_ends_the_preference_on_both(fleet):
    both = fleet.joined("laptop", "desktop")
    for memory in both:
        memory.remember_preference(TEXT, QUOTE, check=CHECK)
    fleet.settle()
    both[0].review(approve=["all"])
    fleet.settle()
    for memory in both:
        assert (memory.preferences(), [rule.check for rule in memory.rules()]) == ([], [CHECK])


def test_a_team_gets_neither_the_preference_nor_the_quote_of_a_shared_rule(fleet):
    ann, bob = fleet.joined("ann", "bob", team=True)
    ann.remember_preference(TEXT, QUOTE, check=CHECK)
    for share in (ann.share, ann.share_with_team):
        with pytest.raises(Refused):
            share(ann.preferences()[0].id)
    rule = ann.approve(ann.rules("pending")[0].id)
    fleet.settle()
    assert "pnpm" not in fleet.on_the_channel()

    (shared,) = ann.share(rule.id)
    fleet.settle()
    assert "Zorblatt" not in fleet.on_the_channel() + shared.path.read_text()
    assert [(one.text, one.quote, one.check) for one in bob.rules("pending")] == [(TEXT, "", CHECK)]
    assert [one.quote for one in ann.rules()] == [QUOTE]


def test_a_teammates_fact_in_the_same_words_does_not_end_it(fleet):
    ann, bob = fleet.joined("ann", "bob", team=True)
    ann.remember_preference(TEXT, QUOTE)
    bob.remember(TEXT)
    fleet.settle()
    assert [one.quote for one in ann.preferences()] == [QUOTE]
