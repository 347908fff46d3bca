"""The real OpenCode, from npm, on a scratch machine with a scripted model on loopback."""

import json

from rig.claude import BINARY as CLAUDE
from rig.claude import DUMMY_KEY
from rig.downloads import from_npm
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal, wait_for

VERSION = "1.19.5"
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")


def fetch():
    """The native binary."""
    found = from_npm(f"opencode-{VERSION}", f"opencode-ai@{VERSION}").glob("opencode-*-*/bin/opencode")
    return min(found, key=lambda path: len(str(path)))


class OpenCode(TerminalHost):
    def __init__(self, machine, binary):
        super().__init__(machine)
        self.binary = binary
        self.folder = machine.user_home / ".config" / "opencode"
        # With these two, OpenCode takes the plugin SDK for installed, and does not download it.
        (self.folder / "node_modules").mkdir(parents=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": VERSION}}}}
        (self.folder / "package-lock.json").write_text(json.dumps(lock))
        machine.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF}
        # It would also download ripgrep. Claude Code's binary is one, when it is called by that name.
        (tools := machine.folder / "opencode-bin").mkdir()
        (tools / "rg").symlink_to(CLAUDE)
        machine.env["PATH"] += f":{tools}"
        limit = {"context": 200_000, "output": 8000}
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.api.url}/v1", "apiKey": DUMMY_KEY},
            "models": {"scripted": {"name": "Scripted", "limit": limit}},
        }
        settings = {"model": "mock/scripted", "provider": {"mock": provider}, "enabled_providers": ["mock"]}
        settings |= {"share": "disabled", "snapshot": False, "lsp": False, "formatter": False}
        (self.folder / "opencode.json").write_text(json.dumps(settings))

    def headless(self, prompt):
        return self.machine.run(self.binary, "run", prompt)

    def terminal(self, *arguments):
        argv = [self.binary, *arguments]
        return Terminal(argv, self.machine.env, self.machine.project, "Ask anything", unhurried=True)

    def await_idle(self, terminal):
        terminal.settle(0.5)
        assert wait_for(lambda: "esc interrupt" not in terminal.screen), terminal.screen

    def write(self, name):
        return call("write", filePath=str(self.machine.project / name), content="x = 1\n")

    def edit(self, name, old, new):
        return call("edit", filePath=str(self.machine.project / name), oldString=old, newString=new)

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def ours(self, tool, **arguments):
        return call(tool, **arguments)

    def delegate(self, prompt):
        return call("task", subagent_type="general", description="Help", prompt=prompt)

    def compact(self, terminal):
        terminal.submit("/compact")
        terminal.expect("Compaction · Scripted ·")
        self.await_idle(terminal)
