"""What one fact does to another is decided in one place, and a team hears only what is its own."""

from contextlib import closing

import pytest

from afterword.write import facts
from afterword.write.facts import Source
from afterword.write.reconcile import Draft
from rig.fleet import Fleet, texts
from rig.machine import commit

TEAMS, PRIVATE = "The staging server listens on port 4000.", "The staging server listens on port 7391."


@pytest.fixture
def fleet(machine):
    with closing(Fleet(machine.folder, machine.project)) as found:
        yield found


@pytest.fixture
def team(fleet, memory):
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    return memory, bob


def write_draft(machine, memory, text):
    file = machine.project / ".afterword/note.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"---\nkey: port\n---\n{text}\n")
    memory.trust_shared()
    memory.shared()
    return file


@pytest.mark.parametrize("choice", ["stored", "claim"])
def test_a_team_fact_that_loses_names_the_private_winner_by_its_id_alone(fleet, team, choice):
    ann, bob = team
    loser = bob.remember(TEAMS)
    fleet.settle()
    winner = ann.remember(PRIVATE, scope="user")
    stored, claim = (winner, loser) if choice == "stored" else (loser, winner)
    (conflict,) = ann.save({"conflicts": [{"fact": stored.id, "claim": claim.text, "question": "Which?"}]}).conflicts
    ann.save({"settle": [{"conflict": conflict.id, "choice": choice}]})
    fleet.settle()
    assert (ann.get(loser.id).replaced_by, texts(bob)) == (winner.id, [TEAMS])  # a private fact overrules nobody else's
    assert "port 7391" not in fleet.on_the_channel()


@pytest.mark.parametrize("edits", [1, 2])
def test_a_discarded_draft_gives_back_the_fact_that_it_replaced(fleet, machine, team, edits):
    ann, bob = team
    ann.remember(TEAMS, key="port")
    fleet.settle()
    for edit in range(edits):
        file = write_draft(machine, ann, f"The port is 500{edit}.")
        fleet.settle()
    assert TEAMS not in texts(ann)
    file.unlink()
    ann.shared()
    fleet.settle()
    assert texts(ann) == texts(bob) == [TEAMS]


def test_deleting_a_committed_file_gives_nothing_back(machine, memory):
    memory.remember(TEAMS, key="port")
    file = write_draft(machine, memory, "The port is 5000.")
    commit(machine.project)
    memory.shared()
    file.unlink()
    memory.shared()
    assert texts(memory) == []


def test_a_committed_file_does_not_take_a_private_facts_reason(fleet, machine, team):
    ann, bob = team
    with ann.workspace.change("import").applying() as change:
        change.add("fact", TEAMS, why="kestrel is resigning")
    ann.trust_shared()
    commit(machine.project, {".afterword/note.md": f"---\nkey: port\n---\n{TEAMS}\n"})
    ann.shared()
    fleet.settle()
    assert texts(bob) == [TEAMS] and "kestrel" not in fleet.on_the_channel()


@pytest.mark.parametrize(
    ("writer", "other", "is_asked"), [("merge", PRIVATE, True), ("merge", TEAMS, False), ("split", PRIVATE, False)]
)
def test_a_fact_that_meets_a_rival_holds_and_only_another_value_is_asked_about(memory, writer, other, is_asked):
    with memory.workspace.change("projects").applying() as change:
        rival, latest = (change.add("fact", text, key="port") for text in (other, TEAMS))
        facts.put_fact(change, Draft.of(latest, change.at)._replace(stored=latest, rivals=[rival]), Source(writer))
    assert (texts(memory), memory.get(rival.id).replaced_by) == ([TEAMS], latest.id)
    assert bool(memory.list_records(types=["conflict"])) == is_asked
