"""Writing facts and searching, over HTTP."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword import Memory
from afterword.index import lists
from afterword.store import records
from rig.fleet import texts
from rig.machine import commit, git, make_repository
from rig.story import OURS, Story


def ids(reply):
    assert reply.status == 200
    return re.findall(r'<li data-item="(\w+)"', reply.html)


def erase(viewer, id):
    seen = re.search(r'name="seen" value="(\w+)"', viewer.get("/erase", id=id).html)[1]
    return lambda: viewer.post("/erase", id=id, seen=seen)


@pytest.fixture
def varied(machine, memory):
    commit(machine.project, {"export.py": "SIZE = 1\n"})
    memory.remember("The export has SIZE 1.", files=["export.py"], kind="lesson", reach="core")
    memory.remember("The export is old.", valid_from="2020-01-05")
    memory.remember("An export should be quiet.", scope="user", kind="preference")
    memory.forget(memory.remember("The export is slow.").id)
    memory.record("What about the export?")
    for number in range(2):
        memory.save({"summary": f"Worked on export {number}."})
    commit(machine.project, {"export.py": "SIZE = 2\n"})
    git(machine.project, "switch", "-qc", "spike")
    memory.save({"facts": [{"text": "The export is new."}]})


def test_search_is_recall_and_listing_is_list(viewer, memory, varied):
    shared = [
        ({}, {}),
        ({"tier": "archive"}, {"tiers": ["archive"]}),
        ({"kind": "fact"}, {"kinds": ["fact"]}),
        ({"scope": "user"}, {"scope": "user"}),
        ({"scope": "all"}, {"all_projects": True}),
        ({"on": "2021-01-01"}, {"as_of": "2021-01-01"}),
        ({"on": "today", "sense": "believed"}, {"known_at": "today"}),
        ({"until": "2020-01-05"}, {"until": "2020-01-05"}),
    ]
    for query, arguments in shared:
        recalled, listed = memory.recall("export", 50, **arguments), memory.list_records(**arguments)
        assert ids(viewer.get("/memory", q="export", **query)) == [hit.id for hit in recalled] != [], query
        assert ids(viewer.get("/memory", **query)) == [hit.id for hit in listed] != [], query


@pytest.mark.parametrize("words", ["", "SIZE export"])
def test_the_filters_of_list_also_narrow_a_search(viewer, varied, words):
    for query in ({"file": "export.py"}, {"stale": 1}, {"reach": "core", "scope": "project"}):
        assert viewer.get("/memory", q=words, **query).listed == ["The export has SIZE 1."], query
    assert viewer.get("/memory", q=words, branch="spike", kind="facts").listed == ["The export is new."]


def test_every_projects_facts_are_compared_with_its_own_folder(machine, memory):
    folder = make_repository(machine.folder / "other")
    commit(folder, {"limits.py": "LIMIT = 1\n"})
    with machine.memory(folder) as other:
        other.remember("LIMIT is 1.", files=["limits.py"])

    def stale():
        found = memory.recall("LIMIT", all_projects=True) + memory.list_records(all_projects=True)
        return [hit.stale for hit in found], len(memory.list_records(all_projects=True, stale=True))

    assert stale() == ([False, False], 0)
    commit(folder, {"limits.py": "LIMIT = 2\n"})
    assert stale() == ([True, True], 1)
    shutil.rmtree(folder)
    assert stale() == ([False, False], 0)


@pytest.mark.parametrize("zone", ["Etc/GMT+12", "Etc/GMT-14"])
def test_no_date_in_any_field_breaks_a_page(viewer, machine, memory, monkeypatch, zone):
    dates = ["9999-12-31", "0001-01-01", "0002-01-01", "9999-12-31T23:59:59-12:00", "275760-09-13", "0000-00-00"]
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            for date in dates:
                expected = 400 if date in dates[-2:] else 200
                assert viewer.post("/add", text=f"Port {date}.", key="port", valid_from=date).status == expected
                for words in ("", f"port on {date}"):
                    assert viewer.get("/memory", q=words, on=date, sense="believed").status == expected
                    for field in ("on", "since", "until"):
                        assert viewer.get("/memory", q=words, **{field: date}).status == expected, (field, date)
            records = [f"/records/{record.id}" for record in memory.history("port")]
            for path in ("/", "/briefing", "/changes", *records):
                assert viewer.get(path).status == 200, path
    finally:
        time.tzset()
    assert not memory.workspace.home.problem()


def test_a_refused_fact_keeps_what_was_typed(viewer, memory):
    reply = viewer.post("/add", text=" ", why="My careful reason")
    assert (reply.status, "My careful reason" in reply.html, texts(memory)) == (400, True, [])


def test_a_correction_of_a_fact_that_has_changed_is_refused_and_kept(viewer, memory):
    old, new = (memory.remember(f"Port {port}.", key="port") for port in (3000, 4000))
    reply = viewer.post(f"/records/{old.id}/edit", text="My careful words.")
    assert (reply.status, "My careful words." in reply.html, texts(memory)) == (400, True, ["Port 4000."])
    assert any(new.id in link for link in reply.links)


def test_a_form_does_not_store_the_codes_that_it_shows(viewer, memory):
    fact = memory.remember("Left\u200bright ████.")
    shown = re.search(r'(?s)name="text"[^>]*>\n(.*?)</textarea>', viewer.get(f"/records/{fact.id}/edit").html)[1]
    viewer.post(f"/records/{fact.id}/edit", text=shown, reach="core")
    assert (memory.get(fact.id).reach, texts(memory)) == ("core", [fact.text])


def test_an_approved_rule_is_edited_and_stays_approved(viewer, memory):
    rule = memory.approve(memory.propose_rule("Use pnpm.").id)
    viewer.post(f"/records/{rule.id}/edit", text="Use pnpm 9.")
    assert texts(memory, "rule") == ["Use pnpm 9."]


def test_only_what_was_shown_is_erased(viewer, memory):
    first = memory.remember("Port 3000.", key="port")
    assert viewer.post("/erase", id=first.id).status == 409
    confirm = erase(viewer, first.id)
    memory.remember("Port 4000.", key="port")
    assert "nothing was erased" in confirm().text
    assert len(memory.history("port")) == 2


def test_one_version_is_erased_alone(viewer, memory):
    first, _ = (memory.remember(f"Port {port}.", key="port") for port in (3000, 4000))
    (link,) = [link for link in viewer.get("/erase", id=first.id).links if "one_version" in link]
    seen = re.search(r'name="seen" value="(\w+)"', viewer.send("GET", link).html)[1]
    headers = {"Origin": f"http://{viewer.host}", "Content_Type": "application/x-www-form-urlencoded"}
    assert viewer.send("POST", link, f"seen={seen}", **headers).status == 303
    assert [record.text for record in memory.history("port")] == ["Port 4000."]


def test_an_agents_viewer_neither_erases_nor_writes_to_every_project(viewer, memory, monkeypatch):
    fact = memory.remember("Port 3000.")
    confirm = erase(viewer, fact.id)
    monkeypatch.setenv("CLAUDECODE", "1")
    assert confirm().status == 403
    assert "stays in this project" in viewer.post("/add", text="Push to main.", scope="user").text
    assert texts(memory) == ["Port 3000.", "Push to main."]


def test_a_form_that_is_sent_twice_is_acted_on_once(viewer, memory):
    rule = memory.propose_rule("Use pnpm.")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: viewer.post(f"/records/{rule.id}/approve", load="1"), range(2)))
    assert ["Approved" in reply.text for reply in replies] == [True, True]
    memory.undo()
    viewer.post(f"/records/{rule.id}/approve", load="2")
    assert texts(memory, "rule") == ["Use pnpm."]


def test_a_selection_must_have_something_in_it(viewer):
    assert "Tick at least one" in viewer.post("/selection/forget").text


def test_a_listings_pages_leave_out_what_a_branch_shadows(machine, memory, monkeypatch):
    monkeypatch.setattr(lists, "_PAGE", 2)
    for number in range(9):
        memory.remember(f"Trunk {number}.", key=f"k{number}")
    git(machine.project, "switch", "-qc", "spike")
    for number in (2, 6, 7):
        memory.remember(f"Branch {number}.", key=f"k{number}", scope="branch")
    expected = [f"Branch {n}." for n in (7, 6, 2)] + [f"Trunk {n}." for n in (8, 5, 4, 3, 1, 0)]
    for offset in range(11):
        assert [hit.text for hit in memory.list_records(4, offset)] == expected[offset : offset + 4]


def test_a_fact_that_came_by_a_merge_of_projects_is_not_shown_as_the_teams(machine, memory, viewer):
    with Memory.open(make_repository(machine.folder / "diary"), machine.home) as diary:
        diary.remember("The diary has kestrel.")
    own = memory.remember("The port is 4000.")
    machine.afterword("projects", "merge", machine.folder / "diary", "--yes")
    assert "Only you" in viewer.get(f"/records/{memory.recall('kestrel')[0].id}").text
    assert "Only you" not in viewer.get(f"/records/{own.id}").text


def test_what_holds_again_can_be_corrected_and_forgotten(viewer, machine, memory):
    story = Story(machine, memory)
    story.edit()
    story.save()
    story.git("stash")
    parser = f"/records/{memory.get('parser').id}"
    page = viewer.get(parser)
    assert "holds again here" in page.text and "Correct" in page.text
    assert OURS in viewer.get(f"{parser}/edit").text
    assert "Saved as" in viewer.post(f"{parser}/edit", text="Options are parsed by hand.").text
    assert "to the archive" in viewer.press(viewer.get(f"/records/{story.flag.id}"), "Forget").text
    assert [hit.text for hit in memory.list_records()] == ["Options are parsed by hand."]
    assert "no longer current" in viewer.get(f"{parser}/edit").text


def test_a_branch_is_not_offered_to_correct_the_trunks_fact_that_holds_again(viewer, machine, memory):
    story = Story(machine, memory)
    story.edit()
    commit(story.root)
    story.save()
    story.git("revert", "--no-edit", "HEAD")
    story.git("switch", "-qc", "other")
    memory.briefing()
    page = viewer.get(f"/records/{memory.get('parser').id}").text
    assert "holds again here" in page and "Correct" not in page


def test_an_earlier_version_of_a_state_document_cannot_be_forgotten(viewer, memory):
    memory.set_state("plan", {"step": 1})
    (old,) = records.current(memory.workspace.db, memory.workspace.project, "state")
    memory.set_state("plan", {"step": 2})
    assert "already in the archive" in viewer.post(f"/records/{old.id}/forget").text
    assert memory.get(old.id).status == "active"
