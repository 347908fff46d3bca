"""What a purge does to a check, and to what another machine has made of a preference."""

import io

import pytest

from afterword import erase
from afterword.merge.merging import Merge
from afterword.privacy.tombstones import Tombstone
from afterword.write import preferences
from rig import rules


def held(fleet):
    """All that the stores and the channel hold."""
    for memory in fleet.members:
        memory.export(exported := io.StringIO())
        yield exported.getvalue()
        yield "".join(memory.workspace.db.column("SELECT data FROM decisions"))
    yield fleet.on_the_channel()


@pytest.mark.parametrize(
    ("words", "pattern", "breaks"),
    [
        ("volehost", r"ssh .*\bvolehost\b", "ssh volehost"),
        ("vole", r"ssh .*\b(prod|\bvole)\b", "ssh prod"),
        ("vole.corp", r"ssh (prod|vole\.corp)", "ssh prod"),
        ("vole corp", r"ssh (prod|vole\s+corp)", "ssh prod"),
        ("volehost", r"ssh \w+host", "ssh volehost"),
    ],
)
def test_a_check_that_holds_purged_words_goes_whole_everywhere(fleet, words, pattern, breaks):
    a, _ = fleet.joined("a", "b")
    rule = rules.approve(a, "Keep off production.", {"command": pattern, "breaks": breaks, "fine": "ssh dev"})
    rules.approve(a)
    fleet.settle()
    for preview, said in ((True, "It removes"), (False, "Removed")):
        erased = a.purge_words(words, dry_run=preview)
        assert f"{said} the check of rule {rule.short_id}" in erase.describe(a.workspace, erased, preview=preview)
    fleet.joined("late")
    fleet.settle()
    assert not any("vole" in text for text in held(fleet))
    for memory in fleet.members:
        assert {one.text: one.check for one in memory.rules("active")} == {rule.text: {}, rules.PNPM: rules.NO_NPM}


def make_a_rule(memory):
    with memory.workspace.change("approve").applying() as change:
        rule = preferences.propose_as_rule(change, memory.preferences()[0])
    return memory.approve(rule.id)


@pytest.mark.parametrize("purger_syncs_first", [True, False])
@pytest.mark.parametrize("meanwhile", ["rule", "reworded rule", "reworded first", "said there too"])
def test_a_purged_preference_does_not_come_back_as_its_rule(fleet, meanwhile, purger_syncs_first):
    a, b = fleet.joined("a", "b")
    a.remember_preference("Be terse.", "be terse, vole")
    if meanwhile == "said there too":
        b.remember_preference("Be terse.", "be terse, vole")
    else:
        fleet.settle()
    a.purge(a.preferences()[0].id)
    if meanwhile == "reworded first":
        b.edit(b.preferences()[0].id, text="Say little.")
    rule = make_a_rule(b)
    if meanwhile == "reworded rule":
        b.edit(rule.id, text="Say little.")
    (a if purger_syncs_first else b).sync()
    (b if purger_syncs_first else a).sync()
    fleet.settle()
    assert not any("vole" in text or "terse" in text for text in held(fleet))
    assert a.rules("active") == b.rules("active") == a.preferences() == b.preferences() == []

    a.remember_preference("Be terse.", "be terse after all")
    make_a_rule(a)
    fleet.settle()
    assert len(b.rules("active")) == 1


def test_purging_one_wording_spares_the_next(fleet):
    a, b = fleet.joined("a", "b")
    a.remember_preference("Be terse.", "be terse")
    a.edit((first := a.preferences()[0]).id, text="Say little.")
    make_a_rule(a)
    fleet.settle()
    a.purge(first.id, one_version=True)
    fleet.settle()
    assert len(a.rules("active")) == len(b.rules("active")) == 1


def test_only_a_trusted_store_takes_an_approved_rule_with_its_preference(memory):
    memory.remember_preference("Be terse.", "be terse")
    heirs = Tombstone.of_heirs(memory.preferences()[0])
    make_a_rule(memory)
    for trust, left in ((False, 1), (True, 0)):
        merge = Merge(memory.workspace.change("import"), memory.workspace.settings, trust=trust)
        merge.take_purge(heirs)
        merge.finish()
        assert len(memory.rules("active")) == left
