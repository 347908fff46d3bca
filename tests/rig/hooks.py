"""A Claude Code session without Claude Code: its payloads, sent to the handlers that `hooks.json` names."""

import json
import re
import uuid

from afterword.home import Home
from afterword.hooks import runner
from afterword.hosts import claude_code_mod
from afterword.hosts.claude_code import HOST, TOOL_PREFIX
from afterword.server.toolbox import Toolbox


class HookSession:
    """With `in_process`, the Python handlers run in this process, where a test can set the clock."""

    def __init__(self, machine, in_process=True, folder=None, **env):
        self.machine, self.in_process = machine, in_process
        self.id = str(uuid.uuid4())
        self.folder = folder or machine.project
        self.transcript = machine.folder / f"{self.id}.jsonl"
        self.env = {
            "CLAUDE_PLUGIN_ROOT": str(machine.plugin),
            "CLAUDE_PROJECT_DIR": str(self.folder),
            "CLAUDE_CODE_SESSION_ID": self.id,
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
            **env,
        }

    def payload(self, event, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": str(self.folder)}
        return {**common, "hook_event_name": event, "permission_mode": "default", **fields}

    def handlers(self, event, tool=""):
        groups = json.loads((self.machine.plugin / "hooks" / "hooks.json").read_text())["hooks"].get(event, [])
        return [handler for group in groups if re.search(group.get("matcher", ""), tool) for handler in group["hooks"]]

    def send(self, event, **fields):
        """Every handler's answer, merged and flattened."""
        payload, merged = self.payload(event, **fields), {}
        for handler in self.handlers(event, fields.get("tool_name", "")):
            output = self._run(handler["command"], payload) or {}
            merged |= output.pop("hookSpecificOutput", {}) | output
        return merged

    def _run(self, command, payload):
        job = re.search(r"job=(\w+)", command)[1]
        if self.in_process and job not in ("edit", "other"):
            return runner.respond(Home(self.machine.home), HOST, payload, self.env)
        done = self.machine.run("sh", "-c", command, input=json.dumps(payload), cwd=self.folder, **self.env)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if done.stdout else None

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text).get("additionalContext", "")

    def command(self, name, arguments=""):
        self.prompt(f"/afterword:{name} {arguments}")
        return self.send("UserPromptExpansion", command_name=f"afterword:{name}", command_args=arguments)

    def tool(self, name="Grep", **arguments):
        return self.send("PostToolUse", tool_name=name, tool_input=arguments).get("additionalContext", "")

    def work(self, calls=20):
        """In process, only the first call is made, and whatever its handler added to the tally is repeated."""
        if not (self.in_process and calls):
            for _ in range(calls):
                self.tool()
            return
        tally = self.machine.home / "live" / f"{self.id}.tally"
        before = tally.stat().st_size if tally.exists() else 0
        self.tool()
        if tally.exists():
            with tally.open("r+b") as file:
                file.write(file.read()[before:] * (calls - 1))

    def may(self, name, **fields):
        return self.send("PreToolUse", tool_name=name, tool_input={}, **fields).get("permissionDecision", "pass")

    def stop(self, text="Done.", continued=False, **fields):
        """The span that was offered, if any."""
        self.last = self.send("Stop", last_assistant_message=text, stop_hook_active=continued, **fields)
        offer = self.last.get("additionalContext")
        return offer and re.fullmatch(r"run /afterword:capture -q -s (\w{8})", offer)[1]

    def relay(self, event, **fields):
        """Tell what the mod would, and return its orders."""
        told = {"event": event, "session": self.id, "folder": str(self.folder), "warm_seconds": 300, **fields}
        return runner.respond(Home(self.machine.home), claude_code_mod.HOST, told, {}) or {}

    def answer_fork(self, ticket, plan, **fields):
        call = {"type": "tool_use", "name": TOOL_PREFIX + "memory_save", "input": plan}
        return self.relay("forked", ticket=ticket, content=[call], **fields)

    def brief(self, span):
        return self.tool("Skill", skill="afterword:capture", args=f"-q -s {span}")

    def call(self, tool, **arguments):
        """One of our tools, as the host runs it. The person says yes to any question."""
        answer = self.send("PreToolUse", tool_name=TOOL_PREFIX + tool, tool_input=arguments)
        assert answer["permissionDecision"] != "deny", answer
        toolbox = Toolbox(Home(self.machine.home), self.folder)
        try:
            return toolbox.call(tool, answer["updatedInput"])
        finally:
            toolbox.close()

    def capture(self, **plan):
        """Work, stop, and go through a whole quiet capture. Returns the save's reply."""
        self.work()
        span = self.stop()
        reply = self.call("memory_save", span=span, **plan)
        assert not reply.is_error, reply.text
        assert not self.stop(".", continued=True)
        return reply

    def write_transcript(self, *rows):
        with self.transcript.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
