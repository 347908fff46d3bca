import json
import re
import sys

import pytest

from rig.hooks import HookSession

HEAVY = {"numpy", "usearch", "click", "pydantic", "mcp", "yaml", "jinja2"}
HEAVY |= {"inspect", "tempfile", "dataclasses", "hashlib", "shutil"}


def imports_of(machine, event, session=None, **fields):
    session = session or HookSession(machine)
    command = [sys.executable, "-IS", "-X", "importtime", machine.plugin / "hooks" / "run.py", "hook", "claude-code"]
    done = machine.run(*command, input=json.dumps(session.payload(event, **fields)), **session.env)
    assert not (machine.home / "problem").exists()
    return set(re.findall(r"\| +(\S+)\n", done.stderr))


@pytest.mark.parametrize(
    ("event", "fields"), [("SessionStart", {"source": "startup"}), ("UserPromptSubmit", {"prompt": "Which port?"})]
)
def test_a_hook_imports_nothing_heavy(machine, memory, event, fields):
    memory.remember("The service listens on port 8123.")
    imports_of(machine, "SessionStart", source="startup")  # the first start in a project has notices
    imported = imports_of(machine, event, **fields)
    assert "afterword.hooks.dispatch" in imported
    assert not imported & HEAVY


def test_a_stop_with_nothing_to_say_imports_no_templates_and_no_search(machine, memory):
    imported = imports_of(machine, "Stop", last_assistant_message="Done.")
    assert "afterword.hooks.stopping" in imported
    assert not imported & {*HEAVY, "subprocess", "afterword.refresh", "afterword.recall"}


def test_a_stop_looks_for_notices_only_after_a_change(machine, memory, session):
    session.stop()
    imported = imports_of(machine, "Stop", session, last_assistant_message="Done.")
    assert "afterword.hooks.stopping" in imported
    assert not imported & {"afterword.hooks.notices", "afterword.store.records", "afterword.text.redaction"}
    memory.propose_rule("Never push to main.")
    session.stop()
    assert "Never push to main." in session.last["systemMessage"]


def test_a_prompt_that_is_given_nothing_imports_only_the_search(machine, memory, session):
    memory.remember("The service listens on port 8123.")
    imported = imports_of(machine, "UserPromptSubmit", session, prompt="Translate this poem into French.")
    assert "afterword.recall.search" in imported
    assert not imported & {"afterword.hooks.notices", "afterword.scope.freshness", "afterword.transcripts"}


def test_a_stop_shows_what_a_later_batch_of_one_changeset_wrote(memory, session):
    change = memory.workspace.change("import")
    with change.applying():
        change.add("fact", "The queue is SQS.", kind="fact")
    session.stop()
    with change.applying():
        change.add("rule", "Never push to main.", status="pending")
    session.stop()
    assert "Never push to main." in session.last["systemMessage"]
