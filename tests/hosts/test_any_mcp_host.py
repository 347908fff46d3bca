"""`afterword mcp` with the official client, in both generations of the protocol."""

from contextlib import ExitStack

import pytest
from mcp import MCPError, StdioServerParameters, types

from rig.driver import Connection, span_of
from rig.machine import make_repository

FACT = "Invoice export runs on the exports queue."
BRIEFING = "afterword://briefing"
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


def roots(*folders):
    async def answer(context):
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in folders])

    return answer


def answering(content, action="accept"):
    async def answer(context, parameters):
        return types.ElicitResult(action=action, content=content)

    return answer


def prompt(server, name):
    return server.get_prompt(name).messages[0].content.text


@both_protocols
def test_a_host_with_roots_gets_that_projects_briefing_prompts_and_approvals(stack, machine, mode):
    project = make_repository(machine.folder / "Zoë's app")
    command, *arguments = machine.command
    started = StdioServerParameters(command=command, args=[*arguments, "mcp"], env=machine.env, cwd=machine.user_home)
    callbacks = {"list_roots_callback": roots(project), "elicitation_callback": answering({})}
    server = Connection(stack, started, mode=mode, **callbacks)
    assert [str(resource.uri) for resource in server.list_resources().resources] == [BRIEFING]
    assert [listed.name for listed in server.list_prompts().prompts] == ["save", "preview", "capture"]
    assert "nothing about this project" in server.read_resource(BRIEFING).contents[0].text

    plan = {"facts": [{"text": FACT}], "rules": [{"text": "Use pnpm, not npm.", "why": "Asked for twice."}]}
    server.text("memory_save", {"span": span_of(prompt(server, "capture")), **plan})
    with machine.memory(project) as memory:
        server.text("memory_review", {"approve": [rule.id for rule in memory.rules("pending")]})
        assert FACT in memory.briefing()
        assert [rule.text for rule in memory.rules()] == ["Use pnpm, not npm."]
        assert server.read_resource(BRIEFING).contents[0].text == memory.briefing()


def test_a_named_project_goes_before_roots(stack, machine, memory):
    memory.remember(FACT)
    server = Connection.in_process(stack, machine, list_roots_callback=roots(machine.user_home))
    assert FACT in server.read_resource(BRIEFING).contents[0].text


def test_a_save_after_a_preview_writes(stack, machine, memory):
    server = Connection.in_process(stack, machine)
    assert "the `save` prompt" in prompt(server, "preview")
    server.text("memory_save", {"facts": [{"text": FACT}]})
    assert memory.recall("invoice export") == []
    brief = prompt(server, "save")
    assert "# Saving a session" in brief
    server.text("memory_save", {"span": span_of(brief), "facts": [{"text": FACT}]})
    assert memory.recall("invoice export")[0].text == FACT


def test_unknown_names_are_errors_and_the_server_carries_on(stack, machine):
    server = Connection.in_process(stack, machine)
    with pytest.raises(MCPError, match="no prompt"):
        server.get_prompt("../setup")
    with pytest.raises(MCPError, match="no such resource"):
        server.read_resource("afterword://other")
    server.text("memory_set_state", {"key": "brief:design", "body": {"goal": "ship"}})
    assert "ship" in server.text("memory_get_state", {"key": "brief:design"})


def test_a_host_with_our_commands_is_not_shown_the_prompts_too(stack, machine):
    assert Connection.in_process(stack, machine, host="claude-code").list_prompts().prompts == []


@both_protocols
@pytest.mark.parametrize(("content", "active"), [({}, 0), ({"answer": "No"}, 0), ({"answer": "Yes"}, 1)])
def test_codex_must_bring_back_a_yes(stack, machine, memory, mode, content, active):
    memory.save({"rules": [{"text": "Use pnpm, not npm.", "why": "Asked for twice."}]})
    server = Connection.in_process(stack, machine, mode=mode, elicitation_callback=answering(content))
    server.text("memory_review", {"approve": [memory.rules("pending")[0].id]}, meta={"x-codex-turn-metadata": {}})
    assert len(memory.rules()) == active


def test_the_plugins_own_folder_is_never_taken_for_the_project(stack, machine, monkeypatch):
    monkeypatch.setenv("PLUGIN_ROOT", str(machine.plugin))
    server = Connection.in_process(stack, machine, machine.plugin)
    assert "did not say which project" in server.text("memory_save", {"facts": [{"text": FACT}]})


@pytest.mark.parametrize(("mode", "no_such_resource"), [("legacy", -32002), ("auto", -32602)])
def test_what_does_not_exist_is_an_error_of_the_protocol(stack, machine, mode, no_such_resource):
    client = Connection.in_process(stack, machine, mode=mode)

    def code(ask, *given, **named):
        with pytest.raises(MCPError) as raised:
            ask(*given, **named)
        return raised.value.code

    assert code(client.read_resource, "afterword://nothing") == no_such_resource
    assert code(client.call_tool, "memory_nothing", {}) == -32602
    assert code(client.get_prompt, "nothing") == -32602
    assert code(client.list_tools, cursor="made-up") == -32602
    assert client.call_tool("memory_search", {}).is_error  # which the model can read, and correct


def test_every_tool_has_every_hint(stack, machine):
    hints = {tool.name: tool.annotations for tool in Connection.in_process(stack, machine).list_tools().tools}

    def tools(hint, value):
        return {name.removeprefix("memory_") for name in hints if getattr(hints[name], hint) is value}

    reading = {"search", "recall", "list", "get_state"}
    assert tools("read_only_hint", True) == reading
    assert tools("destructive_hint", False) == reading | {"record_event"}
    assert tools("idempotent_hint", False) == {"save", "record_event"}
    assert len(tools("open_world_hint", False)) == len(hints)
