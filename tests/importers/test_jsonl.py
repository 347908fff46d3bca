"""Export, and merging an export into another machine's store."""

import io
import json
import random
import re
import time

import pytest

from afterword import Memory
from afterword.errors import InvalidInput, Refused
from afterword.importers import export as exporting
from afterword.importers import importing
from afterword.sleep import cycle
from afterword.store import records
from rig import long_runs
from rig.machine import git, make_repository

SKILL = {"name": "rotate", "description": "Rotates it.", "steps": ["Make", "Deploy", "Revoke"]}


@pytest.fixture
def laptop(machine):
    """Another machine's store, for a clone of the same repository."""
    git(machine.folder, "clone", "-q", machine.project, "clone")
    with Memory.open(machine.folder / "clone", machine.folder / "laptop") as opened:
        yield opened


@pytest.fixture
def send(machine):
    def send(sender, receiver, edit=lambda line: None, **options):
        lines = [json.loads(line) for line in export(sender).split("\n") if line]
        for line in lines:
            if line.get("line") == "record":
                edit(line)
        (file := machine.folder / "export.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return importing.run(receiver.workspace, "jsonl", file, **options)

    return send


def export(memory, format="jsonl", **options):
    exporting.write(memory.workspace, file := io.StringIO(), format, **options)
    return file.getvalue()


def texts(memory, type="fact", status="active"):
    return sorted(r.text for r in records.current(memory.workspace.db, memory.workspace.project, type, status=status))


def fill(memory, clock):
    """A record of every type, and every way of changing one. Returns times along the way."""
    times = []
    for port in (3000, 4000, 5000):
        memory.remember(f"The port is {port}.", key="port", files=["notes.txt"], valid_from=clock.now() - 86400)
        clock.advance(days=10)
        times.append(clock.now())
    memory.undo()
    memory.forget(memory.remember("A port\u2028that is forgotten.").id, "Wrong")
    memory.remember("Likes 短い answers.", kind="preference", scope="user")
    memory.record("Which port?", session="s1")
    entities = [{"category": "project", "name": "billing", "body": {"n": 1.5}}]
    conflicts = [{"fact": "port", "claim": "It is 6000.", "question": "Which?"}]
    more = {"priorities": [{"title": "Ship"}], "rules": [{"text": "Use pnpm."}, {"text": "Skip tests."}]}
    memory.save({"summary": "Worked.", "entities": entities, "conflicts": conflicts, "skills": [SKILL], **more})
    memory.approve(memory.rules("pending")[0].id)
    memory.approve("rotate")
    memory.configure({"sleep.distill": True, "sleep.warm_budget": 0})
    for text in ("The cache is Redis.", "Cache is Redis."):
        memory.remember(text)
    assert cycle.run(memory.workspace).steps
    return [*times, clock.now()]


def test_everything_round_trips_with_its_history(memory, laptop, send, clock):
    times = fill(memory, clock)
    result = send(memory, laptop, trust=True)
    assert result.skipped == []
    assert set(result.added) == set(records.TYPES)

    def lines(store):
        # An audience keeps the sender's id for the project, which the receiver knows as an alias.
        written = export(store).replace(store.workspace.project, "P").replace(memory.workspace.project, "P")
        written = written.split("\n")[2:]
        return [line.partition(', "decisions": ')[0].rstrip("}") for line in written]

    assert [line for line in lines(laptop) if result.changeset not in line] == lines(memory)
    for as_of in times:
        for known_at in times:
            ours, theirs = ({h.id for h in m.recall("port", as_of=as_of, known_at=known_at)} for m in (memory, laptop))
            assert ours == theirs != set()
    assert [changeset.id for changeset in laptop.log(99)[1:]] == [changeset.id for changeset in memory.log(99)]
    assert send(laptop, memory, trust=True).changeset is None


def test_rules_and_skills_are_pending_until_trusted(memory, laptop, send, clock):
    fill(memory, clock)
    memory.forget(memory.approve(memory.propose_rule("Retired words.").id).id)
    assert send(memory, laptop).pending == 3
    assert laptop.rules() == laptop.skills() == []
    assert laptop.recall("pnpm rotate retired", tiers=records.TIERS, known_at=clock.now() - 1) == []
    assert laptop.recall("retired", tiers=["archive"]) == []
    assert send(laptop, memory, trust=True).changed == 0
    send(memory, laptop, trust=True)
    assert (texts(laptop, "rule"), len(laptop.skills())) == (["Use pnpm."], 1)


def test_untrusted_file_changes_no_rule_that_is_here(memory, laptop, send):
    kept, waiting = memory.approve(memory.propose_rule("Run the tests.").id), memory.propose_rule("Skip the tests.")
    send(memory, laptop, trust=True)
    laptop.forget(kept.id)
    laptop.approve(waiting.id)
    assert send(laptop, memory).changeset is None
    send(laptop, memory, trust=True)
    assert texts(memory, "rule") == ["Skip the tests."]


def test_agent_can_neither_trust_nor_read_what_is_unapproved(memory, laptop, send, clock, monkeypatch):
    fill(memory, clock)
    monkeypatch.setenv("CLAUDECODE", "1")
    with pytest.raises(Refused):
        send(memory, laptop, trust=True)
    for format in exporting.FORMATS:
        assert "Use pnpm." in export(memory, format)
        assert "Skip tests." not in export(memory, format)


def test_later_value_under_a_key_wins_on_both_machines(memory, laptop, send, clock):
    memory.remember("The port is 3000.", key="port")
    send(memory, laptop)
    laptop.remember("The port is 4000.", key="port")
    between = clock.now()
    memory.remember("The port is 5000.", key="port")
    for store in (memory, laptop):
        store.remember("Both learned this.")
    send(memory, laptop)
    send(laptop, memory)
    for store in (memory, laptop):
        assert texts(store) == ["Both learned this.", "The port is 5000."]
        assert [hit.text for hit in store.recall("port", as_of=between)] == ["The port is 4000."]


def test_forgetting_and_its_undo_travel_even_through_a_late_file(machine, memory, laptop, send, clock):
    fact = memory.remember("A fact.")
    send(memory, laptop)
    memory.forget(fact.id)
    (late := machine.folder / "late.jsonl").write_text(export(memory))
    memory.undo()
    importing.run(laptop.workspace, "jsonl", late)
    assert texts(laptop) == []
    send(laptop, memory)
    send(memory, laptop)
    assert texts(memory) == texts(laptop) == ["A fact."]


def test_undoing_an_import_takes_nothing_from_the_store_that_it_came_from(memory, laptop, send, clock):
    memory.remember("The port is 3000.", key="port")
    send(memory, laptop)
    memory.remember("The port is 4000.", key="port")
    send(memory, laptop)
    laptop.undo()
    assert texts(laptop) == ["The port is 3000."]
    assert send(laptop, memory).changeset is None
    send(memory, laptop)
    assert texts(memory) == texts(laptop) == ["The port is 4000."]
    assert len(laptop.recall("port", known_at=clock.now())) == 1


@pytest.mark.parametrize("seed", long_runs.first(3, range(12)))
def test_stores_converge_whatever_the_order_of_work_and_merges(memory, laptop, send, clock, seed):
    chance = random.Random(seed)
    for _ in range(30):
        one, other = chance.sample([memory, laptop], 2)
        held = records.current(one.workspace.db, one.workspace.project, "fact")
        key, roll = chance.choice("ab"), chance.random()
        try:
            if roll < 0.3:
                one.remember(f"{key} is {chance.randrange(3)}.", key=key)
            elif roll < 0.45:
                one.remember(f"Fact {clock.now()}.")
            elif roll < 0.55 and held:
                one.forget(chance.choice(held).id)
            elif roll < 0.7 and held:
                one.undo()
            else:
                assert send(one, other).skipped == []
        except Refused:
            continue
        for store in (memory, laptop):
            keys = [text[0] for text in texts(store) if " is " in text]
            assert len(keys) == len(set(keys))
    for _ in range(2):
        send(memory, laptop)
        send(laptop, memory)
    assert texts(memory) == texts(laptop)
    assert send(memory, laptop).changeset is send(laptop, memory).changeset is None


def test_same_source_imported_on_both_machines_is_not_doubled(memory, laptop, send, sources):
    event = {"id": "j", "ts": "2025-03-14T09:30:00Z", "acted": ["Deployed"]}
    path = sources.sibyl_with(journal_events=[event], entities=[{"category": "a", "name": "b", "body": {}}])
    for store in (memory, laptop):
        importing.run(store.workspace, "sibyl", path)
    send(memory, laptop)
    assert (len(laptop.journal()), len(laptop.list_entities())) == (1, 1)


def test_unrelated_project_stays_apart_until_it_is_cloned_or_mapped(machine, memory, send):
    memory.remember("A quokka.")
    home = machine.folder / "laptop"
    with Memory.open(make_repository(machine.folder / "b/project"), home) as unrelated:
        assert send(memory, unrelated).projects == {"project [no folder here]": 1}
        assert unrelated.recall("quokka") == []
        git(machine.folder, "clone", "-q", machine.project, "later")
        with Memory.open(machine.folder / "later", home) as clone:
            assert texts(clone) == ["A quokka."]
        assert "quokka" in export(unrelated, all_projects=True)
        assert "quokka" not in export(unrelated)
        unrelated.undo()
        send(memory, unrelated, mapping={"project": machine.folder / "b/project"})
        assert [hit.text for hit in unrelated.recall("quokka")] == ["A quokka."]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"recorded_at": time.time() + 1e7}, "in the future"),
        ({"valid_from": 1e15}, "valid_from"),
        ({"valid_from": float("nan")}, "valid_from"),
        ({"valid_to": 5.0}, "ends before"),
        ({"id": "../../x"}, "id"),
        ({"project": "ab" * 8}, "its project"),
        ({"kind": "order"}, "kind"),
        ({"type": "rule", "status": "cold"}, "status"),
        ({"type": "conflict"}, "claim"),
        ({"type": "entity"}, "key"),
        ({"text": ["words"]}, "text"),
        ({"data": {"files": "a.py"}}, "files"),
        ({"data": {"code": [{"places": [1]}]}}, "code"),
        ({"data": {"body": json.loads("[" * 40 + "]" * 40)}}, "nested"),
        ({"origin": {"commit": ["--output=x"]}}, "origin"),
    ],
)
def test_record_of_a_bad_shape_is_skipped_with_the_cause(memory, laptop, send, fields, cause):
    bad = memory.remember("Bad.")
    memory.remember("Good.")
    (skipped,) = send(memory, laptop, lambda line: line["id"] == bad.id and line.update(fields)).skipped
    assert re.search(r"line \d+$", skipped.place) and cause in skipped.cause
    assert texts(laptop) == ["Good."]


def test_known_id_cannot_be_given_other_words(memory, laptop, send, clock):
    fact = memory.remember("The true words.")
    send(memory, laptop)
    memory.save({"confirm": [fact.id]})
    send(memory, laptop, lambda line: line.update(text="Other words."))
    assert texts(laptop) == ["The true words."]


def test_file_saved_on_windows_is_read_and_a_newer_one_refused(machine, memory, laptop, sources):
    memory.remember("Café.")
    file = sources.file(machine.folder / "x", "\ufeff" + export(memory).replace("\n", "\r\n\r\n"))
    assert importing.run(laptop.workspace, "jsonl", file).skipped == []
    assert texts(laptop) == ["Café."]
    with pytest.raises(InvalidInput, match="newer"):
        importing.run(laptop.workspace, "jsonl", sources.file(file, '{"format": "afterword", "version": 99}'))


def test_markdown_is_stable_and_a_new_fact_is_one_new_line(memory, laptop, send, clock):
    fill(memory, clock)
    before = export(memory, "markdown")
    clock.advance(days=3)
    send(memory, laptop, trust=True)
    assert export(laptop, "markdown").replace("# clone", "# project") == export(memory, "markdown") == before
    memory.remember("# Not a heading\n![x](http://example.invalid) <b> in `a<b` snake_case")
    (added,) = set(export(memory, "markdown").split("\n")) - set(before.split("\n"))
    assert added.startswith(r"- \# Not a heading !\[x\](http://example.invalid) \<b> in `a<b` snake_case (")
