"""After a purge, no byte of the home holds the words, whichever features have handled them."""

import json
import re

import pytest

from afterword.sessions import texts
from afterword.store import records
from afterword.sync import joining
from hosts.drivers.copilot import Copilot
from rig.hooks import HookSession
from rig.machine import commit, git

SAID = "Zorblatt is the company that we are buying in March."


def holding(machine):
    """Returns what stands around the marker, in each file of the home."""
    stored = machine.stored_bytes().lower()
    return [stored[max(0, found.start() - 60) : found.end() + 60] for found in re.finditer(b"zorblatt", stored)]


def use_every_feature(machine, memory):
    """Returns the records that are about the marker. All else only quotes them."""
    slug = re.sub("[^a-zA-Z0-9]", "-", str(machine.project))
    (folder := machine.user_home / ".claude/projects" / slug / "memory").mkdir(parents=True)
    (folder / "zorblatt.md").write_text("---\nname: Deal\ntype: project\n---\nThe Zorblatt talks resume on Monday.\n")
    session = HookSession(machine)
    session.start()
    picked_up = memory.get("claude-memory/zorblatt")

    fact = memory.remember(SAID, key="zorblatt", why="The board of Zorblatt agreed.", cues=["zorblatt"])
    memory.share(fact.id)
    (machine.project / ".afterword/zorblatt-owner.md").write_text("Dana owns the Zorblatt account.\n")
    commit(machine.project)
    memory.trust_shared()
    (from_a_file,) = memory.recall("Dana owns", 1)

    git(machine.project, "switch", "-qc", "feature")
    session.prompt(f"Note that {SAID}")
    session.tool("Bash", command=f"echo '{SAID}'")
    session.write_transcript({"type": "user", "message": {"role": "user", "content": SAID}})
    other = memory.remember("The data room is on the third floor.")
    session.capture(
        summary=SAID,
        forward=[SAID],
        entities=[{"category": "project", "name": "deal", "body": {"note": SAID}}],
        rules=[{"text": f"Never say that {SAID}"}],
        conflicts=[{"fact": other.id, "claim": SAID, "question": f"Is it so? {SAID}"}],
    )
    git(machine.project, "switch", "-q", "main")
    session.prompt(SAID)
    session.work()
    session.start("compact")
    session.send("SessionEnd", reason="other")
    HookSession(machine).start()
    memory.record(SAID, session="chat")
    memory.set_state("plans", {"next": SAID})
    memory.forget(memory.remember("The lease ends in June.").id, reason=SAID)
    memory.workspace.home.report_problem("Reading", ValueError(SAID))
    memory.briefing()

    copilot = Copilot(machine)
    with copilot.stack:
        copilot.start()
        copilot.call("memory_remember", text=f"For every project: {SAID}", scope="user")
        for _ in range(20):
            copilot.edit("notes.txt")
        assert copilot.stop()
    assert SAID[:30] in texts.get(memory.workspace.db, copilot.id, "notice")

    joining.add(
        memory.workspace, joining.planned(memory.workspace, "mine", str(machine.folder / "to"), manual=True), None
    )
    memory.sync()
    memory.sleep()
    everywhere = memory.recall("For every project", 1, scope="user")
    return [fact.id, picked_up.id, from_a_file.id, everywhere[0].id]


@pytest.mark.parametrize("by", ["id", "words"])
def test_no_byte_of_the_home_holds_a_purged_word(machine, memory, by):
    ids = use_every_feature(machine, memory)
    erased = memory.purge(*ids) if by == "id" else memory.purge_words("Zorblatt")
    for backup in erased.backups:
        backup.unlink()
    assert (holding(machine), erased.is_in_a_name) == ([], False)
    HookSession(machine).start()  # the files are all still there
    memory.sync()
    assert holding(machine) == []


def test_a_short_journal_entry_goes_from_the_data_of_those_that_quote_it(machine, memory):
    for number in range(3):
        memory.save({"summary": "Zorblatt said no.", "warnings": [f"Warning {number}"]})
    assert len(memory.purge(memory.journal()[0].id).blanked) == 5
    assert holding(machine) == []


def test_given_words_go_from_a_category_and_from_the_name_of_an_imported_file(machine, memory):
    memory.remember_entity("zorblatt", "deal", {"stage": "early"})
    (file := machine.project / "zorblatt.md").write_text("- The staging cluster is in Dublin.\n")
    memory.import_from("instructions", file)
    assert "zorblatt" in json.dumps([one.origin for one in records.select(memory.workspace.db, "", [])])
    memory.purge_words("zorblatt")
    assert holding(machine) == []


def test_a_purge_says_so_when_the_words_stay_in_a_branchs_name(machine):
    git(machine.project, "switch", "-qc", "buy-zorblatt")
    machine.afterword("remember", "The port is 3000.")
    said = machine.afterword("forget", "--purge", "--words", "zorblatt").stdout
    assert "The words stay in a name" in said and "Nothing" not in said
