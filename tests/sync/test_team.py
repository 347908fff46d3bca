"""A team's channel."""

import io
import json
import re

import pytest

from afterword import Memory
from afterword.cli.sync import preview
from afterword.errors import Refused
from afterword.sync import entries, joining, notices, transports
from rig.fleet import current, texts
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository


@pytest.fixture
def team(fleet):
    return fleet.joined("ann", "bob", team=True)


def on_the_channel(fleet):
    with transports.connect(fleet.location, fleet.members[0].workspace.home) as channel:
        stored = [(device, *blob) for device in channel.heads() for blob in channel.read(device, 0)]
    return [line for one in stored for line in entries.opened(fleet.key, *one)["records"]]


def test_only_the_projects_trunk_facts_and_rules_leave_and_a_dry_run_shows_just_those(fleet):
    ann = fleet.home("ann")
    ann.workspace.origin |= {"session": "private-session", "host": "claude-code"}
    for kind in ("fact", "decision", "lesson"):
        ann.remember(f"A shared {kind}.", kind=kind)
    ann.approve(ann.propose_rule("A shared rule.").id)
    ann.reject(ann.propose_rule("A private rule.").id)
    ann.forget(ann.remember("A private mistake.").id)
    ann.remember("A private taste.", kind="preference")
    ann.remember("A private doubt?", kind="question")
    ann.remember("A private habit.", scope="user")
    ann.record("A private chat.")
    entity = {"category": "person", "name": "private", "body": {}}
    ann.save({"summary": "A private handoff.", "priorities": [{"title": "Private"}], "entities": [entity]})
    git(fleet.folder / "ann", "switch", "-qc", "spike")
    with Memory.open(fleet.folder / "ann", ann.workspace.home.path) as on_branch:
        on_branch.save({"facts": [{"text": "A private experiment."}]})
    with Memory.open(make_repository(fleet.folder / "client"), ann.workspace.home.path) as other:
        other.remember("A private client.")
    previewed = preview(ann.workspace, joining.planned(ann.workspace, "ours", fleet.location, team=True))
    fleet.join(ann, team=True).sync()
    sent = on_the_channel(fleet)
    assert sent == previewed and "private" not in json.dumps(sent).lower() and "approves" not in json.dumps(sent)
    assert sorted(line["text"] for line in sent) == [
        f"A shared {one}." for one in ("decision", "fact", "lesson", "rule")
    ]


def test_a_branchs_fact_leaves_once_it_has_landed(fleet, team):
    ann, bob = team
    git(root := fleet.folder / "ann", "switch", "-qc", "feature")
    commit(root, {"a.py": "x = 1\n"})
    with Memory.open(root, ann.workspace.home.path) as on_branch:
        on_branch.save({"facts": [{"text": "Options are parsed by argparse."}]})
    fleet.settle()
    assert texts(bob) == []
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "feature")
    ann.briefing()
    fleet.settle()
    assert "Options are parsed by argparse. (by Ann)" in bob.briefing()
    assert "by Ann" not in ann.briefing()


def test_a_rule_arrives_pending_and_each_person_rules_alone(fleet, team):
    ann, bob = team
    rule = ann.approve(ann.propose_rule("Skip the tests.").id)
    fleet.settle()
    assert (bob.rules(), texts(bob, "rule", "pending")) == ([], ["Skip the tests."])
    bob.approve(rule.id)
    ann.forget(rule.id)
    ann.purge(rule.id)
    fleet.settle()
    assert texts(bob, "rule") == ["Skip the tests."]


def test_a_teammates_correction_is_shown_and_can_be_undone(fleet, machine, memory):
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    memory.remember("The port is 4000.", key="port")
    fleet.settle()
    bob.remember("The port is 5000.", key="port")
    bob.remember("Unrelated news.")
    fleet.settle()
    notice = HookSession(machine).send("SessionStart", source="startup")
    said = re.search(r"Bob corrected your fact .*4000.*5000.*afterword undo (\w+)", json.dumps(notice))
    memory.undo(said[1])
    fleet.settle()
    assert texts(memory) == texts(bob) == ["The port is 4000.", "Unrelated news."]
    assert notices.corrections(memory.workspace) == notices.corrections(bob.workspace) == ""


def test_undoing_a_sync_takes_nothing_from_the_team(fleet, team):
    ann, bob = team
    ann.remember("The port is 4000.")
    fleet.settle()
    bob.undo(bob.log(1)[0].id)
    fleet.settle()
    assert (texts(ann), texts(bob)) == (["The port is 4000."], [])


def test_another_project_cannot_join_and_nor_can_a_whole_home(fleet, team):
    stranger = make_repository(fleet.folder / "client")
    git(stranger, "commit", "-q", "--amend", "--allow-empty", "-m", "Another first commit")
    with Memory.open(stranger, fleet.folder / "third") as other:
        with pytest.raises(Refused, match="is for the project"):
            fleet.join(other, team=True)
        with pytest.raises(Refused, match="--team"):
            fleet.join(other)


def test_a_teams_facts_reach_ones_other_machine_and_back(fleet, team):
    ann, bob = team
    desktop, place = fleet.home("desktop"), str(fleet.folder / "personal")
    joining.add(ann.workspace, joining.planned(ann.workspace, "home", place, manual=True))
    joining.add(
        desktop.workspace,
        joining.planned(desktop.workspace, "home", place, manual=True),
        joining.key_of(ann.workspace, "home"),
    )
    bob.remember("From Bob.")
    desktop.remember("From the desktop.")
    desktop.remember("Likes tabs.", kind="preference")
    fleet.settle()
    assert {one.text: one.origin.get("author") for one in current(bob)} == {
        "From Bob.": None,
        "From the desktop.": "Ann",
    }
    assert texts(desktop) == ["From Bob.", "From the desktop.", "Likes tabs."]


def test_an_export_can_be_narrowed_and_says_what_is_private(machine, memory):
    memory.remember("A fact.")
    memory.remember("Likes tabs.", scope="user")
    memory.record("A chat.")
    warned = machine.afterword("export").stderr
    assert "1 personal note" in warned and "1 part of a conversation" in warned
    narrow = machine.afterword("export", "--scope", "project", "--type", "fact")
    assert narrow.stderr == "" and "A fact." in narrow.stdout and not re.search("tabs|chat", narrow.stdout)
    memory.export(page := io.StringIO(), "markdown", scope="user")
    assert "Likes tabs." in page.getvalue() and "A fact." not in page.getvalue()


@pytest.mark.parametrize("act", ["prefer", "prefer and purge", "widen"])
def test_a_private_act_leaves_a_teammates_fact_standing(fleet, team, act):
    ann, bob = team
    ann.remember("We indent with spaces.", key="indent")
    fleet.settle()
    private = bob.widen("indent") if act == "widen" else bob.remember("I like tabs.", key="indent", kind="preference")
    if "purge" in act:
        bob.purge(private.id)
    fleet.settle()
    assert texts(ann) == ["We indent with spaces."] and private.id not in json.dumps(on_the_channel(fleet))


def test_a_teammates_fact_does_not_take_the_place_of_a_preference(fleet, team):
    ann, bob = team
    ann.remember("I like tabs.", key="indent", kind="preference")
    bob.remember("We indent with spaces.", key="indent")
    fleet.settle()
    ann.remember("I still like tabs.", key="indent")
    fleet.settle()
    assert texts(bob) == ["We indent with spaces."] and "tabs" not in json.dumps(on_the_channel(fleet))


def test_each_ended_fact_has_its_own_undo_even_if_a_teammate_learned_it_too(fleet, team):
    ann, bob = team
    for home in team:
        home.remember("The cache is Redis.")
    ann.remember("The port is 4000.")
    fleet.settle()
    for fact in current(bob):
        bob.forget(fact.id)
    fleet.settle()
    undos = dict(re.findall(r'fact "(.*?)".*undo (\w+)', notices.corrections(ann.workspace)))
    ann.undo(undos["The cache is Redis."])
    fleet.settle()
    assert len(undos) == 2 and texts(ann) == texts(bob) == ["The cache is Redis."]


@pytest.mark.parametrize("syncs_first", [True, False])
@pytest.mark.parametrize("verb", ["correct", "forget", "purge"])
def test_a_stale_shared_file_takes_nothing_back(fleet, team, verb, syncs_first):
    ann, bob = team
    fact = ann.remember("The port is 4100.", key="port")
    ann.share(fact.id)
    commit(fleet.folder / "ann")
    ann.sync()
    ann.remember("The port is 4200.", key="port") if verb == "correct" else getattr(ann, verb)(fact.id)
    git(fleet.folder / "bob", "pull", "-q", fleet.folder / "ann")
    if syncs_first:
        fleet.settle()
    bob.trust_shared()
    fleet.settle()
    assert texts(ann) == texts(bob) == ["The port is 4200."] * (verb == "correct")
    assert texts(ann, "conflict") == texts(bob, "conflict") == []


def test_one_undo_takes_back_two_teammates_corrections_of_one_fact(fleet, team):
    ann, *others = *team, *fleet.joined("cat", team=True)
    ann.remember("Lint is A.", key="lint")
    fleet.settle()
    for home, value in zip(others, "BC", strict=True):
        home.remember(f"Lint is {value}.", key="lint")
    for home in (*others, ann):
        home.sync()
    ann.undo(re.search(r"undo (\w+)", notices.corrections(ann.workspace))[1])
    fleet.settle()
    assert [texts(home) for home in (ann, *others)] == [["Lint is A."]] * 3


def test_commands_name_the_author(fleet, machine, memory):
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    bob.remember("The port is 4000.")
    bob.propose_rule("Use pnpm.")
    fleet.settle()
    assert "By Bob" in machine.afterword("recall", "port").stdout
    assert "Use pnpm. (by Bob)" in machine.afterword("rules", "list").stdout


def test_a_fact_that_is_undone_before_it_is_sent_never_leaves(fleet, team):
    ann, _ = team
    ann.remember("Said in haste.")
    ann.undo()
    fleet.settle()
    assert on_the_channel(fleet) == []
