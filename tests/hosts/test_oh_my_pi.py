"""The extension, in the real Oh-My-Pi. Each start costs seconds, so a test follows a session through several steps."""

import json
import re
import shutil

import pytest

from afterword.sessions import state
from afterword.setup.installers.oh_my_pi import INSTALLER
from rig import oh_my_pi as rig
from rig.machine import git
from rig.model import Reply, call
from rig.processes import bridges, children, is_running
from rig.terminal import wait_for

pytestmark = pytest.mark.slow

FACT = "Invoice export runs on the exports queue."
QUOTA = "ERR_QUOTA_7731 means that the export quota is used up."


@pytest.fixture(scope="session")
def omp_modules():
    return rig.fetch()


@pytest.fixture
def omp(machine, omp_modules):
    host = rig.OhMyPi(machine, omp_modules)
    INSTALLER.install(machine.plugin, dry_run=False)
    yield host
    host.api.close()
    assert not machine.home.joinpath("problem").exists(), machine.home.joinpath("afterword.log").read_text()


def save(**plan):
    """A script step: save a plan for the span in the latest brief."""
    return lambda request: call("memory_save", span=re.findall(r"Pass `\W+span\W+(\w{8})", request.text)[-1], **plan)


def on_demand(tool, **arguments):
    """How a model calls a tool that is not always loaded."""
    return call("write", path=f"xd://{tool}", content=json.dumps(arguments))


def system(request):
    return json.dumps(request.body["system"])


def latest(memory):
    return state.latest(memory.workspace.db, memory.workspace.project, 1)[0]


def spans(memory):
    return state.spans_of(memory.workspace.db, latest(memory).id)[::-1]


def test_work_is_captured_unseen_and_the_next_session_knows_it(omp, machine, memory):
    (machine.project / "build").mkdir()
    memory.remember("Deploys go through Argo.")
    omp.configure(tools={"approvalMode": "always-ask"})
    with omp.terminal() as terminal:
        requests = omp.turn(
            terminal,
            "look around",
            omp.reads(20),
            "The answer is 8123.",
            [call("bash", command="rmdir build"), call("write", path="new.txt", content="x")],
            on_demand("memory_set_state", key="release", body={"next": "2.4"}),
            save(summary="Moved export to a worker.", facts=[{"text": FACT}], rules=[{"text": "Use pnpm, not npm."}]),
            ".",
        )
        terminal.expect("1 rule waiting for your approval")
        assert "Capturing work" not in terminal.screen
        assert "This capture is complete" not in terminal.screen
        (span,) = spans(memory)
        (bridge,) = bridges(terminal.pid)

        terminal.submit("/new")
        assert wait_for(lambda: latest(memory).id != span.session)
        (first,) = omp.turn(terminal, "hello again", "Hello.")
    assert len(requests) == 6
    assert all("Deploys go through Argo." in system(request) for request in requests)
    assert "# Capturing work" in requests[2].fresh_text
    assert requests[3].fresh_text.count("this turn only records") == 2
    assert (machine.project / "build").exists()
    assert git(machine.project, "status", "--porcelain") == ""
    assert memory.get_state("release").body == {"next": "2.4"}
    assert (span.status, span.input_tokens, span.output_tokens) == ("saved", 400, 20)
    assert FACT in system(first)
    assert wait_for(lambda: not is_running(bridge))


def test_a_missed_span_is_offered_once_more_and_then_left_as_a_trace(omp, machine, memory):
    write = call("write", path="new.txt", content="x")
    with omp.terminal() as terminal:
        omp.turn(terminal, "look around", omp.reads(20), "Looked.", "I would rather not.")
        *_, again = omp.turn(terminal, "add a file", write, "Added.", "Still not.")
        assert len(omp.turn(terminal, "thanks", "It is in new.txt.")) == 1
    assert "# Capturing work" in again.fresh_text
    assert [span.status for span in spans(memory) if span.kind == "auto"] == ["missed", "dropped"]
    (trace,) = wait_for(lambda: memory.journal("session_trace"))
    assert trace.body["asked"] == ["look around", "add a file", "thanks"]
    assert trace.body["files changed"] == ["new.txt"]
    assert trace.body["last answer"] == "It is in new.txt."


def test_another_extensions_continuation_is_not_guarded_and_is_not_a_miss(omp, machine, memory):
    (omp.folder / "extensions" / "gate.ts").write_text("""
        let asked = false;
        export default pi => pi.on("session_stop", () => {
            if (!asked && (asked = true)) return { decision: "block", reason: "The tests fail. Fix them." };
        });
    """)
    with omp.terminal() as terminal:
        omp.turn(terminal, "look around", omp.reads(20), "Looked.", call("bash", command="mkdir fixed"), "Fixed.")
        assert (machine.project / "fixed").exists()
        omp.turn(terminal, "thanks", "Welcome.", save(summary="Fixed the tests."), ".")
    assert [span.status for span in spans(memory) if span.status != "withdrawn"] == ["saved"]
    assert b"The tests fail" not in machine.stored_bytes()


def test_recall_comes_on_a_prompt_a_file_and_a_failure_and_the_briefing_only_changes_at_compaction(omp, memory):
    memory.remember("Deploys go through Argo.")
    with omp.terminal() as terminal:
        (first,) = omp.turn(terminal, "hello", "Hello.")
        memory.remember(QUOTA)
        memory.remember("Keep the trailing newline.", kind="lesson", files=["notes.txt"])
        memory.remember("ERR_LOCK_4410 comes from a stale lock file, so delete it.", kind="lesson")
        steps = [call("read", path="notes.txt:1-1"), call("bash", command="echo ERR_LOCK_4410; exit 3"), "The quota."]
        asked, *_ = omp.turn(terminal, "why do I get ERR_QUOTA_7731", *steps)
        (last,) = omp.turn(terminal, "go on", "Going on.")
        assert "export quota is used up" not in terminal.screen

        terminal.submit("/compact")
        assert wait_for(lambda: latest(memory).compactions), terminal.screen
        terminal.settle()
        (compacted,) = omp.turn(terminal, "and now", "Now.")
    assert "Deploys go through Argo." in system(first)
    assert "Time now" in first.fresh_text
    assert "Time now" not in system(first)
    assert QUOTA in asked.fresh_text
    assert "Keep the trailing newline." in last.text
    assert "stale lock file" in last.text
    assert system(last) == system(first)
    assert QUOTA in system(compacted)
    assert "This conversation began" in compacted.fresh_text

    memory.remember(FACT)
    began = latest(memory).began_at
    for arguments in (["--continue"], ["--fork", latest(memory).transcript]):
        omp.headless("back again", "Hello.", arguments=arguments)
        resumed = omp.api.of()[-1]
        assert QUOTA in system(resumed)
        assert resumed.text.count("Deploys go through Argo.") == 1
        assert FACT not in resumed.text
        assert latest(memory).began_at == began


def test_commands_preview_save_ask_and_pause(omp, machine, memory):
    rule = memory.propose_rule("Use pnpm, not npm.")
    plan = save(facts=[{"text": FACT}])
    with omp.terminal() as terminal:
        _, denied, _ = omp.turn(terminal, "/save preview", call("bash", command="mkdir no"), plan, "It would.")
        assert "a preview changes nothing" in denied.fresh_text
        skill = call("read", path="skill://preview-save")
        _, briefed, _ = omp.turn(terminal, "preview a save", skill, plan, "It would.")
        assert "This is a preview" in briefed.fresh_text
        assert not memory.recall("invoice export")
        omp.turn(terminal, "/afterword:save run", plan, "Saved.")
        assert memory.recall("invoice export")

        for keys, active in (("\x1b", []), ("\r", [rule.text])):
            before = len(omp.api.of())
            omp.api.script(on_demand("memory_review", approve=[rule.id]), "Decided.")
            terminal.submit("ask me about that rule")
            assert wait_for(lambda: re.search(r"Use pnpm, not npm.*Yes", terminal.screen, re.S)), terminal.screen
            terminal.settle(0.5, timeout=2)
            terminal.press(keys)
            assert wait_for(lambda before=before: len(omp.api.of()) == before + 2), terminal.screen
            terminal.settle()
            assert [record.text for record in memory.rules()] == active

        terminal.submit("/afterword:pause")
        terminal.expect("Afterword is paused")
        _, refused = omp.turn(terminal, "remember this", call("memory_save", summary="A secret plan."), "I cannot.")
    assert "paused memory" in refused.fresh_text
    assert b"A secret plan" not in machine.stored_bytes()


def test_print_mode_gets_no_capture_turn_and_approves_nothing(omp, machine, memory):
    rule = memory.propose_rule("Use pnpm, not npm.")
    approve = call("bash", command=f"{machine.plugin}/scripts/afterword rules approve {rule.id} --yes")
    review = on_demand("memory_review", approve=[rule.id])
    done = omp.headless("look around", omp.reads(50), [approve, review], "The real answer.")
    assert done.stdout.strip() == "The real answer."
    *_, refused = omp.api.of()
    assert len(omp.api.of()) == 3
    assert "this is an agent's shell" in refused.fresh_text
    assert "nobody can be asked here" in refused.fresh_text
    assert memory.rules() == []

    done = omp.headless("/save run", save(facts=[{"text": FACT}]), "Saved it.")
    assert done.stdout.strip() == "Saved it."
    assert memory.recall("invoice export")


def test_a_subagent_gets_the_rules_and_counts_for_its_parent(omp, machine, memory):
    memory.approve(memory.propose_rule("Use pnpm, not npm.").id)
    memory.remember(FACT)
    omp.configure(**{"async": {"enabled": False}})
    task = call("task", context="None.", tasks=[{"agent": "task", "task": "Read the notes."}])
    omp.headless("delegate", task, omp.reads(7), call("yield", data={"read": True}), "Delegated.")
    child = omp.api.of()[1]
    assert "Read the notes." in child.fresh_text
    assert "Use pnpm, not npm." in system(child)
    assert FACT not in child.text
    (session,) = state.latest(memory.workspace.db, memory.workspace.project, 5)
    assert session.activity >= 7


def test_an_error_or_an_interrupt_takes_the_guard_down(omp, machine, memory):
    with omp.terminal() as terminal:
        omp.turn(terminal, "look around", omp.reads(20), "Looked.", Reply(status=400))
        assert wait_for(lambda: [span.status for span in spans(memory)] == ["missed"]), spans(memory)
        assert not latest(memory).guard
        omp.api.script(Reply(delay=30))
        before = len(omp.api.of())
        terminal.submit("/afterword:preview")
        assert wait_for(lambda: len(omp.api.of()) > before)
        assert latest(memory).previewing
        terminal.press("\x1b")
        assert wait_for(lambda: not latest(memory).guard and not latest(memory).previewing)
        (bridge,) = bridges(terminal.pid)
        terminal.kill()
    assert wait_for(lambda: not is_running(bridge))


def test_claude_codes_copy_of_the_plugin_doubles_nothing(omp, machine):
    installed = machine.user_home / ".claude" / "plugins" / "installed_plugins.json"
    installed.parent.mkdir(parents=True)
    entry = {"scope": "user", "installPath": str(machine.plugin), "version": "0.1.0"}
    installed.write_text(json.dumps({"version": 2, "plugins": {"afterword@afterword": [entry]}}))
    omp.configure(enabledProviders=["claude"])
    with omp.terminal() as terminal:
        (request,) = omp.turn(terminal, "hello", "Hello.")
        terminal.press("/afterword:pau")
        terminal.expect("Keep this session out")
        assert terminal.settle().count("Keep this session out") == 1
        assert children(terminal.pid, "mcp") == []
        terminal.kill()
    assert "mcp__afterword" not in request.text
    assert request.text.count("sync memory") == 1


def test_a_broken_plugin_is_one_line_and_the_host_works(omp, machine):
    copy = shutil.copytree(machine.plugin, machine.folder / "copy")
    (copy / "hooks" / "run.py").unlink()
    INSTALLER.install(copy, dry_run=False)
    with omp.terminal() as terminal:
        terminal.expect("Afterword is not working")
        assert len(omp.turn(terminal, "work", call("bash", command="mkdir made"), "Made.")) == 2
    assert (machine.project / "made").exists()


def test_a_session_with_the_off_switch_leaves_only_its_mark(omp, machine):
    machine.env["AFTERWORD_DISABLE"] = "1"
    assert omp.headless("hello", "Hello.").stdout.strip() == "Hello."
    (mark,) = (file for file in machine.home.rglob("*") if file.is_file())
    assert mark.parent.name == "opted-out"
    assert list(omp.folder.glob(f"sessions/*/*_{mark.name}.jsonl"))
