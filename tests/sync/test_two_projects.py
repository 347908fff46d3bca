"""What a session learns about another repository goes to that repository's team, and to no other."""

from afterword.projects import commands
from rig.fleet import texts
from rig.hooks import HookSession
from rig.machine import make_repository


def test_each_fact_of_one_save_goes_to_its_own_projects_team(machine, fleet, memory):
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    with machine.memory(make_repository(machine.folder / "diary")) as diary:
        diary.remember("The diary is private.")
    commands.link(memory.workspace, commands.find(memory.workspace, "diary"), is_linked=True, dry_run=False)
    session, notes = HookSession(machine, folder=machine.folder / "diary"), str(machine.project / "notes.txt")
    session.start()
    session.tool("Edit", file_path=notes)
    session.capture(facts=[{"text": "The port is 8123.", "files": [notes]}, {"text": "Today was long."}])
    fleet.settle()
    assert texts(bob) == ["The port is 8123."]
    with machine.memory(machine.folder / "diary") as diary:
        diary.undo(diary.log()[0].id)
    fleet.settle()
    assert texts(bob) == []
