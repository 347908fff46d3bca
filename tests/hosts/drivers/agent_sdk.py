"""The SDK's hook inputs, given to the callbacks that `agent_options` returns."""

import asyncio
import uuid

import pytest

from afterword import agent_options
from rig.driver import Connection, Driver, decision


class AgentSdk(Driver):
    name = "agent-sdk"
    features = frozenset({"recall", "capture", "switch", "checks"})

    def send(self, event, **fields):
        (matcher,) = self.options["hooks"][event]
        payload = {"session_id": self.id, "cwd": str(self.machine.project), "hook_event_name": event, **fields}
        return asyncio.run(matcher.hooks[0](payload, None, {})).get("hookSpecificOutput", {})

    def start(self):
        patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in self.machine.env.items():
            patch.setenv(name, value)
        self.id = str(uuid.uuid4())
        self.options = agent_options(self.machine.project, self.machine.home, capture=True)
        self.server = Connection(self.stack, self.options["mcp_servers"]["afterword"]["instance"])
        return self.prompt("hello")

    def call(self, tool, /, **arguments):
        before = self.send("PreToolUse", tool_name=f"mcp__afterword__{tool}", tool_input=arguments)
        if before["permissionDecision"] != "allow":
            return before["permissionDecisionReason"]
        return self.server.text(tool, before["updatedInput"])

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text).get("additionalContext", "")

    def edit(self, path):
        self.send("PostToolUse", tool_name="Edit", tool_input={"file_path": str(self.machine.project / path)})

    def stop(self, text="Done.", continued=False):
        return self.send("Stop", last_assistant_message=text, stop_hook_active=continued).get("additionalContext")

    def before(self, tool, arguments):
        return decision(self.send("PreToolUse", tool_name=tool, tool_input=arguments))

    def finish(self):
        return self.stop()

    def may_run(self, command):
        return not self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})


DRIVER = AgentSdk
