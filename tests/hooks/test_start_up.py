import json
import re
import sys

import pytest

from rig.hooks import HookSession

HEAVY = {"numpy", "usearch", "click", "pydantic", "mcp", "yaml", "jinja2"}
HEAVY |= {"inspect", "tempfile", "dataclasses", "hashlib", "shutil"}


def imports_of(machine, event, **fields):
    session = HookSession(machine)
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
