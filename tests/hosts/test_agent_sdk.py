"""Agents on the real SDK, each in a process of its own."""

import sys

import pytest

from afterword import agent_options
from rig.claude import save
from rig.hooks import HookSession
from rig.machine import ROOT
from rig.model import Reply, call

FACT = "Invoice export runs on the exports queue."
AGENT = """
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, query
from afterword import agent_options

async def main():
    plugins = [{"type": "local", "path": sys.argv[1]}]
    options = agent_options(capture=True, plugins=plugins, allowed_tools=["Read", "Bash"])
    async for message in query(prompt="Look around", options=ClaudeAgentOptions(**options)):
        pass

asyncio.run(main())
"""


def run(machine, *arguments):
    done = machine.run(sys.executable, *arguments, PYTHONPATH=str(machine.plugin / "runtime"))
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_is_briefed_saves_with_no_prompt_and_keeps_its_answer(claude, machine, memory):
    memory.remember(FACT)
    note = call("mcp__afterword__memory_save", facts=[{"text": "Staging has no export queue."}])
    claude.api.script(claude.reads(25), note, "REAL ANSWER")
    assert run(machine, ROOT / "examples" / "agent.py", "Remember it") == "REAL ANSWER\n"
    assert claude.api.of()[-1].text.count(FACT) == claude.api.of()[0].text.count(FACT) == 1
    assert memory.recall("staging")[0].record.origin["host"] == "agent-sdk"


@pytest.mark.slow
def test_capture_is_guarded_and_an_installed_plugin_does_not_fire_too(claude, machine, memory):
    memory.remember("Deploys go out on Tuesdays.")

    def save_in_process(request):
        return save(facts=[{"text": FACT}])(request) | {"name": "mcp__afterword__memory_save"}

    claude.api.script(claude.reads(20), "Done.", call("Bash", command="rm notes.txt"), save_in_process, ".")
    run(machine, "-c", AGENT, machine.plugin)
    requests = claude.api.of()
    assert len(requests) == 5
    assert requests[0].text.count("Deploys go out on Tuesdays.") == 1
    assert (machine.project / "notes.txt").exists()
    assert [span.status for span in machine.spans()] == ["saved"]
    assert FACT in memory.briefing()
    assert not (machine.home / "opted-out").exists()


@pytest.mark.slow
def test_the_briefing_comes_again_after_a_compaction(claude, machine, memory):
    memory.remember(FACT)
    claude.api.script(claude.reads(1), Reply(claude.reads(2), input_tokens=990_000), claude.reads(3), "Done.")
    run(machine, ROOT / "examples" / "agent.py", "Look around")
    assert claude.api.of("compact")
    assert claude.api.of()[-1].text.count(FACT) == 1


@pytest.mark.slow
def test_the_next_session_traces_what_an_agent_left_unsaved(claude, machine, memory):
    claude.api.script(claude.reads(10), "The port is 8123.")
    run(machine, ROOT / "examples" / "agent.py", "Find the port")
    HookSession(machine).start()
    (trace,) = memory.recall("Find the port")
    assert trace.record.body["last answer"] == "The port is 8123."


def test_the_agents_own_hooks_servers_and_variables_are_kept(machine):
    theirs = {"hooks": {"Stop": ["mine"], "Notification": ["mine"]}, "mcp_servers": {"db": {}}, "env": {"A": "1"}}
    options = agent_options(machine.project, **theirs)
    assert (options["hooks"]["Stop"][0], options["hooks"]["Notification"]) == ("mine", ["mine"])
    assert (set(options["mcp_servers"]), options["env"]["A"]) == ({"db", "afterword"}, "1")
    assert theirs["hooks"]["Stop"] == ["mine"]


def test_a_project_that_is_not_there_is_an_error_at_once(tmp_path):
    with pytest.raises(ValueError, match="missing"):
        agent_options(tmp_path / "missing")
