"""Branches that are abandoned, renamed, stacked or made again."""

import pytest

from afterword import NotFound
from rig.hooks import HookSession
from rig.machine import commit, git
from rig.story import ARGPARSE, OURS, merge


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


def test_another_clone_does_not_take_a_branch_for_deleted(story, machine, memory):
    git(machine.folder, "clone", "-q", story.root, "clone")
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    assert story.told(machine.folder / "clone") == "main's"
    assert [one.status for one in memory.branches()] == ["unmerged"]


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
