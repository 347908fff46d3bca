"""An undo with no id takes back what someone asked for, and passes over what Afterword did by itself."""

import re

import pytest

from rig.fleet import texts
from rig.hooks import HookSession
from rig.machine import commit
from rig.story import Story, merge


def test_it_passes_over_every_automatic_change(machine, memory):
    story = Story(machine, memory)
    story.begin()
    story.edit()
    story.save(facts=[{"text": "The branch has a cache."}])
    story.git("switch", "-q", "main")
    own = memory.remember("Typed by hand.")

    merge(story, "merge")
    slug = re.sub("[^a-zA-Z0-9]", "-", str(machine.project))
    (folder := machine.user_home / ".claude/projects" / slug / "memory").mkdir(parents=True)
    (folder / "port.md").write_text("The quokka service listens on port 4000.\n")
    commit(machine.project, {".afterword/owner.md": "Dana owns the account.\n"})
    memory.trust_shared()
    session = HookSession(machine)
    session.start()
    session.capture(facts=[{"text": "Captured quietly."}])
    session.prompt("Fix the lexer.")
    session.tool("Edit", file_path="notes.txt")
    session.work()
    session.send("SessionEnd", reason="other")
    HookSession(machine).start()
    with memory.workspace.change("a kind of a later release").applying() as change:
        change.add("fact", "Written by something new.")

    assert {"landing", "import", "share", "capture", "trace"} <= {one.kind for one in memory.log()}
    assert memory.undo().undoes == own.changeset


@pytest.mark.parametrize("decide", ["keep_branch", "drop_branch"])
def test_a_decision_about_a_branch_is_the_persons_own(machine, memory, decide):
    story = Story(machine, memory)
    story.begin()
    story.edit()
    story.save(facts=[{"text": "The branch has a cache."}])
    story.git("switch", "-q", "main")
    story.delete()
    memory.branches()
    decided = getattr(memory, decide)("feature")
    assert memory.undo().undoes == decided.id


def test_a_capture_that_was_typed_is_the_persons_own(memory, session):
    session.work(1)
    span = re.search(r"span\W+(\w{8})\b", str(session.command("capture")))[1]
    assert not session.call("memory_save", span=span, facts=[{"text": "Captured on request."}]).is_error
    memory.undo()
    assert texts(memory) == []


def test_with_nothing_of_the_persons_it_says_what_to_type(machine, memory, session):
    session.capture(facts=[{"text": "Captured quietly."}])
    refused = machine.afterword("undo")
    assert (refused.returncode, "`afterword undo ID`" in refused.stderr) == (1, True)
    assert texts(memory) == ["Captured quietly."]
