import html
import re

import pytest

from afterword import clock as dates
from afterword.browse import figures
from rig.hooks import HookSession
from rig.machine import make_repository


@pytest.mark.parametrize("words", ["", "port"])
def test_search_narrows_by_tier_kind_project_and_date(viewer, machine, memory, words):
    memory.remember("Old port.", kind="lesson", valid_from="2020-01-05")
    memory.remember("Shared port.", scope="user")
    memory.record("Spoken port.")
    memory.forget(memory.remember("Forgotten port.").id)
    memory.propose_rule("Proposed port.")
    with machine.memory(make_repository(machine.folder / "other")) as other:
        other.remember("Foreign port.")

    def found(**query):
        return {text.split()[0] for text in viewer.get("/memory", q=words, **query).listed}

    usual = {"Old", "Shared", "Spoken"} if words else {"Old", "Shared"}  # as with `recall` and `list`
    assert found() == usual
    assert found(kind="any") == {"Old", "Shared", "Spoken"}
    assert found(tier="cold") == {"Spoken"}
    assert found(tier=["hot", "archive"]) == {"Forgotten"}
    assert found(kind="lesson") == found(since="2020-01-05", until="2020-01-05") == {"Old"}
    assert found(scope="user") == {"Shared"}
    assert found(scope="all") == usual | {"Foreign"}
    assert found(project=other.workspace.project) == {"Shared", "Foreign"}


@pytest.mark.parametrize("words", ["", "port"])
def test_the_date_shows_what_was_true_or_what_was_believed(viewer, memory, clock, words):
    memory.remember("Port 3000.", key="port")
    clock.advance(days=5)
    moved = dates.day(clock.now())
    clock.advance(days=5)
    memory.remember("Port 4000.", key="port", valid_from=moved)
    assert viewer.get("/memory", q=words, on=moved).listed == ["Port 4000."]
    assert viewer.get("/memory", q=words, on=moved, sense="believed").listed == ["Port 3000."]


def test_paging_shows_every_record_once(viewer, memory):
    for number in range(101):
        memory.record(f"Turn {number}")
    for path in ("/memory", "/changes"):
        pages = [viewer.get(path, kind="episode", page=number).listed for number in (1, 2, 3)]
        assert [text.rpartition(": ")[2] for page in pages for text in page] == [
            f"Turn {number}" for number in reversed(range(101))
        ]
        assert 'rel="next"' not in viewer.get(path, kind="episode", page=3).html


@pytest.mark.parametrize(
    ("path", "query", "status", "why"),
    [
        ("/memory", {"on": "03/04/2026"}, 400, "could be"),
        ("/memory", {"tier": "tepid"}, 400, "no such scope, kind or tier"),
        ("/memory", {"page": "9" * 30}, 400, "whole number"),
        ("/", {"days": "0"}, 400, "whole number"),
        ("/inbox", {"project": "nope"}, 404, "no such project"),
        ("/records/ffffffff", {}, 404, "no record"),
        ("/sessions/nope", {}, 404, "no such session"),
        ("/changes/ffffffff", {}, 404, "no changeset"),
    ],
)
def test_a_bad_address_says_what_is_wrong(viewer, path, query, status, why):
    reply = viewer.get(path, **query)
    assert reply.status == status
    assert why in reply.text


def test_broken_settings_are_named(viewer, machine):
    (machine.home / "config.toml").write_text("[capture")
    assert "is not valid TOML" in viewer.get("/briefing").text


def test_a_fact_shows_its_origin_and_versions(viewer, memory, session):
    memory.remember("Port 3000.", key="port")
    session.capture(facts=[{"text": "Port 4000.", "key": "port"}])
    reply = viewer.get(f"/records/{memory.get('port').short_id}")
    assert reply.listed == ["Port 4000.", "Port 3000."]
    assert f"Branch main Commit {memory.workspace.checkout.head()[1][:12]}" in reply.text
    assert any(session.id in link for link in reply.links)


def test_an_undone_fact_says_so_and_offers_no_button(viewer, memory):
    fact = memory.remember("Port 3000.")
    undoing = memory.undo()
    page = viewer.get(f"/records/{fact.id}").text
    assert "Taken back, by undo" in page
    assert "Forget" not in page
    assert "Taken back 1 fact Port 3000." in viewer.get(f"/changes/{undoing.id}").text


def test_a_session_shows_what_it_captured_and_why_it_was_given_things(viewer, machine, memory, session):
    memory.remember("Never edit notes by hand.", kind="lesson", files=["notes.txt"])
    session.tool("Read", file_path=str(machine.project / "notes.txt"))
    session.capture(facts=[{"text": "The queue is called exports."}])
    captured, injected = viewer.get(f"/sessions/{session.id}").text.split("Sent to the model")
    assert "The queue is called exports." in captured
    assert re.search("About notes.txt .* Never edit notes by hand", injected)


def test_an_undo_that_is_refused_says_why(viewer, memory):
    first = memory.remember("Port 3000.", key="port")
    memory.remember("Port 4000.", key="port")
    assert "Undo that first" in viewer.post(f"/changes/{first.changeset}/undo", back="/changes").text
    assert memory.get("port").text == "Port 4000."


def test_the_briefing_is_what_a_session_gets(viewer, machine, memory, clock):
    memory.approve(memory.propose_rule("Use <b>pnpm</b>.").id)
    memory.save({"summary": "Moved the export.", "facts": [{"text": "Port 4000."}]})
    shown = re.search(r'(?s)id="briefing">(.*)</pre>', viewer.get("/briefing").html)[1]
    assert html.unescape(re.sub("</?b>", "", shown)) == HookSession(machine).start()["additionalContext"]


def test_growth_counts_what_held_at_the_end_of_each_day(viewer, memory, clock):
    memory.remember("From long ago.", valid_from="2020-01-01")
    memory.remember("Not yet.", valid_from="2999-01-01")
    gone = memory.remember("Port 3000.", key="port")
    clock.advance(days=1)
    memory.remember("Port 4000.", key="port")
    memory.record("A turn.")
    memory.propose_rule("Unapproved.")
    clock.advance(days=1)
    memory.forget(gone.key)
    growth = figures.growth(memory.workspace.db, memory.workspace.scopes, figures.last_days(4))
    assert growth == {"hot": [0, 0, 0, 0], "warm": [1, 2, 2, 1], "cold": [0, 0, 1, 1]}
    assert viewer.get("/", days=1).status == 200
    assert "1 cold, 2 warm, 0 hot" in viewer.get("/", days=4).text


def test_a_printed_command_names_the_project_unless_the_viewer_was_started_in_it(viewer, machine, memory, monkeypatch):
    fact = memory.remember("Port 3000.")
    assert viewer.get(f"/records/{fact.id}").text.count(f"show {fact.short_id} --project {machine.project}") == 1
    monkeypatch.chdir(machine.project)
    assert "--project" not in viewer.get(f"/records/{fact.id}").text
