import os
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest

from afterword import system
from afterword.home import Home
from afterword.privacy import backups
from afterword.sessions import activity, consent, deliveries, state, texts
from afterword.sleep import cycle, queries, scheduler
from afterword.store import changes, records
from rig.hooks import HookSession
from rig.machine import make_repository
from rig.terminal import wait_for


@pytest.fixture
def process(machine, memory, clock, monkeypatch):
    """Starts schedulers, as servers would. `passes_after` moves both clocks, and says whether a pass then runs."""
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock.timestamp - 1e9))

    def start(**options):
        passes = []
        own = scheduler.Scheduler(
            Home(machine.home),
            lambda db: scheduler.of_folders(db, [str(machine.project)]),
            on_pass=lambda workspace, done: passes.append(done),
            **options,
        )

        def passes_after(seconds):
            passes.clear()
            clock.advance(seconds)
            own.tick()
            return bool(passes)

        return passes_after

    return start


def test_pass_runs_once_after_five_idle_minutes(process, memory):
    memory.remember("A fact.")
    passes_after = process()
    assert [passes_after(seconds) for seconds in (0, 290, 20, 400)] == [False, False, True, False]


@pytest.mark.parametrize("what", ["edit", "session", "save"])
def test_activity_of_any_process_puts_a_pass_off(process, machine, memory, session, what):
    passes_after = process()
    passes_after(0)
    assert not passes_after(200)
    if what == "edit":
        session.tool("Edit", file_path=str(machine.project / "notes.txt"))
    elif what == "session":
        HookSession(machine).start()
    else:
        memory.remember("A fact.")
    assert [passes_after(seconds) for seconds in (0, 200, 110)] == [False, False, True]


def test_another_projects_activity_does_not(process, machine):
    passes_after = process()
    passes_after(0)
    HookSession(machine, folder=make_repository(machine.folder / "other")).start()
    assert passes_after(301)


def test_busy_project_gets_a_pass_every_six_hours(process, memory):
    passes_after, ran = process(), []
    for step in range(1, 14):
        memory.remember(f"Fact {step}.")
        ran += [step] * passes_after(3600.5)
    assert ran == [6, 12]


@pytest.mark.parametrize("days", [3, -3])
def test_overdue_pass_is_caught_up_after_a_restart(process, memory, clock, days):
    cycle.run(memory.workspace)
    assert not process()(0)
    clock.advance(days=days)
    assert process()(0)


def test_of_two_processes_one_runs_the_pass(process):
    one, other = process(), process()
    assert [one(0), other(0), one(301), other(0)] == [False, False, True, False]


def test_upkeep_alone_does_not_put_off_a_whole_pass(process, memory):
    cycle.run(memory.workspace, distill=False)
    passes_after = process()
    assert [passes_after(0), passes_after(301)] == [False, True]


def test_only_wall_time_is_stored(process, memory, clock):
    passes_after = process()
    assert [passes_after(0), passes_after(301)] == [False, True]
    at, mark = queries.last_pass(memory.workspace.db, memory.workspace.project, is_whole=True)
    assert (at, mark) == (pytest.approx(clock.timestamp, abs=1), (None, None, None))


def test_no_pass_starts_while_the_maintenance_lock_is_held(process, machine):
    passes_after = process()
    passes_after(0)
    with system.Lock(Home(machine.home).maintenance_lock):
        assert not passes_after(301)
    assert passes_after(0)


def test_lasting_fault_is_reported_once_and_the_cycle_goes_on(process, machine):
    problems = []
    passes_after = process(on_problem=problems.append)
    (machine.home / "config.toml").write_text("[sleep]\nidle = 3\n")
    assert not passes_after(400) and not passes_after(400)
    assert problems == [Home(machine.home).problem()]
    assert "sleep.idle" in problems[0]
    (machine.home / "config.toml").unlink()
    assert [passes_after(0), passes_after(301)] == [False, True]


def test_failed_part_does_not_stop_the_others(machine, memory, settings):
    settings(backups=1)
    memory.remember("The API uses Redis.")
    memory.remember("API uses Redis.")
    (machine.home / "backups").write_text("a file where the folder should be")
    done = machine.afterword("sleep")
    assert done.returncode == 1
    assert "The daily backup failed" in done.stderr
    assert memory.log()[0].kind == "sleep"


def test_stuck_pass_holds_up_no_save_hook_or_shutdown(machine, memory, session, monkeypatch):
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setenv("AFTERWORD_SLEEP_IDLE_SECONDS", "1")
    monkeypatch.setattr(cycle.maintenance, "upkeep", lambda workspace: (entered.set(), release.wait()))
    try:
        with scheduler.running(Home(machine.home), lambda: [str(machine.project), str(machine.folder / "gone")]):
            assert entered.wait(60)
            session.capture(facts=[{"text": "Saved during a pass."}])
        (thread,) = [thread for thread in threading.enumerate() if thread.name == "sleep"]
        assert thread.daemon
    finally:
        release.set()
    thread.join(60)
    assert not thread.is_alive()
    assert memory.recall("saved during")[0].text == "Saved during a pass."


def test_long_changeset_lets_other_writers_in(machine, memory):
    change, saved = memory.workspace.change("sleep"), threading.Event()

    def save():
        with machine.memory() as other:
            other.remember("In between.")
        saved.set()

    def until_saved():
        for number in range(10**7):
            if number == 600:
                threading.Thread(target=save).start()
            if saved.is_set():
                return
            yield number

    changes.apply_in_batches(change, until_saved(), lambda number: change.add("event", f"Entry {number}"))
    assert [changeset.kind for changeset in memory.log()] == ["remember", "sleep"]


def test_upkeep_prunes_bookkeeping_and_keeps_the_ledger(machine, memory, clock):
    db, home = memory.workspace.db, Home(machine.home)
    memory.remember("A fact.")

    def work():
        session = HookSession(machine)
        session.start()
        session.prompt("a prompt")
        session.capture(summary="Done.")
        session.send("PreCompact")
        texts.put(db, session.id, "briefing", "Told.")
        texts.put(db, session.id, "digest", {})
        session.ask = consent.issue(db, "memory_review", {})
        os.utime(home.live(session.id, "tally"), (clock.timestamp, clock.timestamp))
        return session

    def kept(session):
        found = [texts.get(db, session.id, kind) is not None for kind in ("briefing", "digest")]
        found.append(bool(db.value("SELECT 1 FROM proofs WHERE token = ?", [session.ask])))
        return [*found, home.live(session.id, "tally").exists(), bool(activity.since(db, session.id, "prompt", 0, 9))]

    old = work()
    old.command("pause")
    state.put(db, state.get(db, old.id)._replace(ended_at=clock.now()))
    clock.advance(days=31)
    new = work()
    (draft := home.folder("backups") / ".memory-1.db.77").write_text("half")
    done = cycle.run(memory.workspace)
    assert (kept(old), kept(new), draft.exists()) == ([False] * 5, [True] * 5, False)
    assert deliveries.injections(db, old.id) and state.spans_of(db, old.id) and state.get(db, old.id).is_paused
    assert backups.listed(home) == [done.backup]


def duplicates(machine, folder=None):
    with machine.memory(folder) as memory:
        memory.remember("The API uses Redis.")
        memory.remember("API uses Redis.")


def facts_in(machine, folder=None):
    with machine.memory(folder) as memory:
        return records.count(memory.workspace.db, memory.workspace.project, "fact")


def test_sleep_previews_then_distills(machine, settings):
    duplicates(machine)
    assert [step["action"] for step in machine.json("sleep", "--dry-run")["steps"]] == ["merge"]
    assert facts_in(machine) == 2
    printed = machine.afterword("sleep").stdout
    assert facts_in(machine) == 1
    assert machine.afterword(*printed.split("afterword ")[-1].split()).returncode == 0
    assert facts_in(machine) == 2


def test_proposed_rule_is_not_shown_to_an_agent(machine, memory, settings):
    for day, lead in enumerate(("Warm", "Always warm", "First warm"), 1):
        memory.remember(f"{lead} the page cache early.", kind="lesson", valid_from=f"2020-01-0{day}")
    (step,) = machine.json("sleep", "--dry-run", CLAUDECODE="1")["steps"]
    assert (step["action"], step["text"]) == ("propose", "(shown only to a person)")


def test_engine_once_is_upkeep_only(machine, settings):
    settings(backups=2)
    duplicates(machine)
    assert machine.afterword("engine", "--once").returncode == 0
    assert (facts_in(machine), len(backups.listed(Home(machine.home)))) == (2, 1)


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        (["--consolidate-idle", "0.1", "--all"], [1, 1]),
        (["--consolidate-every", "0.1"], [1, 2]),
        (["--consolidate-idle", "0.1", "--no-consolidate"], [2, 2]),
    ],
)
def test_engine_runs_the_cycle_until_it_is_stopped(machine, settings, flags, left):
    folders = [machine.project, make_repository(machine.folder / "other")]
    for folder in folders:
        duplicates(machine, folder)
    argv = [*machine.command, "engine", *flags]
    with subprocess.Popen(argv, env=machine.env, cwd=machine.project, stdout=subprocess.PIPE, text=True) as engine:
        try:
            lines = [engine.stdout.readline() for _ in range(1 + ("--all" in flags))]
        finally:
            engine.send_signal(signal.SIGTERM)
    assert engine.returncode == 0
    assert any("project: Upkeep is done." in line for line in lines)
    assert [facts_in(machine, folder) for folder in folders] == left


@pytest.mark.slow
def test_mcp_server_runs_the_cycle(machine, settings):
    settings(idle_seconds=1)
    duplicates(machine)
    argv = [*machine.command, "mcp"]
    with subprocess.Popen(argv, env=machine.env, cwd=machine.project, stdin=subprocess.PIPE) as server:
        assert wait_for(lambda: facts_in(machine) == 1, 90)
    assert server.returncode == 0
