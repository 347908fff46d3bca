"""The real Gemini CLI, from npm, on a scratch machine with a scripted model on loopback."""

import json

from rig.claude import DUMMY_KEY
from rig.downloads import from_npm, program
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal, wait_for

VERSION = "0.72.0"
SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},  # the default asks a model which model to use
    "tools": {"allowed": ["run_shell_command(ls)"]},
    "ui": {"showSpinner": False},
}


def fetch():
    return from_npm(f"gemini-{VERSION}", f"@google/gemini-cli@{VERSION}")


class Gemini(TerminalHost):
    def __init__(self, machine, modules):
        super().__init__(machine)
        self.command = [program("node"), modules / "@google" / "gemini-cli" / "bundle" / "gemini.js"]
        self.folder = machine.user_home / ".gemini"
        self.folder.mkdir()
        (self.folder / "settings.json").write_text(f"// The model is scripted.\n{json.dumps(SETTINGS)}")
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(machine.project): "TRUST_FOLDER"}))
        machine.env |= {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": self.api.url}
        machine.env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # it would load itself twice, to get a larger heap

    def headless(self, prompt):
        return self.machine.run(*self.command, "--approval-mode", "auto_edit", "-p", prompt)

    def terminal(self, *arguments):
        argv = [*self.command, "--approval-mode", "auto_edit", *arguments]
        return Terminal(argv, self.machine.env, self.machine.project, "Type your message", unhurried=True)

    def await_idle(self, terminal):
        terminal.settle(0.3)
        assert wait_for(lambda: "Ready" in terminal.title and "Executing Hook" not in terminal.screen), terminal.screen
        terminal.settle(0.3)

    def write(self, name):
        return call("write_file", file_path=name, content="x = 1\n")

    def edit(self, name, old, new):
        return call("replace", file_path=name, old_string=old, new_string=new, instruction="Change it.")

    def shell(self, command):
        return call("run_shell_command", command=command)

    def ours(self, tool, **arguments):
        return call(f"mcp_afterword_{tool}", **arguments)

    def compact(self, terminal):
        terminal.submit("/compress")
        terminal.expect("Chat history compressed")
