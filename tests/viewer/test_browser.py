from playwright.sync_api import expect

from afterword import clock as dates
from rig.browser import NEEDS_A_BROWSER, click, press
from rig.machine import commit, git

pytestmark = NEEDS_A_BROWSER


def test_the_inbox_is_cleared_from_the_keyboard(page, viewer, memory):
    for text in ("Use pnpm.", "Skip the tests.", "Be brief."):
        memory.propose_rule(text)
    page.goto(viewer.url)
    press(page, "g i")
    expect(page.locator("h1")).to_have_text("Inbox")
    press(page, "a j j r")  # with no item chosen, `a` does nothing
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    press(page, "k k a")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    press(page, "e")  # the next item has the focus
    expect(page.locator("[name=text]")).to_be_focused()
    press(page, "ControlOrMeta+a")
    page.keyboard.type("Get right to the point.")
    press(page, "Tab Tab Tab Tab Tab Tab Enter")
    expect(page.locator(".empty")).to_contain_text("Nothing waits")
    assert [rule.text for rule in memory.rules()] == ["Use pnpm.", "Get right to the point."]
    assert [rule.text for rule in memory.rules("rejected")] == ["Skip the tests."]


def test_a_skill_is_written_as_it_was_shown(page, viewer, machine, memory, skill):
    memory.save({"skills": [skill]})
    page.goto(viewer.address("/inbox"))
    shown = page.locator("article pre").text_content()
    click(page, "Approve")
    assert (machine.project / ".claude/skills/rotate-secret/SKILL.md").read_text() == shown


def test_conflicts_and_stale_facts_are_settled(page, viewer, machine, memory):
    commit(machine.project, {"limits.py": "LIMIT = 1\n"})
    retired, kept = (memory.remember(text, files=["limits.py"]) for text in ("LIMIT is 1.", "LIMIT is a constant."))
    commit(machine.project, {"limits.py": "LIMIT = 2\n"})
    memory.remember("Port 3000.", key="port")
    memory.save({"conflicts": [{"fact": "port", "claim": "Port 4000.", "question": "Which?"}]})
    page.goto(viewer.address("/inbox"))
    page.get_by_label("Your own fact").fill("Port 5000.")
    for name in ("Settle", "Still true", "Retire"):
        click(page, name)
    expect(page.locator(".empty")).to_contain_text("Nothing waits")
    assert memory.get("port").text == "Port 5000."
    assert [(hit.id, hit.stale) for hit in memory.recall("LIMIT", types=["fact"])] == [(kept.id, False)]
    click(page, "Undo")
    assert memory.get(retired.id).status == "active"


def test_a_search_leads_to_the_past_and_to_a_facts_page(page, viewer, memory, clock):
    memory.remember("The port is 3000.", key="port")
    then = dates.day(clock.now())
    clock.advance(days=3)
    memory.remember("The port is 4000.", key="port")
    memory.remember("Deploys are on Fridays.")
    page.goto(viewer.url)
    press(page, "/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("port\n")
    expect(page.locator(".whole")).to_have_text(["The port is 4000."])
    page.get_by_text("More filters").click()
    page.get_by_label("Show memory as it was on").fill(then)
    press(page, "Enter")
    expect(page.locator(".whole")).to_have_text(["The port is 3000."])
    with page.expect_navigation():
        page.get_by_label("archive", exact=True).click()
    press(page, "j Enter")
    expect(page.locator(".timeline .tag")).to_have_text(["current", "replaced"])


def test_a_sessions_capture_is_undone_and_redone(page, viewer, memory, session):
    session.prompt("Move the export")
    session.capture(facts=[{"text": "The queue is called exports.", "key": "queue"}])
    page.goto(viewer.address("/sessions"))
    page.get_by_role("link", name="Move the export").click()
    page.get_by_role("link", name="1 fact").click()
    click(page, "Undo")
    assert not memory.recall("queue")
    page.get_by_role("link", name="Changes").click()
    click(page, "Redo")
    page.get_by_role("link", name="Briefing").click()
    expect(page.locator("#briefing")).to_contain_text("The queue is called exports.")


def test_the_theme_follows_the_system_until_it_is_chosen(page, viewer):
    def brightness():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] * 1")

    page.goto(viewer.url)
    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    press(page, "t")
    page.reload()
    assert brightness() > 200
    press(page, "?")
    expect(page.locator("#keys")).to_be_visible()


def test_long_text_never_widens_a_narrow_page(page, viewer, machine, memory, session):
    long = "<script>alert(1)</script>" + "unbroken" * 30
    machine.afterword("projects", "rename", machine.project.name, "unbroken" * 10)
    git(machine.project, "switch", "-qc", "unbroken" * 10)
    fact = memory.remember(long, key=long, why=long)
    session.prompt(long)
    conflict = {"fact": fact.id, "claim": long, "question": long}
    session.capture(summary=long, rules=[{"text": long, "paths": [long]}], conflicts=[conflict])
    page.set_viewport_size({"width": 320, "height": 700})
    details = [
        f"/records/{fact.id}",
        f"/records/{fact.id}/edit",
        "/add",
        "/erase",
        f"/sessions/{session.id}",
        f"/changes/{fact.changeset}",
    ]
    for path in ("/", "/inbox", "/memory", "/sessions", "/changes", "/briefing", *details):
        page.goto(viewer.address(path, id=fact.id))
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
