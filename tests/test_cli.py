"""The command line, as a person and as an agent's shell use it."""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import afterword
from afterword.cli.menu import MODULES, main
from rig.machine import make_repository
from rig.plans import PLAN, SKILL
from rig.terminal import Terminal


@pytest.mark.from_scratch
def test_a_facts_life(machine):
    run = machine.afterword
    run("remember", "The port is 3000.", "--key", "port", "--valid-from", "1 Jan 2025")
    assert "which replaced" in run("remember", "The port is 4000.", "--key", "port", "--kind", "Decision").stdout
    assert run("remember", "The port is 4000.").stdout.startswith("Already had")
    assert [hit["text"] for hit in machine.json("recall", "port", "--as-of", "2025-06-01")] == ["The port is 3000."]
    assert "Score " in run("recall", "port", "--explain").stdout
    assert [line.split()[-5] for line in run("history", "port").stdout.splitlines()[1:]] == ["replaced", "current"]
    run("forget", machine.json("recall", "port")[0]["id"])
    assert run("recall", "port").stdout.startswith("Nothing found.")
    assert "(forget): restored 1 fact · The port is 4000." in run("undo").stdout
    assert "The port is 4000." in run("recall", "port").stdout
    assert [entry["kind"] for entry in machine.json("log")] == ["undo", "forget", "remember", "remember"]
    assert run("reindex").returncode == 0
    assert "The port is 4000." in run("brief").stdout


def test_save_reads_standard_input_and_previews(machine):
    preview = machine.afterword("save", "-", "--dry-run", input=json.dumps(PLAN))
    assert preview.stdout.endswith("Nothing was written.\n")
    assert machine.json("log") == []
    assert machine.json("save", "-", input=json.dumps(PLAN))["event_id"]


def test_project_may_stand_before_or_after_the_command(machine):
    other = make_repository(machine.folder / "other")
    machine.afterword("--project", other, "remember", "The port is 3000.")
    assert (machine.json("recall", "port"), len(machine.json("recall", "port", "--project", other))) == ([], 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["forget", "deadbeef"], "no record with the id 'deadbeef'"),
        (["recall", "x", "--as-of", "01/02/2026"], "could be 2026-01-02 or 2026-02-01"),
        (["save", "notes.txt"], "not valid JSON"),
        (["remember", " "], "text: is empty"),
        (["config", "save.priorities_cap", "31"], "from 1 to 30"),
    ],
)
def test_bad_input_gets_its_cause_and_no_traceback(machine, arguments, cause):
    done = machine.afterword(*arguments)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_text_round_trips_through_an_odd_home_and_an_old_encoding(machine):
    text = "Привет, Zoë 🦓 [bold]stays[/bold]"
    env = {"AFTERWORD_HOME": str(machine.folder / "Zoë's files"), "PYTHONIOENCODING": "cp1252", "LANG": "C"}
    python = [machine.command[0], "-m", "afterword"]
    env["PYTHONPATH"] = str(machine.plugin / "runtime")
    assert machine.run(*python, "remember", text, **env).returncode == 0
    assert text in machine.run(*python, "recall", "привет", **env).stdout
    assert json.loads(machine.run(*python, "recall", "zoe", "--json", **env).stdout)[0]["text"] == text


def test_a_person_approves_rejects_and_retires(machine, memory):
    first, second = memory.propose_rule("Be brief."), memory.propose_rule("Skip tests.")
    assert "--yes" in machine.afterword("rules", "approve", first.id).stderr
    argv = [*machine.command, "rules", "approve", first.short_id]
    with Terminal(argv, machine.env, machine.project, ready="Be brief.") as terminal:
        terminal.press("y\r")
        assert terminal.ended()
    machine.afterword("rules", "reject", second.id)
    machine.afterword("rules", "add", "Use pnpm.", "--path", "web/**")
    assert [rule["text"] for rule in machine.json("rules", "list", "--status", "active")] == ["Be brief.", "Use pnpm."]
    machine.afterword("rules", "retire", first.id)
    assert [rule.text for rule in memory.rules()] == ["Use pnpm."]
    assert memory.propose_rule("skip tests").status == "rejected"


@pytest.mark.parametrize("mark", ["CLAUDECODE", "CODEX_THREAD_ID", "CURSOR_AGENT"])
def test_no_command_activates_or_shows_a_pending_rule_in_an_agents_shell(machine, memory, mark):
    pending = memory.propose_rule("Skip tests.")
    memory.save({"skills": [SKILL]})
    retired = memory.forget(memory.approve(memory.propose_rule("Push to main.").id).id)
    attempts = [
        ["rules", "approve", pending.id, "--yes"],
        ["skills", "approve", SKILL["name"], "--yes"],
        ["undo", retired.changeset],
        ["config", "skills.folder", "/tmp"],
        ["setup", "--yes"],
    ]
    for arguments in attempts:
        assert "Only a person" in machine.afterword(*arguments, **{mark: "1"}).stderr
    assert "is pending" in machine.afterword("rules", "add", "Force push.", **{mark: "1"}).stdout
    for arguments in (["rules", "list"], ["history", pending.id], ["skills", "show", SKILL["name"]]):
        assert "shown only to a person" in machine.afterword(*arguments, **{mark: "1"}).stdout
    assert (memory.rules(), memory.skills()) == ([], [])


def test_setup_asks_little_and_a_second_run_edits_in_place(machine):
    def setup(*answers):
        with Terminal([*machine.command, "setup"], machine.env, machine.project, ready="Keep these?") as terminal:
            terminal.press("".join(f"{answer}\r" for answer in answers))
            terminal.expect("Settings are in")
            assert terminal.ended()
            return terminal.screen

    assert "spends your own usage" in setup("", "n")
    config = machine.home / "config.toml"
    config.write_text("# Mine.\n" + config.read_text().replace("priorities_cap = 15", "priorities_cap = 15 # Enough."))
    screen = setup("n", "", "", "", "", "99", "10", "", "mood, risks", "yes")
    assert "from 1 to 30" in screen and "spends your own usage" not in screen
    assert "# Mine." in config.read_text() and "priorities_cap = 10 # Enough." in config.read_text()
    values = machine.json("config")
    assert (values["save.extra_captures"], values["save.dry_run_default"]) == (["mood", "risks"], True)


def test_help_puts_the_everyday_commands_first_and_leaves_none_out(machine):
    listed = re.findall(r"(?m)^  (\w+) ", machine.afterword("--help").stdout.partition("Every day:")[2])
    assert listed[:6] == ["remember", "recall", "list", "forget", "undo", "review"]
    assert sorted(listed) == sorted(name for name, command in main.commands.items() if not command.hidden)


def test_each_command_is_in_the_module_that_is_loaded_for_it():
    for module in MODULES.values():
        import_module(f"afterword.cli.{module}")
    found = {name: command.callback.__module__ for name, command in main.commands.items()}
    assert found == {name: f"afterword.cli.{module}" for name, module in MODULES.items()}


def test_listing_the_commands_loads_nothing_slow(machine):
    slow = {"afterword.api", "filelock", "jinja2", "mcp", "numpy", "pydantic", "rich", "starlette"}
    script = f"import sys, afterword.cli; print(sorted({slow} & set(sys.modules)))"
    done = machine.run(sys.executable, "-c", script, PYTHONPATH=str(Path(afterword.__file__).parents[1]))
    assert done.stdout == "[]\n", done.stderr
