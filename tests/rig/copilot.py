"""The real Copilot CLI, from npm, on a scratch machine. It runs offline with no account, on a scripted model."""

import json

from rig.claude import DUMMY_KEY
from rig.downloads import from_npm
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal, wait_for

VERSION = "1.0.102"


def fetch():
    """The native binary."""
    found = from_npm(f"copilot-{VERSION}", f"@github/copilot@{VERSION}").glob("@github/copilot-*/copilot")
    return min(found, key=lambda path: len(str(path)))


class Copilot(TerminalHost):
    def __init__(self, machine, binary):
        super().__init__(machine)
        self.command = [binary, "--allow-tool", "write", "--allow-tool", "shell"]
        self.folder = machine.user_home / ".copilot"
        self.folder.mkdir()
        (self.folder / "config.json").write_text(json.dumps({"trustedFolders": [str(machine.project)]}))
        machine.env |= {
            "COPILOT_OFFLINE": "true",  # no sign-in, telemetry or updates
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": self.api.url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": "claude-sonnet-4",
            "COPILOT_CACHE_HOME": str(binary.parents[3] / "unpacked"),  # the binary unpacks itself on its first run
        }

    def headless(self, prompt):
        return self.machine.run(*self.command, "--silent", "-p", prompt)

    def terminal(self, *arguments):
        argv = [*self.command, *arguments]
        return Terminal(argv, self.machine.env, self.machine.project, "1 server connected", unhurried=True)

    def await_idle(self, terminal):
        terminal.settle(0.5)
        assert wait_for(lambda: "/ commands" in terminal.screen), terminal.screen

    def write(self, name):
        return call("create", path=str(self.machine.project / name), file_text="x = 1\n")

    def edit(self, name, old, new):
        return call("edit", path=str(self.machine.project / name), old_str=old, new_str=new)

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def ours(self, tool, **arguments):
        return call(f"afterword-{tool}", **arguments)

    def delegate(self, prompt):
        return call("task", agent_type="explore", name="helper", description="Help", prompt=prompt, mode="sync")

    def compact(self, terminal):
        terminal.submit("/compact")
        terminal.expect("Compaction completed")
