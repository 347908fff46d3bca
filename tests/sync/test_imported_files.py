"""What is imported from a file follows that file, for this person at once and for the team once it is committed."""

import os

import pytest

from rig.fleet import current, texts
from rig.machine import commit, git

OLD, NEW = "Invoices are rendered by quill.", "Invoices are rendered by inkwell."
FILES = {"instructions": "CLAUDE.md", "serena": ".serena/memories/a/stack.md", "memory-bank": "memory-bank/tech.md"}


@pytest.fixture
def team(fleet, memory):
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    return memory, bob


@pytest.mark.parametrize("is_team", [False, True])
def test_an_import_that_was_undone_can_be_made_again(fleet, machine, is_team):
    commit(machine.project, {"CLAUDE.md": f"{OLD}\n\nNever push to main.\n"})
    ann, other = fleet.joined("ann", "other", team=is_team)
    for _ in range(2):
        changeset = ann.import_from("instructions").changeset
        fleet.settle()
        for one in (ann, other):
            assert (texts(one), texts(one, "rule", "pending")) == ([OLD], ["Never push to main."])
        ann.undo(changeset)
        fleet.settle()
        assert texts(other) == texts(other, "rule", "pending") == []


@pytest.mark.parametrize("source", FILES)
@pytest.mark.parametrize("as_a_draft_first", [False, True])
def test_the_team_hears_of_an_edit_once_it_is_committed(fleet, machine, team, source, as_a_draft_first):
    def read():
        ann.briefing() if source == "instructions" else ann.import_from(source)
        fleet.settle()

    (ann, bob), name = team, FILES[source]
    commit(machine.project, {name: f"{OLD}\n\nThe cache is Redis.\n"})
    ann.import_from(source)
    fleet.settle()
    (machine.project / name).write_text(NEW)
    if as_a_draft_first:
        read()
        assert (texts(ann), texts(bob)) == ([NEW], [OLD, "The cache is Redis."])
    git(machine.project, "commit", "-qam", "Edit")
    read()
    assert texts(ann) == texts(bob) == [NEW]
    assert ann.import_from(source).changeset is None


def test_a_line_that_was_gone_only_in_a_draft_stays_the_teams(fleet, machine, team):
    ann, bob = team
    commit(machine.project, {"CLAUDE.md": OLD})
    for text in (OLD, NEW, OLD):
        (machine.project / "CLAUDE.md").write_text(text)
        ann.import_from("instructions")
        fleet.settle()
    assert texts(ann) == texts(bob) == [OLD] and "inkwell" not in fleet.on_the_channel()


def test_a_teammate_who_imported_the_file_can_end_its_lines_too(fleet, machine):
    commit(machine.project, {"CLAUDE.md": OLD})
    ann, bob = fleet.joined("ann", "bob", team=True)
    for one in (ann, bob):
        one.import_from("instructions")
        fleet.settle()
    commit(fleet.folder / "bob", {"CLAUDE.md": NEW})
    bob.briefing()
    fleet.settle()
    assert texts(ann) == texts(bob) == [NEW]


def test_an_older_or_private_file_ends_nothing_that_another_machine_read(fleet, machine):
    commit(machine.project, {"CLAUDE.md": OLD})
    laptop, desktop = fleet.joined("laptop", "desktop")
    os.utime(fleet.folder / "desktop/CLAUDE.md", (1e9, 1e9))
    commit(fleet.folder / "laptop", {"CLAUDE.md": f"{OLD}\n\nThe cache is Redis."})
    for one, name in ((laptop, "laptop"), (desktop, "desktop")):
        (fleet.folder / name / "CLAUDE.local.md").write_text(f"This is the {name}.")
        one.import_from("instructions")
        fleet.settle()
    assert texts(laptop) == [OLD, "The cache is Redis.", "This is the desktop.", "This is the laptop."]


def test_a_file_that_a_branch_changed_waits_for_the_merge(machine, memory):
    commit(machine.project, {"CLAUDE.md": OLD, "AGENTS.md": "The cache is Redis."})
    git(machine.project, "checkout", "-qb", "spike")
    commit(machine.project, {"CLAUDE.md": NEW, FILES["serena"]: "Emails use Postmark."})
    assert [sum(memory.import_from(source).left_out.values()) for source in ("instructions", "serena")] == [1, 1]
    assert texts(memory) == ["The cache is Redis."]
    git(machine.project, "branch", "-f", "main")
    memory.import_from("instructions")
    assert texts(memory) == [NEW, "The cache is Redis."]


def test_a_waiting_rule_follows_its_files_words_and_paths(fleet, machine, team):
    ann, _ = team
    for glob, text in [("**", "Never"), ("*.py", "Never"), ("a/*.py", "Never"), ("*.py", "Never"), ("*.py", "Always")]:
        said = f"---\napplyTo: '{glob}'\n---\n{text} use print."
        commit(machine.project, {".github/instructions/a.instructions.md": said})
        ann.import_from("instructions")
        fleet.settle()
        for one in team:
            waiting = [(rule.text, rule.paths) for rule in current(one, "rule", "pending")]
            assert waiting == [(f"{text} use print.", [] if glob == "**" else [glob])]
    assert ann.propose_rule("Never use print.").status == "pending"


def test_a_moved_or_blanked_line_is_still_said(machine, memory):
    commit(machine.project, {"CLAUDE.md": f"{OLD}\n\nKowalski owns the schema.", "AGENTS.md": "It is in Go."})
    memory.import_from("instructions")
    assert machine.afterword("forget", "--purge", "--words", "Kowalski").returncode == 0
    commit(machine.project, {"CLAUDE.md": "Kowalski owns the schema.", "AGENTS.md": OLD})
    memory.import_from("instructions")
    assert texts(memory) == [OLD, "████████ owns the schema."]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_line_in_two_files_ends_when_both_have_lost_it(machine, memory, by_hand):
    commit(machine.project, dict.fromkeys(("AGENTS.md", "CLAUDE.md"), f"{OLD}\n\nNever push to main."))
    memory.import_from("instructions")
    for name, facts, rules in [("AGENTS.md", [NEW, OLD], ["Never push to main."]), ("CLAUDE.md", [NEW], [])]:
        commit(machine.project, {name: NEW})
        memory.import_from("instructions", machine.project / name) if by_hand else memory.briefing()
        assert (texts(memory), texts(memory, "rule", "pending")) == (facts, rules)


def test_an_included_file_is_read_again_as_it_was_imported(machine, memory):
    commit(machine.project, {"CLAUDE.md": "@docs/style.md", "docs/style.md": f"{OLD}\n\nNever push to main."})
    memory.import_from("instructions")
    commit(machine.project, {"docs/style.md": f"{NEW}\n\nNever push to main."})
    memory.briefing()
    assert (texts(memory), [rule.paths for rule in current(memory, "rule", "pending")]) == ([NEW], [[]])
