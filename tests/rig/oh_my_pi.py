"""The real Oh-My-Pi under Bun, both from npm, on a scratch machine with a scripted model on loopback."""

import json

from rig.claude import DUMMY_KEY
from rig.downloads import from_npm
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal

VERSION, BUN = "18.2.3", "1.5.0"
SETTINGS = {
    "startup": {"checkUpdate": False, "setupWizard": False, "changelogMode": "hidden", "quiet": True},
    "marketplace": {"autoUpdate": "off"},
    "dev": {"autoqa": False},
    "lsp": {"enabled": False},
    "retry": {"enabled": False},
    "compaction": {"keepRecentTokens": 1, "methodOrder": ["soft"]},
}
# Stands in for the network: Oh-My-Pi looks for local model servers and fetches model catalogs as it starts.
ONLY_THE_MOCK = """
const real = globalThis.fetch;
globalThis.fetch = Object.assign((target, options) => {
  const url = String(target?.url ?? target);
  return url.startsWith(process.env.MOCK_URL + "/") ? real(target, options) : Promise.reject(new Error("offline"));
}, real);
"""


def fetch():
    return from_npm(f"oh-my-pi-{VERSION}-bun-{BUN}", f"@oh-my-pi/pi-coding-agent@{VERSION}", f"bun@{BUN}")


class OhMyPi(TerminalHost):
    def __init__(self, machine, modules):
        super().__init__(machine)
        self.folder = machine.user_home / ".omp" / "agent"
        self.folder.mkdir(parents=True)
        machine.env |= {"MOCK_URL": self.api.url, "PI_NO_TITLE": "1", "DO_NOT_TRACK": "1"}
        machine.env["BUN_RUNTIME_TRANSPILER_CACHE_PATH"] = str(modules.parent / "transpiled")
        (offline := machine.folder / "offline.js").write_text(ONLY_THE_MOCK)
        bun = min(modules.glob("@oven/*/bin/bun"), key=lambda path: len(str(path)))
        cli = modules / "@oh-my-pi" / "pi-coding-agent" / "dist" / "cli.js"
        self.command = [bun, "--no-install", "--preload", offline, cli, "--model", "mock/scripted"]
        model = {"id": "scripted", "name": "Scripted", "contextWindow": 200_000, "maxTokens": 8000}
        provider = {"baseUrl": self.api.url, "apiKey": DUMMY_KEY, "auth": "apiKey", "api": "anthropic-messages"}
        (self.folder / "models.yml").write_text(json.dumps({"providers": {"mock": provider | {"models": [model]}}}))
        self.configure()

    def configure(self, **settings):
        local = {"disabledProviders": ["ollama", "llama.cpp", "lm-studio"]}
        (self.folder / "config.yml").write_text(json.dumps(SETTINGS | local | settings))

    def headless(self, prompt, *script, arguments=()):
        self.api.script(*script)
        return self.machine.run(*self.command, *arguments, "-p", prompt)

    def terminal(self, *arguments):
        return Terminal([*self.command, *arguments], self.machine.env, self.machine.project, "Scripted", unhurried=True)

    def await_idle(self, terminal):
        terminal.settle()

    def reads(self, count):
        """A script step with enough tool calls to matter."""
        return [call("grep", pattern=f"port|{n}", path="notes.txt") for n in range(count)]
