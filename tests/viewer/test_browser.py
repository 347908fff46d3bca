import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from afterword import clock as dates
from rig.machine import commit

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")]
expect.set_options(timeout=30_000)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, viewer):
    """A test fails if its page breaks the content policy, throws, or asks any other server for anything."""
    opened, faults = browser.new_page(base_url=f"http://{viewer.host}", color_scheme="light"), []
    opened.on("console", lambda message: faults.append(message.text))
    opened.on("pageerror", faults.append)
    opened.on("request", lambda request: viewer.host in request.url or faults.append(request.url))
    yield opened
    opened.close()
    assert not faults


def press(page, keys):
    page.wait_for_load_state()
    for key in keys.split():
        page.keyboard.press(key)


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def test_the_inbox_is_cleared_from_the_keyboard(page, viewer, memory):
    for text in ("Use pnpm.", "Skip the tests.", "Be brief."):
        memory.propose_rule(text)
    page.goto(viewer.url)
    press(page, "g i")
    expect(page.locator("h1")).to_have_text("Inbox")
    press(page, "a j j r")  # with no item chosen, `a` does nothing
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    press(page, "j a")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    press(page, "j e")
    expect(page.locator("[name=text]")).to_be_focused()
    press(page, "ControlOrMeta+a")
    page.keyboard.type("Get right to the point.")
    press(page, "Tab Tab Tab Tab Tab Enter")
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
    page.get_by_label("Your own answer").fill("4000")
    for name in ("Settle", "Still true", "Retire"):
        click(page, name)
    expect(page.locator(".empty")).to_contain_text("Nothing waits")
    assert memory.get("port").text == "Port 4000."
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


def test_long_text_never_widens_a_narrow_page(page, viewer, memory, session):
    long = "<script>alert(1)</script>" + "unbroken" * 30
    fact = memory.remember(long, key=long, why=long)
    session.prompt(long)
    conflict = {"fact": fact.id, "claim": long, "question": long}
    session.capture(summary=long, rules=[{"text": long, "paths": [long]}], conflicts=[conflict])
    page.set_viewport_size({"width": 360, "height": 700})
    details = [f"/records/{fact.id}", f"/sessions/{session.id}", f"/changes/{fact.changeset}"]
    for path in ("/", "/inbox", "/memory", "/sessions", "/changes", "/briefing", *details):
        page.goto(viewer.address(path))
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
