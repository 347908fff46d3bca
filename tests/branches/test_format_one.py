"""What format 1 saved on branches, where every fact held for the whole project."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from afterword.home import Home
from afterword.refresh import refresh
from afterword.repo.checkout import Checkout
from afterword.store.database import Database
from afterword.workspace import Workspace
from rig.machine import ROOT, commit
from rig.story import ARGPARSE

EXTRA = "The help text is generated."


@pytest.fixture
def save_as_format_one(story, memory):
    """It closed and archived main's facts, knew no branches, and did not mark its saves as scoped."""
    db = memory.workspace.db

    def save(folder):
        facts = [story.plan["facts"][0] | {"scope": "project"}, {"text": EXTRA, "scope": "project"}]
        story.save(folder, **story.plan | {"facts": facts, "retire": [{"fact": story.flag.id, "scope": "project"}]})
        db.execute("DELETE FROM branches")

    def migrate():
        db.execute("INSERT INTO format_one_saves SELECT project, id FROM changesets WHERE kind = 'save'")
        for table in ("changesets", "records"):
            db.execute(f"UPDATE {table} SET origin = json_remove(origin, '$.scoped')")

    return save, migrate


@pytest.mark.parametrize("deleted", [True, False])
@pytest.mark.parametrize("committed", [True, False])
def test_mains_facts_hold_again_if_the_branch_never_landed(story, memory, save_as_format_one, committed, deleted):
    save, migrate = save_as_format_one
    story.edit(folder := story.begin(worktree=True))
    if committed:
        commit(folder)
    save(folder)
    if deleted:
        story.delete()
    migrate()
    briefing = memory.briefing()
    found = memory.recall("argparse", types=["fact"], tiers=["warm", "archive"], limit=1)
    assert [(hit.text, hit.record.branch, hit.record.has_ended) for hit in found] == [(ARGPARSE, "feature", deleted)]
    assert [text in briefing for text in ("OptionParser", "--legacy", "argparse", EXTRA)] == [1, 1, 0, deleted]
    assert (f"{EXTRA} Learned on the unmerged branch feature" in briefing) == (deleted and committed)
    assert deleted or story.told(folder) == "the branch's"
    assert [one.status for one in memory.branches()] == ["set aside" if deleted else "unmerged"]
    assert memory.log()[0].kind == "upgrade"
    memory.undo(memory.log()[0].id)
    memory.briefing()
    assert memory.get("parser").text == story.plan["facts"][0]["text"]


@pytest.mark.parametrize("how", [["--no-ff", "--no-edit"], ["--squash"]])
def test_a_branch_that_landed_is_left_alone_but_for_its_warnings(story, memory, save_as_format_one, how):
    save, migrate = save_as_format_one
    story.edit(folder := story.begin(worktree=True))
    commit(folder)
    save(folder)
    story.git("merge", *how, "feature")
    commit(story.root, message="Use another parser")
    story.delete()
    migrate()
    assert story.told() == "the branch's"
    assert "upgrade" not in [change.kind for change in memory.log()]


def test_a_newer_value_on_main_stays(story, memory, save_as_format_one):
    save, migrate = save_as_format_one
    save(story.begin(worktree=True))
    story.delete()
    memory.remember("Options are parsed by docopt.", key="parser")
    migrate()
    briefing = memory.briefing()
    assert [text in briefing for text in ("docopt", "OptionParser", "argparse", "--legacy")] == [1, 0, 0, 1]


@pytest.mark.parametrize("already_sorted", [False, True])
def test_the_migration_queues_saves_on_branches_and_one_refresh_takes_them(machine, already_sorted):
    (home := Home(machine.folder / "old")).folder()
    shutil.copy(ROOT / "tests/formats/1.db", home.database)
    with closing(sqlite3.connect(home.database)) as old, old:
        sql = "SELECT project, id, seq FROM changesets WHERE kind IN ('capture', 'save') AND undone_by IS NULL"
        project, save, seq = old.execute(sql).fetchone()
        branch = "CASE id WHEN ? THEN 'side' ELSE '' END"
        old.execute(f"UPDATE changesets SET origin = json_set(origin, '$.branch', {branch})", [save])
        if already_sorted:
            old.execute("INSERT INTO notes VALUES (?, ?)", [f"sorted:{project}", str(seq)])
    with closing(Database(home)) as db:
        assert db.column("SELECT changeset FROM format_one_saves") == ([] if already_sorted else [save])
        refresh(Workspace(db, Checkout(machine.project), project=project), "list")
        assert db.column("SELECT changeset FROM format_one_saves") == []
