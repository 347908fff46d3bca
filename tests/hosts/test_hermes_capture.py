"""Capture, the guard and the commands, in whole agents of the real Hermes and in its terminal."""

import re

import pytest

from afterword.home import Home
from afterword.setup.installers.hermes import INSTALLER
from afterword.switch import opted_out
from rig import hermes as rig
from rig import rules
from rig.claude import DUMMY_KEY
from rig.model import MockAPI, call
from rig.terminal import Terminal, wait_for

pytestmark = pytest.mark.slow
FACT = "Invoice export runs on the exports queue."
ANSWER = "The answer is 8123."
WORK = [call("write_file", path="export.md", content="Moved."), call("read_file", path="notes.txt")]
TOOLSETS = ["memory", "terminal", "file"]


@pytest.fixture
def api(machine):
    mock = MockAPI()
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "6", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    rig.scripted(machine, mock)
    INSTALLER.install(machine.plugin, dry_run=False)
    yield mock
    mock.close()


class Agent:
    def __init__(self, machine, api, **env):
        self.api, self.hermes = api, rig.Hermes(machine, rig.fetch(), **env)
        model = {"base_url": f"{api.url}/v1", "api_key": DUMMY_KEY, "api_mode": "codex_responses", "model": "scripted"}
        self.hermes("from run_agent import AIAgent; done = {'messages': None}")
        self.hermes("agent = AIAgent(quiet_mode=True, enabled_toolsets=tools, **model)", tools=TOOLSETS, model=model)

    def turn(self, prompt, *script):
        """The answer that the person gets, and the requests that the model got."""
        before = len(self.api.of())
        self.api.script(*script)
        self.hermes("done = agent.run_conversation(prompt, conversation_history=done['messages'])", prompt=prompt)
        assert len(self.api.of()) - before == len(script)
        return self.hermes("done['final_response']"), self.api.of()[before:]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.hermes("agent.shutdown_memory_provider([])")
        self.hermes.close()


def save(**plan):
    return lambda request: call("memory_save", span=re.findall(r"Pass `\W+span\W+(\w{8})", request.text)[-1], **plan)


def test_work_is_captured_under_a_guard_and_the_person_gets_the_real_answer(api, machine, memory):
    with Agent(machine, api) as agent:
        script = [*WORK, ANSWER, call("terminal", command="touch stray"), save(facts=[{"text": FACT}]), "."]
        answer, requests = agent.turn("move the export", *script)
        assert answer == ANSWER
        assert "# Capturing work" in requests[3].fresh_text
        assert "this turn only records" in requests[4].text
        assert not (machine.project / "stray").exists()

        answer, (first, _) = agent.turn("go on", call("terminal", command="touch wanted"), "Touched.")
        assert (answer, "# Capturing work" in first.text) == ("Touched.", False)
        assert (machine.project / "wanted").exists()
    (span,) = machine.spans()
    assert (span.status, span.upto, span.input_tokens, span.output_tokens) == ("saved", 6, 300, 15)
    assert FACT in memory.briefing()
    assert ANSWER in [hit.text for hit in memory.recall("answer 8123", types=["episode"])]


def test_a_turn_with_no_prefetch_is_captured_and_another_agents_hooks_are_not_its_own(api, machine):
    """Hermes now skips the prefetch for a prompt such as this one."""
    with Agent(machine, api) as agent:
        agent.hermes("agent._memory_manager.prefetch_all = lambda *_, **__: ''")
        answer, _ = agent.turn("go ahead", *WORK, WORK[0], ANSWER, save(facts=[{"text": FACT}]), ".")
        assert answer == ANSWER
        for other in ({"session_id": "a subagent's"}, {"session_id": agent.hermes("agent.session_id"), "turn_id": "2"}):
            assert agent.hermes("hooks.invoke_hook('transform_llm_output', **other)", other=other) == []
    assert [span.status for span in machine.spans() if span.kind == "auto"] == ["saved"]


def test_with_the_memory_toolset_off_no_capture_is_offered(api, machine, monkeypatch):
    monkeypatch.setitem(globals(), "TOOLSETS", ["terminal", "file"])
    with Agent(machine, api) as agent:
        assert agent.turn("move the export", *WORK, ANSWER)[0] == ANSWER
    assert "auto" not in [span.kind for span in machine.spans()]


def test_another_plugin_that_continues_the_turn_keeps_it(api, machine):
    with Agent(machine, api) as agent:
        gate = "lambda attempt, **_: not attempt and {'action': 'continue', 'message': 'Fix the tests.'}"
        agent.hermes(f"hooks.get_plugin_manager()._hooks['pre_verify'].insert(0, {gate})")
        answer, _ = agent.turn("move the export", *WORK, "Moved.", call("terminal", command="touch fixed"), "Fixed.")
        assert answer == "Fixed."
        assert (machine.project / "fixed").exists()
        assert [span.status for span in machine.spans()] == ["withdrawn"]


def test_commands_work_as_messages_and_their_answers_go_to_the_person_alone(api, machine, memory):
    memory.propose_rule("Deploy with Spinnaker.")
    with Agent(machine, api) as agent:
        assert "$afterword:pause" in agent.hermes("hooks.get_plugin_command_handler('afterword:pause')('')")
        assert "Only a person" in agent.turn("$afterword:rules", ".")[0]
        assert "Spinnaker" not in agent.turn("thanks", "Welcome.")[1][0].text
        agent.turn("$afterword:rules approve all", ".")
        assert memory.rules("active") == []
        _, requests = agent.turn("$afterword:preview", WORK[0], save(facts=[{"text": FACT}]), "It would.")
        assert "a preview changes nothing" in requests[1].text
        assert (memory.recall("invoice export"), (machine.project / "export.md").exists()) == ([], False)
        agent.turn("$afterword:save", save(facts=[{"text": FACT}]), "Saved.")
        assert FACT in agent.turn("$afterword:last", ".")[0]
        assert "Call `memory_search`" in agent.turn("$afterword:recall exports", "Found.")[1][0].fresh_text
        assert "paused" in agent.turn("$afterword:pause", ".")[0]
        agent.turn("about the marzipan", *WORK, "Yes, marzipan.")
    assert memory.recall("Spinnaker", types=["episode"]) == []
    assert b"marzipan" not in machine.stored_bytes()


def test_a_session_with_the_off_switch_leaves_only_its_mark(api, machine):
    with Agent(machine, api, AFTERWORD_DISABLE="1") as agent:
        agent.turn("move the export", *WORK, ANSWER)
        assert opted_out(Home(machine.home), agent.hermes("agent.session_id"))
    assert [path.name for path in machine.home.iterdir()] == ["opted-out"]


def test_the_terminal_captures_and_has_slash_commands(api, machine, memory):
    memory.propose_rule("Deploy with Spinnaker.")
    argv = rig.command("chat", "--cli", "--toolsets", ",".join(TOOLSETS))
    with Terminal(argv, machine.env, machine.project, unhurried=True) as terminal:
        terminal.submit("/afterword:rules")
        terminal.expect("Deploy with Spinnaker.")
        api.script(*WORK, ANSWER, save(facts=[{"text": FACT}]), ".")
        terminal.submit("move the export")
        assert wait_for(lambda: memory.recall("answer 8123", types=["episode"])), terminal.screen
        terminal.expect(ANSWER)
        terminal.settle(0.5, 5)
        api.script(save(summary="Moved the export."), "It would save a summary.")
        terminal.submit("/afterword:preview")
        terminal.expect("It would save a summary.")
        assert "Capturing work" not in terminal.screen
    assert "This is a preview" in api.of()[-1].text
    assert [span.status for span in machine.spans()] == ["saved", "withdrawn"]


def test_a_single_query_gets_no_capture_turn(api, machine):
    api.script(*WORK, ANSWER)
    done = machine.run(*rig.command("chat", "--quiet", "--toolsets", ",".join(TOOLSETS), "--query", "move the export"))
    assert ANSWER in done.stdout, done.stderr
    assert not any("# Capturing work" in request.text for request in api.of())
    assert "auto" not in [span.kind for span in machine.spans()]


def test_a_check_stops_a_command_and_names_unfinished_work(machine, api, memory):
    rules.approve(memory)
    rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
    agent = Agent(machine, api, AFTERWORD_CAPTURE_THRESHOLD="1000")
    try:
        script = call("terminal", command="npm help"), call("write_file", path="a.txt", content="x"), "Done.", ANSWER
        answer, (_, stopped, _, reminded) = agent.turn("install it", *script)
    finally:
        agent.hermes.close()
    assert "Afterword stopped this call" in stopped.fresh_text
    assert "not finished yet" in reminded.fresh_text
    assert answer == ANSWER


def test_a_subagent_is_held_to_its_parents_checks(machine, api, memory):
    rules.approve(memory)
    agent = Agent(machine, api)
    try:
        api.script(call("terminal", command="npm help"), "It was stopped.")
        agent.hermes("from tools.delegate_tool import delegate_task")
        agent.hermes("delegate_task(goal='Install it', parent_agent=agent)")
    finally:
        agent.hermes.close()
    assert "Afterword stopped this call" in api.of()[-1].fresh_text
