"""What the conformance suite asks of a host. Each file in `tests/hosts/drivers` holds one `DRIVER`."""

import json
import re
import runpy
from contextlib import ExitStack, closing
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client

from afterword.home import Home
from afterword.server import stdio
from afterword.server.toolbox import Toolbox

FEATURES = {"recall", "capture", "preview", "trace", "switch", "checks"}
RARER_FEATURES = {"typed_review", "process_pause", "compaction"}


def drivers():
    files = sorted((Path(__file__).parents[1] / "hosts" / "drivers").glob("*.py"))
    return [runpy.run_path(str(file))["DRIVER"] for file in files]


class Driver:
    """One session of a host in `machine.project`, with the whole of its environment in `machine.env`.

    A method is needed only for the feature named beside it. Whatever `self.stack` holds is closed after the test.
    """

    name = ""  # as it appears in a record's origin
    features = FEATURES
    marks = ()
    asks = False  # it asks the person when the agent insists on an act
    hands_over = True  # its frequent events go to a running server

    def __init__(self, machine):
        self.machine, self.stack = machine, ExitStack()

    def start(self):
        """The text that the model is given before the first prompt."""
        raise NotImplementedError

    def call(self, tool, /, **arguments):
        """One of our tools, with the text of its result. Nobody answers a question, and no other may come up."""
        raise NotImplementedError

    def prompt(self, text):
        """recall: the text that is added to a prompt."""
        raise NotImplementedError

    def edit(self, path):
        """capture, trace: the model has changed a file."""
        raise NotImplementedError

    def stop(self, text="Done.", continued=False):
        """capture, trace: the model ends its turn. Returns the brief, if it is then made to capture."""
        raise NotImplementedError

    def may_run(self, command):
        """capture: whether a shell command is left to the user's own permissions."""
        raise NotImplementedError

    def before(self, tool, arguments):
        """checks: the verdict on a call of one of the host's own tools, which is None if it may run, and the reason."""
        raise NotImplementedError

    def shell_call(self, command):
        """checks: this and the next two give the host's tool for an act, with its arguments, or None if it has none."""
        return "Bash", {"command": command}

    def read_call(self, path):
        return "Read", {"file_path": path}

    def edit_call(self, path, old, new):
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}

    def finish(self):
        """checks: the model ends its turn. Returns the text with which the turn is continued, if it is."""
        raise NotImplementedError

    def ask_preview(self):
        """preview: the brief that the model gets when the person asks for one."""
        raise NotImplementedError

    def command(self, line, *, by_a_person=True):
        """typed_review: what the person is shown for a command that never reaches the model."""
        raise NotImplementedError

    def compact(self):
        """compaction: the host has compacted the session. Returns what the model is given by its next prompt."""
        raise NotImplementedError

    def end(self):
        """trace: the session is over."""
        raise NotImplementedError

    def close(self):
        self.stack.close()


class Connection:
    """The official MCP client, called without `await`."""

    def __init__(self, stack, server, **options):
        self.portal = stack.enter_context(start_blocking_portal())
        self.client = stack.enter_context(self.portal.wrap_async_context_manager(Client(server, **options)))

    @classmethod
    def in_process(cls, stack, machine, folder=None, host="", **options):
        toolbox = stack.enter_context(closing(Toolbox(Home(machine.home), folder or machine.project, host)))
        return cls(stack, stdio.build(toolbox), **options)

    def __getattr__(self, method):
        return lambda *given, **named: self.portal.call(lambda: getattr(self.client, method)(*given, **named))

    def text(self, tool, arguments, **options):
        return self.call_tool(tool, arguments, **options).content[0].text


def run_hooks(machine, handlers, payload, subject="", **env):
    """Run the commands whose matcher fits, as a host would. Returns their answers, merged and flattened."""
    merged = {}
    for matcher, command in handlers:
        if re.search(matcher, subject):
            done = machine.run("sh", "-c", command, input=json.dumps(payload), **env)
            assert (done.returncode, done.stderr) == (0, "")
            output = json.loads(done.stdout or "{}")
            merged |= output.pop("hookSpecificOutput", {}) | output
    return merged


def decision(answer):
    return answer.get("permissionDecision"), answer.get("permissionDecisionReason")


def driver_of(name):
    return next(driver for driver in drivers() if driver.name == name)


def span_of(brief):
    return re.search(r'"span": "(\w{8})"` to', brief)[1]
