"""Adding, correcting, forgetting and erasing facts, and finding them, in a browser."""

import shlex
from contextlib import closing

from playwright.sync_api import expect

from rig.browser import NEEDS_A_BROWSER, click, follow, item, press
from rig.fleet import Fleet, texts
from rig.machine import commit, git, make_repository

pytestmark = NEEDS_A_BROWSER


def test_a_fact_is_added_and_the_one_that_it_makes_wrong_is_forgotten(page, viewer, memory):
    memory.remember("The staging database listens on port 5433.")
    page.goto(viewer.url)
    press(page, "n")
    page.locator("[name=text]").fill("The staging database listens on port 6543.")
    page.locator("[name=why]").fill("See postgres://app:s3cr3tPassw0rd@db/app")
    page.locator("[name=reach]").select_option("core")
    click(page, "Add")
    said = page.get_by_role("status")
    expect(said).to_contain_text(memory.list_records()[0].record.short_id)
    expect(said).to_contain_text("Removed")
    click(page, "Forget", said.locator("li", has_text="5433"))
    (hit,) = memory.list_records()
    assert (hit.text, hit.record.reach) == ("The staging database listens on port 6543.", "core")
    assert "s3cr3t" not in hit.record.why


def test_a_fact_is_corrected_from_a_search_which_stays_as_it_was(page, viewer, memory):
    memory.remember("The port is 3000.", key="port", kind="decision", why="The proxy expects it.")
    page.goto(viewer.address("/memory", q="port", kind="decision"))
    follow(page, "Correct")
    page.locator("[name=text]").fill("The port is 4000.")
    with page.expect_navigation():
        press(page, "Control+Enter")
    expect(page.locator(".whole")).to_have_text(["The port is 4000."])
    expect(page.get_by_role("searchbox")).to_have_value("port")
    expect(page.get_by_label("Kind")).to_have_value("decision")
    fact = memory.get("port")
    assert (fact.text, fact.kind, fact.why) == ("The port is 4000.", "decision", "The proxy expects it.")
    follow(page, fact.short_id, page.get_by_role("status"))
    expect(page.locator(".timeline .tag")).to_have_text(["current", "replaced"])


def test_a_sessions_junk_is_forgotten_at_once_and_comes_back_with_one_undo(page, viewer, memory, session):
    memory.remember("Worth keeping.")
    memory.workspace.origin["session"] = session.id
    for number in range(12):
        memory.remember(f"Junk {number}.")
    page.goto(viewer.address(f"/sessions/{session.id}"))
    follow(page, "Review its facts")
    expect(page.get_by_role("button", name="Forget selected")).to_be_disabled()
    page.get_by_label("Select all").check()
    press(page, "j x")
    expect(page.locator(".selection span")).to_have_text("11 selected")
    click(page, "Forget selected")
    assert texts(memory) == ["Junk 11.", "Worth keeping."]
    click(page, "Undo")
    assert len(texts(memory)) == 13


def test_erasing_shows_what_will_go_and_waits_for_a_yes(page, viewer, machine, memory):
    said = "The contract with Zanzibar Holdings ends in March next year."
    memory.save({"summary": f"Learned this. {said}", "facts": [{"text": said}, {"text": "Port 3000."}]})
    page.goto(viewer.address("/memory"))
    item(page, "Zanzibar").get_by_role("checkbox").check()
    click(page, "Erase selected…")
    expect(page.locator("main")).to_contain_text("This erases 1 version")
    expect(page.locator(".going").last).to_contain_text("handoff")
    follow(page, "Cancel")
    follow(page, said)
    follow(page, "Erase…")
    assert said in texts(memory)
    click(page, "Erase for good")
    expect(page.get_by_role("status")).to_contain_text("Erased 1 version")
    assert b"Zanzibar" not in machine.stored_bytes()
    follow(page, "Changes")
    expect(page.locator(".whole .erased")).to_have_text(["erased"])
    assert "█" not in page.content()


def test_a_fact_shows_its_branch_author_and_reach_and_a_teammates_items_wait(page, viewer, machine, memory):
    with closing(Fleet(machine.folder, machine.project)) as fleet:
        fleet.join(memory, team=True)
        (ann,) = fleet.joined("ann", team=True)
        memory.remember("The port is 3000.", key="port")
        ann.remember("The port is 4000.", key="port")
        ann.remember("Tests run with make.", reach="core")
        ann.approve(ann.propose_rule("Never edit a migration.").id)
        for one in (ann, memory, ann, memory):
            one.sync()
    git(machine.project, "switch", "-qc", "spike")
    memory.save({"facts": [{"text": "Options are parsed by argparse.", "reach": "once"}]})
    page.goto(viewer.address("/memory"))
    expect(item(page, "argparse").locator(".meta")).to_contain_text("once Only on spike")
    expect(item(page, "with make").locator(".meta")).to_contain_text("core By Ann")
    follow(page, "Tests run with make.")
    expect(page.locator("dt:text-is('Author') + dd")).to_have_text("Ann")
    expect(page.locator("dt:text-is('Reach') + dd")).to_have_text("Core: in every briefing")
    follow(page, "Inbox 2")
    expect(item(page, "migration")).to_contain_text("By Ann")
    expect(page.locator(".sides")).to_contain_text("by Ann")


def test_a_search_gives_what_recall_does(page, viewer, machine, memory):
    for number in range(3):
        memory.save({"summary": f"Moved export {number}.", "facts": [{"text": f"The export has {number} steps."}]})
    page.goto(viewer.address("/memory"))
    page.get_by_role("searchbox").fill("export")
    click(page, "Search")
    shown = page.locator("[data-item]").evaluate_all("items => items.map(item => item.dataset.item)")
    assert shown == [hit["id"] for hit in machine.json("recall", "export")]
    page.goto(viewer.address("/memory", q="export", tier="archive"))
    expect(page.locator(".empty")).to_contain_text("Nothing found")
    follow(page, "Clear the filters")
    expect(page.locator("[data-item]")).to_have_count(len(shown))


def test_another_projects_fact_is_found_stale_and_its_command_works_from_here(page, viewer, machine):
    folder = make_repository(machine.folder / "the other")
    commit(folder, {"limits.py": "LIMIT = 1\n"})
    with machine.memory(folder) as other:
        other.remember("LIMIT is 1.", files=["limits.py"])
    commit(folder, {"limits.py": "LIMIT = 2\n"})
    page.goto(viewer.address("/memory", q="LIMIT"))
    follow(page, "Try all projects")
    expect(page.locator(".tag.stale")).to_be_visible()
    follow(page, "LIMIT is 1.")
    done = machine.afterword(*shlex.split(page.locator("#command").text_content())[1:])
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "LIMIT is 1.")
