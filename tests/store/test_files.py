"""The store as files: backups and erasing."""

import stat

import pytest

from afterword import InvalidInput
from afterword.home import Home
from afterword.store import backups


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


def test_purge_erases_every_version_from_every_file_and_names_the_backups(machine, memory, session):
    memory.remember("Unrelated, and kept.")
    first = memory.remember("The codename is Xylophant.", key="codename", why="Quenchwort chose it.")
    memory.remember("The codename is Zorblatt.", key="codename")
    session.prompt("Note this. The codename is Zorblatt.")
    session.start("compact")
    backup = backups.make(memory.workspace.db, 7)
    erased = machine.json("forget", first.id, "--purge")
    assert (len(erased["ids"]), erased["backups"]) == (2, [str(backup)])
    backup.unlink()
    stored = machine.stored_bytes().lower()
    assert [word for word in (b"xylophant", b"zorblatt", b"quenchwort") if word in stored] == []
    assert [hit.text for hit in memory.recall("codename kept", tiers=["warm", "archive"])] == ["Unrelated, and kept."]


def test_purge_names_other_records_that_quote_the_words(memory):
    memory.save(
        {"summary": "The codename is Zorblatt.", "facts": [{"text": "The codename is Zorblatt.", "key": "name"}]}
    )
    assert sorted(record.type for record in memory.purge("name").mentions) == ["event", "state"]
