"""The real Codex CLI, from npm, on a scratch machine with a scripted model on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

from rig.claude import DUMMY_KEY
from rig.downloads import ENVIRONMENT, cached
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal, wait_for

VERSION = "0.177.3"


def fetch():
    """The native binary, which needs no Node once it is there."""

    def install(folder):
        npm = shutil.which("npm", path=ENVIRONMENT["PATH"])
        assert npm, "The Codex tests need npm."
        options = ["--prefix", folder, "--no-audit", "--no-fund"]
        subprocess.run([npm, "install", *options, f"@openai/codex@{VERSION}"], env=ENVIRONMENT, check=True, timeout=600)

    return next(cached(f"codex-{VERSION}", install).glob("node_modules/@openai/codex-*/vendor/*/bin/codex"))


def ours(tool, **arguments):
    return call(f"mcp__memory/{tool}", **arguments)


def shell(command):
    return call("exec_command", cmd=command)


def take_offer(request):
    """A script step: fetch the brief that the Stop hook named."""
    return ours("memory_get_state", key=re.findall(r"brief:\w{8}", request.text)[-1])


def save(**plan):
    """A script step: save a plan for the span in the latest brief."""
    return lambda request: ours("memory_save", span=re.findall(r"Pass `\W+span\W+(\w{8})", request.text)[-1], **plan)


def patch(path):
    return shell(f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+x = 1\n*** End Patch\nEOF")


class Codex(TerminalHost):
    def __init__(self, machine, binary):
        super().__init__(machine)
        self.binary = binary
        self.home = machine.user_home / ".codex"
        self.home.mkdir()
        self.config = self.home / "config.toml"
        tools = machine.folder / "codex-bin"
        tools.mkdir()
        (tools / "codex").symlink_to(binary)
        machine.env |= {"MOCK_API_KEY": DUMMY_KEY, "PATH": f"{tools}:{machine.env['PATH']}"}
        self.config.write_text(f"""\
# The model is scripted.
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
mcp_optional_startup_grace_ms = 0  # wait for our server: a scripted model is faster than its start
sandbox_mode = "danger-full-access"  # a container may not allow Codex's own sandbox

[model_providers.mock]
name = "mock"
base_url = "{self.api.url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"

[analytics]
enabled = false

[features]
remote_plugin = false
daemon_updates = false

[projects."{machine.project}"]
trust_level = "trusted"
""")

    def cli(self, *arguments, **options):
        return self.machine.run(self.binary, *arguments, **options)

    def install(self):
        done = self.machine.afterword("install", "codex")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def terminal(self, *arguments, trust=False, daemon=False, folder=None, **env):
        """With `trust`, the person accepts the new hooks. With `daemon`, the test must call `end_daemon`."""
        ready = "Trust all and continue" if trust else "Ask Codex"
        argv, folder = [self.binary, *["--no-daemon"] * (not daemon), *arguments], folder or self.machine.project
        terminal = Terminal(argv, self.machine.env | {"PWD": str(folder)} | env, folder, ready, unhurried=True)
        if trust:
            terminal.press("2")
            terminal.settle(0.3)
            terminal.press("\r")
            terminal.expect("Ask Codex")
        return terminal

    def end_daemon(self):
        """Codex's own command leaves the daemon's updater running, and a copy of Codex on the disk."""
        self.cli("app-server", "daemon", "stop")
        for file in self.home.glob("app-server-daemon/*.pid"):
            with suppress(ProcessLookupError):
                os.kill(json.loads(file.read_text())["pid"], signal.SIGKILL)
        shutil.rmtree(self.home / "packages", ignore_errors=True)

    def await_idle(self, terminal):
        assert wait_for(lambda: self._turns_begun() == self._turns_over()), terminal.screen
        terminal.settle(0.3)

    def transcripts(self):
        return sorted(self.home.glob("sessions/**/*.jsonl"))

    def _turns_begun(self):
        return sum(file.read_bytes().count(b'"type":"task_started"') for file in self.transcripts())

    def _turns_over(self):
        ends = rb'"type":"(?:task_complete|turn_aborted)"'
        return sum(len(re.findall(ends, file.read_bytes())) for file in self.transcripts())
