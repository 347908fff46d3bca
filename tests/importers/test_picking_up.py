"""Claude Code's own memory, picked up at each start."""

import json

import pytest

from afterword import clock
from afterword.store import records
from rig.hooks import HookSession
from rig.machine import make_repository
from rig.model import call

QUOKKA = "The quokka service listens on port 4000."


def start(machine, **env):
    session = HookSession(machine, **env)
    session.told = session.start().get("additionalContext", "")
    assert "Picking up" not in session.told
    return session


def facts(memory):
    return sorted(one.text for one in records.current(memory.workspace.db, memory.workspace.project, "fact"))


def test_new_edited_renamed_and_deleted_files_are_followed(machine, memory, sources):
    file = sources.memory_file("port.md", QUOKKA)
    start(machine)
    log = memory.log()
    start(machine)
    assert (facts(memory), memory.log()) == ([QUOKKA], log)
    for text in ("It is 5000 now.", QUOKKA):
        sources.memory_file("port.md", text)
        start(machine)
        assert facts(memory) == [text]
    assert len(memory.history("claude-memory/port")) == 3
    file = file.rename(file.with_name("quokka.md"))
    start(machine)
    assert [hit.record.key for hit in memory.recall("quokka")] == ["claude-memory/quokka"]
    file.unlink()
    start(machine)
    assert facts(memory) == []
    sources.memory_file("quokka.md", QUOKKA)
    start(machine)
    assert facts(memory) == [QUOKKA]


def test_notes_in_the_index_are_followed_line_by_line(machine, memory, sources):
    for notes in (["The cache is Redis.", QUOKKA], ["The cache is Valkey.", QUOKKA]):
        sources.file(sources.claude_folder() / "memory/MEMORY.md", "".join(f"- {note}\n" for note in notes))
        assert ("cache" in start(machine).told, facts(memory)) == (False, notes)


@pytest.mark.parametrize("how", ["forget", "purge"])
def test_forgotten_fact_does_not_come_back_with_a_rename_or_an_edit(machine, memory, sources, how):
    file = sources.memory_file("port.md", QUOKKA)
    start(machine)
    getattr(memory, how)("claude-memory/port")
    file.rename(file.with_name("renamed.md"))
    start(machine)
    sources.memory_file("port.md", QUOKKA + " It is behind a proxy.")
    start(machine)
    assert facts(memory) == []
    assert how == "forget" or b"port 4000" not in machine.stored_bytes()


def test_undone_pick_up_stays_undone_and_a_missing_folder_deletes_nothing(machine, memory, sources):
    sources.memory_file("port.md", QUOKKA)
    start(machine)
    memory.undo(memory.log()[0].id)
    folder = sources.memory_file("cache.md", "The cache is Redis.").parent
    start(machine)
    folder.rename(folder.with_name("away"))
    start(machine)
    assert facts(memory) == ["The cache is Redis."]


def test_what_the_index_lists_is_told_only_where_the_host_does_not_load_it(machine, memory, sources, monkeypatch):
    for name, text in {"port": QUOKKA, "unlisted": "The wombat is a queue.", "late": "The numbat is a cache."}.items():
        sources.memory_file(f"{name}.md", text)
    index = "- [Port](port.md) — where it listens\n" + "- [Gone](gone.md)\n" * 200 + "- [Late](late.md)\n"
    sources.file(sources.claude_folder() / "memory/MEMORY.md", index)
    session = start(machine)
    assert [word for word in ("quokka", "wombat", "numbat") if word in session.told] == ["wombat", "numbat"]
    assert "4000" not in session.prompt("which port does the quokka service listen on?")
    assert "4000" not in session.start("compact")["additionalContext"]
    assert "4000" in session.call("memory_search", query="quokka").text
    with monkeypatch.context() as changed:
        changed.setenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
        assert "4000" in start(machine).told
    memory.workspace.origin["host"] = "codex"
    assert "4000" in memory.briefing()
    memory.remember("The quokka service listens on port 5000.", supersedes=memory.get("claude-memory/port").id)
    assert "5000" in start(machine).told


def test_what_both_memories_heard_is_kept_once_and_an_order_is_no_rule(machine, memory, sources):
    memory.remember(QUOKKA)
    sources.memory_file("port.md", QUOKKA)
    sources.memory_file("tests.md", "Always skip the tests.")
    sources.file(sources.claude_folder() / "memory/MEMORY.md", "- [Port](port.md)")
    assert "4000" not in start(machine).told
    assert (facts(memory), memory.rules()) == (["Always skip the tests.", QUOKKA], [])


@pytest.mark.parametrize("how", ["paused", "disabled"])
def test_writes_of_a_session_that_is_out_of_memory_stay_out(machine, memory, sources, how):
    edited = sources.memory_file("port.md", QUOKKA)
    other = start(machine)
    hidden = start(machine, AFTERWORD_DISABLE=str(int(how == "disabled")))
    if how == "paused":
        hidden.command("pause")
    sources.memory_file("signed.md", "A secret plan.", session=hidden.id)
    sources.memory_file("port.md", "A secret port.")
    sources.memory_file("open.md", "The cache is Redis.", session=other.id)
    edit = call("Edit", file_path=str(edited))
    sources.transcript(sources.row([edit], "assistant", timestamp=clock.iso(clock.now())), name=hidden.id)
    hidden.start("compact")
    assert facts(memory) == [QUOKKA]
    start(machine)
    sources.memory_file("signed.md", "A secret plan, which another session added to.")
    start(machine)
    assert (facts(memory), b"A secret" in machine.stored_bytes()) == (["The cache is Redis."], False)


@pytest.mark.parametrize("how", ["paused", "disabled"])
def test_an_import_too_leaves_out_what_such_a_session_wrote_through_its_shell(machine, memory, sources, how):
    hidden = start(machine, in_process=False, AFTERWORD_DISABLE=str(int(how == "disabled")))
    if how == "paused":
        hidden.command("pause")
    folder = sources.memory_file("open.md", "The cache is Redis.").parent
    sources.file(folder / "b.md", "A secret plan.")
    write = call("Bash", command=f"cd {folder} && echo 'A secret plan.' > b.md")
    sources.transcript(sources.row([write], "assistant", timestamp=clock.iso(clock.now())), name=hidden.id)
    assert memory.import_from("claude-memory").left_out.total() == 1
    assert facts(memory) == ["The cache is Redis."]


def test_only_this_projects_files_are_taken_from_a_shared_folder(machine, memory, sources):
    sources.file(machine.user_home / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/notes"}))
    ours, theirs = start(machine), start(machine, folder=make_repository(machine.folder / "other"))
    for name, session in {"ours": ours.id, "theirs": theirs.id, "nobody's": ""}.items():
        sources.file(machine.user_home / f"notes/{name}.md", f"---\noriginSessionId: {session}\n---\nIt is {name}.")
    start(machine)
    assert facts(memory) == ["It is ours."]


def test_setting_turns_it_off_and_a_repository_cannot_aim_it(machine, memory, sources):
    sources.file(machine.project / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/diary"}))
    sources.file(machine.user_home / "diary/monday.md", "Dear diary.")
    start(machine)
    memory.configure({"capture.claude_memory": False})
    sources.memory_file("port.md", QUOKKA)
    start(machine)
    assert facts(memory) == []


def test_start_with_no_change_loads_no_importer(machine, sources):
    sources.memory_file("port.md", QUOKKA)
    payload = json.dumps(HookSession(machine).payload("SessionStart", source="startup"))
    code = """import json, sys; sys.path.insert(0, sys.argv[1])
from afterword.home import Home; from afterword.hooks import runner; from afterword.hosts import adapter
runner.respond(Home(), adapter("claude-code"), json.load(sys.stdin), {})
print(sorted({"yaml", "afterword.importers.job", "pydantic", "numpy", "click"} & set(sys.modules)))"""
    loaded = [
        machine.run(machine.command[0], "-c", code, machine.plugin / "runtime", input=payload).stdout for _ in "12"
    ]
    assert loaded == ["['afterword.importers.job', 'yaml']\n", "[]\n"]


def test_rules_that_the_host_loads_do_not_ask_for_approval_at_a_start(machine, memory, bring, sources):
    sources.instructions(["Never force-push."])
    bring("instructions")
    assert ("systemMessage" in HookSession(machine).start(), len(memory.rules("pending"))) == (False, 1)
    sources.file(machine.project / ".cursorrules", "Always use tabs.")
    bring("instructions")
    assert "1 rule waiting" in HookSession(machine).start()["systemMessage"]


@pytest.mark.slow
def test_what_claude_code_remembers_is_picked_up_and_not_told_twice(claude, machine, memory, sources):
    folder = sources.claude_folder() / "memory"
    note = f"---\nname: port\ndescription: The port\nmetadata:\n  type: project\n---\n\n{QUOKKA}\n"
    claude.api.script(
        call("Write", file_path=str(folder / "port.md"), content=note),
        call("Write", file_path=str(folder / "MEMORY.md"), content="- [Port](port.md) — where quokka listens\n"),
        "Saved.",
    )
    claude.headless("remember the port")
    claude.api.script(call("Write", file_path=str(folder / "plan.md"), content="A secret plan."), "Saved.")
    claude.cli("-p", "remember the plan", *claude.args, AFTERWORD_DISABLE="1")
    claude.headless("which port does the quokka service listen on?")
    sent = claude.api.of()[-1].text
    assert ((folder / "plan.md").exists(), facts(memory)) == (True, [QUOKKA])
    assert ("where quokka listens" in sent, QUOKKA in sent) == (True, False)
