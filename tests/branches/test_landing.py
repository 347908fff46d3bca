"""What holds on a branch, and what becomes of it."""

import shutil

import pytest

from afterword import Memory, NotFound
from afterword.repo.checkout import Checkout
from afterword.workspace import Workspace
from rig.hooks import HookSession
from rig.machine import commit, git

OURS, ARGPARSE = "Options are parsed by our own OptionParser.", "Options are parsed by argparse."


def merge(story, how, name="feature", at=None):
    if how != "fast-forward":
        commit(at or story.root, {"other.txt": f"Main has moved on before {name}.\n"})
    if how == "squash":
        story.git("merge", "-q", "--squash", name, at=at)
        commit(at or story.root, message="Use another parser (#12)")
    elif how == "rebase":
        story.git("cherry-pick", f"HEAD..{name}", at=at)
    else:
        story.git("merge", "-q", "--no-edit", name, at=at)


@pytest.mark.parametrize("worktree", [True, False])
@pytest.mark.parametrize("work", ["committed", "uncommitted", "none"])
def test_an_abandoned_branch_leaves_main_as_it_was(story, memory, worktree, work):
    folder = story.begin(worktree=worktree)
    if work != "none":
        story.edit(folder)
    if work == "committed":
        commit(folder)
    story.save(folder)
    assert story.told(folder) == "the branch's"
    story.git("switch", "-qf", "main")
    commit(story.root, {"other.txt": "Main moves on.\n"})
    assert story.told() == "main's"
    story.delete()
    assert story.told() == "main's"
    assert "feature" not in memory.briefing()
    assert [(one.name, one.status, len(one.facts), len(one.hidden)) for one in memory.branches()] == [
        ("feature", "set aside", 1, 2)
    ]
    assert [hit.text for hit in memory.recall("options parsed", types=["fact"])] == [OURS]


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
    assert "Next: Document the new options" in memory.briefing()
    assert ("feature" not in memory.briefing(), memory.branches()) == (True, [])
    assert [record.text for record in memory.history("parser")] == [OURS, ARGPARSE]
    assert [change.kind for change in memory.log()].count("landing") == 1


def test_a_search_finds_another_branchs_fact_labelled_and_below_what_holds(story, memory):
    story.begin()
    commit(story.root)
    story.save()
    assert [(hit.text, hit.branch) for hit in memory.recall("parsed by argparse", types=["fact"])] == [(ARGPARSE, None)]
    story.git("switch", "-q", "main")
    found = [(hit.text, hit.branch, hit.replaced) for hit in memory.recall("parsed by argparse", types=["fact"])]
    assert found == [(OURS, None, None), (ARGPARSE, "feature", OURS)]
    assert "argparse" not in HookSession(story.machine).prompt("Are the options parsed by argparse?")


def test_kinds_and_scopes_decide_what_is_for_the_branch_alone(story, memory):
    story.begin()
    kinds = ("fact", "decision", "lesson", "preference", "question")
    facts = [{"text": f"Plain {kind}.", "kind": kind} for kind in kinds]
    facts += [{"text": "Wide fact.", "scope": "project"}, {"text": "Own lesson.", "kind": "lesson", "scope": "branch"}]
    story.save(facts=facts)
    memory.remember("Bare remember.")
    story.git("switch", "-q", "main")
    told = [text for text in (*(fact["text"] for fact in facts), "Bare remember.") if text in memory.briefing()]
    assert told == ["Plain lesson.", "Plain preference.", "Plain question.", "Wide fact.", "Bare remember."]


@pytest.mark.parametrize("name", ["develop", "release/2.4"])
def test_a_trunk_from_the_settings_has_no_facts_of_its_own(story, memory, monkeypatch, name):
    monkeypatch.setenv("AFTERWORD_BRANCHES_TRUNKS", "develop,release/*")
    story.begin(name)
    story.save()
    story.git("switch", "-q", "main")
    assert (memory.get("parser").text, memory.branches()) == (ARGPARSE, [])


@pytest.mark.parametrize("how", ["merge", "squash"])
@pytest.mark.parametrize("deleted_before_the_fetch", [True, False])
def test_a_merge_that_only_the_remote_has_lands(story, machine, how, deleted_before_the_fetch):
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


@pytest.mark.parametrize("noticed_between", [True, False])
def test_a_renamed_branch_keeps_its_facts_and_lands(story, noticed_between):
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    story.git("branch", "-m", "better-name")
    if noticed_between:
        assert story.told() == "the branch's"
    story.git("switch", "-q", "main")
    merge(story, "squash", "better-name")
    story.delete("better-name")
    assert story.told() == "the branch's"


@pytest.mark.parametrize("committed", [True, False])
def test_a_stacked_branch_inherits_and_its_parent_does_not(story, memory, committed):
    story.begin()
    if committed:
        story.edit()
        commit(story.root)
    story.save()
    story.begin("on-top")
    assert memory.get("parser").text == ARGPARSE and story.flag.text not in memory.briefing()
    story.save(facts=[{"text": "Options are parsed by click.", "key": "parser"}])
    commit(story.root, {"top.py": "import click\n"})
    story.git("switch", "-q", "feature")
    assert story.told() == "the branch's"
    story.git("switch", "-q", "main")
    story.delete()
    assert story.told() == "main's"
    merge(story, "squash", "on-top")
    briefing = memory.briefing()
    assert [text in briefing for text in ("by click", ARGPARSE, OURS, story.flag.text)] == [True, False, False, False]
    assert memory.branches() == []


def test_what_a_parent_learns_after_the_cut_stays_with_it(story, memory):
    story.begin()
    commit(story.root, {"one.py": "one\n"})
    story.save()
    story.git("branch", "on-top")
    commit(story.root, {"two.py": "two\n"})
    story.save(facts=[{"text": "There is a second module."}])
    story.git("switch", "-q", "on-top")
    assert ARGPARSE in memory.briefing() and "second module" not in memory.briefing()
    story.git("merge", "-q", "feature")
    assert "second module" in memory.briefing()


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


def test_a_name_that_is_used_again_is_another_branch(story):
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    story.git("switch", "-q", "main")
    story.delete()
    story.begin()
    commit(story.root, {"other.py": "other\n"})
    assert story.told() == "main's"
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert story.told() == "main's"


def test_a_branch_that_is_brought_back_has_its_facts_again(story):
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    tip = story.git("rev-parse", "HEAD")
    story.git("switch", "-q", "main")
    story.delete()
    assert story.told() == "main's"
    story.git("switch", "-qc", "feature", tip)
    assert story.told() == "the branch's"


@pytest.mark.parametrize(("then", "told"), [("left", "main's"), ("merged", "the branch's"), ("named", "the branch's")])
def test_a_detached_head_is_a_branch_of_its_own(story, then, told):
    story.git("switch", "-q", "--detach")
    story.save()
    story.edit()
    commit(story.root)
    assert story.told() == "the branch's"
    commit(story.root, {"more.py": "more\n"})
    tip = story.git("rev-parse", "HEAD")
    story.git("switch", "-q", *(["-c", "named"] if then == "named" else ["main"]))
    if then == "merged":
        story.git("merge", "-q", tip)
    assert story.told() == told


def test_a_save_in_the_middle_of_a_rebase_is_the_branchs(story, machine):
    story.begin()
    commit(story.root, {"notes.txt": "Theirs.\n"})
    story.git("switch", "-q", "main")
    commit(story.root, {"notes.txt": "Ours.\n"})
    story.git("switch", "-q", "feature")
    assert machine.run("git", "rebase", "main").returncode
    story.save()
    story.git("rebase", "--abort")
    assert story.told() == "the branch's"


def test_another_clone_does_not_take_a_branch_for_deleted(story, machine, memory):
    git(machine.folder, "clone", "-q", story.root, "clone")
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    assert story.told(machine.folder / "clone") == "main's"
    assert [one.status for one in memory.branches()] == ["unmerged"]


def test_a_folder_without_git_has_one_line_of_work(machine):
    (folder := machine.folder / "plain").mkdir()
    with machine.memory(folder) as memory:
        memory.remember(OURS, key="parser")
        memory.save({"facts": [{"text": ARGPARSE, "key": "parser"}]})
        assert (OURS in memory.briefing(), memory.get("parser").text, memory.branches()) == (False, ARGPARSE, [])


def test_a_project_whose_folder_is_missing_is_told_nothing_about_code_or_branches(story, memory):
    memory.remember("OptionParser is a class.", files=["cli.py"])
    story.begin()
    story.save()
    shutil.rmtree(story.root)
    missing = Memory(Workspace(memory.workspace.db, Checkout("/"), project=memory.workspace.project))
    missing.sleep()
    briefing = missing.briefing()
    assert [text in briefing for text in (OURS, ARGPARSE, "unmerged", "STALE")] == [True, False, False, False]
    assert [one.status for one in missing.branches()] == ["unmerged"]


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


def test_remember_says_when_a_fact_holds_more_widely_than_one_might_think(story, machine):
    assert "the whole project" in machine.afterword("remember", "Lunch is at noon.", "--scope", "branch").stdout
    story.begin()
    assert "on every branch" in machine.afterword("remember", ARGPARSE, "--key", "parser").stdout
    narrow = machine.afterword("remember", "Options are parsed by click.", "--key", "parser", "--scope", "branch")
    assert "holds" not in narrow.stdout


def test_an_undone_landing_stays_undone(story, memory):
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save()
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert story.told() == "the branch's"
    undone = memory.undo()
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


@pytest.mark.parametrize(("decision", "told"), [("keep", "the branch's"), ("drop", "main's")])
def test_the_person_is_told_once_and_keeps_or_drops_what_was_set_aside(story, machine, memory, decision, told):
    story.save(story.begin(worktree=True))
    story.delete()
    notices = [HookSession(machine).start().get("systemMessage", "") for _ in range(2)]
    assert ["set aside 1 fact from feature" in notice for notice in notices] == [True, False]
    assert f"+ {memory.branches()[0].facts[0].short_id}  {ARGPARSE}" in machine.afterword("branches").stdout
    assert machine.afterword("branches", decision, "feature").returncode == 0
    assert (story.told(), memory.branches()) == (told, [])
    with pytest.raises(NotFound, match="No branch called 'feature'"):
        memory.keep_branch("feature")
    memory.undo()
    assert (story.told(), len(memory.branches())) == ("main's", 1)


def test_confirming_on_a_branch_does_not_make_the_fact_stale_on_main(story, memory):
    fact = memory.remember("OptionParser reads the command line.", files=["cli.py"], reach="core")
    story.begin()
    commit(story.root, {"cli.py": "class OptionParser:\n    strict = True\n"})
    assert "STALE" in memory.briefing()
    story.save(confirm=[fact.id])
    assert "STALE" not in memory.briefing()
    story.git("switch", "-q", "main")
    assert "STALE" not in memory.briefing()


def test_the_capture_prompt_says_which_branch_it_is_on(story, session):
    story.begin()
    session.work()
    assert "You are on the branch feature. Facts and decisions" in session.brief(session.stop())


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


@pytest.mark.parametrize("then", ["rebased", "squashed"])
def test_a_stacked_branch_keeps_what_it_took_from_a_parent_that_has_moved_on(story, memory, then):
    story.begin()
    commit(story.root, {"a.py": "one\n"})
    story.save()
    story.begin("on-top")
    commit(story.root, {"b.py": "two\n"})
    story.save(summary="On top.")
    story.git("switch", "-q", "feature")
    commit(story.root, {"c.py": "three\n"})
    story.save(facts=[{"text": "There is a third module."}])
    story.git("switch", "-q", "main")
    if then == "rebased":
        commit(story.root, {"m.py": "main\n"})
        story.git("rebase", "-q", "main", "on-top")
    else:
        merge(story, "squash", "on-top")
    assert [text in memory.briefing() for text in (ARGPARSE, OURS, "third module")] == [True, False, False]


def test_what_main_changed_under_a_branchs_feet_is_asked_about(story, memory):
    queue, cache = memory.remember("Jobs use Celery."), memory.remember("The cache is Redis.")
    story.begin()
    commit(story.root, {"a.txt": "a\n"})
    story.save(facts=[{"text": "Jobs use RQ.", "supersedes": queue.id}], retire=[cache.id, story.flag.id])
    story.git("switch", "-q", "main")
    memory.remember("Jobs use Sidekiq.", supersedes=queue.id)
    memory.remember("The cache is Redis 7.", supersedes=cache.id)
    memory.remember(story.flag.text, files=["notes.txt"])
    merge(story, "merge")
    conflicts, _, facts = memory.briefing().partition("## Facts")
    assert (
        "Stored: Jobs use RQ. Claimed: Jobs use Sidekiq." in conflicts and 'Does "The cache is Redis 7."' in conflicts
    )
    assert "Sidekiq" not in facts and story.flag.text not in facts


def test_an_abandoned_branch_takes_no_fact_of_the_users_and_leaves_no_question(story, memory):
    mine = memory.remember("Diffs are reviewed in a terminal.", scope="user")
    story.begin()
    doubt = {"fact": "parser", "claim": ARGPARSE, "question": "Did we move?"}
    story.save(facts=[{"text": "Reviews happen in a browser.", "supersedes": mine.id}], conflicts=[doubt])
    assert [text in memory.briefing() for text in (mine.text, "Did we move?")] == [False, True]
    story.git("switch", "-q", "main")
    story.delete()
    assert [text in memory.briefing() for text in (mine.text, "Did we move?")] == [True, False]


def test_an_answer_given_on_main_to_a_branchs_question_stays_on_the_branch(story, memory):
    memory.remember("The API listens on 8080.")
    folder = story.begin(worktree=True)
    report = story.save(folder, facts=[{"text": "The API listens on 9090."}])
    (asked,) = [entry.id for entry in report.entries if entry.action == "open"]
    memory.save({"settle": [{"conflict": asked, "answer": "9090"}]})
    with story.machine.memory(folder) as there:
        assert ["8080" in one.briefing() for one in (memory, there)] == [True, False]


def test_correcting_or_purging_a_branchs_fact_leaves_mains(story, memory):
    story.begin()
    story.save()
    corrected = memory.remember("Options are parsed by argparse 2.", key="parser")
    story.git("switch", "-q", "main")
    assert [record.text for record in memory.history("parser")] == [OURS]
    assert len(memory.purge(corrected.id).ids) == 2
    assert story.told() == "main's"


def test_a_purge_takes_the_reason_for_which_a_branch_retired_the_fact(story, memory):
    story.begin()
    story.save(retire=[{"fact": story.flag.id, "reason": "Zorblatt went bankrupt"}])
    memory.purge(story.flag.id)
    assert b"zorblatt" not in story.machine.stored_bytes().lower()


def test_a_branch_is_told_the_trunks_warnings(story, memory):
    story.save(warnings=["Never migrate on Fridays"])
    story.begin()
    assert "- Never migrate on Fridays (from main)" in memory.briefing()
