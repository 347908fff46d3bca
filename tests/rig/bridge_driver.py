"""The bridge, sent what one of our native plugins sends. The plugins themselves run in the real hosts."""

import json
import subprocess

from rig.driver import Driver


class BridgeDriver(Driver):
    id = "01a2ad71"
    hands_over = False

    def start(self):
        argv = ["sh", self.machine.plugin / "scripts" / "afterword", "bridge", self.name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.bridge = self.stack.enter_context(subprocess.Popen(argv, env=self.machine.env, text=True, **pipes))
        return self.send("start", name="startup").get("briefing", "")

    def prompt(self, text):
        return self.send("prompt", text=text).get("context", "")

    def stop(self, text="Done.", continued=False):
        return self.send("stop", text=text, continued=continued).get("brief")

    def may_run(self, command):
        if not self.is_guarded:
            return True
        return self.send("before_tool", tool="bash", arguments={"command": command}).get("verdict") != "deny"

    def before(self, tool, arguments):
        live = self.machine.home / "live"
        if not (live / "checks").exists():
            return None, None
        is_named = any(name in str(arguments) for name in (live / "checks").read_text().splitlines())
        if (live / f"{self.id}.unchecked").exists() and not is_named:
            return None, None
        answer = self.send("before_tool", tool=tool, arguments=arguments)
        return answer.get("verdict"), answer.get("reason")

    def shell_call(self, command):
        return "bash", {"command": command}

    def finish(self):
        return self.send("stop", text="Done.").get("reminder")

    def ask_preview(self):
        return self.send("command", name="preview")["context"]

    def compact(self):
        return self.send("start", name="compact")["briefing"]

    def end(self):
        self.send("end")

    def send(self, event, **fields):
        request = {"event": event, "session": self.id, "folder": str(self.machine.project), "mode": "tui", **fields}
        print(json.dumps(request), file=self.bridge.stdin, flush=True)
        reply = json.loads(self.bridge.stdout.readline())
        self.is_guarded = self.is_guarded if event == "call" else reply.get("guarded")
        return reply
