"""What `Memory` promises its callers: each write's notices, and what an agent may not do or see."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from afterword import Memory, Record
from rig.machine import make_repository

AS_AN_AGENT = {"CLAUDE_CODE_SESSION_ID": "s"}
SECRET = "<private>hunter2</private>"


def test_two_threads_each_get_the_notices_of_their_own_write(memory):
    has_written = Barrier(2, timeout=30)

    def write(text):
        fact = memory.remember(text)
        has_written.wait()
        return fact.notices, memory.notices

    with ThreadPoolExecutor(2) as pool:
        redacted, plain = pool.map(write, [f"The door opens with {SECRET}.", "The port is 4000."])
    assert len(redacted[0]) == 1
    assert redacted[1] == redacted[0]
    assert plain == ([], [])


def test_what_a_write_returns_is_the_stored_record_and_keeps_its_notices(memory):
    fact = memory.remember(f"The door opens with {SECRET}.")
    edited = memory.edit(fact.id, files=["gone.py"])
    assert isinstance(edited, Record) and edited == memory.get(edited.id)
    assert edited.notices == memory.notices == ["There is no file gone.py."]
    assert memory.undo().notices == memory.notices == []
    assert len(fact.notices) == 1


@pytest.fixture
def diary(machine):
    folder = make_repository(machine.folder / "diary")
    with Memory.open(folder, machine.home) as other:
        other.remember("The diary has kestrel.")
    return folder


def private_fact(machine, memory):
    (machine.project / "CLAUDE.local.md").write_text("The staging host is kestrel.\n")
    memory.import_from("instructions")
    (fact,) = machine.json("list")
    assert fact["audience"] == "private"
    return fact["id"]


def test_only_a_person_gives_a_fact_back_to_the_team_by_undoing_an_undo(machine, memory):
    memory.share_with_team(private_fact(machine, memory))
    withdrawal = memory.undo()
    assert "Only a person" in machine.afterword("undo", withdrawal.id, **AS_AN_AGENT).stderr
    assert machine.json("list")[0]["audience"] == "private"
    machine.afterword("undo", withdrawal.id)
    assert machine.json("list")[0]["audience"] == "team"


def test_only_a_person_gives_a_fact_back_to_every_project_by_undoing_an_undo(machine, memory):
    memory.widen(private_fact(machine, memory))
    assert "Only a person" in machine.afterword("undo", memory.undo().id, **AS_AN_AGENT).stderr
    assert memory.list_records(scope="user") == []


def test_an_agent_may_still_undo_what_widens_no_audience(machine, memory):
    fact = memory.remember("The port is 4000.", key="port")
    for changeset in (memory.remember("The port is 5000.", key="port").changeset, None):
        done = machine.afterword("undo", changeset or memory.forget(fact.id).changeset, **AS_AN_AGENT)
        assert done.returncode == 0, done.stderr
    assert [hit.text for hit in memory.list_records()] == ["The port is 4000."]


@pytest.mark.parametrize("command", [("recall", "kestrel"), ("list",), ("export",)])
def test_only_a_person_reads_a_project_that_is_off_from_another(machine, diary, command):
    assert "diary has" in machine.afterword(*command, "--all", **AS_AN_AGENT).stdout
    machine.afterword("off", diary)
    done = machine.afterword(*command, "--all", **AS_AN_AGENT)
    assert (done.returncode, "diary has" in done.stdout) == (0, False)
    assert "diary has" in machine.afterword(*command, "--all").stdout


def test_no_id_lets_an_agent_read_or_change_a_project_that_is_off(machine, diary):
    with machine.memory(diary) as theirs:
        earlier = theirs.remember("The PIN is kestrel.", key="pin")
        everywhere = theirs.widen(theirs.remember("Ask for the PIN.", key="pin").id)
    machine.afterword("off", diary)
    asked = [("show", earlier.id), ("history", everywhere.id), ("log", everywhere.id), ("log", earlier.changeset)]
    for command in (*asked, ("undo", earlier.changeset)):
        done = machine.afterword(*command, **AS_AN_AGENT)
        assert "kestrel" not in done.stdout + done.stderr, command
    assert "There is no changeset" in done.stderr
    assert "kestrel" in machine.afterword("history", everywhere.id).stdout


def test_a_fact_that_came_by_a_merge_of_projects_is_shown_as_private(machine, memory, diary):
    own = memory.remember("The port is 4000.")
    assert machine.afterword("projects", "merge", diary, "--yes").returncode == 0
    audiences = {fact["text"]: fact["audience"] for fact in machine.json("list")}
    assert audiences == {"The port is 4000.": "team", "The diary has kestrel.": "private"}
    merged = machine.json("recall", "kestrel")[0]["id"]
    assert "audience   private" in machine.afterword("show", merged).stdout
    assert "audience   the team" in machine.afterword("show", own.id).stdout


def test_entities_are_listed_by_a_category_however_it_is_spelled(memory):
    memory.remember_entity("side project", "atlas", 1)
    assert [entity.name for entity in memory.list_entities("Side_Project")] == ["atlas"]


def test_a_fact_in_the_users_scope_is_described_as_private(machine, memory):
    fact = memory.remember("I live in Oslo.", scope="user")
    assert [one["audience"] for one in machine.json("list")] == ["private"]
    assert "the team" not in machine.afterword("show", fact.id).stdout
