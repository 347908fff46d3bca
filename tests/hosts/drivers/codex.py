"""Codex's payloads, sent to the commands in `hooks/codex.json`."""

import json
import re
import uuid

from rig.driver import FEATURES, Connection, Driver, decision, run_hooks


class Codex(Driver):
    name = "codex"
    features = FEATURES | {"typed_review"}

    def send(self, event, **fields):
        groups = json.loads((self.machine.plugin / "hooks" / "codex.json").read_text())["hooks"][event]
        handlers = [(group.get("matcher", ""), hook["command"]) for group in groups for hook in group["hooks"]]
        place = {"transcript_path": str(self.machine.folder / "rollout.jsonl"), "cwd": str(self.machine.project)}
        payload = {"session_id": self.id, **place, "hook_event_name": event, **fields}
        tool = fields.get("tool_name", "")
        return run_hooks(self.machine, handlers, payload, tool, PLUGIN_ROOT=str(self.machine.plugin))

    def start(self):
        self.id = str(uuid.uuid4())
        self.server = Connection.in_process(self.stack, self.machine, self.machine.plugin)
        return self.send("SessionStart", source="startup").get("additionalContext", "")

    def call(self, tool, /, **arguments):
        call = {"tool_name": f"mcp__memory__{tool}", "tool_input": arguments}
        before = self.send("PreToolUse", **call)
        if before.get("permissionDecision") == "deny":
            return before["permissionDecisionReason"]
        is_allowed = self.send("PermissionRequest", **call).get("decision") == {"behavior": "allow"}
        assert is_allowed == (tool not in ("memory_review", "memory_configure"))
        return self.server.text(tool, before.get("updatedInput", arguments), meta={"sessionId": self.id})

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text).get("additionalContext", "")

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+x\n*** End Patch"
        self.send("PostToolUse", tool_name="apply_patch", tool_input={"command": patch})

    def stop(self, text="Done.", continued=False):
        reason = self.send("Stop", last_assistant_message=text, stop_hook_active=continued).get("reason")
        return reason and self.call("memory_get_state", key=re.search(r'"(.+)"', reason)[1])

    def may_run(self, command):
        return not self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def before(self, tool, arguments):
        return decision(self.send("PreToolUse", tool_name=tool, tool_input=arguments))

    def read_call(self, path):
        return self.shell_call(f"cat {path}")

    def edit_call(self, path, old, new):
        return "apply_patch", {
            "command": f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        }

    def finish(self):
        return self.send("Stop", last_assistant_message="Done.").get("reason")

    def ask_preview(self):
        return self.prompt("$afterword:preview-save")

    def command(self, line, *, by_a_person=True):
        turn = {"type": "task_started", "turn_attribution": {"turn_trigger": "user" if by_a_person else "exec"}}
        (self.machine.folder / "rollout.jsonl").write_text(json.dumps({"payload": turn}, separators=(",", ":")))
        return self.send("UserPromptSubmit", prompt=line.replace("/", "$", 1))["stopReason"]

    def end(self):
        self.send("SessionEnd", reason="other")


DRIVER = Codex
