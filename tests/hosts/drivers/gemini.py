"""Gemini CLI's payloads and files, sent to the commands in the installed extension."""

import json
import tomllib
import uuid
from datetime import UTC, datetime

from afterword.setup.installers.gemini import INSTALLER
from rig.driver import FEATURES, RARER_FEATURES, Connection, Driver, run_hooks


class Gemini(Driver):
    name = "gemini"
    features = FEATURES | RARER_FEATURES

    def __init__(self, machine):
        super().__init__(machine)
        INSTALLER.install(machine.plugin, dry_run=False)
        self.extension = machine.user_home / ".gemini" / "extensions" / "afterword"
        self.id = str(uuid.uuid4())
        self.transcript = machine.user_home / ".gemini" / "tmp" / "project" / "chats" / "session.jsonl"
        self.transcript.parent.mkdir(parents=True)
        self.server = Connection.in_process(self.stack, machine, host=self.name)

    def send(self, event, **fields):
        groups = json.loads((self.extension / "hooks" / "hooks.json").read_text())["hooks"][event]
        handlers = [(group.get("matcher", ""), hook["command"]) for group in groups for hook in group["hooks"]]
        place = {"transcript_path": str(self.transcript), "cwd": str(self.machine.project)}
        payload = {"session_id": self.id, **place, "hook_event_name": event, **fields}
        return run_hooks(self.machine, handlers, payload, fields.get("tool_name", ""))

    def submit(self, line, *, by_a_person=True):
        entry = {"sessionId": self.id, "type": "user", "message": line, "timestamp": datetime.now(UTC).isoformat()}
        (self.transcript.parents[1] / "logs.json").write_text(json.dumps([entry] if by_a_person else []))
        if line.startswith("/"):
            name, _, words = line[1:].partition(" ")
            command = tomllib.loads((self.extension / "commands" / f"{name.replace(':', '/')}.toml").read_text())
            line = command["prompt"].replace("{{args}}", words)
        return self.send("BeforeAgent", prompt=line)

    def start(self):
        return self.prompt("Hello")

    def call(self, tool, /, **arguments):
        before = self.send("BeforeTool", tool_name=f"mcp_afterword_{tool}", tool_input=arguments)
        return before.get("reason") or self.server.text(tool, before.get("tool_input", arguments))

    def prompt(self, text):
        return self.submit(text).get("additionalContext", "")

    def edit(self, path):
        self.send("AfterTool", tool_name="replace", tool_input={"file_path": path}, tool_response={})

    def stop(self, text="Done.", continued=False):
        """Gemini CLI has forgotten that a turn was continued once the model has called a tool."""
        reason = self.send("AfterAgent", prompt_response=text, stop_hook_active=False).get("reason")
        assert not (reason and self.send("BeforeAgent", prompt=reason))
        return reason

    def may_run(self, command):
        return not self.send("BeforeTool", tool_name="run_shell_command", tool_input={"command": command})

    def before(self, tool, arguments):
        answer = self.send("BeforeTool", tool_name=tool, tool_input=arguments)
        return answer.get("decision"), answer.get("reason")

    def shell_call(self, command):
        return "run_shell_command", {"command": command}

    def read_call(self, path):
        return "read_file", {"file_path": path}

    def edit_call(self, path, old, new):
        return "replace", {"file_path": path, "old_string": old, "new_string": new}

    def finish(self):
        return self.stop()

    def ask_preview(self):
        return self.prompt("/save preview")

    def command(self, line, *, by_a_person=True):
        return self.submit(line, by_a_person=by_a_person)["reason"]

    def compact(self):
        row = {"type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]}
        with self.transcript.open("a") as file:
            print(json.dumps(row, separators=(",", ":")), file=file)
        return self.prompt("Go on")

    def end(self):
        self.send("SessionEnd", reason="exit")


DRIVER = Gemini
