"""The real `hermes-agent`, in a virtual environment of its own, on a scratch machine."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

from rig.claude import DUMMY_KEY
from rig.downloads import ENVIRONMENT, cached

VERSION = "0.19.0"
_INSIDE = Path(__file__).with_name("inside_hermes.py")


def fetch():
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder / "venv"], check=True)
        pip = [folder / "venv" / "bin" / "python", "-m", "pip", "install", "-q", f"hermes-agent=={VERSION}"]
        subprocess.run(pip, env=ENVIRONMENT, check=True, timeout=900)

    return cached(f"hermes-{VERSION}", install) / "venv" / "bin" / "python"


def scripted(machine, api):
    """Settings for a Hermes whose model is `api`. Call it before the install."""
    machine.env["MOCK_PORT"] = api.url.rpartition(":")[2]
    (machine.user_home / ".hermes").mkdir()
    (machine.user_home / ".hermes" / "config.yaml").write_text(f"""\
model: {{default: scripted, provider: mock, context_length: 200000}}
custom_providers: [{{name: mock, base_url: "{api.url}/v1", api_key: {DUMMY_KEY}, api_mode: codex_responses}}]
security: {{tirith_enabled: false, allow_lazy_installs: false}}
""")


def command(*arguments):
    return [fetch(), "-I", _INSIDE, *arguments]


class Hermes:
    """Call it with Python source to run that in Hermes's process, where `manager` is the latest agent's."""

    def __init__(self, machine, python, **env):
        self.turn_id, self.nudges = "", 0
        self.process = subprocess.Popen(
            [python, "-I", _INSIDE],
            env=machine.env | env,
            cwd=machine.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, source, **values):
        print(json.dumps([source, values]), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def start(self, session="20260101_120000_abc123", **details):
        self("manager = start(session, **details); provider = manager.providers[0]", session=session, details=details)
        return self.block()

    def block(self):
        return self("manager.build_system_prompt()")

    def hook(self, name, **details):
        self("hooks.invoke_hook(name, **details)", name=name, details={"turn_id": self.turn_id, **details})

    def prompt(self, text):
        self.turn_id, self.nudges = str(uuid.uuid4()), 0
        self.hook("pre_llm_call")
        return self("manager.on_turn_start(1, text) or manager.prefetch_all(text)", text=text)

    def used(self, *calls):
        """Each call is a tool's name and its arguments."""
        for name, arguments in calls:
            self.hook("post_tool_call", tool_name=name, args=arguments, status="ok")

    def blocks(self, tool, **arguments):
        return self("hooks.resolve_pre_tool_block(*call, turn_id=id)", call=[tool, arguments], id=self.turn_id)

    def stop(self, text):
        """What the turn is continued with, if it is."""
        source = "hooks.get_pre_verify_continue_message(final_response=text, attempt=nudges)"
        nudge = self(source, text=text, nudges=self.nudges)
        self.nudges = self.nudges + 1 if nudge else 0
        if not nudge:
            self.hook("on_session_end", completed=True)
        return nudge

    def sync(self, asked, answered, *calls):
        self.used(*calls)
        self("manager.sync_all(*said)", said=[asked, answered])
        assert self("manager.flush_pending(60)")

    def turn(self, asked, answered, *calls):
        recalled = self.prompt(asked)
        self.sync(asked, answered, *calls)
        return recalled

    def call(self, tool, /, **arguments):
        return json.loads(self("manager.handle_tool_call(tool, arguments)", tool=tool, arguments=arguments))

    def compress(self, new_session="20260101_120000_abc123"):
        """In the order of Hermes's own compression. Returns the block that it would put in the new prompt."""
        self("manager.on_pre_compress([])")
        block = self.block()
        self("manager.on_session_end([])")
        self("manager.on_session_switch(id, reason='compression')", id=new_session)
        return block

    def end(self):
        self("manager.on_session_end([]); manager.shutdown_all()")

    def close(self):
        self.process.communicate(timeout=60)
