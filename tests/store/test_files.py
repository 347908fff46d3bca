"""The store as files: backups, and damage."""

import shutil
import stat
from contextlib import closing
from pathlib import Path

import pytest

from afterword import InvalidInput, StoreError
from afterword.home import Home
from afterword.privacy import backups
from afterword.repo.checkout import Checkout
from afterword.store import projects
from afterword.store.database import Database
from afterword.write import inputs
from rig.hooks import HookSession
from rig.machine import git


@pytest.mark.from_scratch
def test_the_home_is_private(machine, session):
    session.capture(summary="Private.")
    machine.afterword("backup")
    for path in (machine.home, machine.home / "memory.db", *backups.listed(Home(machine.home))):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_backups_rotate_and_a_restore_reaches_a_process_that_has_the_store_open(machine, memory):
    machine.env["AFTERWORD_SLEEP_BACKUPS"] = "2"
    for port in (3000, 4000, 5000):
        memory.remember(f"The port is {port}.", key="port")
        machine.afterword("backup")
    older, _ = (entry["path"] for entry in machine.json("backup", "--list"))
    assert machine.afterword("restore", older, CLAUDECODE="1").returncode == 1
    done = machine.afterword("restore", older)
    assert [hit.text for hit in memory.recall("port")] == ["The port is 4000."]
    machine.afterword("restore", done.stdout.split(" is at ")[1].strip())
    assert [hit.text for hit in memory.recall("port")] == ["The port is 5000."]


def test_a_daily_backup_is_made_only_after_a_change(memory, clock):
    db = memory.workspace.db
    memory.remember("One.")
    made = [backups.make_daily(db, 7), backups.make_daily(db, 7)]
    clock.advance(days=1)
    made.append(backups.make_daily(db, 7))
    memory.remember("Two.")
    made.append(backups.make_daily(db, 7))
    assert [bool(file) for file in made] == [True, False, False, True]


def test_a_damaged_store_is_named_kept_and_restored(machine):
    machine.afterword("remember", "The port is 3000.")
    machine.afterword("backup")
    (machine.home / "memory.db").write_bytes(b"not a database" * 500)
    failed = machine.afterword("recall", "port")
    assert (failed.returncode, "is damaged" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert machine.afterword("restore").returncode == 0
    assert machine.json("recall", "port")[0]["text"] == "The port is 3000."
    assert next(machine.home.glob("backups/damaged-*/memory.db")).read_bytes() == b"not a database" * 500


def test_a_file_that_is_no_backup_is_not_restored(machine, memory):
    memory.remember("The port is 3000.")
    with pytest.raises(InvalidInput, match="not a sound backup"):
        backups.restore(Home(machine.home), machine.project / "notes.txt")
    assert memory.recall("port")


@pytest.mark.from_scratch
def test_an_emptied_store_is_not_taken_for_a_new_one(machine):
    machine.afterword("remember", "The port is 3000.")
    machine.afterword("backup")
    (machine.home / "memory.db").write_bytes(b"")
    told = HookSession(machine).start()
    assert "has been emptied" in told["systemMessage"]
    assert machine.afterword("backup").returncode == 1
    assert (machine.home / "memory.db").stat().st_size == 0
    assert machine.afterword("restore").returncode == 0
    assert machine.json("recall", "port")[0]["text"] == "The port is 3000."


def test_a_lost_store_is_said_to_be_and_no_empty_or_damaged_backup_is_restored(machine):
    machine.afterword("remember", "The port is 3000.")
    machine.afterword("backup")
    (machine.home / "memory.db").unlink()
    assert "a new one was started" in HookSession(machine).start()["systemMessage"]
    machine.afterword("backup")
    Path(machine.json("backup")[0]["path"]).write_bytes(b"")
    assert machine.afterword("restore").returncode == 0
    assert machine.json("recall", "port")[0]["text"] == "The port is 3000."


def test_an_export_overwrites_nothing_of_ours_and_no_database(machine, memory):
    memory.remember("The port is 3000.")
    backup = shutil.copy(backups.make(memory.workspace.db, 7), machine.folder / "kept.db")
    (machine.folder / "link").symlink_to(machine.home / "memory.db")
    ours = [machine.home / name for name in ("memory.db", "memory.db-wal", "config.toml", "backups/new.db")]
    for target in (*ours, machine.folder / "link", backup):
        done = machine.afterword("export", "-o", target)
        assert (done.returncode, "Choose another" in done.stderr) == (1, True), target
    assert machine.afterword("export", "-o", machine.home / "memory.jsonl").returncode == 0
    assert memory.recall("port")


def test_hooks_read_past_a_held_lock_and_a_pause_still_crosses_a_clear(machine, memory, session):
    memory.approve(memory.propose_rule("Never push to main.").id)
    memory.remember("The zebra_queue drains at midnight.", reach="once")
    session.command("pause")
    new = HookSession(machine)
    with memory.workspace.db.transaction():
        assert "Never push to main." in new.start("clear")["additionalContext"]
        assert "drains at midnight" in new.prompt("When does zebra_queue drain? My PIN is Quenchwort.")
        assert new.may("mcp__plugin_afterword_memory__memory_search") == "allow"
        assert not new.stop()
    assert not (machine.home / "problem").exists()
    new.prompt("And my other PIN is Xylophant.")
    assert b"Xylophant" not in machine.stored_bytes()


@pytest.mark.parametrize("plan", [{"summary": "x" * (30 << 20)}, {"state": {"big": ["word"] * (1 << 20)}}])
def test_an_oversized_field_is_refused_before_it_is_redacted(memory, monkeypatch, plan):
    monkeypatch.setattr(inputs, "redact_value", None)
    with pytest.raises(InvalidInput, match="over the limit of 1 MiB"):
        memory.save(plan)


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "Etc/GMT+12"])
def test_dates_at_the_ends_of_the_calendar_work(machine, zone):
    for day in ("9999-12-31", "9999-12-31T23:59:59.999999-12:00", "0001-01-01"):
        fact = machine.json("remember", f"The lease ends {day}.", "--valid-from", day, TZ=zone)[0]
        assert machine.afterword("history", fact["id"], TZ=zone).returncode == 0
    assert len(machine.json("recall", "lease", "--as-of", "9999-12-31", "--since", "0001-01-01", TZ=zone)) == 3
    (machine.folder / "all.jsonl").write_text(machine.afterword("export").stdout)
    other = {"AFTERWORD_HOME": str(machine.folder / "other")}
    assert machine.afterword("import", "jsonl", machine.folder / "all.jsonl", **other).returncode == 0
    assert len(machine.json("recall", "lease", "--as-of", "9999-12-31", **other)) == 3


def test_a_connection_that_only_reads_refuses_a_write_and_never_drops_it(machine, memory):
    with closing(Database(Home(machine.home))) as db, memory.workspace.db.transaction():
        db.only_read_if_held(0.01)
        assert db.is_only_reading
        with pytest.raises(StoreError, match="busy"):
            db.execute("DELETE FROM activity")


def test_a_new_clone_finds_its_project_while_another_process_holds_the_store(machine, memory):
    git(machine.project, "clone", "-q", ".", str(clone := machine.folder / "clone"))
    with closing(Database(Home(machine.home))) as db, memory.workspace.db.transaction():
        db.only_read_if_held(0.01)
        assert projects.identify(db, Checkout(str(clone)), learn=True) == memory.workspace.project
