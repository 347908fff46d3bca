"""Back, the keys, double clicks, keeping one's place, and small screens."""

import pytest
from playwright.sync_api import expect

from afterword.sessions import activity, state
from rig.browser import NEEDS_A_BROWSER, click, follow, item, press

pytestmark = NEEDS_A_BROWSER


def test_after_back_the_filters_match_the_results(page, viewer, memory):
    memory.remember("The port is 3000.", kind="lesson")
    memory.remember("Deploys are on Fridays.")
    page.goto(viewer.address("/memory"))
    with page.expect_navigation():
        page.get_by_label("archive", exact=True).click()
    page.get_by_role("searchbox").fill("port")
    page.get_by_label("Kind").select_option("lesson")
    page.get_by_label("Kind").focus()
    with page.expect_navigation():
        press(page, "Enter")
    expect(page.locator(".whole")).to_have_count(1)
    page.go_back()
    expect(page.locator(".whole")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.get_by_label("Kind")).to_have_value("")
    expect(page.get_by_label("archive", exact=True)).to_be_checked()
    page.go_back()
    expect(page.get_by_label("archive", exact=True)).not_to_be_checked()


def test_the_keyboards_place_survives_back_and_more_filters_stay_open(page, viewer, memory):
    for number in range(3):
        memory.remember(f"Fact {number}.")
    page.goto(viewer.address("/memory"))
    with page.expect_navigation():
        press(page, "j j Enter")
    page.go_back()
    expect(item(page, "Fact 1.")).to_be_focused()
    page.get_by_text("More filters").click()
    for sense in ("believed", ""):
        page.get_by_label("Sense of the date").dispatch_event("pointerdown")
        with page.expect_navigation():
            page.get_by_label("Sense of the date").select_option(sense)
        page.wait_for_load_state()
        expect(page.get_by_label("Show memory as it was on")).to_be_visible()


def test_escape_keeps_the_words_and_closes_the_menu(page, viewer):
    page.goto(viewer.address("/memory", q="port"))
    page.locator(".projects summary").click()
    press(page, "Escape")
    expect(page.locator(".projects ul")).to_be_hidden()
    page.locator(".projects summary").click()
    press(page, "/ Escape")
    expect(page.locator(".projects ul")).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_have_value("port")
    expect(page.get_by_role("searchbox")).not_to_be_focused()


def test_enter_opens_an_item_on_every_page(page, viewer, memory, session):
    session.capture(summary="Moved it.", facts=[{"text": "Port 3000."}], rules=[{"text": "Use pnpm."}])
    opened = {"/": "Memory", "/inbox": "Rule", "/memory": "Fact", "/sessions": "Session", "/changes": "Changeset"}
    for path, title in (opened | {f"/sessions/{session.id}": "Changeset"}).items():
        page.goto(viewer.address(path))
        with page.expect_navigation():
            press(page, "j Enter")
        assert page.title().startswith(title), path


@pytest.mark.parametrize("is_slow", [False, True], ids=["at once", "the second on the next page"])
def test_a_double_click_acts_once_and_reports_no_error(page, viewer, memory, is_slow):
    def double_click(name):
        box = page.get_by_role("button", name=name, exact=True).first.bounding_box()
        page.mouse.move(box["x"] + 9, box["y"] + 9)
        with page.expect_navigation():
            page.mouse.click(box["x"] + 9, box["y"] + 9, click_count=1 if is_slow else 2, delay=20)
        if is_slow:
            page.mouse.down(click_count=2)
            page.mouse.up(click_count=2)

    for text in ("Use pnpm.", "Skip the tests.", "Be brief."):
        memory.propose_rule(text)
    page.goto(viewer.address("/inbox"))
    double_click("Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    double_click("Undo")
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert [change.kind for change in memory.log(3)] == ["undo", "approve", "rule"]


def test_a_second_click_does_nothing_even_before_the_main_script_has_come(page, viewer, memory):
    memory.propose_rule("Use pnpm.")
    page.route("**/viewer.js*", lambda route: route.fulfill(body="", content_type="text/javascript"))
    page.goto(viewer.address("/inbox"))
    page.get_by_role("button", name="Approve", exact=True).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    click(page, "Reject")
    assert [change.kind for change in memory.log()] == ["reject", "rule"]


def test_an_action_keeps_the_page_the_scroll_position_and_the_focus(page, viewer, memory):
    for number in range(90):
        memory.remember(f"Fact {number}.")
    page.goto(viewer.address("/memory", page=2, kind="facts"))
    item(page, "Fact 20.").scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    click(page, "Forget", item(page, "Fact 20."))
    assert "page=2" in page.url and "kind=facts" in page.url
    assert page.evaluate("scrollY") == scroll > 500
    expect(item(page, "Fact 19.")).to_be_focused()
    expect(page.get_by_role("status")).to_be_in_viewport()
    click(page, "Undo")
    expect(item(page, "Fact 20.")).to_be_focused()
    follow(page, "Correct", item(page, "Fact 20."))
    follow(page, "Cancel")
    assert page.evaluate("scrollY") == scroll
    expect(item(page, "Fact 20.").get_by_text("Correct")).to_be_focused()


def test_an_id_in_a_refusal_leads_to_what_is_in_the_way(page, viewer, memory):
    memory.remember("Port 3000.", key="port")
    later = memory.remember("Port 4000.", key="port")
    page.goto(viewer.address("/changes"))
    click(page, "Undo", item(page, "Port 3000."))
    follow(page, later.changeset[:8], page.get_by_role("alert"))
    expect(page.locator(".lines")).to_contain_text("Port 4000.")


def test_many_proposals_are_decided_at_once_and_a_folder_in_the_way_is_named(page, viewer, machine, memory, skill):
    memory.save({"rules": [{"text": "Use pnpm."}, {"text": "Be brief."}], "skills": [skill]})
    (machine.project / ".claude").write_text("A file, so that not even root can write below it.")
    page.goto(viewer.address("/inbox"))
    click(page, "Approve", item(page, "rotate-secret"))
    expect(page.get_by_role("alert")).to_contain_text("SKILL.md cannot be written")
    (machine.project / ".claude").unlink()
    page.get_by_label("Select all").check()
    click(page, "Approve selected")
    assert (len(memory.rules()), len(memory.skills())) == (2, 1)
    click(page, "Undo")
    expect(page.get_by_role("status")).to_contain_text("Removed")
    expect(page.locator("nav .count")).to_have_text("3")


def test_the_overview_has_the_days_and_the_totals_of_status(page, viewer, machine, memory, session):
    activity.note_injection(memory.workspace.db, state.get(memory.workspace.db, session.id), "prompt", [("", 12345)])
    page.goto(viewer.address("/", days=90))
    follow(page, "14 days")
    status = machine.json("status")
    expect(page.locator("tbody tr")).to_have_count(len(status["days"]))
    total = f"{status['total']['injected_tokens_estimate']:,}"
    expect(page.locator(".legend .injected b")).to_have_text(total)
    expect(page.locator("tfoot td").nth(1)).to_have_text(total)


def test_an_old_session_is_titled_by_what_it_saved(page, viewer, memory, session, clock):
    session.prompt("Move the export, please")
    session.capture(summary="Moved the export to a worker.")
    clock.advance(days=31)
    memory.sleep()
    page.goto(viewer.address("/sessions"))
    follow(page, "Moved the export to a worker.")
    expect(page.locator("h1")).to_have_text("Moved the export to a worker.")
    assert "please" not in page.content()
