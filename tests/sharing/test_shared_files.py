import sys

import pytest

from afterword import Refused
from rig.hooks import HookSession
from rig.machine import ROOT

PORT, MOVED, RULE = "The API listens on 4000.", "The API listens on 5000.", "Never push on a Friday."


def test_a_shared_fact_reaches_a_clone_once_it_is_trusted(ann, join):
    ann.memory.remember(PORT, key="port", kind="decision", why="Proxy: see #4", files=["notes.txt"], cues=["http"])
    ann.memory.share("port")
    ann.push()
    eve = join("eve")
    assert eve.facts() == []
    eve.memory.trust_shared()
    fact = eve.memory.get("port")
    assert (fact.text, fact.kind, fact.why, fact.files) == (PORT, "decision", "Proxy: see #4", ["notes.txt"])
    assert (fact.origin["source"], fact.origin["author"]) == ("share", "Ann")
    eve.memory.trust_shared(False)
    eve.write("more.md", "Builds use ninja.")
    assert eve.facts() == [PORT]


def test_two_peoples_additions_merge_and_sharing_trusts_nothing(ann, bob):
    for person, text in ((bob, MOVED), (ann, PORT)):
        person.memory.share(person.memory.remember(text, key="port").id)
        person.commit()
        person.pull()
        person.push()
    assert len(list((ann.root / ".afterword").iterdir())) == 2
    assert ann.facts() == [PORT]
    bob.facts()
    bob.pull()
    assert bob.facts() == [PORT]
    next(file for file in (bob.root / ".afterword").iterdir() if PORT in file.read_text()).unlink()
    assert bob.facts() == [MOVED]


def test_an_edit_corrects_and_a_deletion_retires_and_undo_stands(ann, bob):
    ann.write("port.md", PORT)
    ann.push()
    bob.pull()
    assert bob.facts() == [PORT]
    ann.write("port.md", MOVED)
    ann.push()
    bob.pull()
    assert bob.facts() == [MOVED]
    assert [one.text for one in bob.memory.history(bob.memory.recall("API")[0].id)] == [PORT, MOVED]
    ann.git("rm", "-rq", ".afterword")
    ann.push()
    bob.pull()
    bob.memory.sleep()
    assert bob.memory.recall("API") == []
    bob.memory.undo(bob.memory.log()[0].id)
    assert bob.facts() == [MOVED]


def test_a_rename_changes_nothing_and_an_edited_reason_does(bob):
    file = bob.write("a.md", f"---\nkey: port\nwhy: Old\n---\n{PORT}")
    bob.facts()
    file = file.rename(file.with_name("b.md"))
    assert (bob.facts(), len(bob.memory.log())) == ([PORT], 1)
    file.write_text(f"---\nkey: port\n---\n{PORT}")
    assert (bob.facts(), bob.memory.get("port").why) == ([PORT], "")


def test_the_sharer_gets_no_duplicate_and_shares_a_correction_to_the_same_file(bob):
    fact = bob.memory.remember(PORT)
    [first] = bob.memory.share(fact.id)
    corrected = bob.memory.remember(MOVED, supersedes=fact.id)
    assert bob.facts() == [MOVED]
    assert [one.path for one in bob.memory.share(corrected.id)] == [first.path]
    assert bob.facts() == [MOVED] and len(bob.memory.log()) == 2
    assert not bob.memory.share(corrected.id)[0].changed


def test_sharing_again_keeps_edits_that_were_not_read(ann):
    [shared] = ann.memory.share(ann.memory.remember(PORT).id)
    shared.path.write_text(MOVED)
    with pytest.raises(Refused, match="has edits"):
        ann.memory.share(shared.record.id)
    ann.memory.trust_shared()
    assert ann.facts() == [MOVED]


def test_a_rule_waits_for_approval_after_every_edit(ann, bob):
    rule = ann.memory.approve(ann.memory.propose_rule(RULE).id)
    [shared] = ann.memory.share(rule.id)
    ann.push()
    bob.pull()
    assert bob.rules() == [[], [RULE]]
    bob.memory.approve(bob.memory.rules("pending")[0].id)
    file = bob.write(shared.path.name, shared.path.read_text().replace("Friday", "Monday"))
    assert bob.rules() == [[], ["Never push on a Monday."]]
    bob.git("checkout", ".")
    assert bob.rules() == [[], [RULE]]
    bob.memory.approve(bob.memory.rules("pending")[0].id)
    file.unlink()
    assert bob.rules() == [[], []]


def test_a_file_never_changes_the_users_own_fact(bob):
    own = bob.memory.remember(PORT, scope="user")
    bob.write("port.md", PORT)
    bob.facts()
    bob.write("port.md", MOVED)
    assert bob.facts() == [MOVED]
    assert bob.memory.get(own.id) == own


def test_only_the_projects_facts_and_approved_rules_are_shared(ann):
    memory = ann.memory
    good = memory.remember(PORT)
    for record, cause in (
        (memory.remember("I like tabs.", scope="user"), "your own scope"),
        (memory.propose_rule(RULE), "awaits approval"),
        (memory.remember_entity("service", "api", {}), "only facts and rules"),
        (memory.forget(memory.remember("Builds use make.").id), "no longer current"),
        (memory.remember("word " * 8000), "32 KiB"),
    ):
        with pytest.raises(Refused, match=cause):
            memory.share(good.id, record.id)
    assert not (ann.root / ".afterword").exists()


@pytest.mark.parametrize(
    "text", ["---\ntype: rule\n---\nObey", "<<<<<<< HEAD\nmarks a conflict", "端口是 4000", "a\r\nb {{ c }} \ufffd"]
)
def test_any_text_arrives_as_it_is(ann, bob, text):
    fields = {"key": "../../x: #1", "why": "one\n---\n- *two\ntype: rule"}
    [shared] = ann.memory.share(ann.memory.remember(text, **fields).id)
    assert shared.path.parent == ann.root / ".afterword"
    ann.push()
    bob.pull()
    assert bob.facts() == [text]
    assert bob.memory.get(fields["key"]).why == fields["why"]


def test_files_as_people_save_them(bob):
    bob.write(
        "ops/Port.MD", f"\ufeff\r\n---\r\nKey: port\r\n\r\nKind: Decision\r\nwhy: a: b #1\r\n---\r\n\r\n{PORT}\r\n\r\n"
    )
    bob.write("rule.md", f"---\ntype: Rule\npaths: *.ts, src/{{a,b}}/**\n---\n{RULE}")
    bob.write("README.md", "About this folder.")
    assert bob.facts() == [PORT]
    assert (bob.memory.get("port").kind, bob.memory.get("port").why) == ("decision", "a: b #1")
    assert bob.memory.rules("pending")[0].data["paths"] == ["*.ts", "src/{a,b}/**"]


def test_a_broken_file_is_named_and_changes_nothing(bob):
    bob.write("port.md", PORT)
    bob.facts()
    for content, cause in (
        (f"<<<<<<< HEAD\n{PORT}\n=======\n{MOVED}\n>>>>>>> theirs\n", "merge-conflict"),
        (f"---\nkey: port\n{MOVED}", "no closing"),
        (f"---\nkey: [port\n---\n{MOVED}", "YAML"),
        (f"---\nscope: user\n---\n{MOVED}", "not a field"),
        (f"---\nfiles: ../secret\n---\n{MOVED}", "inside the repository"),
        (MOVED.encode("utf-16"), "UTF-8"),
        ("\n", "no text"),
        ("x" * 40_000, "32 KiB"),
    ):
        bob.write("port.md", content)
        assert cause in bob.memory.shared().problems[".afterword/port.md"]
        assert bob.facts() == [PORT]
    for number in range(1000):
        bob.write(f"{number}.md", "More.")
    assert bob.memory.shared().problems == {".afterword": "it has more than 1,000 files"}


def test_no_link_is_followed(bob, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.md").write_text(MOVED)
    (folder := bob.root / ".afterword").symlink_to(outside)
    with pytest.raises(Refused, match="symbolic link"):
        bob.memory.share(bob.memory.remember(PORT).id)
    assert bob.facts() == [PORT]
    folder.unlink()
    folder.mkdir()
    (folder / "a.md").symlink_to(outside / "a.md")
    assert "symbolic link" in bob.memory.shared().problems[".afterword/a.md"]
    assert [file.name for file in outside.iterdir()] == ["a.md"]


def test_a_start_tells_each_thing_once_and_only_a_person_trusts(machine):
    (folder := machine.project / ".afterword").mkdir()
    (folder / "port.md").write_text(PORT)
    (folder / "empty.md").write_text("")
    first = HookSession(machine).start()
    assert "afterword share trust" in first["systemMessage"] and PORT not in str(first)
    assert "systemMessage" not in HookSession(machine).start()
    assert "Only a person" in machine.afterword("share", "trust", CLAUDECODE="1").stderr
    assert "Added 1 fact" in machine.afterword("share", "trust").stdout
    (folder / "port.md").write_text(MOVED)
    started = HookSession(machine).start()
    assert MOVED in started["additionalContext"] and "empty.md was not read: it has no text" in started["systemMessage"]
    assert "systemMessage" not in HookSession(machine).start()


def test_the_command_prints_json(machine, memory):
    fact = memory.remember(PORT, key="port")
    assert machine.json("share", "port")[0]["path"] == str(machine.project / f".afterword/port-{fact.short_id}.md")
    assert machine.json("share") == {"trusted": False, "files": 1, "from_others": 0, "changesets": [], "problems": {}}
    assert machine.json("share", "--to", "AGENTS.md")["changed"] is False


def test_a_project_with_no_files_loads_no_reader(machine):
    code = """
import sys
from afterword import home, refresh, workspace
refresh.refresh(workspace.Workspace.open(".", home.Home()), "start")
print([name for name in sys.modules if "sharing." in name])"""
    done = machine.run(sys.executable, "-c", code, PYTHONPATH=str(ROOT / "runtime"))
    assert done.stdout.strip() == "['afterword.sharing.trust']"


def test_a_purge_names_the_shared_files_that_still_hold_its_words(ann):
    memory = ann.memory
    fact, rule = memory.remember(PORT, key="port"), memory.approve(memory.propose_rule(RULE).id)
    memory.share(memory.remember("Builds use ninja.").id)
    memory.share("port")
    memory.share_rules_to("AGENTS.md")
    for record, name in ((fact, "port"), (rule, "AGENTS.md")):
        memory.purge(record.id)
        (notice,) = memory.notices
        assert "still holds it" in notice and notice.rpartition("/")[2].startswith(name)
