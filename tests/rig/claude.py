"""The real Claude Code, which the SDK bundles, on a scratch machine with a scripted model on loopback."""

import importlib.util
import json
import re
import sys
from datetime import datetime
from pathlib import Path

from rig.downloads import from_npm
from rig.host import TerminalHost
from rig.model import call
from rig.terminal import Terminal, wait_for

DUMMY_KEY = "dummy-key-for-the-loopback-mock"
BINARY = Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
_IDLE = "✳"  # a spinner takes its place in the title while a turn runs


def without_mods():
    """A version that ignores a plugin's `modules`."""
    found = from_npm("claude-2.1.250", "@anthropic-ai/claude-code@2.1.250").glob("@anthropic-ai/claude-code-*/claude")
    return min(found, key=lambda path: len(str(path)))


def ours(tool, **arguments):
    return call(f"mcp__plugin_afterword_memory__{tool}", **arguments)


def take_offer(request):
    """A script step: call the skill that the Stop hook named."""
    return call("Skill", skill="afterword:capture", args=re.findall(r"-q -s \w+", request.fresh_text)[-1])


def save(**plan):
    """A script step: save a plan for the span in the latest brief."""
    return lambda request: ours("memory_save", span=re.findall(r"Pass `\W+span\W+(\w{8})", request.text)[-1], **plan)


class Claude(TerminalHost):
    """Its captures are quiet turns, until a test takes `AFTERWORD_CAPTURE_BACKGROUND` out of the environment."""

    def __init__(self, machine, load_plugin=True):
        super().__init__(machine)
        self.binary = BINARY
        self.config = machine.user_home / ".claude"
        self.config.mkdir()
        self.args = ["--plugin-dir", machine.plugin] if load_plugin else []
        machine.env |= {
            "AFTERWORD_CAPTURE_BACKGROUND": "false",
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        first_run_done = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
            "projects": {str(machine.project): {"hasTrustDialogAccepted": True}},
        }
        (self.config / ".claude.json").write_text(json.dumps(first_run_done))

    def cli(self, *arguments, **options):
        return self.machine.run(self.binary, *arguments, **options)

    def headless(self, prompt, *arguments):
        return self.cli("-p", prompt, *self.args, *arguments)

    def terminal(self, *arguments, mode="manual", connect=True):
        """A session, once our server is connected: a scripted model is faster than any server's start."""
        connected = self._connections()
        argv = [self.binary, *self.args, "--permission-mode", mode, *arguments]
        terminal = Terminal(argv, self.machine.env, self.machine.project)
        wait_for(lambda: not connect or self._connections() > connected, 30)
        return terminal

    def await_idle(self, terminal):
        """The transcript says that the Stop hooks have run, and the title that the screen has caught up."""
        assert wait_for(lambda: self._last_turn_ended() >= self.api.of()[-1].at), terminal.screen
        assert wait_for(lambda: terminal.title.startswith(_IDLE)), terminal.screen

    def reads(self, count):
        """A script step with enough tool calls to matter."""
        return [call("Read", file_path=str(self.machine.project / "notes.txt"), limit=n + 1) for n in range(count)]

    def transcripts(self):
        return sorted(self.config.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_mtime)

    def _last_turn_ended(self):
        lines = (line for file in self.transcripts() for line in file.read_bytes().split(b"\n")[:-1])
        ends = [json.loads(line)["timestamp"] for line in lines if b'"subtype":"turn_duration"' in line]
        return datetime.fromisoformat(max(ends)).timestamp() if ends else 0

    def _connections(self):
        cache = self.machine.user_home / ("Library/Caches" if sys.platform == "darwin" else ".cache")
        logs = cache.glob("*/*/mcp-logs-plugin-afterword-memory/*")
        return sum(log.read_text().count("Successfully connected") for log in logs)
