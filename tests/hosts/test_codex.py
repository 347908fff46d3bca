"""The real Codex CLI, with the plugin as `afterword install codex` leaves it."""

import json

import pytest

from rig import claude as claude_rig
from rig import codex as codex_rig
from rig.codex import Codex, ours, patch, save, shell, take_offer
from rig.machine import git
from rig.model import call
from rig.terminal import wait_for

pytestmark = pytest.mark.slow
FACT = {"text": "Invoice export runs on the exports queue.", "kind": "decision", "why": "The proxy cuts requests."}
WORK = [patch("export.py"), shell("cat notes.txt")]  # with its prompt, an activity of 6
SILENCE = []


@pytest.fixture(scope="session")
def binary():
    return codex_rig.fetch()


@pytest.fixture
def bare_codex(machine, binary):
    host = Codex(machine, binary)
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "6", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    yield host
    host.api.close()


@pytest.fixture
def codex(bare_codex):
    bare_codex.install()
    return bare_codex


def propose_rule(memory):
    memory.save({"rules": [{"text": "Use pnpm, not npm.", "why": "Asked for twice."}]})
    return next(rule.id for rule in memory.rules("pending"))


def test_what_one_host_captures_is_in_the_first_request_of_the_other(codex, claude, machine):
    from_claude = "Staging deploys from the release branch."
    with claude.terminal() as terminal:
        script = [claude.reads(6), "Done.", claude_rig.take_offer, claude_rig.save(facts=[{"text": from_claude}]), "."]
        claude.turn(terminal, "look around", *script)

    (machine.project / "build").mkdir()
    with codex.terminal(trust=True) as terminal:
        script = [*WORK, "The answer is 8123.", take_offer, shell("rmdir build"), patch("extra.py"), save(facts=[FACT])]
        requests = codex.turn(terminal, "move the export", *script, SILENCE)
        screen = terminal.screen
    assert from_claude in requests[0].text
    assert "# Capturing work" in requests[4].text
    assert "end the turn with no text" in requests[4].text
    assert requests[6].text.count("this turn only records") == 2
    assert (machine.project / "build").exists()
    assert git(machine.project, "status", "--porcelain") == "?? export.py"
    assert "The answer is 8123." in screen
    assert screen.count("Afterword: call memory_get_state") == 1
    assert "Capturing work" not in screen
    span = machine.spans()[-1]
    assert (span.status, span.upto, span.input_tokens) == ("saved", 6, 500)

    with claude.terminal() as terminal:
        (first,) = claude.turn(terminal, "hello again", "Hello.")
    assert FACT["text"] in first.text


def test_a_missed_capture_is_offered_once_more_and_prompts_recall(codex, machine, memory):
    with codex.terminal(trust=True) as terminal:
        codex.turn(terminal, "move the export", *WORK, "Moved.", "I would rather not.")
        memory.remember("ERR_QUOTA_7731 means that the sandbox account has expired.")
        asked = codex.turn(terminal, "why ERR_QUOTA_7731 from the sandbox account", "Expired.", "Still no.")
        assert len(codex.turn(terminal, "thanks", "Welcome.")) == 1
    assert "sandbox account has expired" in asked[0].fresh_text
    assert [span.status for span in machine.spans() if span.kind == "auto"] == ["missed", "dropped"]
    (trace,) = wait_for(lambda: [hit for hit in memory.recall("move the export") if hit.record.type == "event"])
    assert trace.record.body["asked"] == ["move the export", "why ERR_QUOTA_7731 from the sandbox account", "thanks"]
    assert trace.record.body["files changed"] == ["export.py"]


def test_preview_save_and_pause_work_as_skills(codex, memory):
    with codex.terminal(trust=True) as terminal:
        previewed = codex.turn(terminal, "$afterword:preview-save ", patch("x.py"), save(facts=[FACT]), "It would.")
        assert memory.recall("invoice export") == []
        saved = codex.turn(terminal, "$afterword:save-session ", save(facts=[FACT]), "Saved.")
        assert codex.turn(terminal, "$afterword:pause ") == []
        terminal.expect("paused")
        refused = codex.turn(terminal, "note it", ours("memory_set_state", key="a", body={}), "Could not.")
    assert "`$afterword:save run`" in previewed[0].text
    assert "a preview changes nothing" in previewed[1].text
    assert "# Saving a session" in saved[0].fresh_text
    assert FACT["text"] in [hit.text for hit in memory.recall("invoice export")]
    assert "REFUSED" in refused[1].text


@pytest.mark.parametrize("policy", ["on-request", "never"])
def test_a_rule_waits_for_the_person_whatever_the_approval_policy(codex, memory, policy):
    rule = propose_rule(memory)
    with codex.terminal("--ask-for-approval", policy, trust=True) as terminal:
        codex.api.script(ours("memory_review", approve=[rule]), "Finished.")
        terminal.submit("approve it")
        if policy == "on-request":
            terminal.expect('to run tool "memory_review"')
            terminal.press("\r")
        assert wait_for(lambda: "Use pnpm, not npm." in terminal.screen or "Finished." in terminal.screen)
        assert memory.get(rule).status == "pending"
        if policy == "on-request":
            terminal.settle(0.3)
            terminal.press("\r")
        terminal.expect("Finished.")
    assert len(memory.rules("active")) == (policy == "on-request")
    assert ("REFUSED" in codex.api.of()[-1].text) == (policy == "never")


def test_a_headless_run_gets_memory_but_no_capture_turn_and_no_way_to_approve(codex, machine, memory):
    memory.remember(FACT["text"])
    rule = propose_rule(memory)
    with codex.terminal(trust=True) as terminal:
        codex.turn(terminal, "hello", "Hello.")
    approve_in_shell = shell(" ".join([*machine.command, "rules", "approve", rule, "--yes"]))
    note = ours("memory_save", facts=[{"text": "The nightly job starts at two."}])
    codex.api.script(*WORK, note, ours("memory_review", approve=[rule]), approve_in_shell, "REAL ANSWER")
    done = codex.cli("exec", "move the export")
    requests = codex.api.of()[1:]
    assert (done.stdout.strip(), len(requests)) == ("REAL ANSWER", 6), done.stderr
    assert FACT["text"] in requests[0].text
    assert "unsupported call" not in requests[-1].text
    assert "this is an agent's shell" in requests[-1].text
    assert memory.get(rule).status == "pending"
    assert memory.recall("nightly job")[0].record.origin["host"] == "codex"


def test_a_briefing_arrives_whole_and_again_after_a_compaction(codex, memory):
    texts = [f"第{n}条：" + "重新生成缓存后检查用户权限" * 15 for n in range(25)]
    for text in texts:
        memory.approve(memory.propose_rule(text).id)
    briefing = memory.briefing().strip()  # with no clock, which moves on while the host runs
    assert len(briefing.encode()) > 10_000 and all(text in briefing for text in texts)
    with codex.terminal(trust=True) as terminal:
        (first,) = codex.turn(terminal, "hello", "Hello.")
        codex.turn(terminal, "/compact", "A summary.")
        (later,) = codex.turn(terminal, "go on", "Going.")
    for request in (first, later):
        assert request.text.count(json.dumps(briefing, ensure_ascii=False)[1:-1]) == 1


def test_a_subagent_gets_the_rules_and_a_fork_keeps_its_briefing_and_its_pause(codex, memory):
    memory.approve(propose_rule(memory))
    memory.remember(FACT["text"])

    def is_child(request):
        return any("Count the files" in str(message) for message in request.messages if message.get("role") == "user")

    with codex.terminal(trust=True) as terminal:
        spawn = call("multi_agent_v1/spawn_agent", message="Count the files")
        requests = codex.turn(terminal, "delegate", spawn, "Done.", "Done.")
        codex.turn(terminal, "$afterword:pause ")
        terminal.expect("paused")
    (child,) = filter(is_child, requests)
    assert "Use pnpm, not npm." in child.text
    assert FACT["text"] not in child.text
    with codex.terminal("fork", "--last") as terminal:
        first, second = codex.turn(terminal, "note it", ours("memory_set_state", key="a", body={}), "Could not.")
    assert first.text.count(FACT["text"]) == 1
    assert "REFUSED" in second.text


def test_an_edit_brings_up_the_lesson_about_files_its_file(codex, machine, memory):
    machine.env["AFTERWORD_CAPTURE_THRESHOLD"] = "100"
    with codex.terminal(trust=True) as terminal:
        codex.turn(terminal, "hello", "Hello.")
        memory.remember("Rounding twice loses a cent.", kind="lesson", files=["export.py"])
        codex.turn(terminal, "go", patch("export.py"), "Done.")
        # The handler runs in the background, so its answer goes with a later request.
        assert wait_for(lambda: "loses a cent" in codex.turn(terminal, "more", "Yes.")[0].text)


def test_another_stop_hook_keeps_its_turn(codex, machine):
    gate = """grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "Fix the tests."}'"""
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": gate}]}]}}
    (codex.home / "hooks.json").write_text(json.dumps(hooks))
    with codex.terminal(trust=True) as terminal:
        codex.turn(terminal, "move the export", *WORK, "Moved.", shell("touch fixed"), "Fixed.")
    assert (machine.project / "fixed").exists()
    assert machine.spans()[0].status == "withdrawn"


def test_before_the_hooks_are_trusted_the_tools_still_find_the_project(codex, memory):
    memory.remember(FACT["text"])
    codex.api.script(ours("memory_search", query="invoice export"), "Found.")
    assert codex.cli("exec", "look it up").returncode == 0
    first, second = codex.api.of()
    assert FACT["text"] not in first.text
    assert FACT["text"] in second.text


def test_install_is_repeatable_and_uninstall_restores_the_settings(bare_codex, machine):
    before = bare_codex.config.read_text()
    assert "install the plugin" in machine.afterword("install", "codex", "--dry-run").stdout
    assert bare_codex.config.read_text() == before
    assert "trust" in bare_codex.install()
    with bare_codex.terminal(trust=True) as terminal:
        bare_codex.turn(terminal, "hello", "Hello.")
    assert "the plugin" not in bare_codex.install()
    assert machine.afterword("uninstall", "codex").returncode == 0
    after = bare_codex.config.read_text()
    assert after.startswith(before)
    assert "afterword" not in after
    assert not list(bare_codex.home.glob("plugins/cache/afterword/*"))


def test_a_listed_rule_is_shown_to_the_person_and_never_to_the_model(codex, memory):
    propose_rule(memory)
    with codex.terminal(trust=True) as terminal:
        codex.turn(terminal, "$afterword:rules ")
        terminal.expect("Use pnpm, not npm.")
        (request,) = codex.turn(terminal, "hello", "Hello.")
    assert "pnpm" not in request.text
