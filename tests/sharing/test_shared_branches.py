import pytest

from afterword import Memory
from rig.machine import commit, git

PORT, MOVED, MAKE, SPHINX = (
    "The API listens on 4000.",
    "The API listens on 5000.",
    "Builds use make.",
    "Docs use Sphinx.",
)
ON_MAIN, ON_BRANCH = [MAKE, PORT], [SPHINX, MOVED]


@pytest.fixture
def bob(bob):
    bob.write("port.md", PORT)
    bob.write("build.md", MAKE)
    bob.push()
    return bob


def change(root):
    (root / ".afterword/build.md").unlink()
    commit(root, {".afterword/port.md": MOVED + "\n", ".afterword/docs.md": SPHINX + "\n"})


@pytest.mark.parametrize("merge", ["--no-ff", "--squash"])
def test_a_branchs_files_hold_there_until_it_is_merged(bob, merge):
    bob.git("switch", "-qc", "feature")
    change(bob.root)
    for _ in range(2):
        assert bob.facts() == ON_BRANCH
        bob.git("switch", "-q", "main")
        assert bob.facts() == ON_MAIN
        bob.git("switch", "-q", "feature")
    assert len(bob.memory.log()) == 2
    bob.git("switch", "-q", "main")
    bob.git("merge", merge, "--no-commit", "feature")
    bob.commit()
    assert bob.facts() == ON_BRANCH
    bob.git("branch", "-D", "feature")
    bob.write("port.md", PORT)
    assert bob.facts() == [SPHINX, PORT]


def test_worktrees_do_not_disturb_each_other(bob, tmp_path):
    bob.git("worktree", "add", "-q", "-b", "feature", other := tmp_path / "feature")
    change(other)
    bob.write("new.md", "Zones are in UTC.")
    for _ in range(2):
        assert bob.facts() == [*ON_MAIN, "Zones are in UTC."]
        assert bob.facts(other) == [*ON_BRANCH, "Zones are in UTC."]
    assert sorted(one.kind for one in bob.memory.log()) == ["draft", "share", "share"]


@pytest.mark.parametrize("older", [("-c", "old", "HEAD~1"), ("-c", "develop", "HEAD~2"), ("--detach", "HEAD~2")])
def test_an_older_checkout_takes_nothing_back(bob, older):
    change(bob.root)
    assert bob.facts() == ON_BRANCH
    for where in (older, ["main"]):
        bob.git("switch", "-q", *where)
        assert bob.facts() == ON_BRANCH
    assert len(bob.memory.log()) == 1


def test_a_branch_that_takes_its_changes_back_is_told_the_trunks(bob):
    bob.git("switch", "-qc", "feature")
    change(bob.root)
    bob.facts()
    bob.git("revert", "--no-edit", "HEAD")
    assert bob.facts() == ON_MAIN


def test_a_stacked_branch_can_delete_its_parents_file(bob):
    bob.git("switch", "-qc", "feature")
    change(bob.root)
    bob.facts()
    bob.git("switch", "-qc", "stacked")
    assert bob.facts() == ON_BRANCH
    bob.git("rm", "-q", ".afterword/docs.md")
    assert bob.facts() == [MOVED]
    bob.git("switch", "-qf", "feature")
    assert bob.facts() == ON_BRANCH


def test_what_review_edited_or_dropped_does_not_land(bob, ann):
    bob.git("switch", "-qc", "feature")
    change(bob.root)
    bob.push()
    bob.facts()
    ann.pull()
    ann.git("merge", "-q", "origin/feature")
    ann.write("port.md", "The API listens on 6000.")
    ann.git("rm", "-q", ".afterword/docs.md")
    ann.push()
    bob.git("switch", "-q", "main")
    bob.pull()
    assert bob.facts() == ["The API listens on 6000."]


def test_the_sharer_keeps_a_fact_whose_file_left_for_a_pull_request(bob):
    fact = bob.memory.remember(SPHINX)
    bob.memory.share(fact.id)
    everything = bob.facts()
    bob.git("switch", "-qc", "proposal")
    bob.commit()
    for step in (("switch", "main"), ("switch", "proposal"), ("switch", "main"), ("merge", "proposal")):
        bob.git(*step)
        assert bob.facts() == everything == [MAKE, SPHINX, PORT]
    assert bob.memory.get(fact.id) == fact


def test_a_branch_changes_no_rule(bob):
    bob.write("rule.md", "---\ntype: rule\n---\nNever push on a Friday.")
    bob.commit()
    bob.rules()
    bob.memory.approve(bob.memory.rules("pending")[0].id)
    bob.git("switch", "-qc", "feature")
    bob.write("rule.md", "---\ntype: rule\n---\nAlways push.")
    assert bob.rules() == [["Never push on a Friday."], []]
    bob.git("rm", "-qf", ".afterword/rule.md")
    assert bob.rules() == [["Never push on a Friday."], []]


def test_a_sparse_checkout_deletes_nothing_and_a_reset_is_followed(bob):
    change(bob.root)
    bob.facts()
    bob.git("sparse-checkout", "set", "src")
    assert not (bob.root / ".afterword").exists() and bob.facts() == ON_BRANCH
    bob.git("reset", "-q", "--hard", "HEAD~1")
    assert bob.facts() == ON_MAIN


def test_a_second_clone_needs_its_own_trust_and_takes_nothing_back(bob, tmp_path):
    bob.facts()
    change(bob.root)
    bob.facts()
    git(tmp_path, "clone", "-q", "remote.git", "second")
    with Memory.open(tmp_path / "second", bob.home) as second:
        assert second.workspace.project == bob.memory.workspace.project
        assert not second.shared().trusted
        assert second.trust_shared().changesets == []
    assert bob.facts() == ON_BRANCH


def test_a_correction_shared_on_a_branch_outlasts_the_trunks_older_file(ann):
    fact = ann.memory.remember(PORT)
    ann.memory.share(fact.id)
    ann.commit()
    ann.git("switch", "-qc", "proposal")
    ann.memory.share(ann.memory.remember(MOVED, supersedes=fact.id).id)
    ann.commit()
    ann.memory.trust_shared()
    for step in (("switch", "main"), ("merge", "proposal")):
        ann.git(*step)
        assert ann.facts() == [MOVED]


def test_uncommitted_edits_and_crlf_checkouts_leave_main_alone(bob):
    bob.git("config", "core.autocrlf", "true")
    bob.write("port.md", PORT + "\r\n")
    bob.commit()
    bob.git("switch", "-qc", "feature")
    assert bob.facts() == ON_MAIN and bob.memory.branches() == []
    bob.write("port.md", MOVED + "\r\n")
    assert bob.facts() == [MAKE, MOVED]
    bob.git("switch", "-qf", "main")
    assert bob.facts() == ON_MAIN


def test_a_folder_without_git_is_followed(tmp_path):
    (folder := tmp_path / "plain/.afterword").mkdir(parents=True)
    (folder / "port.md").write_text(PORT)
    with Memory.open(folder.parent) as memory:
        memory.trust_shared()
        assert PORT in memory.briefing()
        (folder / "port.md").unlink()
        assert PORT not in memory.briefing()
