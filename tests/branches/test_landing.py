"""What proves a merge, who notices it, and what a landing does."""

import sqlite3
from contextlib import closing

import pytest

from afterword import Memory
from rig.hooks import HookSession
from rig.machine import commit, git
from rig.story import ARGPARSE, OURS, merge


@pytest.mark.parametrize("deleted", [True, False])
@pytest.mark.parametrize("worktree", [True, False])
@pytest.mark.parametrize("saved", ["before the commit", "after the commit"])
@pytest.mark.parametrize("how", ["fast-forward", "merge", "squash", "rebase"])
def test_a_merge_of_any_kind_lands_the_branch(story, memory, how, saved, worktree, deleted):
    folder = story.begin(worktree=worktree)
    story.edit(folder)
    if saved == "before the commit":
        story.save(folder)
    commit(folder)
    if saved == "after the commit":
        story.save(folder)
    commit(folder, {"docs.md": "Options.\n"})
    story.git("switch", "-q", "main")
    merge(story, how)
    commit(story.root, {"cli.py": "import argparse as parsing\n"}, "Edit the very same lines")
    if deleted:
        story.delete()
    assert story.told() == "the branch's"
    assert "Document the new options" not in memory.briefing()
    assert ("feature" not in memory.briefing(), memory.branches()) == (True, [])
    assert [record.text for record in memory.history("parser")] == [OURS, ARGPARSE]
    assert [change.kind for change in memory.log()].count("landing") == 1


@pytest.mark.parametrize("how", ["merge", "squash"])
@pytest.mark.parametrize("deleted_before_the_fetch", [True, False])
def test_a_merge_that_only_the_remote_has_lands(story, machine, memory, how, deleted_before_the_fetch):
    git(machine.folder, "clone", "-q", story.root, "remote")
    story.git("remote", "add", "origin", remote := machine.folder / "remote")
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    story.git("push", "-q", "origin", "feature")
    story.git("switch", "-q", "main")
    merge(story, how, at=remote)
    if deleted_before_the_fetch:
        story.git("push", "-q", "origin", ":feature")
        story.delete()
    assert story.told() == "main's"
    story.git("fetch", "-q", "origin")
    assert f"{ARGPARSE} Learned with work that this checkout does not have." in memory.briefing()
    story.git("merge", "-q", "origin/main")
    assert story.told() == "the branch's"


def test_two_machines_give_a_landing_the_same_id(story, machine, memory):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    with (file := machine.folder / "export.jsonl").open("w") as opened:
        memory.export(opened)
    with Memory.open(story.root, machine.folder / "second") as second:
        second.import_from("jsonl", file)
        story.git("switch", "-q", "main")
        assert OURS in second.briefing() and ARGPARSE not in second.briefing()
        merge(story, "merge")
        assert ARGPARSE in memory.briefing() and ARGPARSE in second.briefing()
        assert memory.log()[0].id == second.log()[0].id


def test_a_spike_that_only_follows_main_proves_nothing(story):
    story.begin()
    story.save()
    story.git("switch", "-q", "main")
    commit(story.root, {"other.txt": "Main moves on.\n"})
    story.git("switch", "-q", "feature")
    story.git("merge", "-q", "main")
    story.git("switch", "-q", "main")
    assert story.told() == "main's"


def test_a_spike_lands_when_its_edits_are_committed_on_main(story):
    story.begin()
    story.edit()
    story.save()
    story.git("switch", "-q", "main")
    assert story.told() == "main's"
    commit(story.root)
    assert story.told() == "the branch's"


def test_a_fingerprint_proves_only_code_that_main_did_not_have(story, memory):
    story.begin()
    (story.root / "limits.py").write_text("MAX_RETRIES = 9\nEXPERIMENT = True\n")
    facts = [
        {"text": "MAX_RETRIES is 9.", "files": ["limits.py"]},
        {"text": "OptionParser is to be deleted.", "files": ["cli.py"]},
    ]
    story.save(facts=facts)
    story.git("switch", "-q", "main")
    commit(story.root, {"limits.py": "MAX_RETRIES = 9\n"})
    assert "MAX_RETRIES is 9." in memory.briefing() and "to be deleted" not in memory.briefing()


def test_half_a_branch_is_no_merge(story):
    story.begin()
    commit(story.root, {"fix.txt": "An unrelated fix.\n"})
    story.edit()
    commit(story.root)
    story.save()
    story.git("switch", "-q", "main")
    story.git("cherry-pick", "feature~1")
    story.delete()
    assert story.told() == "main's"


def test_what_is_saved_on_a_merged_branch_waits_for_its_next_merge(story, memory):
    story.begin()
    commit(story.root, {"one.py": "one\n"})
    story.git("switch", "-q", "main")
    merge(story, "squash")
    story.git("switch", "-q", "feature")
    story.save()
    story.git("switch", "-q", "main")
    assert story.told() == "main's"
    story.git("switch", "-q", "feature")
    story.edit()
    commit(story.root)
    story.git("switch", "-q", "main")
    merge(story, "squash", "feature")
    assert story.told() == "the branch's"


@pytest.mark.parametrize("by", ["a session's start", "a sleep pass"])
def test_no_command_is_needed(story, memory, machine, by):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    story.git("switch", "-q", "main")
    merge(story, "squash")
    HookSession(machine).start() if by == "a session's start" else memory.sleep()
    assert memory.get("parser").text == ARGPARSE


def test_a_listing_notices_a_merge(story, memory):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    story.git("switch", "-q", "main")
    merge(story, "squash")
    listed = {hit.text: hit.record.branch for hit in memory.list_records()}
    assert OURS not in listed and not listed[ARGPARSE]


def test_an_undone_landing_stays_undone(story, memory):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert story.told() == "the branch's"
    undone = memory.undo(memory.log()[0].id)
    commit(story.root)
    assert story.told() == "main's"
    memory.undo(undone.id)
    assert story.told() == "the branch's"


def test_a_value_that_both_sides_changed_is_asked_about(story, memory):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    story.git("switch", "-q", "main")
    memory.remember("Options are parsed by docopt.", key="parser")
    merge(story, "merge")
    assert f"Stored: {ARGPARSE} Claimed: Options are parsed by docopt." in memory.briefing()


@pytest.mark.parametrize("how", ["left uncommitted", "stashed", "reset", "reverted"])
def test_work_that_was_left_out_of_the_merge_does_not_land(story, how):
    story.begin()
    commit(story.root, {"typo.txt": "A fix.\n"})
    story.edit()
    if how in ("reset", "reverted"):
        commit(story.root)
    story.save()
    undoing = {"reset": ["reset", "--hard", "main"], "reverted": ["revert", "--no-edit", "HEAD"]}
    story.git(*undoing.get(how, ["stash"]))
    if how != "left uncommitted":
        commit(story.root, {"other.py": "other\n"})
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert story.told() == "main's"
    story.delete()
    assert story.told() == "main's"


@pytest.mark.parametrize("rewrite", [["commit", "-a", "--amend", "-m", "Other words"], ["commit", "-am", "More"]])
def test_work_that_was_reworked_before_the_merge_lands_beside_a_stray_file(story, rewrite):
    story.begin()
    story.edit()
    commit(story.root)
    (story.root / "scratch.txt").write_text("Never committed.\n")
    story.save()
    (story.root / "cli.py").write_text("from argparse import ArgumentParser\n")
    story.git(*rewrite)
    story.git("switch", "-q", "main")
    story.git("merge", "-q", "feature")
    assert story.told() == "the branch's"


def test_an_edit_that_the_session_did_not_make_proves_no_spike(story, session):
    (story.root / "notes.txt").write_text("Edited beforehand.\n")
    story.begin()
    (story.root / "spike.py").write_text("import argparse\n")
    session.tool("Edit", file_path=str(story.root / "spike.py"))
    session.capture(**story.plan)
    (story.root / "spike.py").unlink()
    story.git("switch", "-q", "main")
    commit(story.root)
    assert story.told() == "main's"


def test_a_deploy_remotes_main_is_no_trunk(story, machine):
    git(machine.folder, "clone", "-q", "--bare", story.root, "deploy.git")
    story.git("remote", "add", "heroku", machine.folder / "deploy.git")
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    story.git("push", "-q", "heroku", "feature:main")
    story.git("switch", "-q", "main")
    assert story.told() == "main's"


def test_a_squash_is_found_after_main_renamed_the_file(story):
    commit(story.root, {"long.py": "".join(f"line_{n} = {n}\n" for n in range(30))})
    story.begin()
    commit(story.root, {"long.py": (story.root / "long.py").read_text().replace("line_7 = 7", "parser = 'argparse'")})
    story.save()
    story.git("switch", "-q", "main")
    story.git("mv", "long.py", "moved.py")
    merge(story, "squash")
    assert story.told() == "the branch's"


@pytest.mark.parametrize("how", ["fast-forward", "squash"])
@pytest.mark.parametrize("by", ["a prompt", "a search", "a file"])
def test_a_merge_in_the_middle_of_a_session_is_noticed_before_the_next_recall(story, memory, session, how, by):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save(facts=[{"text": ARGPARSE, "key": "parser", "kind": "decision", "files": ["cli.py"]}])
    story.git("switch", "-q", "main")
    session.start()
    session.prompt("Merge the feature branch.")
    merge(story, how)
    if by == "a search":
        assert [(hit.text, hit.branch) for hit in memory.recall("options parsed")] == [(ARGPARSE, None)]
    else:
        told = (
            session.prompt("How are options parsed?") if by == "a prompt" else session.tool("Read", file_path="cli.py")
        )
        assert ARGPARSE in told and "unmerged" not in told


def test_a_search_does_not_wait_out_another_processs_write(story, memory, machine):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save(facts=[{"text": ARGPARSE, "key": "parser", "kind": "decision", "files": ["cli.py"]}])
    story.git("switch", "-q", "main")
    merge(story, "merge")
    waits = []
    memory.workspace.db._connection.set_trace_callback(waits.append)
    with closing(sqlite3.connect(machine.home / "memory.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        memory.recall("options parsed")
    assert "PRAGMA busy_timeout = 100" in waits
    assert [(hit.text, hit.branch) for hit in memory.recall("options parsed")] == [(ARGPARSE, None)]


def test_a_landing_that_another_machine_undid_is_not_made_again(story, machine, memory):
    def pass_on():
        with (file := machine.folder / "export.jsonl").open("w") as opened:
            memory.export(opened)
        second.import_from("jsonl", file)

    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save(facts=[{"text": ARGPARSE, "key": "parser"}])
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert ARGPARSE in memory.briefing()
    with Memory.open(story.root, machine.folder / "second") as second:
        pass_on()
        memory.undo(memory.log()[0].id)
        pass_on()
        assert OURS in second.briefing() and ARGPARSE not in second.briefing()
