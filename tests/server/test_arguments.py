"""What models and hosts really send: arguments of their own, lists as text, blanks, and keys in any spelling."""

import json
from contextlib import closing

import pytest

from afterword import InvalidInput, Memory, Refused, StoreError, config
from afterword.checks import paths
from afterword.home import Home
from afterword.importers import importing
from afterword.server.toolbox import Toolbox
from afterword.sessions import prompts
from afterword.store import records
from afterword.sync import channels
from rig.machine import commit, git

STEPS = ["Add a retry test", "Ship it"]


@pytest.fixture
def call(machine, memory):
    with closing(Toolbox(Home(machine.home), machine.project)) as toolbox:
        yield lambda tool, /, **arguments: toolbox.call(f"memory_{tool}", arguments)


def test_a_hosts_own_arguments_are_ignored_and_a_models_mistakes_are_not(memory, call):
    assert "Ignored" not in call("remember", text="The port is 3000.", wait_for_previous=True).text
    assert call("search", query="port", wait_for_previous=False, explanation="To find it").result["count"] == 1
    assert call("save", summary="Done.", task_progress="- [x] a").text.endswith("such argument: task_progress.")
    for mistake in ({"dryRun": True}, {"sumary": "Other."}, {"next_steps": STEPS}, {"todo": '["a"]'}):
        assert call("save", acted=["More."], **mistake).is_error
    assert len(memory.journal()) == 1
    assert call("remember", text="It is only a preview.", dry_run=True).is_error
    assert memory.recall("preview") == []
    assert "Ignored" not in call("remember", text="It is red.", wait_for_previous="true", _meta={"a": 1}).text
    assert call("remember", text="It is big.", private=True).text.endswith("such argument: private.")


@pytest.mark.parametrize(
    "sent",
    [
        json.dumps(STEPS),
        json.dumps(json.dumps(STEPS)),
        f"```\n{STEPS}\n```",
        f" {STEPS}\n",
        [str(STEPS)],
        [*STEPS, "", None],
    ],
)
def test_a_list_may_come_as_text(memory, sent):
    memory.save({"forward": sent, "facts": ['{"text": "[WIP] stays", "cues": "[\\"a\\", \\"b\\"]", "kind": ""}']})
    assert memory.get_state("session").body["forward"] == STEPS
    assert [(hit.text, hit.record.cues) for hit in memory.recall("stays", types=["fact"])] == [
        ("[WIP] stays", ["a", "b"])
    ]


def test_a_torn_list_is_refused_and_a_step_in_brackets_is_not(memory):
    with pytest.raises(InvalidInput, match="forward: Input should be a valid list"):
        memory.save({"forward": '["Add a retry test", "Sh'})
    memory.save({"forward": "[WIP] Ship [it]"})
    assert memory.get_state("session").body["forward"] == ["[WIP] Ship [it]"]


def test_a_model_may_fill_every_field(memory, call):
    for text in ("The port is 3000.", "The host is blue."):
        call("remember", text=text, key="null", name="null", body=" ")
    assert [hit.record.key for hit in memory.list_records()] == [None, None]
    assert not call("remember", category="project", name="atlas", body={"a": 1}, kind="fact", ships=False).is_error


@pytest.mark.parametrize("typed", ['["main","stable"]', "['main', 'stable']", "[main,stable]", "main, stable"])
def test_a_list_setting_may_be_typed_in_any_way(typed):
    assert config.check({"branches.trunks": typed}) == {"branches.trunks": ["main", "stable"]}


def test_priorities_may_come_in_a_fence_and_torn_ones_replace_nothing(memory):
    memory.set_state("Priorities", '```json\n[{"title": "Ship"},]\n```')
    with pytest.raises(InvalidInput, match="not valid JSON"):
        memory.set_state("priorities", '[{"title": "Sh')
    assert [item["title"] for item in memory.get_state("priorities").body] == ["Ship"]


def test_a_blank_argument_is_an_absent_one(memory, call):
    blanks = dict.fromkeys(("text", "quote", "supersedes", "scope", "category", "name", "body"), "")
    call("remember", **blanks | {"text": "The port is 3000.", "body": {}})
    call("remember", **blanks | {"category": "project", "name": "atlas", "body": '{"port": 1}', "scope": "project"})
    assert memory.recall_entity("project", "atlas").body == {"port": 1}
    assert call("search", query="port", limit="", tiers=["fact", "entity"]).result["count"] == 2
    call("save", forward=STEPS)
    call("save", summary="Later.", forward="", facts="", state=" ", dry_run="")
    assert memory.get_state("session").body["forward"] == STEPS
    assert not call("forget", id=f'["{memory.recall("3000")[0].record.id}"]', text="", name="").is_error
    assert not memory.recall("3000")


@pytest.mark.parametrize(
    ("first", "second"), [("api-port", "API-port"), ("api_port", "Api Port"), ("Café", "cafe\u0301")]
)
def test_a_key_or_a_name_is_the_same_in_any_spelling(memory, first, second):
    memory.remember("It listens on 3000.", key=first)
    memory.remember("It listens on 4000.", key=second)
    assert [(hit.text, hit.record.key) for hit in memory.recall("listens")] == [("It listens on 4000.", first)]
    memory.remember_entity("project", first, 1)
    memory.remember_entity("Project", second, 2)
    assert [entity.body for entity in memory.list_entities()] == [{"value": 2}]
    assert memory.recall_entity("project", first).body == {"value": 2}
    assert memory.edit(second, key=second).key == second


def test_a_write_replaces_every_spelling_that_a_store_holds(memory):
    with memory.workspace.change("remember").applying() as change:
        change.add("fact", "It listens on 3000.", kind="fact", key="api-port")
        change.add("fact", "It listens on 4000.", kind="fact", key="API-port")
    memory.remember("It listens on 5000.", key="Api-Port")
    assert [hit.text for hit in memory.recall("listens")] == ["It listens on 5000."]


def test_an_undo_does_not_bring_back_a_fact_beside_its_keys_other_spelling(memory):
    memory.remember("It listens on 3000.", key="api-port")
    forgotten = memory.forget("api-port")
    memory.remember("It listens on 4000.", key="API-port")
    with pytest.raises(Refused):
        memory.undo(forgotten.changeset)


def test_a_shared_file_may_spell_a_key_apart(machine, memory):
    memory.remember("It listens on 3000.", key="api-port")
    (machine.project / ".afterword/facts").mkdir(parents=True)
    (machine.project / ".afterword/facts/port.md").write_text("---\nkey: API_PORT\n---\nIt listens on 4000.\n")
    commit(machine.project)
    memory.trust_shared()
    memory.briefing()
    assert [hit.text for hit in memory.recall("listens", types=["fact"])] == ["It listens on 4000."]


def test_two_stores_that_spelled_a_key_apart_keep_the_later_value(machine, memory):
    memory.remember("It listens on 3000.", key="api-port")
    with Memory.open(machine.project, machine.folder / "other") as other, (machine.folder / "e").open("w") as file:
        other.remember("It listens on 4000.", key="API_PORT")
        other.export(file)
    importing.run(memory.workspace, "jsonl", machine.folder / "e")
    assert [hit.text for hit in memory.recall("listens", types=["fact"])] == ["It listens on 4000."]
    assert len(records.current(memory.workspace.db, memory.workspace.project, "conflict")) == 1
    assert [one.text for one in memory.history("api port")] == ["It listens on 3000.", "It listens on 4000."]
    memory.forget("api-port")
    assert len(memory.history("Api-Port")) == 2


@pytest.mark.parametrize("wider", [{"project": ""}, {}])
def test_a_narrower_fact_shadows_a_wider_one_that_was_spelled_apart(machine, memory, wider):
    git(machine.project, "switch", "-qc", "feature")
    memory.remember("It listens on 4000.", key="api-port", scope="branch")
    with memory.workspace.change("import").applying() as change:
        change.add("fact", "It listens on 3000.", kind="fact", key="API_PORT", **wider)
    assert [hit.text for hit in memory.recall("listens")] == ["It listens on 4000."]


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("app/[id]/**", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("app/(shop)/[[...slug]]/*.tsx", "app/(shop)/[[...slug]]/page.tsx", "app/(shop)/s/page.tsx"),
        ("app/\\[id\\].*", "app/[id].tsx", "app/i.tsx"),
        ("src/*.py", "src/b.py", "src/a/b.py"),
        ("src/**.py", "src/a/b.py", "lib/b.py"),
        ("*.[ch]", "src/a.c", "src/a.o"),
        ("*.ts, web/*.{js,jsx}", "web/a.jsx", "api/a.js"),
    ],
)
def test_globs(glob, inside, outside):
    assert [paths.covers(glob, f"/work/{file}", "/work", "") for file in (inside, outside)] == [True, False]


def test_only_our_own_commands_are_ours():
    ours = ["/save", "/save run", "/capture -q", "/afterword:pause"]
    theirs = ["/saved_models/a.pt is missing", "/save-draft now", "/save/x is a 404", "/captures is slow"]
    assert list(filter(prompts.is_ours, ours + theirs)) == ours
    assert list(map(prompts.own_words, theirs)) == theirs


@pytest.mark.parametrize(
    "text", ['{"channels": []}', "[1]", "null", '[{"id": "a", "name": 1, "location": "", "key": ""}]']
)
def test_channels_of_the_wrong_shape_are_named_and_stop_no_save(memory, text):
    home = memory.workspace.home
    home.folder("sync")
    home.channels.write_text(text)
    memory.save({"summary": "Done."})
    with pytest.raises(StoreError, match=r"channels\.json: It is damaged"):
        channels.every(home)


def test_a_rule_cannot_have_an_exception_that_would_be_ignored(memory):
    with pytest.raises(InvalidInput, match="cannot make an exception"):
        memory.propose_rule("Log nothing.", paths=["**/*.ts", "!**/*.test.ts"])
