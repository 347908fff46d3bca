"""A purge takes its words from everywhere that they are quoted, and takes nothing else."""

import io
import json

import pexpect
import pytest

from afterword import Memory, NotFound
from afterword.privacy import backups, tombstones
from afterword.sessions import activity
from afterword.setup import doctor
from afterword.store import changes
from afterword.text import redaction
from afterword.write import inputs
from rig.machine import make_repository

SECRET = "The acquisition target is Zorblatt Industries, under deal code QX-77314."
WORDS = (b"zorblatt", b"77314")


def left(machine, words=WORDS):
    stored = machine.stored_bytes().lower()
    return [word for word in words if word in stored]


def quoted_everywhere(memory, session):
    fact = memory.remember(SECRET, key="target")
    other = memory.remember("The data room is on the third floor.")
    session.prompt("note that the ACQUISITION target is  zorblatt industries, and fix the build")
    session.tool("Bash", command="grep -r QX-77314 contracts/")
    session.capture(
        summary=f"Learned: {SECRET} Also fixed the build.",
        forward=["Ship the parser"],
        entities=[{"category": "project", "name": "deal", "body": {"note": SECRET, "stage": "early"}}],
        conflicts=[{"fact": other.id, "claim": f"No. {SECRET}", "question": f"Is it so that {SECRET[:52]}?"}],
    )
    for number in range(3):
        memory.save({"warnings": [f"Warning {number}"]})
    session.start("compact")
    return fact


def test_one_purge_takes_every_quote_and_leaves_the_rest(machine, memory, session):
    fact = quoted_everywhere(memory, session)
    versions = len(memory.history("session"))
    erased = memory.purge(fact.id)
    assert (erased.ids, erased.mentions, erased.logged) == ([fact.id], [], 2)
    assert left(machine) == []
    assert len(memory.history("session")) == versions
    assert "Learned: [erased]. Also fixed the build." in memory.briefing()
    assert "Ship the parser" in memory.briefing()
    assert memory.recall_entity("project", "deal").body["stage"] == "early"
    assert activity.since(memory.workspace.db, session.id, "prompt", 0, 9)[0].endswith("█, and fix the build")
    assert memory.recall("zorblatt", types=["event", "entity", "state", "conflict"]) == []
    assert memory.recall("fixed the build")
    assert doctor.keyword_fault(memory.workspace.db) == ""


def test_every_version_goes_with_its_reason_and_the_backups_are_named(machine, memory, session):
    memory.remember("Unrelated, and kept.")
    first = memory.remember("The codename is Xylophant.", key="codename", why="Quenchwort chose it.")
    memory.remember("The codename is Zorblatt.", key="codename")
    memory.remember("The codename is Zorblatt.", key="alias")
    session.prompt("Note this. The codename is Zorblatt.")
    backup = backups.make(memory.workspace.db, 7)
    assert machine.json("forget", first.id, "--purge")["backups"] == [str(backup)]
    backup.unlink()
    assert left(machine, (b"xylophant", b"zorblatt", b"quenchwort")) == []
    assert [hit.text for hit in memory.recall("codename kept", tiers=["warm", "archive"])] == ["Unrelated, and kept."]


def test_words_that_another_fact_or_project_has_of_its_own_stay(machine, memory):
    lead = "The nightly export job of the billing service"
    fact = memory.remember(f"{lead} signs in as Mallory Quenchwort.")
    kept = memory.remember(f"{lead} runs at two.")
    memory.save({"summary": f"{lead} was slow. {fact.text}"})
    with machine.memory(make_repository(machine.folder / "other")) as elsewhere:
        theirs = elsewhere.remember(fact.text)
        assert [record.id for record in memory.purge(fact.id).mentions] == [theirs.id]
        assert elsewhere.get(theirs.id).text == fact.text
    assert memory.get(kept.id).text == kept.text
    assert memory.get_state("session").body["summary"] == f"{lead} was slow. {'█' * (len(fact.text) - 1)}."


@pytest.mark.parametrize("text", ["收购目标是甲店有限公司，下周签约。", "Цель сделки — компания «Зорблат» из Твери."])
def test_quotes_are_found_in_other_scripts(machine, memory, text):
    memory.save({"summary": f"OK: {text.upper()}", "facts": [{"text": text, "key": "deal"}]})
    memory.purge("deal")
    assert memory.get_state("session").body["summary"].strip("█。.") == "OK: "


def test_one_version_can_go_alone(memory):
    steps = ["Move the billing tables to the new cluster first"]
    memory.save({"summary": "Mallory Quenchwort is leaving the company in March.", "forward": steps})
    memory.save({"summary": "Fixed the parser."})
    assert len(memory.purge(memory.history("session")[0].short_id).ids) == 1
    assert memory.get_state("session").body["forward"] == steps
    assert "Quenchwort" not in json.dumps([event.body for event in memory.journal()])
    old = memory.remember("The staging cluster in Dublin listens on port 8123.", key="port")
    new = memory.remember("The staging cluster in Dublin listens on port 9000.", key="port")
    memory.purge(old.id, one_version=True)
    assert [record.text for record in memory.history("port")] == [new.text]


def test_given_words_go_from_every_record_and_a_rule_stays_approved(machine, memory, session):
    rule = memory.approve(memory.propose_rule("Ask Quenchwort before a release.").id)
    memory.remember_entity("person", "Quenchwort", {"Quenchwort's role": "lead"})
    session.tool("Bash", command="mail quenchwort")
    assert machine.afterword("forget", "--purge", "--words", "quenchwort").returncode == 0
    assert left(machine, [b"quenchwort"]) == []
    assert [record.id for record in memory.rules()] == [rule.id]


def test_a_terminal_is_shown_what_will_go_and_may_say_no(machine, memory, session):
    fact = quoted_everywhere(memory, session)
    for answer in "ny":
        assert left(machine) == list(WORDS)
        program, *arguments = *machine.command, "forget", fact.short_id, "--purge"
        child = pexpect.spawn(program, arguments, env=machine.env, cwd=machine.project, encoding="utf-8", timeout=90)
        child.expect("Erase for good")
        assert "This erases 1 version" in child.before and "handoff" in child.before
        child.sendline(answer)
        child.expect(pexpect.EOF)
    assert left(machine) == []


@pytest.mark.parametrize("damage", [b"", b"not a database" * 500, None])
def test_a_restore_brings_back_no_purged_word_and_lifts_no_pause(machine, session, damage):
    with machine.memory() as memory:
        session.prompt(f"Remember this: {SECRET}")
        memory.save({"summary": SECRET, "facts": [{"text": "Kept."}]})
        backup = backups.make(memory.workspace.db, 7)
        memory.purge(memory.remember(SECRET).id)  # the backup has its quotes, and not the fact
    session.command("pause")
    if damage is not None:
        (machine.home / "memory.db").write_bytes(damage)
    assert machine.afterword("restore").returncode == 0
    backup.unlink()
    assert left(machine) == []
    assert session.call("memory_save", summary="More.").is_error
    assert machine.json("recall", "kept")


def test_an_earlier_export_does_not_bring_quotes_back_and_a_later_one_erases_them_elsewhere(machine, memory):
    memory.save({"summary": SECRET, "facts": [{"text": SECRET, "key": "deal"}]})
    memory.export(before := io.StringIO())
    memory.purge("deal")
    memory.export(after := io.StringIO())
    for name, export in (("before", before), ("after", after)):
        (machine.folder / name).write_text(export.getvalue())
    for order in (("before", "after"), ("after", "before")):
        with Memory.open(machine.project, machine.folder / order[0].upper()) as other:
            for name in order:
                other.import_from("jsonl", machine.folder / name)
            other.export(held := io.StringIO())
            assert "Zorblatt" not in held.getvalue()
            assert other.get_state("session").text == memory.get_state("session").text


def test_a_save_says_what_it_removed(machine, memory, session):
    text = "Deploy with DB_PASSWORD=vX9qLm27ZtRb set."
    replies = [
        memory.save({"summary": text}).text,
        machine.afterword("remember", text).stdout,
        session.call("memory_remember", category="env", name="prod", body={"note": text}).text,
    ]
    assert [("Removed before saving" in reply, "vX9q" in reply) for reply in replies] == [(True, False)] * 3
    assert "Removed" not in memory.save({"summary": "Nothing secret."}).text


def test_doctor_finds_secrets_that_were_let_in_and_erases_just_them(machine, memory, session, monkeypatch):
    with monkeypatch.context() as unguarded:
        for module in (changes, inputs, activity, redaction):
            unguarded.setattr(module, "redact", lambda text: text, raising=False)
            unguarded.setattr(module, "redact_value", lambda value, name="": value, raising=False)
        fact = memory.remember("Staging needs DB_PASSWORD=vX9qLm27ZtRb in its environment.")
        memory.save({"summary": "Tried vX9qLm27ZtRb on the replica."})
        session.tool("Bash", command="export API_TOKEN=Hq83LzPw01mNcVb7")

    def finding():
        return next(one for one in json.loads(machine.afterword("doctor", "--json").stdout) if one["id"] == "secrets")

    found = finding()
    assert (found["status"], found["text"][:13], "vX9q" in found["text"]) == ("problem", "2 secrets are", False)
    assert machine.afterword("doctor", "--erase-secrets", "--yes", CODEX_THREAD_ID="1").returncode == 1
    assert machine.afterword("doctor", "--erase-secrets", "--yes").returncode == 0
    assert left(machine, (b"vx9qlm27", b"hq83lzpw")) == []
    assert memory.get(fact.id).text == f"Staging needs DB_PASSWORD={'█' * 12} in its environment."
    assert finding()["status"] == "ok"


SKILL = {"name": "cut-release", "description": "Cut a release.", "steps": ["Tag it", "Build it", "Upload it"]}


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("how", ["undo", "forget", "purge"])
def test_a_skills_file_goes_with_it_unless_it_was_edited(machine, memory, how, is_edited):
    memory.workspace.origin["host"] = "codex"
    memory.save({"skills": [SKILL]})
    del memory.workspace.origin["host"]
    skill = memory.approve(memory.revise("cut-release", description="Cut one release.").id)
    file = machine.project / ".agents/skills/cut-release/SKILL.md"
    assert skill.data["path"] == str(file)
    if is_edited:
        file.write_text("Mine now.")
    memory.undo() if how == "undo" else getattr(memory, how)(skill.id)
    assert memory.notices == [f"{file} stays, because it has been edited." if is_edited else f"Removed {file}."]
    assert file.parent.exists() == is_edited
    if how == "purge":
        with pytest.raises(NotFound):
            memory.get(skill.id)
    else:
        memory.undo(memory.log()[0].id)
        assert ("Mine now." if is_edited else "Cut one release.") in file.read_text()


def test_technical_words_and_the_next_steps_are_no_quotes(memory, session):
    fact = memory.remember("Mallory runs payroll with python3 on utf8mb4 behind oauth2-proxy.")
    steps = ["Pin python3 and oauth2-proxy, and convert the tables to utf8mb4"]
    memory.save({"summary": SECRET, "forward": steps})
    event = memory.journal()[0]
    memory.save({"summary": "Later."})
    memory.purge(fact.id, event.id)
    assert memory.get_state("session").body["forward"] == steps


def test_the_trace_of_an_open_session_does_not_bring_the_words_back(machine, memory, session):
    session.prompt(SECRET)
    session.write_transcript({"type": "user", "message": {"role": "user", "content": SECRET}})
    memory.purge(memory.remember(SECRET).id)
    session.prompt("Now fix the lexer.")
    session.work()
    session.start("compact")
    assert "fix the lexer" in session.brief(session.stop())
    assert left(machine) == []


def test_given_words_go_from_numbers_names_and_a_backup_of_other_records(machine):
    machine.afterword("remember", "Zorblatt is leaving in March.")
    backup = machine.json("backup")[0]["path"]
    (machine.home / "memory.db").rename(machine.folder / "memory.db-old").rename(kept := machine.home / "memory.db-old")
    with machine.memory() as memory:
        assert kept.exists()
        memory.set_state("zorblatt-notes", {"client": "myZorblattClient", "phone": 4155577314, "seats": 4000})
        assert [str(file) for file in memory.purge_words("Zorblatt").backups] == [backup]
        memory.purge_words("4155577314")
        assert memory.get_state("████████-notes").body == {
            "client": "my████████Client",
            "phone": "█" * 10,
            "seats": 4000,
        }
    machine.afterword("restore", backup)
    assert machine.json("list")[0]["text"] == "████████ is leaving in March."


def test_each_skills_file_loses_purged_words_from_whichever_project(machine, memory):
    for name in ("one", "two"):
        memory.save({"skills": [{"name": name, "description": f"Ship {name}.", "steps": ["Ask Zorblatt", name, "Go"]}]})
        memory.approve(name)
    (machine.project / ".claude/skills/one/SKILL.md").write_text("Mine now.")
    with machine.memory(make_repository(machine.folder / "other")) as elsewhere:
        elsewhere.purge_words("Zorblatt")
    assert "Ask ████████" in (machine.project / ".claude/skills/two/SKILL.md").read_text()
    assert "one/SKILL.md stays" in elsewhere.notices[0] + elsewhere.notices[1]


def test_a_purge_takes_a_quote_that_an_excerpt_cut_short_or_that_spells_its_line_breaks(machine, memory, session):
    fact = memory.remember("Dana lives at 14 Elm Road behind the old brewery in Porto.")
    session.prompt("x" * (activity.EXCERPT - 25) + f" {fact.text}")
    session.tool("Bash", command=r"printf 'Dana lives\nat 14 Elm Road\nbehind the old\nbrewery in Porto'")
    assert memory.purge(fact.id).logged == 2
    assert left(machine, [b"dana", b"elm ro", b"brewery"]) == []


def test_a_purge_takes_a_word_after_a_backslash_of_windows(machine, memory, session):
    fact = memory.remember("The break-glass account is tkowalski84213.")
    session.tool("Bash", command=r"net use Z: /user:CORP\tkowalski84213")
    memory.purge(fact.id)
    assert left(machine, [b"kowalski"]) == []


@pytest.mark.parametrize("lead_in", ["", "- ", "Noted: ", "Please remember that ", "/remember ", "Hello.\nFine. "])
def test_a_sentence_that_was_said_before_its_purge_is_blanked_when_it_comes_in(memory, clock, lead_in):
    db, project, before = memory.workspace.db, memory.workspace.project, clock.now()
    fact = "Zorblatt is buying us. It closes on 4.5.2027."
    memory.purge(memory.remember(fact).id)
    said = f"{lead_in}{fact} Now fix the lexer."
    kept = tombstones.without_purged_facts(db, project, said, before)
    assert kept.startswith(lead_in) and kept.endswith(" Now fix the lexer.")
    assert "Zorblatt" not in kept and "2027" not in kept
    assert tombstones.without_purged_facts(db, project, said, clock.now() + 60) == said
    assert tombstones.without_purged_facts(db, "another", said, before) == said


def test_a_first_import_of_a_transcript_does_not_bring_a_purged_fact_back(machine, memory):
    memory.purge(memory.remember(SECRET).id)
    row = {"type": "user", "sessionId": "s1", "cwd": str(machine.project), "timestamp": "2025-03-14T09:30:00Z"}
    message = {"role": "user", "content": f"Remember that {SECRET}\nNow fix the lexer."}
    (file := machine.folder / "s1.jsonl").write_text(json.dumps(row | {"message": message}) + "\n")
    assert memory.import_from("transcripts", file).added.total() == 1
    assert memory.import_from("transcripts", file).added.total() == 0
    assert memory.recall("lexer")[0].text.endswith("Now fix the lexer.")
    assert left(machine) == []
