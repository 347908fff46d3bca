import re
import shutil

import pytest

from afterword.browse import inbox
from afterword.errors import AfterwordError
from rig.machine import commit, git, make_repository


def texts(records):
    return [record.text for record in records]


def facts(memory, query):
    return sorted(texts(memory.recall(query, types=["fact"])))


def test_a_proposal_comes_with_its_evidence(viewer, session):
    session.prompt("No, use pnpm here.")
    session.capture(summary="Added the export button.", rules=[{"text": "Use pnpm.", "why": "Asked for twice."}])
    session.prompt("Something said later.")
    page = viewer.get("/inbox").text
    for evidence in ("Use pnpm.", "Asked for twice.", "Added the export button.", "You said No, use pnpm here."):
        assert evidence in page
    assert "later" not in page


def test_an_edit_is_one_changeset_with_a_new_pending_version(viewer, memory):
    old = memory.propose_rule("Use pnpm.", why="Asked for.")
    viewer.post(f"/records/{old.id}/edit", text="Use pnpm 9.", paths="web/**\r\n\r\ndocs/**", scope="user")
    (new,) = memory.rules("pending")
    assert (new.text, new.why, new.scope, new.supersedes) == ("Use pnpm 9.", "Asked for.", "user", old.id)
    assert new.data["paths"] == ["web/**", "docs/**"]
    assert memory.propose_rule("Use pnpm.").id == old.id
    memory.undo()
    assert texts(memory.rules("pending")) == ["Use pnpm."]


def test_a_page_from_before_an_edit_approves_nothing(viewer, memory):
    old = memory.propose_rule("Use pnpm.")
    memory.revise(old.id, text="Use yarn.")
    assert "has since been edited" in viewer.post(f"/records/{old.id}/approve").text
    assert not memory.rules()


def test_an_edit_may_go_back_but_may_not_repeat_another_rule(memory):
    memory.approve(memory.propose_rule("Use yarn.").id)
    edited = memory.revise(memory.propose_rule("Use pnpm.").id, text="Use bun.")
    with pytest.raises(AfterwordError, match="already says this"):
        memory.revise(edited.id, text="use yarn")
    assert memory.revise(edited.id, text="Use pnpm.").text == "Use pnpm."


def test_an_untouched_form_changes_nothing(viewer, memory, skill):
    memory.save({"skills": [skill]})
    typed = "\r\n".join(step.replace("\n", "\r\n  ") for step in skill["steps"])
    assert "Nothing was changed" in viewer.post("/records/rotate-secret/edit", steps=typed).text
    assert len(memory.log()) == 1


def test_an_edited_skill_keeps_a_step_of_several_lines(viewer, machine, memory, skill):
    memory.save({"skills": [skill]})
    steps = "Create it\r\nDeploy:\r\n  make deploy\r\nRevoke it"
    viewer.post("/records/rotate-secret/edit", steps=steps, parameters="env: a URL: any", then="approve")
    (active,) = memory.skills()
    assert active.data["steps"] == ["Create it", "Deploy:\nmake deploy", "Revoke it"]
    assert active.data["parameters"] == {"env": "a URL: any"}
    assert "3. Revoke it" in (machine.project / ".claude/skills/rotate-secret/SKILL.md").read_text()


@pytest.mark.parametrize(
    ("field", "typed", "why"),
    [
        ("name", "../outside", "stays in its folder"),
        ("name", "capture", "Afterword's own commands"),
        ("steps", "Only one step", "three steps or more"),
        ("description", " ", "is empty"),
        ("parameters", "no colon here", "name: meaning"),
    ],
)
def test_a_bad_edit_is_refused_and_what_was_typed_is_kept(viewer, memory, skill, field, typed, why):
    memory.save({"skills": [skill]})
    before = memory.skills("pending")
    reply = viewer.post(f"/records/{before[0].id}/edit", example="My careful example", **{field: typed})
    assert reply.status == 400
    assert why in reply.text
    assert "My careful example" in reply.html
    assert memory.skills("pending") == before


@pytest.mark.parametrize(("side", "left"), [("stored", "does not use"), ("claim", "does use")])
def test_the_chosen_side_wins_though_its_words_are_within_the_others(viewer, memory, side, left):
    fact = memory.remember("The API does not use Redis.", key="cache")
    conflict = {"fact": fact.id, "claim": "The API does use Redis.", "question": "Which?"}
    (opened,) = memory.save({"conflicts": [conflict]}).conflicts
    assert "Nothing waits" in viewer.post(f"/records/{opened.id}/settle", choice=side).text
    assert facts(memory, "Redis") == [memory.get("cache").text] == [f"The API {left} Redis."]


@pytest.mark.parametrize(("side", "left"), [("stored", "Port 3000."), ("claim", "Port 4000.")])
def test_of_two_stored_rivals_only_the_chosen_one_is_left(viewer, memory, side, left):
    fact, rival = memory.remember("Port 3000.", key="one"), memory.remember("Port 4000.", key="two")
    with memory.workspace.change("sleep").applying() as change:
        conflict = change.add("conflict", "Which?", data={"fact": fact.id, "rival": rival.id, "claim": rival.text})
    viewer.post(f"/records/{conflict.id}/settle", choice=side)
    assert facts(memory, "port") == [left]


def test_an_empty_answer_leaves_the_conflict_open(viewer, memory):
    (opened,) = memory.save({"conflicts": [{"claim": "Port 4000.", "question": "Which port?"}]}).conflicts
    page = viewer.post(f"/records/{opened.id}/settle", choice="other", text="  ").text
    assert "Nothing was written" in page
    assert "Which port?" in page


def test_stale_facts_past_the_bound_are_a_link_away(viewer, machine, memory, monkeypatch):
    monkeypatch.setattr(inbox, "_CHECKED_FACTS", 2)
    commit(machine.project, {"limits.py": "LIMIT = 1\n"})
    for number in range(5):
        memory.remember(f"Fact {number}: LIMIT is 1.", files=["limits.py"])
    commit(machine.project, {"limits.py": "OTHER = 2\n"})
    seen, links = [], [viewer.address("/inbox")]
    while links:
        page = viewer.send("GET", links[0])
        seen += [number for number in range(5) if f"Fact {number}:" in page.text]
        links = [link for link in page.links if "before=" in link]
    assert sorted(seen) == [0, 1, 2, 3, 4]


def test_a_skill_is_written_into_its_own_project_or_not_at_all(viewer, machine, skill):
    folder = make_repository(machine.folder / "other")
    with machine.memory(folder) as other:
        other.remember("The service listens on port 8123.", files=["notes.txt"])
        other.save({"skills": [skill, {"name": "second", "description": "Other work.", "steps": [*"xyz"]}]})
        project, (first, second) = other.workspace.project, other.skills("pending")
    viewer.post(f"/records/{first.id}/approve", project=project)
    assert (folder / ".claude/skills/rotate-secret/SKILL.md").is_file()
    assert not (machine.project / ".claude").exists()
    shutil.rmtree(folder)
    page = viewer.post(f"/records/{second.id}/approve", project=project).text
    assert "This needs the files of other" in page
    assert "8123" not in page
    assert {page.status for address, page in viewer.crawl().items() if "/edit" not in address} == {200}


def test_a_deleted_branchs_facts_are_offered(viewer, machine, memory):
    git(machine.project, "switch", "-qc", "spike/<b>")
    memory.save({"facts": [{"text": "Options are parsed by argparse.", "key": "parser"}]})
    git(machine.project, "switch", "-q", "main")
    git(machine.project, "branch", "-D", "spike/<b>")
    page = viewer.get("/inbox")
    assert "spike/<b> is gone" in page.text and "<b>" not in page.html.partition("Deleted branches")[2]
    assert "Nothing waits for you" in viewer.press(page, "Keep").text
    assert memory.get("parser").text == "Options are parsed by argparse."


@pytest.mark.parametrize(("action", "scope"), [("widen", "user"), ("keep", "project")])
def test_a_held_preference_is_shared_or_kept(viewer, memory, session, action, scope):
    session.capture(facts=[{"text": "Prefers short answers.", "kind": "preference", "scope": "user"}])
    (path,) = re.findall(rf'action="(/records/\w+/{action})', viewer.get("/inbox").html)
    assert "Nothing waits" in viewer.post(path).text
    assert [hit.record.scope for hit in memory.list_records()] == [scope]


def test_the_number_on_every_page_is_that_of_the_inboxs_items(viewer, machine, memory, session):
    def count():
        return re.findall(r'class="count">(\d+)', viewer.get("/sessions").html)

    commit(machine.project, {"limits.py": "LIMIT = 1\n"})
    stale = [memory.remember(text, files=["limits.py"]).id for text in ("LIMIT is 1.", "LIMIT is a constant.")]
    assert count() == []
    commit(machine.project, {"limits.py": "LIMIT = 2\n"})
    assert count() == ["2"]
    session.capture(
        facts=[{"text": "Prefers short answers.", "kind": "preference", "scope": "user"}],
        rules=[{"text": "Use pnpm."}],
        conflicts=[{"claim": "Port 4000.", "question": "Which port?"}],
    )
    git(machine.project, "switch", "-qc", "spike")
    memory.save({"facts": [{"text": "Options are parsed by argparse."}]})
    git(machine.project, "switch", "-q", "main")
    git(machine.project, "branch", "-D", "spike")
    assert count() == [str(viewer.get("/inbox").html.count("<article"))] == ["6"]
    viewer.post("/selection/confirm", id=stale)
    assert count() == ["4"]


def test_an_edit_is_kept_when_the_skills_file_cannot_be_written(viewer, machine, memory, skill):
    memory.save({"skills": [skill]})
    (machine.project / ".claude").write_text("A file, so that not even root can write below it.")
    reply = viewer.post("/records/rotate-secret/edit", example="My careful example", then="approve")
    assert (reply.status, "but not approved" in reply.text, "cannot be written" in reply.text) == (200, True, True)
    assert [one.data["example"] for one in memory.skills("pending")] == ["My careful example"]
