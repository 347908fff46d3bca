"""The real `hermes-agent`, in a virtual environment of its own, on a scratch machine."""

import json
import subprocess
import sys
from pathlib import Path

from rig.downloads import ENVIRONMENT, cached

VERSION = "0.19.0"


def fetch():
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder / "venv"], check=True)
        pip = [folder / "venv" / "bin" / "python", "-m", "pip", "install", "-q", f"hermes-agent=={VERSION}"]
        subprocess.run(pip, env=ENVIRONMENT, check=True, timeout=900)

    return cached(f"hermes-{VERSION}", install) / "venv" / "bin" / "python"


def tool_calls(*calls):
    """An assistant message, from pairs of a tool's name and its arguments."""
    functions = [{"function": {"name": name, "arguments": json.dumps(arguments)}} for name, arguments in calls]
    return {"role": "assistant", "tool_calls": functions}


class Hermes:
    """Call it with Python source to run that in Hermes's process, where `manager` is the latest agent's."""

    def __init__(self, machine, python, **env):
        self.process = subprocess.Popen(
            [python, "-I", Path(__file__).with_name("inside_hermes.py")],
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

    def prompt(self, text):
        return self("manager.on_turn_start(1, text) or manager.prefetch_all(text)", text=text)

    def sync(self, asked, answered, *calls):
        messages = [{"role": "user", "content": asked}, tool_calls(*calls), {"role": "assistant", "content": answered}]
        self("manager.sync_all(*said, messages=messages)", said=[asked, answered], messages=messages)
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
