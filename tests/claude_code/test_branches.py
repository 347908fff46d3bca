"""An abandoned branch and a squashed one, in the real Claude Code."""

import pytest

from rig.claude import save, take_offer
from rig.machine import commit, git

OURS, ARGPARSE = "Options are parsed by our own OptionParser.", "Options are parsed by argparse."
FLAG, WARNING = "The --legacy flag keeps the old output.", "Run the migration before deploying"


@pytest.mark.parametrize("is_squashed", [True, False])
def test_main_is_told_what_became_of_a_branch(claude, machine, memory, is_squashed):
    project = machine.project
    memory.remember(OURS, key="parser")
    plan = {"facts": [{"text": ARGPARSE, "key": "parser"}], "retire": [memory.remember(FLAG).short_id]}
    git(project, "switch", "-qc", "try-a-library")
    (project / "cli.py").write_text("import argparse\n")
    with claude.terminal() as terminal:
        script = claude.reads(20), "Done.", take_offer, save(summary="Swapped it.", after_merge=[WARNING], **plan), "."
        requests = claude.turn(terminal, "switch the parser to argparse now", *script)
    assert "You are on the branch try-a-library" in requests[3].fresh_text
    commit(project)
    git(project, "switch", "-q", "main")
    if is_squashed:
        git(project, "merge", "--squash", "try-a-library")
        commit(project, message="Use another parser")
    git(project, "branch", "-D", "try-a-library")

    with claude.terminal() as terminal:
        (first,) = claude.turn(terminal, "how are options parsed?", "Like this.")
        assert ("set aside 1 fact" in terminal.screen) != is_squashed
    notes = "".join(part.partition("</afterword-notes>")[0] for part in first.text.split("<afterword-notes>")[1:])
    assert [text in notes for text in (ARGPARSE, WARNING, OURS, FLAG)] == [is_squashed] * 2 + [not is_squashed] * 2
    assert "unmerged" not in notes and "try-a-library" not in notes
