"""What two homes decide apart comes out right, by a channel and by an export alike."""

import io
from pathlib import Path

import pytest

from afterword import backup
from afterword.sync import channels, entries, transports
from rig import chaos, long_runs, mixed_chaos
from rig.fleet import current, priorities, texts


@pytest.fixture(params=["channel", "export"])
def pair(request, fleet, clock):
    """Two homes, and a function that merges them."""
    if request.param == "channel":
        return *fleet.joined("a", "b"), fleet.settle
    a, b = fleet.home("a"), fleet.home("b")

    def merge():
        for sender, receiver in ((a, b), (b, a), (a, b)):
            sender.export(text := io.StringIO())
            (file := fleet.folder / "export.jsonl").write_text(text.getvalue())
            assert receiver.import_from("jsonl", file, trust=True).skipped == []

    return a, b, merge


@pytest.mark.parametrize("have_merged", [False, True])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("verb", ["correct", "forget", "purge"])
def test_words_that_both_learned_end_together(pair, verb, first, have_merged):
    a, b, merge = pair
    for home in (a, b)[:: first * 2 - 1]:
        home.remember("The zebrafish queue is on Redis.")
    if have_merged:
        merge()
        assert texts(a) == texts(b) == ["The zebrafish queue is on Redis."]
    (fact,) = current(a)
    if verb == "correct":
        a.remember("The queue is on SQS.", supersedes=fact.id)
    else:
        getattr(a, verb)(fact.id)
    merge()
    assert texts(a) == texts(b) == ["The queue is on SQS."] * (verb == "correct")
    for home in (a, b) if verb == "purge" else ():
        assert not any(b"zebrafish" in file.read_bytes() for file in home.workspace.home.path.glob("memory.db*"))


def test_words_learned_again_after_a_purge_stay(pair):
    a, b, merge = pair
    a.purge(a.remember("The queue is on Redis.").id)
    merge()
    b.remember("The queue is on Redis.")
    merge()
    assert texts(a) == texts(b) == ["The queue is on Redis."]


def test_of_two_values_the_later_holds_and_undoing_it_leaves_the_other(pair):
    a, b, merge = pair
    a.remember("The port is 4000.", key="port")
    later = b.remember("The port is 5000.", key="port")
    merge()
    for home in (a, b):
        assert texts(home) == ["The port is 5000."]
        assert [one.data["claim"] for one in current(home, "conflict")] == ["The port is 4000."]
    b.undo(later.changeset)
    assert (texts(b), texts(b, "conflict")) == (["The port is 4000."], [])
    merge()
    assert (texts(a), texts(a, "conflict")) == (["The port is 4000."], [])


def test_an_answer_settles_the_conflict_everywhere(pair):
    a, b, merge = pair
    a.remember("The port is 4000.", key="port")
    b.remember("The port is 5000.", key="port")
    merge()
    a.save({"settle": [{"conflict": current(a, "conflict")[0].id, "answer": "The port is 4000."}]})
    merge()
    assert (texts(b), texts(b, "conflict")) == (texts(a), texts(a, "conflict")) == (["The port is 4000."], [])


@pytest.mark.parametrize("files", [[], ["notes.txt"]])
def test_a_correction_beats_a_confirmation(pair, files):
    a, b, merge = pair
    fact = a.remember("The cache is Redis.", files=files)
    merge()
    a.remember("The cache is Valkey.", supersedes=fact.id)
    b.save({"confirm": [fact.id]})
    merge()
    assert texts(a) == texts(b) == ["The cache is Valkey."]


def test_two_corrections_of_one_fact_are_asked_about(pair):
    a, b, merge = pair
    fact = a.remember("The cache is Redis.")
    merge()
    a.remember("The cache is Valkey.", supersedes=fact.id)
    b.remember("There is no cache.", supersedes=fact.id)
    merge()
    assert len(current(a, "conflict")) == len(current(b, "conflict")) == 1


def test_priorities_merge_by_item(pair):
    a, b, merge = pair
    a.save({"priorities": [{"title": "Ship"}, {"title": "Tidy"}]})
    merge()
    a.save({"priorities": [{"title": "Hire"}, {"title": "Tidy", "status": "done"}]})
    b.save({"priorities": [{"title": "Audit"}]})
    merge()
    assert priorities(a) == priorities(b) == ["Ship", "Audit", "Hire"]


@pytest.mark.parametrize("skew", [200, 86400, 400 * 86400])
def test_a_correction_from_a_slower_clock_still_corrects(fleet, clock, skew):
    a, b = fleet.joined("a", "b")
    clock.advance(skew)
    a.remember("The port is 4000.", key="port")
    a.sync()
    clock.advance(-skew)
    b.sync()
    assert texts(b) == ["The port is 4000."]
    assert b.get("port").valid_from <= clock.now()
    b.remember("The port is 5000.", key="port")
    b.sync()
    clock.advance(skew)
    a.sync()
    assert (texts(a), texts(b), texts(a, "conflict")) == (["The port is 5000."], ["The port is 5000."], [])


def test_a_restore_brings_back_no_purged_fact_and_reads_the_rest_again(fleet):
    (a,) = fleet.joined("a")
    secret = a.remember("The zebrafish is ours.")
    backup.make(a.workspace.home)
    a.remember("Learned after the backup.")
    a.sync()
    a.purge(secret.id)
    backup.restore(a.workspace.home, None)
    assert texts(a) == []
    fleet.settle()
    assert texts(a) == ["Learned after the backup."]


@pytest.mark.parametrize("seed", long_runs.first(2, [0, 1, 3, 131, 156, 214]))
def test_devices_agree_whatever_happens(machine, seed):
    assert chaos.Run(machine.folder, machine.project, seed).play()["sync"] > 0


@pytest.mark.parametrize("seed", long_runs.first(1, [66, 0, 1, 298]))  # 66 clones after a merge, and 298 merges twice
def test_no_private_word_reaches_a_team_whatever_is_rearranged(machine, seed):
    assert mixed_chaos.Run(machine.folder, machine.project, seed).play()["sync"] > 0


def test_two_stores_agree_on_duplicates_that_erased_words_tell_apart(fleet):
    a, b = fleet.joined("a", "b")
    for home in (a, b):
        home.remember("The vendor is Kestrel Works.")
    a.sync()
    a.purge_words("Kestrel")
    b.sync()
    fleet.joined("late")
    fleet.settle()
    assert [texts(home) for home in fleet.members] == [texts(a)] * 3


def test_a_purge_does_not_redate_what_was_written_before_it(pair, clock):
    a, b, merge = pair
    old = a.remember("The port is 1111.", key="port")
    b.remember("The port is 2222.", key="port")
    for home in (a, b):
        home.remember("The client is Zebra.")
    a.purge(a.recall("Zebra")[0].id)
    b.purge(b.remember("Something else.").id)
    merge()
    assert texts(a) == texts(b) == ["The port is 2222."]
    assert a.get(old.id).valid_from == old.valid_from


def test_a_purge_takes_its_quotes_from_every_machine_and_from_the_channel(fleet):
    a, b = fleet.joined("a", "b")
    secret = a.remember("The acquisition target is Zorblatt Industries.")
    a.save({"summary": f"Learned that {secret.text}", "forward": ["Ship it"]})
    fleet.settle()
    b.record_event("note", {"heard": secret.text})
    a.purge(secret.id)
    fleet.settle()
    (late,) = fleet.joined("late")
    fleet.settle()
    for home in (a, b, late):
        assert b"Zorblatt" not in b"".join(file.read_bytes() for file in home.workspace.home.path.glob("memory.db*"))
        assert home.get_state("session").body["forward"] == ["Ship it"]
        assert sorted(event.text for event in home.journal()) == sorted(event.text for event in a.journal())
    channel = channels.named(a.workspace.home, "ours")
    with transports.connect(channel.location, a.workspace.home) as transport:
        logs = [device for device in transport.heads() if device != entries.HEADER]
        sent = [entries.opened(channel.key, device, *entry) for device in logs for entry in transport.read(device, 0)]
    assert "Zorblatt" not in repr(sent)


@pytest.mark.parametrize("team", [False, True])
def test_an_entry_does_not_grow_with_a_facts_history(fleet, team):
    a, b = fleet.joined("a", "b", team=team)
    fact = a.remember("The service listens on port 8123.", files=["notes.txt"])
    fleet.settle()

    def confirm(number):
        (fleet.folder / "a" / "notes.txt").write_text(f"Port 8123, take {number}.\n")
        a.save({"confirm": [fact.id]})

    def bytes_sent():
        before = set(Path(fleet.location).rglob("*.blob"))
        fleet.settle()
        return sum(file.stat().st_size for file in set(Path(fleet.location).rglob("*.blob")) - before)

    confirm(0)
    first = bytes_sent()
    for number in range(1, 20):
        a.forget(fact.id)
        a.undo()
        confirm(number)
    fleet.settle()
    for number in range(20, 40 if team else 21):  # one's own channel also gets each save's line in the journal
        confirm(number)
    assert bytes_sent() < 1.2 * first
    latest = b.get(fact.id).code
    a.undo()  # for a team, this brings back a confirmation that was never sent
    (late,) = fleet.joined("late", team=team)
    fleet.settle()
    assert a.get(fact.id).code == b.get(fact.id).code == late.get(fact.id).code != latest


def test_a_later_entry_stands_alone_until_the_first_arrives(fleet):
    a, b = fleet.joined("a", "b")
    fact = a.remember("The service listens on port 8123.", files=["notes.txt"])
    fleet.settle()
    for _ in range(3):
        b.save({"confirm": [fact.id]})
    b.forget(fact.id)
    b.sync()
    log = Path(fleet.location, "afterword-logs", channels.device(a.workspace.home))
    log.rename(fleet.folder / "undelivered")
    (late,) = fleet.joined("late")
    late.sync()
    assert late.get(fact.id).status == "archived"
    (fleet.folder / "undelivered").rename(log)
    b.undo()
    fleet.settle()
    assert texts(a) == texts(b) == texts(late) == [fact.text]


@pytest.mark.parametrize("team", [False, True])
def test_what_another_machine_overwrote_holds_everywhere_once_that_is_undone(fleet, team):
    a, b = fleet.joined("a", "b", team=team)
    fact = a.remember("The service listens on port 8123.", files=["notes.txt"])
    fleet.settle()
    confirmations = []
    for name, memory in (("a", a), ("b", b)):
        (fleet.folder / name / "notes.txt").write_text(f"Port 8123, as {name} has it.\n")
        confirmations.append((memory.save({"confirm": [fact.id]}).changeset, memory.get(fact.id).code))
    a.forget(fact.id)
    b.sync()
    fleet.settle()
    b.undo(confirmations[1][0])
    fleet.settle()
    assert a.get(fact.id).code == b.get(fact.id).code == confirmations[0][1]


def test_an_undo_that_was_redone_before_a_sync_can_be_made_again_after_it(fleet):
    a, b = fleet.joined("a", "b")
    fact = a.remember("The service listens on port 8123.")
    a.sync()
    a.forget(fact.id)
    fleet.settle()
    redo = a.undo(a.undo().id)
    fleet.settle()
    a.undo(redo.id)
    fleet.settle()
    assert texts(a) == texts(b) == [fact.text]


def test_a_first_sync_leaves_the_records_of_a_long_changeset_as_they_were(fleet, monkeypatch):
    monkeypatch.setattr("afterword.merge.journal._PAGE", 2)
    a = fleet.home("a")
    a.save({"facts": [{"text": f"Fact {number}."} for number in range(5)]})
    before = current(a)
    fleet.join(a).sync()
    assert current(a) == before


@pytest.mark.parametrize("by_words", [False, True])
def test_a_purge_reaches_the_reason_of_a_decision_that_was_overruled(fleet, by_words):
    a, b = fleet.joined("a", "b")
    fact, doomed = a.remember("The port is 8123."), a.remember("Zorblatt is buying the firm in March.")
    fleet.settle()
    a.forget(fact.id, doomed.text)
    b.forget(fact.id, "It has moved.")
    fleet.settle()
    erased = b.purge_words("Zorblatt") if by_words else b.purge(doomed.id)
    assert fact.id in [record.id for record in erased.blanked]
    fleet.settle()
    assert "Zorblatt" not in fleet.on_the_channel()
