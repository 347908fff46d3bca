import json
import re
import sys

import pytest

from rig.hooks import HookSession

HEAVY = {"numpy", "usearch", "click", "pydantic", "mcp", "yaml", "inspect", "tempfile", "dataclasses"}


def imports_of(machine, event, **fields):
    session = HookSession(machine)
    command = [sys.executable, "-I", "-X", "importtime", machine.plugin / "hooks" / "run.py", "hook", "claude-code"]
    done = machine.run(*command, input=json.dumps(session.payload(event, **fields)), **session.env)
    assert not (machine.home / "problem").exists()
    return set(re.findall(r"\| +(\S+)\n", done.stderr))


@pytest.mark.parametrize(
    ("event", "fields"), [("SessionStart", {"source": "startup"}), ("UserPromptSubmit", {"prompt": "Which port?"})]
)
def test_a_hook_imports_nothing_heavy(machine, memory, event, fields):
    memory.remember("The service listens on port 8123.")
    imports_of(machine, "SessionStart", source="startup")  # which compiles the templates
    imported = imports_of(machine, event, **fields)
    assert "afterword.hooks.dispatch" in imported
    assert not imported & HEAVY


def test_a_stop_with_nothing_to_say_imports_no_templates_and_no_search(machine, memory):
    imported = imports_of(machine, "Stop", last_assistant_message="Done.")
    assert "afterword.hooks.turns" in imported
    assert not imported & {*HEAVY, "jinja2", "subprocess", "afterword.refresh", "afterword.recall"}


def test_a_module_that_was_put_off_works_when_it_is_used(machine):
    script = """
from afterword.hooks import entry
entry.put_off_seldom_used_imports()
import signal, sys, tempfile
from inspect import getattr_static
assert "dis" not in sys.modules
assert getattr_static(int, "real") is vars(int)["real"] and signal.SIGTERM == 15 and tempfile.gettempdir()
"""
    done = machine.run(sys.executable, "-c", script, PYTHONPATH=str(machine.plugin / "runtime"))
    assert (done.returncode, done.stderr) == (0, "")
