"""One person's machines."""

import json
import shutil
import time
from pathlib import Path

import pytest

from afterword import Memory
from afterword.errors import AfterwordError
from afterword.store import records
from afterword.sync import channels, entries, transports
from rig.claude import save, take_offer
from rig.fleet import texts
from rig.hooks import HookSession
from rig.machine import ROOT, commit, git


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def blobs(fleet, memory):
    return sorted(Path(fleet.location).glob(f"*/{channels.device(memory.workspace.home)}/**/*.blob"))


@pytest.mark.parametrize("transport", ["folder", "git", pytest.param("postgres", marks=pytest.mark.slow)])
def test_all_of_memory_but_conversations_reaches_another_clone(fleet, request, transport):
    if transport == "git":
        git(fleet.folder, "init", "-q", "--bare", "channel.git")
        fleet.location = f"git+{fleet.folder}/channel.git"
    elif transport == "postgres":
        fleet.location = request.getfixturevalue("postgres")()
    a, b = fleet.joined("a", "b")
    for port in (3000, 4000):
        a.remember(f"The port is {port}.", key="port")
    a.remember("Likes short answers.", kind="preference", scope="user")
    skill = {"name": "rotate", "description": "Rotates it.", "steps": ["Make", "Deploy", "Revoke"]}
    a.save({"summary": "Halfway through the export.", "skills": [skill]})
    a.approve("rotate")
    a.approve(a.propose_rule("Use pnpm.").id)
    a.record("A private chat.")
    secret = a.remember("The zebrafish is ours.")
    fleet.settle()
    assert b.briefing() == a.briefing() and "Use pnpm." in b.briefing()
    assert [one.text for one in b.history("port")] == ["The port is 3000.", "The port is 4000."]
    assert list((fleet.folder / "b").rglob("rotate/SKILL.md")) and texts(b, "episode") == []
    b.purge(secret.id)
    fleet.settle()
    with transports.connect(fleet.location, a.workspace.home) as channel:
        stored = [(device, *blob) for device in channel.heads() for blob in channel.read(device, 0)]
    assert not any(b"port" in blob for *_, blob in stored)
    opened = json.dumps([entries.opened(fleet.key, *one) for one in stored])
    assert "The port is 4000." in opened and "zebrafish" not in opened


def test_a_format_1_store_joins_with_its_history(fleet):
    (fleet.folder / "a-home").mkdir()
    shutil.copy(ROOT / "tests/formats/1.db", fleet.folder / "a-home/memory.db")
    a = fleet.home("a")

    def believed(memory):
        found = records.select(memory.workspace.db, "WHERE retracted_at IS NULL")
        return sorted((one.id, one.text, one.status, one.valid_from, one.valid_to, one.data) for one in found)

    before = believed(a)
    fleet.join(a, episodes=True)
    (b,) = fleet.joined("b")
    fleet.settle()
    assert believed(a) == believed(b) == before != []


@pytest.mark.parametrize("fault", ["flipped", "half", "swapped", "missing"])
def test_a_bad_file_changes_nothing_until_it_is_whole(fleet, fault):
    a, b = fleet.joined("a", "b")
    for text in ("First.", "Second."):
        a.remember(text)
        a.sync()
    first, second = blobs(fleet, a)
    whole = first.read_bytes()
    bad = {"flipped": whole[:-1] + bytes([whole[-1] ^ 1]), "half": whole[:40], "swapped": second.read_bytes()}
    first.unlink() if fault == "missing" else first.write_bytes(bad[fault])
    b.remember("From b.")
    (outcome,) = b.sync()
    assert "Entry 1 of device" in outcome.error and outcome.sent == 1
    assert texts(b) == ["From b."]
    first.write_bytes(whole)
    fleet.settle()
    assert texts(a) == texts(b) == ["First.", "From b.", "Second."]


def test_joining_needs_the_right_key_and_the_right_kind_of_channel(fleet):
    fleet.joined("a")
    b, right = fleet.home("b"), fleet.key
    for fleet.key, options, cause in [
        (None, {}, "holds a channel already"),
        (entries.new_key(), {}, "does not open"),
        (right[:-3], {}, "mistyped"),
        (right, {"team": True}, "person's own"),
    ]:
        with pytest.raises(AfterwordError, match=cause):
            fleet.join(b, **options)
    assert channels.every(b.workspace.home) == []


def test_a_copied_home_becomes_another_device(fleet):
    (a,) = fleet.joined("a")
    a.remember("Before the copy.")
    a.sync()
    shutil.copytree(a.workspace.home.path, fleet.folder / "copy")
    fleet.members.append(copy := Memory.open(fleet.folder / "a", fleet.folder / "copy"))
    a.remember("On the original.")
    copy.remember("On the copy.")
    fleet.settle()
    assert channels.device(a.workspace.home) != channels.device(copy.workspace.home)
    assert texts(a) == texts(copy) == ["Before the copy.", "On the copy.", "On the original."]


def test_a_log_that_lost_its_end_is_sent_again(fleet):
    a, b = fleet.joined("a", "b")
    a.remember("First.")
    fleet.settle()
    blobs(fleet, a)[0].unlink()
    a.remember("Second.")
    fleet.settle()
    assert texts(b) == ["First.", "Second."]


def test_a_plain_undo_takes_back_ones_own_change_and_not_a_sync(fleet):
    a, b = fleet.joined("a", "b")
    b.remember("Mine.")
    a.remember("Theirs.")
    fleet.settle()
    b.undo()
    assert texts(b) == ["Theirs."]


def test_the_commands_and_who_may_run_them(machine, memory):
    place, other = machine.folder / "drive", {"AFTERWORD_HOME": str(machine.folder / "other")}
    memory.remember("A fact.")
    assert "person" in machine.afterword("sync", "add", "home", place, CLAUDECODE="1").stderr
    assert "home: sent 1." in machine.afterword("sync", "add", "home", place, "--manual").stdout
    assert "person" in machine.afterword("sync", "key", "home", CLAUDECODE="1").stderr
    key = machine.afterword("sync", "key", "home").stdout
    joined = machine.afterword("sync", "add", "home", place, "--manual", "--key-file", "-", input=key, **other)
    assert joined.stdout == "home: received 1.\n"
    place.rename(machine.folder / "unplugged")
    done = machine.afterword("sync")
    assert done.returncode == 1 and "home is offline" in done.stderr
    for command in (["sync", "status"], ["status"], ["doctor"]):
        shown = machine.afterword(*command).stdout
        assert "Last worked" in shown and "Offline" in shown
    holding = [file for file in machine.home.rglob("*") if file.is_file() and key.strip().encode() in file.read_bytes()]
    assert [(file.name, file.stat().st_mode & 0o777) for file in holding] == [("channels.json", 0o600)]
    machine.afterword("sync", "remove", "home")
    assert machine.json("sync", "status") == [] and key.strip().encode() not in machine.stored_bytes()


def test_what_arrives_after_the_briefing_comes_once_with_the_next_prompt(fleet, machine, memory):
    (laptop,) = fleet.joined("laptop")
    fleet.join(memory)
    old = memory.remember("The port is 4000.", key="port")
    memory.remember("The sky is blue.")
    memory.sync()
    laptop.sync()
    session = HookSession(machine)
    session.start()
    laptop.save({"summary": "Moved the port.", "facts": [{"text": "The port is 5000.", "key": "port"}]})
    laptop.approve(laptop.propose_rule("Use pnpm.").id)
    laptop.sync()
    memory.sync()
    rules, _, notes = session.prompt("continue").partition("<afterword-notes>")
    assert "Use pnpm." in rules and "Moved the port." in notes and "5000" in notes and "sky" not in notes
    assert old.short_id in notes.partition("No longer so")[2]
    assert session.prompt("continue") == ""


def test_a_burst_of_saves_syncs_by_itself_and_leaves_no_process(fleet, machine, memory):
    (laptop,) = fleet.joined("laptop")
    fleet.join(memory, manual=False)
    plan = json.dumps({"facts": [{"text": "Saved by a command."}]})
    assert machine.afterword("save", "-", input=plan).returncode == 0
    for number in range(20):
        memory.remember(f"Fact {number}.")
    until(lambda: laptop.sync() and len(texts(laptop)) == 21)
    until(lambda: not machine.processes())


@pytest.mark.slow
def test_a_capture_in_claude_code_reaches_a_second_homes_briefing(claude, fleet, machine, memory):
    fleet.join(memory, manual=False)
    laptop = fleet.join(fleet.home("laptop"), manual=False)
    fact = "Invoices are exported by a worker."
    with claude.terminal() as terminal:
        script = claude.reads(20), "Done.", take_offer, save(summary="Moved it.", facts=[{"text": fact}]), "."
        claude.turn(terminal, "move the export to a worker now", *script)
    until(lambda: blobs(fleet, memory) and not machine.processes())

    machine.home, machine.project = laptop.workspace.home.path, fleet.folder / "laptop"
    machine.env["AFTERWORD_HOME"] = str(machine.home)
    first = HookSession(machine, in_process=False)
    assert fact not in first.start().get("additionalContext", "")
    until(lambda: not machine.processes())
    assert fact in first.prompt("continue")
    assert fact in HookSession(machine, in_process=False).start()["additionalContext"]
    until(lambda: not machine.processes())


def test_undoing_a_sync_leaves_the_other_machine_alone_and_undoing_an_import_does_not(fleet, machine, memory):
    a, b = fleet.joined("a", "b")
    a.remember("From a.")
    fleet.settle()
    b.undo(b.log(1)[0].id)
    memory.remember("From a file.")
    machine.afterword("export", "-o", file := machine.folder / "export.jsonl")
    b.import_from("jsonl", file)
    fleet.settle()
    assert (texts(a), texts(b)) == (["From a file.", "From a."], ["From a file."])
    b.undo()
    fleet.settle()
    assert (texts(a), texts(b)) == (["From a."], [])


def test_words_that_another_machine_learned_too_are_not_said_to_be_untrue(fleet, machine, memory):
    (laptop,) = fleet.joined("laptop")
    fleet.join(memory).remember("The port is 4000.")
    (session := HookSession(machine)).start()
    laptop.remember("The port is 4000.")
    laptop.sync()
    memory.sync()
    assert session.prompt("continue") == ""


def test_a_squashed_branchs_fact_is_not_called_unmerged_on_another_machine(fleet):
    a, b = fleet.joined("a", "b")
    git(root := fleet.folder / "a", "switch", "-qc", "mail")
    commit(root, {"mail.py": "SENDER = 'postmark'\n"})
    with Memory.open(root, a.workspace.home.path) as on_branch:
        on_branch.remember("Mail goes by Postmark.", scope="branch")
    git(root, "switch", "-q", "main")
    git(root, "merge", "--squash", "mail")
    commit(root)
    a.briefing()
    fleet.settle()
    assert "Postmark" in b.briefing() and "unmerged" not in b.briefing()


def test_a_mistyped_location_starts_no_channel(machine):
    git(machine.folder, "init", "-q", "--bare", "bare.git")
    assert "git+" in machine.afterword("sync", "add", "home", machine.folder / "bare.git").stderr
    assert "no folder" in machine.afterword("sync", "add", "home", machine.folder / "Dropbx/afterword").stderr
    assert machine.json("sync", "status") == []
