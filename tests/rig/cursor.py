"""Cursor without Cursor: the payloads that it documents, sent to the commands that the installer wrote."""

import json
import re
import uuid

import pytest

from afterword.setup.installers.cursor import INSTALLER
from rig.driver import FEATURES, Connection, Driver, run_hooks


class Cursor(Driver):
    name = "cursor"
    features = FEATURES | {"typed_review"}

    def __init__(self, machine):
        super().__init__(machine)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AFTERWORD_HOME", str(machine.home))
            INSTALLER.install(machine.plugin, dry_run=False)
        self.id, self.follow_ups = str(uuid.uuid4()), 0
        self.transcript = machine.folder / f"{self.id}.jsonl"

    def payload(self, event, **fields):
        about = {"conversation_id": self.id, "generation_id": str(uuid.uuid4()), "model": "scripted"}
        place = {"workspace_roots": [str(self.machine.project)], "transcript_path": str(self.transcript)}
        return {**about, **fields, "hook_event_name": event, "cursor_version": "3.20.0", **place}

    def send(self, event, env=None, **fields):
        hooks = json.loads((self.machine.user_home / ".cursor" / "hooks.json").read_text())["hooks"][event]
        handlers = [(hook.get("matcher", ""), hook["command"]) for hook in hooks]
        payload = self.payload(event, **fields)
        env = {"CURSOR_VERSION": "3.20.0", **(env or {})}
        return run_hooks(self.machine, handlers, payload, fields.get("tool_name", ""), **env)

    def say(self, role, text):
        with self.transcript.open("a") as file:
            print(json.dumps({"role": role, "message": {"content": [{"type": "text", "text": text}]}}), file=file)

    def start(self):
        self.server = Connection.in_process(self.stack, self.machine, self.machine.user_home, "cursor")
        started = self.send("sessionStart", session_id=self.id, is_background_agent=False, composer_mode="agent")
        return started.get("additional_context", "")

    def call(self, tool, /, **arguments):
        before = self.send("preToolUse", tool_name=f"MCP:{tool}", tool_input=arguments)
        if before.get("permission") == "deny":
            return before["agent_message"]
        return self.server.text(tool, before.get("updated_input", arguments))

    def prompt(self, text):
        return self.send("beforeSubmitPrompt", prompt=text, attachments=[]).get("additional_context", "")

    def edit(self, path):
        file = str(self.machine.project / path)
        self.send("afterFileEdit", file_path=file, edits=[{"old_string": "", "new_string": "x"}])
        self.send("postToolUse", tool_name="Write", tool_input={"file_path": file}, tool_output="{}")

    def stop(self, text="Done.", continued=False, reasoning="[REDACTED]"):
        self.say("assistant", f"{text}\n\n{reasoning}")
        self.send("afterAgentResponse", text=text)
        if not (message := self.send("stop", status="completed", loop_count=self.follow_ups).get("followup_message")):
            return None
        self.follow_ups += 1
        self.prompt(message)
        self.say("user", message)
        return self.call("memory_get_state", key=re.search(r'"(.+)"', message)[1])

    def may_run(self, command):
        return not self.send("preToolUse", tool_name="Shell", tool_input={"command": command})

    def before(self, tool, arguments):
        answer = self.send("preToolUse", tool_name=tool, tool_input=arguments)
        return answer.get("permission"), answer.get("agent_message")

    def shell_call(self, command):
        return "Shell", {"command": command}

    def edit_call(self, path, old, new):
        return "Write", {"file_path": path, "content": new}

    def finish(self):
        if message := self.send("stop", status="completed", loop_count=self.follow_ups).get("followup_message"):
            self.follow_ups += 1
            self.prompt(message)
        return message

    def ask_preview(self):
        return self.prompt("/preview-save")

    def command(self, line, *, by_a_person=True):
        env = {} if by_a_person else {"CURSOR_AGENT": "1"}
        return self.send("beforeSubmitPrompt", env, prompt=line)["user_message"]

    def end(self):
        self.send("sessionEnd", session_id=self.id, reason="user_close", duration_ms=1000)
