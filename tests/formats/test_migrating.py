"""Moving a store from one format to the next."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from afterword import StoreError
from afterword.home import Home
from afterword.privacy import backups, tombstones
from afterword.store import database, keywords, records, schema
from afterword.text.hashing import name_digest
from rig.machine import ROOT
from rig.plans import PLAN, rows

HERE = Path(__file__).parent
LATEST = len(schema.MIGRATIONS)

# Opens the store, and dies at the given statement.
DYING = """
import itertools, os, sqlite3, sys
from afterword.home import Home
from afterword.store.database import Database

connect, statements = sqlite3.connect, itertools.count(1)

def connect_and_count(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda sql: next(statements) == int(sys.argv[1]) and os.kill(os.getpid(), 9))
    return connection

sqlite3.connect = connect_and_count
Database(Home())
"""


def contents(file):
    with closing(sqlite3.connect(file)) as raw:
        assert raw.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        found = raw.execute("SELECT seq, id, status, valid_to, text, origin FROM records").fetchall()
        return raw.execute("PRAGMA user_version").fetchone()[0], found


def set_format(machine, number):
    with closing(sqlite3.connect(machine.home / "memory.db")) as raw:
        raw.execute(f"PRAGMA user_version = {number}")


@pytest.fixture
def format_one(machine):
    machine.home.mkdir()
    return Path(shutil.copy(HERE / "1.db", machine.home / "memory.db"))


def test_a_newer_format_is_refused_untouched(machine):
    machine.memory().close()
    set_format(machine, 99)
    before = (machine.home / "memory.db").read_bytes()
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        machine.memory()
    assert (machine.home / "memory.db").read_bytes() == before


def test_a_store_that_was_migrated_while_open_refuses_every_write_and_says_to_restart(machine, memory):
    memory.remember("The port is 3000.")
    db, before = memory.workspace.db, rows(memory)
    set_format(machine, LATEST + 1)
    for write in (lambda: memory.remember("Later."), lambda: db.execute("DELETE FROM store_state")):
        with pytest.raises(StoreError, match=r"Nothing was written\. Restart"):
            write()
    assert (rows(memory), db.value("SELECT count(*) FROM store_state")) == (before, 1)


@pytest.mark.parametrize("works", [True, False])
def test_a_migration_runs_after_a_backup_and_whole_or_not_at_all(machine, monkeypatch, works):
    with machine.memory() as memory:
        memory.save(PLAN)
    _, before = contents(machine.home / "memory.db")

    def later(db):
        db.execute_script("CREATE TABLE later (x);\nINSERT INTO later SELECT 'a;\n' || id FROM records;")
        db.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")
        if not works:
            db.execute("SELECT nothing")
        keywords.rebuild(db)

    with monkeypatch.context() as patched:
        patched.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
        patched.setattr(database, "FORMAT", LATEST + 1)
        if not works:
            with pytest.raises(StoreError):
                machine.memory()
            patched.undo()
        with machine.memory() as memory:
            db = memory.workspace.db
            assert memory.recall("exports queue", types=["fact"])[0].text == PLAN["facts"][0]["text"]
            assert (db.column("SELECT name FROM migrations")[-1] == "later") == works
            assert bool(db.value("SELECT 1 FROM sqlite_master WHERE name = 'later'")) == works
    (backup,) = backups.listed(Home(machine.home))
    assert (contents(backup), contents(machine.home / "memory.db")) == ((LATEST, before), (LATEST + works, before))


def test_a_kill_during_a_migration_leaves_one_format_or_the_other(machine, format_one):
    _, before = contents(format_one)
    env, formats = machine.env | {"PYTHONPATH": str(ROOT / "runtime")}, []
    for statement in (*range(1, 15), *range(15, 5000, 13)):  # each of the first, where the backup is made
        done = subprocess.run([sys.executable, "-c", DYING, str(statement)], env=env)
        number, found = contents(format_one)
        assert found == before
        formats.append(number)
        if done.returncode == 0:
            break
    assert (set(formats), formats[-1], formats.count(1) > 10) == ({1, LATEST}, LATEST, True)
    assert contents(machine.home / "backups" / "format-1.db") == (1, before)
    assert [file.name for file in (machine.home / "backups").iterdir()] == ["format-1.db"]


def test_processes_that_start_together_migrate_once_and_keep_the_old_format_as_the_backup(machine, format_one):
    _, before = contents(format_one)
    env = machine.env | {"PYTHONPATH": str(ROOT / "runtime")}
    started = [subprocess.Popen([sys.executable, "-c", DYING, "0"], env=env) for _ in range(6)]
    assert [process.wait() for process in started] == [0] * 6
    assert (contents(format_one), contents(machine.home / "backups" / "format-1.db")) == ((LATEST, before), (1, before))


@pytest.fixture
def format_two(machine):
    """A connection to a store of format 2, which is migrated when it is next opened."""
    machine.home.mkdir()
    with closing(sqlite3.connect(shutil.copy(HERE / "2.db", machine.home / "memory.db"), isolation_level=None)) as raw:
        yield raw


def test_names_of_files_that_format_two_kept_become_digests(machine, format_two):
    (project,) = format_two.execute("SELECT id FROM projects WHERE number").fetchone()
    picked_up = {"stamps": {"Zorblatt.MD": "1:1"}, "withheld": ["Zorblatt.MD"]}
    format_two.execute("INSERT INTO notes VALUES (?, ?)", [f"claude-memory:{project}:folder", json.dumps(picked_up)])
    with machine.memory() as memory:
        found = memory.workspace.db.rows("SELECT file, is_withheld FROM claude_memory_files")
    assert found == [(name_digest("Zorblatt.MD"), 1)]


def test_the_number_of_a_purged_row_is_not_used_again_and_an_old_purge_holds(machine, format_two):
    last, id = format_two.execute("SELECT max(seq), id FROM records").fetchone()
    format_two.execute("DELETE FROM records WHERE seq = ?", [last])
    format_two.execute("INSERT INTO notes VALUES (?, '1')", [f"purged:{id}"])
    with machine.memory() as memory:
        assert memory.remember("The queue is called exports.").seq > last
        assert tombstones.has(memory.workspace.db, id)


def test_empty_and_unknown_and_misshapen_details_survive_the_migration(machine, format_two):
    data = {"why": "", "paths": [], "reason": 7, "body": None, "colour": {"a": 1}, "cues": ["a\0b"]}
    format_two.execute("UPDATE records SET data = ? WHERE seq = 1", [json.dumps(data)])
    with machine.memory() as memory:
        (record,) = records.select(memory.workspace.db, "WHERE seq = 1")
    assert (record.data, record.reason, record.cues) == (data, "", ["a\0b"])


def test_what_a_team_could_be_sent_before_the_migration_is_still_for_it(machine, format_two):
    with machine.memory() as memory:
        found = records.select(memory.workspace.db, "WHERE type IN ('fact', 'rule')")
    for_the_team = [record for record in found if record.project and record.kind != "preference"]
    assert for_the_team
    assert [record for record in found if record.audience and record.audience == record.project] == for_the_team


def test_a_capture_that_began_before_the_migration_can_save_after_it(machine, format_two):
    session, token = format_two.execute("SELECT session, token FROM spans").fetchone()
    format_two.execute("UPDATE spans SET status = 'offered', changeset = NULL")
    format_two.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [f"shown:{session}", json.dumps([token, {}, {}])])
    with machine.memory() as memory:
        assert memory.save({"span": token, "summary": "Finished the export."}).changeset


def test_a_server_of_format_one_can_add_no_record_after_the_migration(machine, format_two):
    columns = "doc, id, project, type, kind, status, valid_from, valid_to, recorded_at, changeset, text, data, origin"
    insert = f"INSERT INTO records ({columns}) VALUES ({', '.join('?' * 13)})"
    machine.memory().close()
    with pytest.raises(sqlite3.OperationalError):
        format_two.execute(insert, ["1"] * 13)


def test_given_words_are_found_in_a_backup_of_an_earlier_format(machine, format_two):
    with machine.memory() as memory:
        assert [file.name for file in memory.purge_words("alpha").backups] == ["format-2.db"]
        memory.workspace.db.execute("DELETE FROM records WHERE text GLOB '*8123*'")
        assert [file.name for file in memory.purge_words("8123").backups] == ["format-2.db"]
