"""Seeing, fixing and explaining memory, from the chat and from a terminal."""

import json
import time

import pexpect
import pytest
from click.testing import CliRunner

from afterword.cli import main
from afterword.sessions.claude_code_folders import slug
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository

SKILL = {"name": "cut-release", "description": "Cut a release.", "steps": ["Tag it", "Build it", "Upload it"]}


@pytest.fixture
def run(machine, monkeypatch):
    """In this process, which is quicker."""
    monkeypatch.chdir(machine.project)

    def command(*arguments, code=0, **options):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert done.exit_code == code, done.output
        return done.output

    return command


def texts(memory, **filters):
    return sorted(hit.text for hit in memory.list_records(**filters))


def test_the_model_remembers_and_forgets_in_one_call(memory, session):
    assert "Remembered [" in session.call("memory_remember", text="Deploys go out on Tuesdays.").text
    (old,) = memory.list_records()
    assert (
        "which replaced" in session.call("memory_remember", text="Deploys go out on Fridays.", supersedes=old.id).text
    )
    memory.remember("Deploys need two reviews.")
    unsure = session.call("memory_forget", text="deploys")
    assert unsure.is_error and "Fridays" in unsure.text and len(memory.list_records()) == 2
    assert "Archived" in session.call("memory_forget", text="go out on fridays").text
    for arguments in ({"id": "{}"}, {"category": "fact", "name": "{}"}):
        id = memory.remember("The port is 3000.").short_id
        assert not session.call(
            "memory_forget", **{name: value.format(id) for name, value in arguments.items()}
        ).is_error
    assert texts(memory) == ["Deploys need two reviews."]
    assert session.call("memory_forget", id=memory.propose_rule("Never push.").id).is_error
    assert session.call("memory_remember", category="person").is_error


def test_a_typed_decision_needs_no_model_and_a_headless_one_is_refused(machine, memory, session):
    first, second, third = (memory.propose_rule(f"Never do thing {number}.") for number in range(3))
    headless = HookSession(machine, CLAUDE_CODE_SESSION_ATTENDED="0")
    assert "Only a person" in headless.command("rules", "approve all")["reason"]
    assert "no record" in session.command("rules", f"approve {first.short_id} 0badc0de")["reason"]
    assert "Say approve or reject" in session.command("rules", "approve")["reason"]
    assert memory.rules() == []
    answer = session.command("rules", f"Reject {second.short_id}, approve all")
    assert (answer["decision"], answer["reason"].count("Approved the rule")) == ("block", 2)
    assert [rule.id for rule in memory.rules()] == [first.id, third.id]
    assert first.text in session.prompt("Go on with the parser.")


def test_list_filters_and_forget_takes_the_same(machine, memory, session, run):
    commit(machine.project, {"api/retry.py": "LIMIT = 3\n"})
    memory.remember("Retries stop at LIMIT.", key="retries", kind="decision", files=["api/retry.py"], reach="core")
    memory.remember("It began in spring.", valid_from="2020-03-01")
    git(machine.project, "switch", "-qc", "junk")
    session.capture(facts=[{"text": f"Junk number {number}."} for number in range(12)])
    commit(machine.project, {"api/retry.py": "gone\n"})
    for filters in (["--kind", "Decision"], ["--reach", "core"], ["--file", "api"], ["--stale"]):
        header, row, *_ = (listed := run("list", *filters)).splitlines()
        assert ("key" in header, "retries" in row, "Junk" in listed) == (True, True, False)
    assert run("list", "--until", "2021-01-01").count("\n") == 2
    assert [run("list", *filters).count("Junk") for filters in (["--branch", "junk"], ["--limit", 5])] == [12, 5]
    assert "Junk number 3." in run("forget", "--session", session.id[:8], code=1)
    assert len(memory.list_records()) == 14
    assert "Archived 12 records" in run("forget", "--session", "last", "--yes")
    assert (len(memory.list_records()), run("list", "--archived").count("Junk")) == (2, 12)
    run("undo")
    assert len(memory.list_records()) == 14
    run("forget", code=2)
    run("forget", "--branch", "", "--yes", code=2)


def test_several_are_forgotten_together_or_not_at_all(memory, run):
    one, _ = memory.remember("One."), memory.remember("Two.", key="two")
    run("forget", one.short_id, "0badc0de", code=1)
    assert texts(memory) == ["One.", "Two."]
    run("forget", one.short_id, "two", one.id)
    assert (texts(memory), memory.log()[0].text) == ([], "archived 2 facts")


def test_an_edit_keeps_what_it_does_not_change_and_show_and_log_tell_of_it(memory, run):
    old = memory.remember("The port is 3000.", key="port", why="Ops chose it.", cues=["listen"], files=["notes.txt"])
    run("edit", "port", "--text", "The port is 8123.")
    new = memory.get("port")
    assert (new.supersedes, new.why, new.data["cues"], new.files) == (old.id, old.why, ["listen"], ["notes.txt"])
    run("edit", "port", "--why", "", "--cue", "", "--kind", "decision")
    assert (memory.get("port").why, memory.get("port").kind) == ("", "decision")
    assert "Nothing was changed" in run("edit", "port", "--kind", "decision")
    assert "no longer current" in run("edit", old.short_id, "--text", "Other.", code=1)
    shown = run("show", "port")
    assert shown.startswith("The port is 8123.") and "notes.txt" in shown and "versions   3" in shown
    assert "replaced" in run("show", old.short_id)
    memory.remember("Unrelated.")
    assert [line.split()[4] for line in run("log", "port").splitlines()[1:]] == ["edit", "edit", "remember"]
    assert "Unrelated." in run("log", memory.log()[0].id[:8])


def test_an_edit_stays_on_its_branch_and_an_edited_rule_stays_approved(machine, memory, run):
    git(machine.project, "switch", "-qc", "feature")
    fact = memory.remember("The flag is on.", scope="branch")
    git(machine.project, "switch", "-q", "main")
    assert memory.edit(fact.id, text="The flag is off.").branch == "feature"
    run("edit", memory.approve(memory.propose_rule("Never push.").id).short_id, "--text", "Never push to main.")
    assert [rule.text for rule in memory.rules()] == ["Never push to main."]


def test_an_editor_gets_the_fields_and_a_mistake_loses_nothing(memory, run, monkeypatch):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True, raising=False)
    memory.remember("Note: it is 3000.", key="port")
    run("edit", "port", env={"VISUAL": "sed -i -e s/3000/4000/ -e s/^key:.*/key:\\ no/"})
    assert memory.get("no").text == "Note: it is 4000."
    refused = run("edit", "no", code=1, input="n", env={"VISUAL": "sed -i -e s/4000/5000/ -e s/^kind:.*/kind:\\ odd/"})
    assert "it is 5000" in refused and memory.get("no").text == "Note: it is 4000."


def test_no_editor_is_started_without_a_terminal(memory, run):
    memory.remember("It is 3000.", key="port")
    assert "needs a terminal" in run("edit", "port", code=1, env={"VISUAL": "sed -i s/3000/4000/"})


def test_approve_and_reject_take_several_or_all(memory, run):
    rules = [memory.propose_rule(f"Never do thing {number}.") for number in range(4)]
    memory.save({"skills": [SKILL | {"safety": ["Ask first"]}]})
    run("rules", "reject", rules[0].short_id, rules[1].short_id)
    run("rules", "approve", "all", "--yes")
    assert (len(memory.rules()), len(memory.skills("pending"))) == (2, 1)
    assert "Approved the skill" in run("approve", "all", "--yes")
    assert "Nothing is waiting" in run("reject", "all")


def test_review_walks_the_inbox_with_single_keys(machine, memory):
    memory.propose_rule("Never push.")
    memory.propose_rule("Never rebase.")
    port = memory.remember("The port is 3000.")
    asked = {"fact": port.id, "claim": "The port is 4000.", "question": "Which port?"}
    memory.save({"skills": [SKILL | {"safety": ["Ask first"]}], "conflicts": [asked]})
    machine.afterword("remember", "I like tabs.", "--scope", "user", CODEX_THREAD_ID="1")
    memory.remember("The service listens on 8123.", files=["notes.txt"])
    commit(machine.project, {"notes.txt": "Gone.\n"})
    program, *arguments = *machine.command, "review"
    child = pexpect.spawn(program, arguments, env=machine.env, cwd=machine.project, encoding="utf-8", timeout=90)
    shown = ["Never push", "Never rebase", "3. Upload it\r\n  Safety: Ask first", "Which port", "tabs", "notes.txt"]
    for text, key in zip(shown, "ars2wf", strict=True):
        child.expect_exact("[q]uit")
        assert text in child.before
        child.waitnoecho()
        child.send(key)
    child.expect(pexpect.EOF)
    assert ([rule.text for rule in memory.rules()], len(memory.skills("pending"))) == (["Never push."], 1)
    assert (texts(memory, scope="project"), texts(memory, scope="user")) == (["The port is 4000."], ["I like tabs."])


def test_recall_can_search_every_project(machine, run):
    with machine.memory(make_repository(machine.folder / "shop")) as other:
        other.remember("The shop's queue is on Redis.")
    assert "--all" in run("recall", "redis")
    assert run("recall", "redis", "--all").splitlines()[1].split()[2] == "shop"


def test_bash_completes_commands_and_keys(machine, memory):
    memory.remember("The port is 3000.", key="port")
    (tools := machine.folder / "bin").mkdir()
    (tools / "afterword").write_text(f'#!/bin/sh\nexec {" ".join(machine.command)} "$@"\n')
    (tools / "afterword").chmod(0o755)
    script = """eval "$(afterword completion bash)"
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
                _afterword_completion afterword; echo "${COMPREPLY[@]}"; }
        try afterword forg; try afterword show po"""
    assert machine.run("bash", "-c", script, PATH=f"{tools}:/usr/bin:/bin").stdout.split() == ["forget", "port"]


def test_brief_and_why_print_what_a_session_is_sent(machine, memory, run, clock):
    memory.remember("Run the tests with make check.", reach="core")
    memory.remember("The zebra_queue drains at midnight.", reach="once")
    session, prompt = HookSession(machine), "When does zebra_queue drain?"
    assert run("brief").strip() == session.start()["additionalContext"]
    sent = session.prompt(prompt)
    assert json.loads(run("why", prompt, "--json"))["sent"] == sent != ""
    assert "Because the prompt has a name" in run("why", prompt)


def test_why_says_what_keeps_a_fact_away(machine, memory, run):
    def verdict(fact, prompt="When does zebra_queue drain?"):
        return run("why", prompt, "--fact", fact.short_id).splitlines()[-1]

    old = memory.remember("The zebra_queue drains at noon.", key="drain", reach="once")
    new = memory.remember("The zebra_queue drains at midnight.", key="drain")
    assert verdict(old).startswith(f"It was replaced by {new.short_id}")
    assert verdict(new) == "It is given."
    assert "small talk" in verdict(new, "thanks!")
    assert "shares no word" in verdict(new, "Paint the login page blue")
    assert "already in the briefing" in verdict(memory.remember("Use make check.", reach="core"))
    git(machine.project, "switch", "-qc", "feature")
    commit(machine.project, {"new.txt": "New."})
    local = memory.remember("The zebra_queue never drains.", key="drain", scope="branch")
    assert verdict(new).startswith(f"Here {local.short_id} holds")
    git(machine.project, "switch", "-q", "main")
    assert "only on the branch feature" in verdict(local)
    memory.configure({"recall.on_prompt": False})
    assert "is off" in verdict(new)


def test_an_edit_does_not_undo_a_branchs_replacement_and_an_old_id_forgets_nothing(machine, memory, run):
    old = memory.remember("The driver is psycopg2.")
    git(machine.project, "switch", "-qc", "feature")
    commit(machine.project, {"new.txt": "New."})
    memory.remember("The driver is asyncpg.", scope="branch", supersedes=old.id)
    git(machine.project, "switch", "-q", "main")
    new = memory.edit(old.id, why="Legacy.")
    assert f"It is now {new.short_id}" in run("forget", old.short_id, code=1)
    git(machine.project, "switch", "-q", "feature")
    assert "psycopg2" not in run("brief")


def test_a_path_is_from_the_current_folder(machine, memory, run):
    commit(machine.project, {"src/a.py": "", "docs/b.md": ""})
    for file in ("src/a.py", "docs/b.md"):
        memory.remember(f"About {file}.", files=[file])
    run("forget", "--file", ".", "--yes", "--project", machine.project / "src")
    assert texts(memory) == ["About docs/b.md."]


def test_the_model_forgets_nothing_that_it_did_not_name(memory, session):
    memory.remember("Never use tabs in YAML files.", key="staging")
    assert session.call("memory_forget", text="use tabs").is_error
    assert session.call("memory_forget", category="projects", name="staging").is_error
    assert len(memory.list_records()) == 1


def test_brief_leaves_out_what_claude_code_loads_and_a_correction_of_that_stands(machine, memory, run):
    (folder := machine.user_home / ".claude/projects" / slug(machine.project) / "memory").mkdir(parents=True)
    (folder / "deploy.md").write_text("Deploys go out on Fridays.\n")
    (folder / "MEMORY.md").write_text("- [Deploys](deploy.md)\n")
    assert ["Fridays" in run("brief", "--host", host) for host in ("claude-code", "codex")] == [False, True]
    (fact,) = [hit for hit in memory.list_records() if "Fridays" in hit.text]
    assert "loads by itself" in run("why", "When do deploys go out?", "--fact", fact.id)
    memory.edit(fact.id, text="Deploys go out on Mondays.")
    (folder / "deploy.md").write_text("Deploys go out on Fridays.\nAsk first.\n")
    assert "Fridays" not in (told := run("brief", "--host", "codex")) and "Mondays" in told


@pytest.mark.parametrize("name", ["learn", "pause"])
def test_a_command_of_the_chat_says_where_to_type_it(run, name):
    assert f"type /afterword:{name}" in run(name, code=2)
    assert "No such command" in run(f"{name}x", code=2)


def test_an_arrow_key_does_not_end_a_review(machine, memory):
    memory.propose_rule("Never push.")
    program, *arguments = *machine.command, "review"
    child = pexpect.spawn(program, arguments, env=machine.env, cwd=machine.project, encoding="utf-8", timeout=90)
    for shown, key in (("[q]uit", "\x1b[B"), ("\a", "a")):
        child.expect_exact(shown)
        child.waitnoecho()
        child.send(key)
    child.expect(pexpect.EOF)
    assert [rule.text for rule in memory.rules()] == ["Never push."]


def test_why_answers_while_another_process_is_writing(memory, run):
    started = time.monotonic()
    with memory.workspace.db.transaction():
        assert "would be given nothing" in run("why", "Which port?")
    assert time.monotonic() - started < 30


def test_undoing_a_forget_says_only_that_it_restored(memory):
    memory.forget_all([memory.remember(f"Service {name} has a queue.").id for name in "ab"])
    assert memory.undo().text == "restored 2 facts"


def test_the_pages_of_a_long_search_agree(memory):
    for number in range(130):
        memory.remember(f"The module m{number} {'loads the module list ' * (number % 5)}has {number * 7} lines.")
    first, second, whole = ([hit.id for hit in memory.recall("module", limit)] for limit in (51, 101, 500))
    assert (first, second) == (whole[:51], whole[:101])


def test_brief_does_not_call_a_memory_empty_when_the_host_has_it_already(machine, memory, run):
    (machine.project / "CLAUDE.md").write_text("The service listens on 7001.")
    memory.import_from("instructions")
    assert "claude-code is sent only the time" in run("brief", "--host", "claude-code")
