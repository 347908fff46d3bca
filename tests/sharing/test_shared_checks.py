"""A rule's check in a shared file."""

import pytest

from afterword.errors import InvalidInput
from afterword.sharing import entries

CHECK = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}


def checks(person):
    person.memory.briefing()
    return [[rule.check for rule in person.memory.rules(status)] for status in ("active", "pending")]


def test_a_check_waits_for_approval_after_every_edit(ann, bob):
    rule = ann.memory.approve(ann.memory.propose_rule("Use pnpm.", check=CHECK).id)
    [shared] = ann.memory.share(rule.id)
    ann.push()
    bob.pull()
    assert (checks(ann), checks(bob)) == ([[CHECK], []], [[], [CHECK]])
    bob.memory.review(approve=["all"])
    bob.write(shared.path.name, shared.path.read_text().replace("^npm", "^np[mx]"))
    assert checks(bob) == [[], [CHECK | {"command": r"^np[mx]\b"}]]


def test_a_files_check_for_a_rule_that_is_already_approved_waits(bob):
    bob.memory.approve(bob.memory.propose_rule("Use pnpm.").id)
    bob.write("pnpm.md", entries.render(entries.Entry("Use pnpm.", "rule", check=tuple(CHECK.items()))))
    assert checks(bob) == [[{}], [CHECK]]
    bob.memory.review(approve=["all"])
    assert checks(bob) == [[CHECK], []]


def test_a_file_with_a_faulty_check_is_refused_with_the_cause():
    with pytest.raises(InvalidInput, match="needs `breaks`"):
        entries.parse("---\ntype: rule\ncheck:\n  command: npm\n---\nUse pnpm.")
