"""A skill's file follows its revisions on each of a person's machines."""

from rig.machine import commit, git


def approve(memory, step):
    steps = ["Run `make assets`", step, "Open the staging site"]
    memory.save({"skills": [{"name": "ship-it", "description": "Ship to staging", "steps": steps}]})
    return memory.approve(memory.skills("pending")[0].id)


def test_a_revision_and_its_undo_rewrite_the_file_on_the_other_machine(fleet):
    laptop, _ = fleet.joined("laptop", "desktop")
    file = fleet.folder / "desktop/.claude/skills/ship-it/SKILL.md"
    approve(laptop, "Run `ship staging`")
    fleet.settle()
    before = file.read_text()
    revised = approve(laptop, "Run `ship --env staging`")
    fleet.settle()
    assert file.read_text() == before.replace("ship staging", "ship --env staging") != before
    laptop.undo(revised.changeset)
    fleet.settle()
    assert file.read_text() == before


def test_a_sync_leaves_a_tracked_file_alone_and_an_earlier_version_can_be_revised(fleet):
    laptop, desktop = fleet.joined("laptop", "desktop")
    file = (root := fleet.folder / "desktop") / ".claude/skills/ship-it/SKILL.md"
    approve(laptop, "Run `ship staging`")
    fleet.settle()
    git(root, "add", "-A")
    commit(root, message="Add the skill")
    approve(laptop, "Run `ship --env staging`")
    fleet.settle()
    assert git(root, "status", "--short") == ""
    approve(desktop, "Run `ship --env preview`")
    assert "--env preview" in file.read_text()
