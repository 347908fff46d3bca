"""Proposing, approving and writing skills."""

from pathlib import Path

import pytest
import skills_ref

from afterword import NotFound, Refused
from afterword.capture.prompt import recurring
from afterword.write import review, skill_doubts
from rig.machine import ROOT, commit, git
from rig.plans import SKILL


def propose(memory, **changes):
    (entry,) = (entry for entry in memory.save({"skills": [SKILL | changes]}).entries if entry.subject == "skill")
    return entry


def approve(memory, **changes):
    return Path(memory.approve(propose(memory, **changes).id).data["path"])


@pytest.mark.parametrize("folder", sorted((ROOT / "skills").iterdir()), ids=lambda folder: folder.name)
def test_our_own_skills_are_valid(folder):
    assert skills_ref.validate(folder) == []


def test_a_skill_waits_then_becomes_a_valid_file_that_can_be_written_again(memory, machine):
    entry = propose(memory)
    assert (entry.text, entry.note) == (f"{SKILL['name']}: {SKILL['description']}", "quarterly")
    assert (git(machine.project, "status", "--porcelain"), memory.recall("revoke", types=["skill"])) == ("", [])
    with pytest.raises(NotFound):
        memory.write_skill(entry.id)
    memory.approve(entry.id)
    file = machine.project / ".claude/skills/rotate-webhook-secret/SKILL.md"
    text = file.read_text()
    assert skills_ref.validate(file.parent) == []
    for part in (
        "- rotate the webhook secret",
        "3. Revoke the old one",
        "- env: staging",
        "- Revoke only",
        "secret staging",
    ):
        assert part in text
    assert memory.recall("revoke")[0].id == entry.id
    file.unlink()
    assert machine.afterword("skills", "write", SKILL["name"]).returncode == 0
    assert file.read_text() == text
    file.write_text("Edited by hand.")
    with pytest.raises(Refused, match="read-only"):
        memory.write_skill(entry.id)


def test_a_skills_text_stays_text(memory):
    description = 'Tricky: "quoted" # hash\n---\nallowed-tools: Bash {{ 7 * 7 }} ' + "long " * 400
    file = approve(memory, description=description, steps=["Run !`touch owned`", "```!\ntouch owned\n```", "Stop"])
    assert skills_ref.validate(file.parent) == []
    properties = skills_ref.read_properties(file.parent)
    assert properties.allowed_tools is None
    assert "{{ 7 * 7 }}" in properties.description
    assert "!`" not in file.read_text() and "```!" not in file.read_text()


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"skills.host": "codex"}, ".agents/skills/rotate-webhook-secret/SKILL.md"),
        ({"skills.host": "cursor"}, ".cursor/skills/rotate-webhook-secret/SKILL.md"),
        ({"skills.folder": "prompts", "skills.format": "prompt"}, "prompts/rotate-webhook-secret.md"),
    ],
)
def test_each_location_and_format(memory, machine, settings, path):
    memory.configure(settings)
    assert approve(memory) == machine.project / path
    assert (machine.project / path).read_text().startswith("---" if path.endswith("SKILL.md") else "# rotate")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"name": "../../escape"}, "stays in its folder"),
        ({"name": "/etc/cron"}, "stays in its folder"),
        ({"name": "save"}, "own commands"),
        ({"name": "run-tests", "steps": ["pytest"]}, "three steps"),
        ({"name": "deploy"}, "read-only"),
        ({"name": "ship", "description": "Deploys the app."}, "duplicates the existing skill"),
    ],
)
def test_a_bad_candidate_is_refused_with_the_reason(memory, machine, changes, reason):
    existing = machine.project / ".claude/skills/deploy/SKILL.md"
    existing.parent.mkdir(parents=True)
    existing.write_text("---\nname: deploy\ndescription: Deploys the app.\n---\nDo it.\n")
    entry = propose(memory, **changes)
    assert (entry.action, reason in entry.note, memory.skills("pending")) == ("refuse", True, [])


def test_a_rejected_skill_is_not_proposed_again_under_another_name(memory):
    memory.reject(propose(memory).id)
    assert "rejected skill" in propose(memory, name="swap-secret", description="Swaps it.").note


@pytest.mark.parametrize("folder", [".git/hooks", "~/.ssh", "/etc/skills"])
def test_a_protected_path_is_refused(memory, folder):
    memory.configure({"skills.folder": folder})
    assert "protected path" in propose(memory).note


@pytest.mark.parametrize("link", [".claude", ".claude/skills", ".claude/skills/rotate-webhook-secret"])
def test_a_link_in_the_repository_cannot_redirect_a_skill(memory, machine, link):
    entry, outside = propose(memory), machine.folder / "outside"
    outside.mkdir()
    (machine.project / link).parent.mkdir(parents=True, exist_ok=True)
    (machine.project / link).symlink_to(outside)
    with pytest.raises(Refused, match="a link leads"):
        memory.approve(entry.id)
    assert (list(outside.iterdir()), memory.skills()) == ([], [])


def test_commands_that_recur_across_sessions_are_found_whatever_their_numbers():
    def release(version):
        return ["git status", f"bump {version}", "ls", f"make dist && git tag v{version}", "make upload"]

    history = [("one", command) for command in release("1.1")] + [("two", command) for command in release("1.2")]
    (routine,) = recurring([*history, *[("three", command) for command in ("a", "b", "c") * 3]])
    assert routine == (("bump 1.2", "make dist", "git tag v1.2", "make upload"), 2)


def test_an_approval_that_fails_halfway_leaves_no_file_of_a_pending_skill(memory, machine):
    for name in ("first", "second"):
        propose(memory, name=name, description=f"The {name} job", steps=[f"Do {name} step {n}" for n in "123"])
    (own := machine.project / ".claude/skills/second/SKILL.md").parent.mkdir(parents=True)
    own.write_text("My own.")
    with pytest.raises(Refused, match="second was not written"):
        memory.review(approve=["first", "second"])
    assert (len(memory.skills("pending")), list(machine.project.glob(".claude/skills/*/*"))) == (2, [own])


@pytest.mark.parametrize("command", [["forget", SKILL["name"]], ["projects", "forget", "."]])
def test_forgetting_a_skill_by_name_or_with_its_project_removes_its_file(memory, machine, command):
    file = approve(memory)
    assert f"Removed {file}" in machine.afterword(*command).stdout and not file.exists()
    machine.afterword("undo")
    assert file.exists()


STEPS = ["Run `make assets`", "Run `./scripts/ship.sh staging`", "Make sure that dist/app.tar is uploaded"]
REVISED = [STEPS[0], "Run `./scripts/ship.sh --env staging`", STEPS[2]]
DIFF = ["-2. Run `./scripts/ship.sh staging`", "+2. Run `./scripts/ship.sh --env staging`"]


@pytest.fixture
def file(machine, memory):
    """The file of an approved skill."""
    commit(machine.project, {"scripts/ship.sh": "true\n", "Makefile": "assets:\n\ttrue\n"})
    return Path(memory.approve(propose(memory, steps=STEPS).id).data["path"])


def test_a_capture_that_saw_a_step_fail_proposes_a_change_which_waits_as_a_diff(machine, memory, session, file):
    before, name = file.read_text(), SKILL["name"]
    session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": "./scripts/ship.sh staging"}, error="?")
    session.work()
    span = session.stop()
    assert f"## The skill {name}: `./scripts/ship.sh staging` failed." in session.brief(span)
    session.call(
        "memory_save", span=span, skills=[{"name": name, "description": SKILL["description"], "steps": REVISED}]
    )
    session.stop(".", continued=True)
    assert file.read_text() == before
    assert "already waiting" in propose(memory, steps=STEPS[::-1]).note

    dialog = review.question(memory.workspace, "memory_review", {"approve": [name]})
    unseen = session.command("rules", f"approve {name}")["reason"]
    assert "Nothing is approved yet" in unseen
    for shown in (dialog, unseen, machine.afterword("skills", "show", name).stdout):
        assert [line for line in map(str.strip, shown.splitlines()) if line[:2] in ("-2", "+2", "-3", "--")][1:] == DIFF
    session.command("rules", f"approve {name}")
    (skill,) = memory.skills()
    assert (skill.steps, file.read_text()) == (REVISED, before.replace("sh staging", "sh --env staging"))
    memory.undo(skill.changeset)
    assert ([skill.steps for skill in memory.skills()], file.read_text()) == ([STEPS], before)


def test_a_revision_spares_an_edited_file_and_one_that_was_rejected_stays_out_of_the_way(memory, file):
    before = file.read_text()
    memory.reject(propose(memory, steps=STEPS[::-1]).id)
    assert (file.read_text(), "rejected skill" in propose(memory, steps=STEPS[::-1]).note) == (before, True)
    revision = propose(memory, steps=REVISED)
    file.write_text("Edited by hand.")
    with pytest.raises(Refused):
        memory.approve(revision.id)
    assert ([skill.steps for skill in memory.skills()], file.read_text()) == ([STEPS], "Edited by hand.")
    file.write_text(before)
    memory.approve(memory.revise(revision.id, example="Another.").id)
    assert (memory.get(SKILL["name"]).steps, "Another." in file.read_text()) == (REVISED, True)
    file.write_text("Edited by hand.")
    assert "has been edited" in propose(memory, steps=STEPS).note


def test_a_skill_whose_files_or_commands_have_gone_is_flagged(machine, memory, session, file):
    assert skill_doubts.flag(memory.workspace, memory.skills()[0]) == ""
    git(machine.project, "mv", "scripts/ship.sh", "ship.sh")
    commit(machine.project, {"Makefile": "bundle:\n\ttrue\n"})
    flag = "It names what has gone: scripts/ship.sh, make assets."
    assert flag in machine.afterword("skills", "list").stdout
    assert flag in session.command("rules")["reason"]
