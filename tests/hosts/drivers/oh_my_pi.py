"""The bridge, sent what the extension sends. The extension itself runs in the real host, in test_oh_my_pi.py."""

import json
import subprocess

from rig.driver import Driver


class OhMyPi(Driver):
    name = "oh-my-pi"

    def start(self):
        argv = ["sh", self.machine.plugin / "scripts" / "afterword", "bridge", self.name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.bridge = self.stack.enter_context(subprocess.Popen(argv, env=self.machine.env, text=True, **pipes))
        return self._send("start", name="startup").get("briefing", "")

    def call(self, tool, /, **arguments):
        gate = self._send("before_tool", tool=tool, ours=True, arguments=arguments)
        if gate["verdict"] != "allow":
            return gate["reason"]
        return str(self._send("call", tool=tool, arguments=gate["arguments"])["result"])

    def prompt(self, text):
        return self._send("prompt", text=text).get("context", "")

    def edit(self, path):
        self._send("after_tool", tool="edit", arguments={"paths": [path]})

    def stop(self, text="Done.", continued=False):
        return self._send("stop", text=text, continued=continued).get("brief")

    def may_run(self, command):
        if not self.is_guarded:
            return True
        return self._send("before_tool", tool="bash", arguments={"command": command}).get("verdict") != "deny"

    def ask_preview(self):
        return self._send("command", name="preview")["context"]

    def end(self):
        self._send("end")

    def _send(self, event, **fields):
        request = {"event": event, "session": "01a2ad71", "folder": str(self.machine.project), "mode": "tui", **fields}
        print(json.dumps(request), file=self.bridge.stdin, flush=True)
        reply = json.loads(self.bridge.stdout.readline())
        self.is_guarded = self.is_guarded if event == "call" else reply.get("guarded")
        return reply


DRIVER = OhMyPi
