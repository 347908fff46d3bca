"""The tools, through the official MCP client."""

import json

import pytest
from mcp import types

from afterword.capture.plan import Plan
from afterword.server import tools as catalog
from afterword.text.encoding import estimate_tokens
from rig.machine import ROOT
from rig.mcp import with_client


def caller(client):
    async def call(tool, /, **arguments):
        result = await client.call_tool(f"memory_{tool}", arguments)
        return json.loads(result.content[0].text) | {"is_error": result.is_error}

    return call


def test_all_eight_tools(machine, memory):
    async def scenario(client):
        call = caller(client)
        assert (await call("search", query="anything"))["verdict"] == {"code": "empty_store"}
        for name, body in (("atlas", "old"), ("zephyr", {"status": "active"}), ("atlas", 42)):
            stored = await call("remember", category="project", name=name, body=body)
            assert stored == {"ok": True, "category": "project", "name": name, "is_error": False}
        read = await call("recall", category="project", name="atlas")
        assert set(read["entity"]) == {
            "id",
            "tenant_id",
            "category",
            "name",
            "status",
            "body",
            "created_at",
            "updated_at",
        }
        assert read["entity"]["body"] == {"value": 42}
        assert read["entity"]["created_at"] < read["entity"]["updated_at"]
        assert set(read["_untrusted_context"]) == {"nonce", "begin", "end", "note"}
        listed = await call("list", category="project")
        assert (listed["count"], [entity["name"] for entity in listed["results"]]) == (2, ["atlas", "zephyr"])
        assert (await call("list", limit=-5))["count"] == 1

        assert await call("get_state", key="none") == {
            "ok": False,
            "code": "NOT_FOUND",
            "key": "none",
            "is_error": False,
        }
        assert (await call("set_state", key="sibyl_save:config", body='["zephyr"]'))["ok"]
        assert (await call("get_state", key="sibyl_save:config"))["body"] == ["zephyr"]
        event = await call("record_event", kind="deploy", body={"what": "zephyr " + "x" * 3000}, category="project")
        assert (event["kind"], event["event_id"]) == ("deploy", memory.journal()[0].id)

        memory.remember("Zephyr 用户 is written by another process.")
        found = await call("search", query="zephyr")
        hits = {hit["tier"]: hit for hit in found["results"]}
        assert (set(hits), found["count"]) == ({"entity", "state", "journal", "fact"}, 4)
        assert set(hits["entity"]) >= {"tier", "key", "category", "body", "snippet", "rank", "ts"}
        assert (hits["entity"]["key"], len(hits["journal"]["body"])) == ("zephyr", 1500)
        assert (await call("search", query="zephyr", tiers="entity, state"))["count"] == 2
        assert (await call("search", query="用户"))["count"] == 1
        assert (await call("search", query="qqqq"))["verdict"] == {"code": "no_match"}

        gone = await call("forget", category="project", name="zephyr", reason="Shipped")
        assert gone["archived"] == {"category": "project", "name": "zephyr"}
        assert (await call("search", query="zephyr", tiers="archive"))["results"][0]["archived"] == "Shipped"
        return [
            await call("recall", category="project", name="zephyr"),
            await call("forget", category="project", name="zephyr"),
            await call("remember", category="project", name="../etc", body=1),
            await call("remember", category="project", name="big", body="x" * (1 << 21)),
            await call("remember", category="project"),
            await call("set_state", key="a;b", body=1),
            await call("record_event", kind="deploy", body="not an object"),
            await call("search", query="zephyr", tiers="warm"),
        ]

    errors = with_client(machine, scenario)
    assert [error["code"] for error in errors] == ["NOT_FOUND"] * 2 + ["VALIDATION_ERROR"] * 6
    assert all(error["is_error"] and error["error"] and error["message"] for error in errors)
    assert [record.body for record in memory.history("project/atlas")] == [{"value": "old"}, {"value": 42}]


def test_reads_are_annotated_four_tools_are_always_loaded_and_the_fixed_cost_is_small(machine):
    async def scenario(client):
        return (await client.list_tools()).tools, client.instructions

    tools, instructions = with_client(machine, scenario)
    reads = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert reads == {"memory_search", "memory_recall", "memory_list", "memory_get_state"}
    assert [tool.name for tool in tools if tool.meta] == [
        "memory_save",
        "memory_search",
        "memory_remember",
        "memory_forget",
    ]
    schemas = [json.dumps([tool.name, tool.description, tool.input_schema], separators=(",", ":")) for tool in tools]
    headers = [file.read_text().split("---")[1] for file in (*ROOT.glob("skills/*/SKILL.md"), *ROOT.glob("commands/*"))]
    listed = [header for header in headers if "disable-model-invocation" not in header]
    assert estimate_tokens("".join([*schemas, *listed, instructions])) < 1500


def test_the_save_tools_schema_names_every_field_of_the_plan():
    properties = catalog.tools()[0].schema["properties"]
    assert set(properties) == {*Plan.model_fields, "dry_run"}


def test_review_and_configure_are_refused_without_proof_that_the_person_was_asked(machine, memory, session):
    rule, other = memory.propose_rule("Be brief."), memory.propose_rule("Skip tests.")
    asked = session.send(
        "PreToolUse", tool_name="mcp__plugin_afterword_memory__memory_review", tool_input={"approve": [rule.id]}
    )
    assert asked["permissionDecision"] == "ask"
    again = session.send(
        "PreToolUse", tool_name="mcp__plugin_afterword_memory__memory_review", tool_input={"approve": [rule.id]}
    )

    async def scenario(client):
        calls = [
            ("memory_review", {"approve": [other.id]}),
            ("memory_review", {"approve": [other.id], "_proof": "made-up"}),
            ("memory_review", asked["updatedInput"] | {"approve": [other.id]}),
            ("memory_configure", {"settings": {"capture.after_exit": True}}),
            ("memory_configure", {}),
            ("memory_review", again["updatedInput"]),
            ("memory_review", again["updatedInput"]),
        ]
        return [(await client.call_tool(*call)).is_error for call in calls]

    assert with_client(machine, scenario) == [True, True, True, True, False, False, True]
    assert ([rule.text for rule in memory.rules()], (machine.home / "config.toml").exists()) == (["Be brief."], False)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_can_elicit_asks_the_person_itself(machine, memory, mode):
    rules = [memory.propose_rule("Be brief."), memory.propose_rule("Skip tests.")]

    async def person(context, question):
        agrees = "Be brief." in question.message
        return types.ElicitResult(action="accept", content={}) if agrees else types.ElicitResult(action="decline")

    async def scenario(client):
        return [(await client.call_tool("memory_review", {"approve": [rule.id]})).is_error for rule in rules]

    assert with_client(machine, scenario, elicitation_callback=person, mode=mode) == [False, True]
    assert [rule.text for rule in memory.rules()] == ["Be brief."]
