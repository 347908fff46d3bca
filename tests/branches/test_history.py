"""Work that is taken back, is not here yet or has moved, and branches that are not what they seem."""

import pytest

from afterword import Memory, NotFound, Refused
from afterword.repo.checkout import Checkout
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository
from rig.story import ARGPARSE, FLAG, OURS, merge

LACKING = "Learned with work that this checkout does not have."


def told(memory):
    """Return the story's facts that hold, once every way of asking has agreed."""
    briefing = memory.briefing()
    found = [text for text in (OURS, FLAG, ARGPARSE) if f" {text}\n" in f"{briefing}\n"]
    parser = [text for text in found if text != FLAG]
    assert [hit.text for hit in memory.relevant("How are options parsed?")] == parser == [memory.get("parser").text]
    for hits in (memory.recall("options parsed legacy flag", types=["fact"]), memory.list_records(types=["fact"])):
        assert {hit.text for hit in hits if not (hit.caution or hit.branch or hit.record.has_ended)} == set(found)
    return found


def change(story, *, saved="after the commit"):
    story.edit()
    if saved == "before the commit":
        story.save()
    commit(story.root)
    if saved == "after the commit":
        story.save()


@pytest.mark.parametrize("saved", ["before the commit", "after the commit"])
@pytest.mark.parametrize("how", ["reset", "revert"])
@pytest.mark.parametrize("where", ["on main", "on its branch", "after a squash"])
def test_the_old_value_holds_while_the_work_is_taken_back(story, memory, where, how, saved):
    if where != "on main":
        story.begin()
    change(story, saved=saved)
    if where == "after a squash":
        story.git("switch", "-q", "main")
        merge(story, "squash")
        story.delete()
    assert told(memory) == [ARGPARSE]
    tip, log = story.git("rev-parse", "HEAD"), memory.log()
    story.git(*(["reset", "--hard", "HEAD~"] if how == "reset" else ["revert", "--no-edit", "HEAD"]))
    assert told(memory) == [OURS, FLAG]
    story.git(*(["reset", "--hard", tip] if how == "reset" else ["revert", "--no-edit", "HEAD"]))
    assert (told(memory), memory.log()) == ([ARGPARSE], log)


def test_edits_that_are_stashed_or_restored_take_their_facts_along(story, memory):
    story.edit()
    story.save()
    for command, holds in (("stash", [OURS, FLAG]), ("stash pop", [ARGPARSE]), ("restore .", [OURS, FLAG])):
        story.git(*command.split())
        assert told(memory) == holds, command


@pytest.mark.parametrize("how", ["amend", "soft reset", "rebase", "later edit", "edit before the commit"])
def test_work_that_is_only_rewritten_is_not_taken_back(story, memory, how):
    if how == "edit before the commit":
        story.edit()
        story.save()
    else:
        change(story)
    if how == "amend":
        story.git("commit", "--amend", "-m", "Other words")
    elif how == "soft reset":
        story.git("reset", "--soft", "HEAD~")
        commit(story.root, message="Again")
    elif how == "rebase":
        story.git("switch", "-qc", "theirs", "HEAD~")
        commit(story.root, {"theirs.txt": "Theirs.\n"})
        story.git("rebase", "-q", "theirs", "main")
    commit(story.root, {"cli.py": "from argparse import ArgumentParser\n"})
    story.git("reflog", "expire", "--expire-unreachable=now", "--all")
    story.git("gc", "-q", "--prune=now")
    assert told(memory) == [ARGPARSE]


def test_a_forced_push_takes_work_from_another_clone(story, machine):
    change(story)
    git(machine.folder, "clone", "-q", story.root, clone := machine.folder / "clone")
    story.git("reset", "--hard", "HEAD~")
    commit(story.root, {"other.txt": "Other work.\n"})
    git(clone, "pull", "-q", "--rebase")
    with machine.memory(clone) as memory:
        assert told(memory) == [OURS, FLAG]


def test_why_says_so_and_saying_it_again_brings_a_fact_back(story, machine, memory):
    change(story)
    fact = memory.get("parser")
    story.git("revert", "--no-edit", "HEAD")
    assert "has been reverted" in machine.afterword("why", "How are options parsed?", "--fact", fact.id).stdout
    memory.remember(ARGPARSE, key="parser")
    memory.forget(story.flag.id)
    assert told(memory) == [ARGPARSE]


def test_a_fact_that_may_have_nothing_to_do_with_the_work_is_only_marked(story, memory):
    commit(story.root, {"a.txt": "a\n"})
    story.save(facts=[{"text": "Staging is in Frankfurt."}, {"text": "Never deploy at night.", "kind": "lesson"}])
    story.git("revert", "--no-edit", "HEAD")
    assert "Frankfurt. The work that it was learned with may not be here." in memory.briefing()
    assert "at night.\n" in memory.briefing() + "\n"


@pytest.mark.parametrize("checkout", [["switch", "-qc", "release/1", "v1"], ["switch", "-q", "--detach", "v1"]])
def test_an_older_checkout_is_told_that_it_lacks_the_work(story, memory, checkout):
    story.git("tag", "v1")
    change(story)
    story.git(*checkout)
    assert f"{ARGPARSE} {LACKING} It replaced: {OURS}" in memory.briefing()
    story.git("cherry-pick", "main")
    assert told(memory) == [ARGPARSE]


@pytest.mark.parametrize("depth", [[], ["--depth=1"]])
def test_a_teammates_fact_is_marked_until_its_work_is_pulled(story, machine, memory, depth):
    git(machine.folder, "clone", "-q", *depth, f"file://{story.root}", clone := machine.folder / "clone")
    commit(story.root, {"other.txt": "Other work.\n"})
    change(story)
    with machine.memory(clone) as there:
        assert LACKING in there.briefing()
        git(clone, "pull", "-q", "--ff-only")
        assert told(there) == [ARGPARSE]


@pytest.mark.parametrize(("ships", "holds", "asks"), [(False, "8.5.0", 0), (None, "8.5.0", 1), (True, "8.4.3", 0)])
def test_what_is_only_true_of_a_lasting_branch_stays_there(story, memory, ships, holds, asks):
    story.git("branch", "stable")
    commit(story.root, {"next.txt": "A feature.\n"})
    memory.remember("The next release is 8.5.0.", key="release")
    story.git("switch", "-q", "stable")
    commit(story.root, {"fix.txt": "A fix.\n"})
    story.save(facts=[{"text": "The next release is 8.4.3.", "key": "release", "ships": ships}])
    story.git("switch", "-q", "main")
    merge(story, "merge", "stable")
    assert memory.briefing().count("Claimed: The next release is 8.4.3.") == asks
    for command, release in (("-c later", holds), ("stable", "8.4.3"), ("-c backport", "8.4.3")):
        story.git("switch", "-q", *command.split())
        assert release in memory.get("release").text, command


def test_a_clone_of_one_branch_is_on_a_branch(story, machine, memory):
    story.git("branch", "kafka")
    git(machine.folder, "clone", "-q", "--single-branch", "-b", "kafka", story.root, clone := machine.folder / "clone")
    story.edit(clone)
    commit(clone)
    story.save(clone)
    assert (story.told(clone), story.told()) == ("the branch's", "main's")
    story.git("pull", "-q", "--ff-only", clone, "kafka")
    assert story.told() == "the branch's"


def test_of_two_machines_branches_with_one_name_only_the_merged_one_lands(story, machine, memory):
    git(machine.folder, "clone", "-q", story.root, clone := machine.folder / "clone")
    git(clone, "switch", "-qc", "fix")
    commit(clone, {"theirs.py": "RETRIES = 9\n"})
    with Memory.open(clone, machine.folder / "second") as second, (file := machine.folder / "all").open("w") as opened:
        second.save({"facts": [{"text": "Requests are retried nine times."}]})
        second.export(opened)
    story.begin("fix")
    change(story)
    memory.import_from("jsonl", file)
    assert "nine times" not in memory.briefing()
    story.git("switch", "-q", "main")
    merge(story, "merge", "fix")
    story.delete("fix")
    assert (story.told(), "nine times" in memory.briefing()) == ("the branch's", False)
    assert [(one.name, one.status) for one in memory.branches()] == [("fix", "unmerged")]


@pytest.mark.parametrize("picked", ["first", "second"])
def test_a_cherry_picked_commit_lands_its_own_facts(story, memory, picked):
    story.begin()
    for name in ("first", "second"):
        commit(story.root, {f"{name}.py": f"{name} = True\n"})
        story.save(facts=[{"text": f"There is a {name} module."}])
    story.git("switch", "-q", "main")
    story.git("cherry-pick", "-x", "feature~" if picked == "first" else "feature")
    assert [name for name in ("first", "second") if f"a {name} module" in memory.briefing()] == [picked]


def test_facts_follow_a_renamed_package_and_tell_of_renamed_files(story, machine, memory):
    commit(story.root, {"apps/web/package.json": "{}\n", "tools/deploy.sh": "echo deploy\n"})
    story.save(story.root / "apps/web", facts=[{"text": "Pages are built by Vite."}])
    memory.remember("Releases go out by tools/deploy.sh, and deploy.sh needs Node.js.")
    story.git("mv", "apps/web", "apps/site")
    story.git("mv", "tools/deploy.sh", "tools/ship.sh")
    commit(story.root)
    assert "(only in apps/site/) Pages are built by Vite." in memory.briefing()
    assert (
        "Node.js. tools/deploy.sh is now tools/ship.sh. deploy.sh is now tools/ship.sh.\n" in memory.briefing() + "\n"
    )


def test_git_is_not_asked_again_until_head_moves(story, machine, memory, monkeypatch):
    change(story)
    story.git("revert", "--no-edit", "HEAD")
    HookSession(machine).start()
    story.git("status")
    monkeypatch.setattr(Checkout, "git", lambda *arguments, **_: pytest.fail(f"Ran git {arguments}"))
    assert [hit.text for hit in memory.relevant("How are options parsed?")] == [OURS]


def test_an_imported_instruction_file_is_followed_on_the_trunk(story, memory):
    def ports():
        return [port for port in (4000, 5000) if f"listens on port {port}" in memory.briefing()]

    commit(story.root, {"CLAUDE.md": "The API listens on port 4000.\n"})
    memory.import_from("instructions")
    story.begin()
    commit(story.root, {"CLAUDE.md": "The API listens on port 5000.\n"})
    story.git("switch", "-q", "main")
    assert ports() == [4000]
    merge(story, "merge")
    assert ports() == [5000]
    story.git("revert", "--no-edit", "-m1", "HEAD")
    assert ports() == [4000]


def test_a_plan_corrects_and_retires_what_holds_again(story, memory):
    change(story)
    story.git("revert", "--no-edit", "HEAD")
    commit(story.root, {"other.txt": "Other work.\n"})
    story.save(retire=["parser"], facts=[{"text": "There is no legacy flag.", "supersedes": story.flag.id}])
    assert [text in memory.briefing() for text in (OURS, ARGPARSE, FLAG, "no legacy")] == [False, False, False, True]


SHORT, LONG = "The timeout is 30 seconds.", "The timeout is 60 seconds."


@pytest.fixture
def timeout(story, memory):
    """Set the timeout in a file that has other lines too, and return what a briefing then says of it."""

    def set_to(value=None, name="x", file="conf.py"):
        if value:
            (story.root / file).write_text(f"NAME = {name!r}\n\n\nRETRIES = 3\nTIMEOUT = {value}\n")
        return [line.partition("] ")[2] for line in memory.briefing().splitlines() if "The timeout" in line]

    set_to(30)
    commit(story.root)
    memory.remember(SHORT, key="timeout")
    return set_to


@pytest.mark.parametrize("branch", [False, True])
@pytest.mark.parametrize("how", ["dropped in a rebase", "amended away", "unstaged and restored", "moved and reverted"])
def test_work_that_goes_without_a_plain_reset_is_taken_back(story, timeout, how, branch):
    if branch:
        story.begin()
    timeout(60)
    commit(story.root)
    story.save(facts=[{"text": LONG, "key": "timeout"}])
    if how == "dropped in a rebase":
        commit(story.root, {"other.txt": "Other work.\n"})
        story.git("rebase", "--onto", "HEAD~2", "HEAD~")
    elif how == "amended away":
        timeout(30, "y")
        story.git("commit", "-a", "--amend", "--no-edit")
    elif how == "unstaged and restored":
        story.git("reset", "HEAD~")
        assert timeout() == [LONG]
        story.git("restore", ".")
    else:
        story.git("mv", "conf.py", "settings.py")
        commit(story.root)
        assert timeout() == [LONG]
        story.git("revert", "--no-edit", "HEAD~")
    assert timeout() == [SHORT]


def test_work_that_is_reset_and_then_reworded_is_only_marked(story, timeout):
    timeout(60)
    commit(story.root)
    story.save(facts=[{"text": LONG, "key": "timeout"}])
    story.git("reset", "--soft", "HEAD~")
    timeout("60.0")
    commit(story.root)
    assert timeout() == [f"{LONG} The work that it was learned with may not be here. Verify it. It replaced: {SHORT}"]


def test_another_edit_to_the_file_does_not_pass_for_discarded_work(story, timeout):
    timeout(60)
    story.save(facts=[{"text": LONG, "key": "timeout"}])
    timeout(30, "y")
    commit(story.root)
    assert timeout() == [SHORT]


@pytest.mark.parametrize("files", [[], ["conf.py"]])
def test_an_older_branch_with_its_own_value_on_the_line_lacks_the_work(story, timeout, files):
    timeout(60)
    commit(story.root)
    story.save(facts=[{"text": LONG, "key": "timeout", "files": files}])
    story.git("switch", "-qc", "old", "HEAD~")
    timeout(45)
    commit(story.root)
    assert f"{LACKING} It replaced: {SHORT}" in timeout()[0]


@pytest.mark.parametrize("branch", [False, True])
def test_a_correction_outlasts_edits_that_it_is_not_about(story, memory, branch):
    memory.remember("Staging is in Dublin.", key="staging")
    if branch:
        story.begin()
    story.edit()
    story.save(facts=[{"text": "Staging is in Frankfurt.", "key": "staging"}])
    story.git("stash")
    assert memory.get("staging").text == "Staging is in Frankfurt."


def test_a_new_fact_that_is_remembered_is_compared_if_it_speaks_of_the_work(story, memory):
    commit(story.root, {"events.py": "import kafka\n"})
    memory.remember("Messages go through Kafka.")
    memory.remember("Staging is in Frankfurt.")
    story.git("reset", "--hard", "HEAD~")
    assert "Kafka. The work that it was learned with may not be here." in memory.briefing()
    assert "Frankfurt.\n" in memory.briefing() + "\n"


@pytest.mark.parametrize("branch", [False, True])
@pytest.mark.parametrize("staged", [False, True])
def test_a_new_file_is_followed_without_its_name(story, machine, memory, staged, branch):
    if branch:
        story.begin()
    (story.root / "acme_takeover.py").write_text("import argparse\n")
    if staged:
        story.git("add", ".")
    story.save()
    assert told(memory) == [ARGPARSE]
    commit(story.root)
    if branch:
        story.git("switch", "-q", "main")
        merge(story, "squash")
    assert told(memory) == [ARGPARSE]
    story.git("revert", "--no-edit", "HEAD")
    assert memory.get("parser").text == OURS
    assert b"acme_takeover" not in machine.stored_bytes()


def test_a_purge_reaches_the_names_of_changed_files(story, machine, memory):
    commit(story.root, {"zanzibar.py": "old\n"})
    story.begin()
    (story.root / "zanzibar.py").write_text("import argparse\n")
    story.save()
    memory.purge_words("zanzibar")
    assert b"zanzibar" not in machine.stored_bytes()
    assert told(memory) == [ARGPARSE]


@pytest.mark.parametrize("name", ["stable", "release/8.4", "8.4.x"])
@pytest.mark.parametrize("mains_came", ["first", "last"])
def test_a_release_line_asks_before_it_replaces_the_trunks_value(story, memory, name, mains_came):
    if mains_came == "first":
        memory.remember("The next release is 8.5.0.", key="release")
    story.begin(name)
    commit(story.root, {"fix.txt": "A fix.\n"})
    story.save(facts=[{"text": "The next release is 8.4.3.", "key": "release"}])
    story.git("switch", "-q", "main")
    memory.remember("The next release is 8.5.0.", key="release")
    merge(story, "merge", name)
    assert "Stored: The next release is 8.5.0. Claimed: The next release is 8.4.3." in memory.briefing()


@pytest.mark.parametrize("has_commits", [False, True])
def test_a_clone_of_one_branch_lands_only_by_that_branchs_own_commits(story, machine, has_commits):
    story.begin("kafka")
    if has_commits:
        story.edit()
        commit(story.root)
    story.git("switch", "-q", "main")
    git(machine.folder, "clone", "-q", "--single-branch", "-b", "kafka", story.root, clone := machine.folder / "clone")
    story.save(clone)
    assert (story.told(clone), story.told()) == ("the branch's", "main's")
    merge(story, "merge", "kafka")
    assert story.told() == ("the branch's" if has_commits else "main's")


def test_a_correction_stays_on_its_branch_like_the_fact_that_it_corrects(story, memory):
    story.begin()
    commit(story.root, {"fix.txt": "A fix.\n"})
    story.save(facts=[{"text": "Options are parsed by getopt.", "key": "parser", "ships": False}])
    memory.remember("Options are parsed by optparse.", key="parser")
    story.save(facts=[{"text": ARGPARSE, "key": "parser"}])
    story.git("switch", "-q", "main")
    merge(story, "merge")
    assert told(memory) == [OURS, FLAG]


@pytest.mark.parametrize(("branch", "scope"), [(False, None), (False, "project"), (True, "project")])
def test_a_decision_against_some_work_outlasts_it(story, memory, branch, scope):
    if branch:
        story.begin()
    story.edit()
    rejected = {"text": "Using argparse was tried and rejected.", "kind": "decision", "files": ["cli.py"]}
    story.save(facts=[rejected | {"scope": scope}])
    story.git("checkout", "-qf", "main")
    if branch:
        story.delete()
    assert rejected["text"] in [hit.text for hit in memory.relevant("Let us try using argparse")]


def test_a_reset_to_the_commit_that_was_last_compared_is_noticed(story, memory):
    change(story, saved="before the commit")
    story.git("switch", "-q", "--detach", "HEAD~")
    assert LACKING in memory.briefing()
    story.git("switch", "-q", "main")
    story.git("reset", "--hard", "HEAD~")
    assert told(memory) == [OURS, FLAG]


def test_a_linked_projects_merge_is_noticed_by_its_reader(story, machine, memory):
    story.begin()
    change(story)
    story.git("switch", "-q", "main")
    merge(story, "merge")
    make_repository(web := machine.folder / "web")
    machine.afterword("projects", "link", story.root.name, "--yes", cwd=web)
    with machine.memory(web) as there:
        assert [hit.text for hit in there.recall("options parsed", types=["fact"])] == [ARGPARSE]


def test_a_squash_whose_commits_are_pruned_is_proven_by_the_code_for_facts_that_carry_no_work(story, memory):
    story.begin()
    story.edit()
    commit(story.root)
    story.save(facts=[{"text": ARGPARSE, "key": "parser", "files": ["cli.py"]}, {"text": "The vendor asked for it."}])
    memory.workspace.db.execute("UPDATE records SET work = NULL")  # as version 0.2 saved them
    story.git("switch", "-q", "main")
    merge(story, "squash")
    story.delete()
    story.git("reflog", "expire", "--expire=now", "--all")
    story.git("gc", "-q", "--prune=now")
    assert [text in memory.briefing() for text in (OURS, ARGPARSE, "The vendor")] == [False, True, True]


def test_forgetting_what_holds_again_leaves_the_later_fact(story, machine, memory):
    change(story)
    story.git("revert", "--no-edit", "HEAD")
    assert "holds again here" in machine.afterword("show", "parser").stdout
    gone = memory.forget_all(["parser", story.flag.id])
    assert {(record.status, record.changeset) for record in gone} == {("archived", memory.log()[0].id)}
    assert not any(text in memory.briefing() for text in (OURS, ARGPARSE, FLAG))
    with pytest.raises(NotFound, match=r"No fact with the key 'parser' holds here. Name one by its id: \w{8}\."):
        memory.get("parser")
    story.git("revert", "--no-edit", "HEAD")
    assert told(memory) == [ARGPARSE]


def test_a_retired_fact_that_holds_again_is_not_already_archived(story, machine):
    change(story)
    story.git("revert", "--no-edit", "HEAD")
    assert machine.afterword("forget", story.flag.id).stdout.startswith(f"Archived {story.flag.short_id}")


def test_what_holds_again_can_be_edited(story, memory):
    change(story)
    story.git("revert", "--no-edit", "HEAD")
    story.git("switch", "-qc", "elsewhere")
    with pytest.raises(Refused, match="no longer current"):  # that would change it for every branch
        memory.edit("parser", text="Options are parsed by hand.")
    story.git("switch", "-q", "main")
    memory.workspace.db.execute("UPDATE records SET audience = '' WHERE text = ?", [OURS])
    assert memory.edit("parser", text="Options are parsed by hand.").audience == ""
    memory.edit(story.flag.id, reach="core")
    briefing = memory.briefing()
    assert [briefing.count(text) for text in (OURS, ARGPARSE, "by hand.\n", FLAG)] == [0, 0, 1, 1]
    assert memory.get("parser").is_current


def test_keeping_a_branch_lands_nothing_that_is_only_true_of_it(story, memory):
    memory.remember("The next release is 8.5.0.", key="release")
    story.begin("stable")
    commit(story.root, {"fix.txt": "A fix.\n"})
    story.save(facts=[{"text": "The next release is 8.4.3.", "key": "release", "ships": False}])
    story.git("switch", "-q", "main")
    assert [branch.status for branch in memory.branches()] == ["never lands"]
    with pytest.raises(Refused, match="only true of that branch"):
        memory.keep_branch("stable")
    story.git("switch", "-q", "stable")
    story.save(facts=[{"text": "The fix is in.", "ships": True}], next=["Tag the release"])
    story.git("switch", "-q", "main")
    memory.keep_branch("stable")
    assert [text in memory.briefing() for text in ("8.5.0", "8.4.3", "The fix is in.")] == [True, False, True]
    story.git("switch", "-q", "stable")
    assert "Next: Tag the release" in memory.briefing()
