"""What holds on a branch, and what holds elsewhere meanwhile."""

import shutil

import pytest

from afterword import Memory
from afterword.repo.checkout import Checkout
from afterword.workspace import Workspace
from rig.hooks import HookSession
from rig.machine import commit
from rig.story import ARGPARSE, OURS, merge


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


def test_remember_says_when_a_fact_holds_more_widely_than_one_might_think(story, machine):
    assert "the whole project" in machine.afterword("remember", "Lunch is at noon.", "--scope", "branch").stdout
    story.begin()
    assert "on every branch" in machine.afterword("remember", ARGPARSE, "--key", "parser").stdout
    narrow = machine.afterword("remember", "Options are parsed by click.", "--key", "parser", "--scope", "branch")
    assert "holds" not in narrow.stdout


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
    port = memory.remember("The API listens on 8080.")
    folder = story.begin(worktree=True)
    doubt = {"fact": port.id, "claim": "The API listens on 9090.", "question": "Which port?"}
    report = story.save(folder, conflicts=[doubt])
    (asked,) = [entry.id for entry in report.entries if entry.action == "open"]
    memory.save({"settle": [{"conflict": asked, "choice": "claim"}]})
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
