import json
import time

import pytest
from click.testing import CliRunner

from afterword import clock as dates
from afterword.cli import main
from afterword.sessions import activity, state
from rig.hooks import HookSession
from rig.machine import make_repository


@pytest.fixture
def status(machine):
    def run(*arguments):
        done = CliRunner().invoke(main, ["--project", str(machine.project), "status", *arguments])
        assert done.exit_code == 0, done.output
        return json.loads(done.output) if "--json" in arguments else done.output

    return run


def put_span(memory, kind, status, *usage):
    now = dates.now()
    span = state.Span(str(now), "s", memory.workspace.project, kind, status, 0, now, 0, None, *usage)
    state.put_span(memory.workspace.db, span)


def test_a_new_project_holds_and_cost_nothing(machine):
    done = machine.afterword("status")
    assert "Nothing was injected or captured in the last 14 days." in done.stdout
    assert "keywords only" in done.stdout


def test_records_are_counted_by_tier(status, memory):
    memory.remember("Port 3000.", key="port")
    memory.remember("Port 4000.", key="port")
    memory.remember("Tabs.", scope="user")
    memory.record("A turn.")
    memory.approve(memory.propose_rule("Use pnpm.").id)
    memory.revise(memory.propose_rule("Be brief.").id, text="Be very brief.")
    memory.reject(memory.propose_rule("Skip tests.").id)
    memory.undo(memory.remember("Taken back.").changeset)
    report = status("--json")
    assert report["records"] == {
        "hot": {"rule": 1},
        "warm": {"fact": 2},
        "cold": {"episode": 1},
        "archive": {"fact": 1},
    }
    assert report["pending"] == {"rule": 1}
    assert "Awaiting approval: 1 rule." in status()


def test_the_hooks_captures_and_injections_reach_the_ledger(status, machine, memory, clock):
    memory.remember("The API listens on port 4000.")
    session = HookSession(machine)
    session.start()
    injected = -(-len(memory.briefing().encode()) // 4)
    session.capture(summary="Moved the export.")
    clock.advance(days=1)
    session.work()
    for _ in range(2):
        assert session.stop()
        session.stop("Not saving.", continued=True)
        clock.advance(seconds=3600)
    names = ("injected_tokens_estimate", "saved", "missed", "dropped")
    days = status("--json", "--days", "2")["days"]
    assert [[day[name] for name in names] for day in days] == [[injected, 1, 0, 0], [0, 0, 1, 1]]
    assert f"~{injected}" in status()


def test_the_hosts_counts_are_summed_and_gaps_are_owned_up_to(status, memory, clock):
    put_span(memory, "auto", "saved", 1000, 20_000, 300)
    put_span(memory, "auto", "missed", 100, 0, 1)
    put_span(memory, "digest", "saved", 10, 0, 20)
    put_span(memory, "manual", "saved")
    put_span(memory, "trace", "saved")
    put_span(memory, "auto", "withdrawn")
    text = status()
    total = next(line for line in text.splitlines() if line.startswith("total"))
    assert total.split() == ["total", "~0", "2", "1", "0", "1,110", "20,000", "321"]
    for remark in ("no count for 1 capture.", "1 model-worded digest.", "1 trace,", "an estimate"):
        assert remark in text


def test_background_captures_are_shown_beside_their_budget(status, memory, session):
    assert "Background captures" not in status()
    db = memory.workspace.db
    session.start()
    db.execute("UPDATE sessions SET cost = 10000")
    span = state.Span("t", session.id, memory.workspace.project, "background", "saved", 0, dates.now(), 0, None, 400)
    state.put_span(db, span)
    assert "Background captures: 1, about 4% of what the sessions used. The budget is 10%." in status()


def test_other_projects_count_only_when_asked_for(status, machine):
    with machine.memory(make_repository(machine.folder / "other")) as other:
        other.remember("Elsewhere.")
        put_span(other, "auto", "saved")
    here, everywhere = status("--json"), status("--json", "--all")
    assert (here["records"]["warm"], here["total"]["saved"]) == ({}, 0)
    assert (everywhere["records"]["warm"], everywhere["total"]["saved"]) == ({"fact": 1}, 1)


@pytest.fixture(params=["Asia/Kathmandu", "America/New_York"])
def zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_days_end_at_local_midnight(status, memory, clock, zone):
    session = state.Session("s", "codex", memory.workspace.project, "", 0, 0)
    for when, tokens in (("2031-11-01T23:59:59", 1), ("2031-11-02T00:00:01", 10), ("2031-11-02T23:59:59", 100)):
        clock.timestamp = dates.parse(when)
        activity.note_injection(memory.workspace.db, session, "prompt", [("", tokens)])
    days = status("--json", "--days", "2")["days"]
    assert {day["day"]: day["injected_tokens_estimate"] for day in days} == {"2031-11-01": 1, "2031-11-02": 110}
