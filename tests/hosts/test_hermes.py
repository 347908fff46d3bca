"""The provider, in the real Hermes's loader and manager, and once in a whole agent."""

import os
import shutil
import signal

import pytest

from afterword.server import tools
from afterword.sessions import state
from afterword.setup.installers.hermes import INSTALLER
from rig import hermes as rig
from rig.claude import DUMMY_KEY
from rig.machine import git, make_repository
from rig.model import MockAPI, call
from rig.processes import bridges, is_running
from rig.terminal import wait_for

pytestmark = pytest.mark.slow

SESSION = "20260101_120000_abc123"
FACT = "Invoice export runs on the exports queue."
EDITS = [("write_file", {"path": f"billing/part{n}.py", "content": "x = 1"}) for n in range(4)]


@pytest.fixture(scope="session")
def hermes_python():
    return rig.fetch()


@pytest.fixture
def launch(machine, hermes_python):
    INSTALLER.install(machine.plugin, dry_run=False)
    started = []

    def launch(**env):
        started.append(rig.Hermes(machine, hermes_python, **env))
        return started[-1]

    yield launch
    for process in started:
        process.close()


@pytest.fixture
def hermes(launch):
    return launch()


def traces(memory):
    return [record.body for record in memory.journal("session_trace")]


def test_hermes_finds_the_provider_and_its_interpreter_gets_none_of_our_code(hermes):
    hermes("from plugins.memory import load_memory_provider, list_memory_provider_names")
    hermes("from hermes_cli.config import load_config; import importlib.util; path = list(sys.path)")
    assert "afterword" in hermes("list_memory_provider_names()")
    assert hermes("load_config()['memory']['provider']") == "afterword"
    assert hermes("load_memory_provider('afterword').is_available()")
    assert bridges(hermes.process.pid) == []

    hermes.start()
    assert hermes("[tool['name'] for tool in manager.get_all_tool_schemas()]") == [t.name for t in tools.tools()]
    assert hermes("[importlib.util.find_spec(name) for name in ('afterword', 'usearch')]") == [None, None]
    assert hermes("sys.path == path")


def test_a_fact_saved_in_hermes_is_in_the_next_briefing_of_any_host(hermes, memory, machine):
    hermes.start()
    reply = hermes.call("memory_save", facts=[{"text": FACT + " Привет 🙂"}])
    assert "Added fact" in reply["report"]
    assert hermes.call("memory_search", query="invoice export")["results"][0]["body"] == FACT + " Привет 🙂"
    assert hermes.call("memory_recall", category="x")["code"] == "VALIDATION_ERROR"
    hermes.end()

    assert FACT in memory.briefing()
    assert memory.recall("invoice export")[0].record.origin["host"] == "hermes"
    assert FACT in hermes.start("another")
    assert git(machine.project, "status", "--porcelain") == ""


def test_the_block_changes_only_at_compression_and_is_otherwise_the_same_object(hermes, memory, machine):
    memory.remember("Deploys go through Argo.")
    first = hermes.start()
    hermes("kept = provider.system_prompt_block()")
    assert "Time now" not in first
    assert "This conversation began" in hermes.turn("hello", "Hi.", *EDITS)

    hermes.compress()
    assert hermes("provider.system_prompt_block() is kept")
    assert "Time now" in hermes.prompt("go on")

    memory.remember(FACT)
    assert hermes.block() == first
    assert FACT in hermes.compress("rotated")
    assert machine.home.joinpath("afterword.log").read_text().count(f"Briefing rebuilt for session {SESSION}: ") == 1
    assert state.get(memory.workspace.db, SESSION).compactions == 2
    assert state.spans_of(memory.workspace.db, SESSION) == []  # a compression is not an end


def test_a_resume_and_a_branch_keep_their_block_and_a_new_session_gets_a_fresh_one(hermes, memory):
    memory.remember("Deploys go through Argo.")
    first = hermes.start()
    hermes.end()
    memory.remember(FACT)
    assert hermes.start() == first
    hermes("manager.on_session_switch('twig', parent_session_id=session, reason='branch')")
    assert hermes.block() == first
    began = [state.get(memory.workspace.db, id).began_at for id in (SESSION, "twig")]
    assert began[0] == began[1]
    hermes("manager.on_session_switch('fresh', parent_session_id='twig', reset=True)")
    assert FACT in hermes.block()


def test_prefetch_recalls_a_fact_once(hermes, memory):
    hermes.start()
    memory.remember("ERR_QUOTA_7731 means that the export quota is used up.")
    assert "export quota is used up" in hermes.turn("why do I get ERR_QUOTA_7731", "Quota.")
    assert hermes.prompt("why do I get ERR_QUOTA_7731") == ""


def test_a_lesson_about_a_file_comes_with_the_next_prompt(hermes, memory):
    hermes.start()
    memory.remember("Keep the trailing newline.", kind="lesson", files=["notes.txt"])
    hermes.turn("look", "Seen.", ("read_file", {"path": "notes.txt"}))
    assert "Keep the trailing newline." in hermes.prompt("thanks")


def test_turns_become_episodes_without_their_private_parts(hermes, memory, machine):
    hermes.start()
    hermes.turn("Move the zeppelin hangar <private>code word marzipan</private>", "The hangar has moved.")
    hermes.turn("<private>marzipan again</private>", "x " * 2_000_000)
    found = {hit.record.kind: hit.text for hit in memory.recall("hangar", types=["episode"])}
    assert set(found) == {"user", "assistant"}
    assert b"marzipan" not in machine.stored_bytes()
    assert not machine.home.joinpath("problem").exists()


def test_unsaved_work_leaves_one_trace_even_if_the_end_overtakes_the_last_sync(hermes, memory):
    hermes.start()
    hermes.prompt("split up billing")
    hermes("manager.on_session_end([])")
    hermes.sync("split up billing", "It is in four parts.", *EDITS)
    assert wait_for(lambda: traces(memory))
    hermes("manager.shutdown_all()")
    (trace,) = traces(memory)
    assert trace["asked"] == ["split up billing"]
    assert trace["files changed"] == [arguments["path"] for _, arguments in EDITS]
    assert trace["last answer"] == "It is in four parts."
    assert len(state.spans_of(memory.workspace.db, SESSION)) == 1


@pytest.mark.parametrize(("dry_run", "kind"), [(False, "save"), (True, "trace")])
def test_only_a_save_that_was_written_spares_the_trace(hermes, memory, dry_run, kind):
    hermes.start()
    hermes.prompt("split up billing")
    hermes.used(*EDITS)
    hermes.call("memory_save", summary="Split billing.", dry_run=dry_run)
    hermes.sync("split up billing", "Done.", ("memory_save", {}))
    hermes.end()
    assert [span.kind for span in state.spans_of(memory.workspace.db, SESSION)] == [kind]


def test_an_agent_that_is_not_primary_reads_and_never_writes(hermes, memory):
    memory.remember("ERR_QUOTA_7731 means that the export quota is used up.")
    before = memory.log()
    assert "ERR_QUOTA_7731" in hermes.start(agent_context="cron")
    assert "export quota" in hermes.turn("why do I get ERR_QUOTA_7731", "Quota.", *EDITS)
    assert hermes.call("memory_search", query="quota")["count"] == 1
    assert hermes.call("memory_save", summary="From cron.")["code"] == "REFUSED"
    assert "memory_save" not in hermes("[tool['name'] for tool in manager.get_all_tool_schemas()]")
    hermes.compress()
    hermes.end()
    assert memory.log() == before
    assert state.get(memory.workspace.db, SESSION) is None


def test_nobody_can_be_asked_so_nothing_is_approved(hermes, memory):
    rule = memory.propose_rule("Use pnpm, not npm.")
    hermes.start()
    assert "afterword rules" in hermes("shown")[0]
    assert "/afterword:" not in hermes("shown")[0]
    assert hermes.call("memory_review", approve=[rule.id])["code"] == "REFUSED"
    assert hermes.call("memory_configure", settings={"capture.after_exit": True})["code"] == "REFUSED"
    assert memory.rules() == []


def test_a_session_id_need_not_be_a_file_name(hermes, memory):
    memory.remember(FACT)
    assert FACT in hermes.start("web/Zoë's chat")
    assert hermes("shown") == []


def test_the_project_is_the_agents_folder(launch, machine):
    other = make_repository(machine.folder / "other")
    with machine.memory(other) as memory:
        memory.remember(FACT)
    assert FACT in launch(TERMINAL_CWD=str(other)).start()


def test_agents_share_one_process_which_goes_with_the_last_of_them(hermes):
    hermes.start()
    hermes("dropped = start('second')")
    assert len(bridges(hermes.process.pid)) == 1
    hermes.end()
    assert hermes("json.loads(dropped.handle_tool_call('memory_list', {}))")["ok"]
    hermes("import gc; del dropped; gc.collect()")
    assert bridges(hermes.process.pid) == []


def test_a_bridge_that_dies_is_replaced_and_a_killed_hermes_leaves_none(hermes):
    hermes.start()
    (first,) = bridges(hermes.process.pid)
    os.kill(first, signal.SIGKILL)
    assert wait_for(lambda: hermes.call("memory_list").get("ok"))
    (second,) = bridges(hermes.process.pid)
    hermes.process.kill()
    assert wait_for(lambda: not is_running(second))


@pytest.mark.parametrize("broken", ["store", "plugin"])
def test_a_failure_is_one_line_and_never_an_exception(hermes, machine, broken):
    if broken == "store":
        machine.home.mkdir(exist_ok=True)
        (machine.home / "memory.db").write_bytes(b"not a database" * 500)
    else:
        copy = shutil.copytree(machine.plugin, machine.folder / "copy")
        (copy / "hooks" / "run.py").unlink()
        INSTALLER.install(copy, dry_run=False)
    hermes.start()
    (line,) = hermes("shown")
    assert line.startswith("Afterword")
    hermes("provider.prefetch('hi'); provider.sync_turn('hi', 'Hello.'); provider.on_pre_compress([])")
    assert "error" in hermes("json.loads(provider.handle_tool_call('memory_list', {}))")
    hermes("provider.system_prompt_block(); provider.on_session_end([]); provider.shutdown(); provider.shutdown()")
    assert bridges(hermes.process.pid) == []


def test_the_off_switch_makes_it_unavailable(launch):
    hermes = launch(AFTERWORD_DISABLE="1")
    hermes("from plugins.memory import load_memory_provider")
    assert not hermes("load_memory_provider('afterword').is_available()")


def test_a_whole_agent_is_briefed_saves_and_is_briefed_again_after_its_own_compression(launch, memory, machine):
    api = MockAPI()
    memory.remember("Deploys go through Argo.")
    rule = memory.propose_rule("Use pnpm, not npm.")
    approve = f"{machine.plugin}/scripts/afterword rules approve {rule.id} --yes"
    api.script(call("memory_save", facts=[{"text": FACT}]), call("terminal", command=approve), "Saved.")
    with (machine.user_home / ".hermes" / "config.yaml").open("a") as config:
        config.write("model: {context_length: 200000}\nsecurity: {tirith_enabled: false, allow_lazy_installs: false}\n")
    hermes = launch(MOCK_PORT=api.url.rpartition(":")[2])
    options = {
        "base_url": f"{api.url}/v1",
        "api_key": DUMMY_KEY,
        "api_mode": "codex_responses",
        "model": "scripted",
        "enabled_toolsets": ["memory", "terminal"],
        "quiet_mode": True,
    }
    try:
        hermes("from run_agent import AIAgent; from hermes_state import SessionDB")
        hermes("agent = AIAgent(session_db=SessionDB(), **options)", options=options)
        hermes("done = agent.run_conversation('remember where the export runs')")
        assert hermes("done['final_response']") == "Saved."
        first, _, last = api.of()[:3]
        assert "Deploys go through Argo." in first.body["instructions"]
        assert "This conversation began" in first.fresh_text
        assert last.body["instructions"] == first.body["instructions"]
        assert "Only a person can" in last.text

        api.script(*["A summary."] * 3)
        hermes("long = [{'role': role, 'content': 'filler ' * 900} for role in ('user', 'assistant') * 40]")
        assert FACT in hermes("agent._compress_context(done['messages'] + long, None, force=True)[1]")
        assert state.get(memory.workspace.db, hermes("agent.session_id")).ended_at is None
        hermes("agent.shutdown_memory_provider(done['messages'])")
    finally:
        api.close()
    assert "remember where the export runs" in [hit.text for hit in memory.recall("remember", types=["episode"])]
    assert bridges(hermes.process.pid) == []
