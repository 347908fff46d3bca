"""Copilot CLI's payloads and files, sent to the commands in the installed plugin."""

import json
import uuid

from afterword.setup.installers.copilot import INSTALLER
from rig.driver import FEATURES, RARER_FEATURES, Connection, Driver, decision, run_hooks


class Copilot(Driver):
    name = "copilot"
    asks = True
    features = FEATURES | RARER_FEATURES

    def __init__(self, machine):
        super().__init__(machine)
        INSTALLER.install(machine.plugin, dry_run=False)
        self.folder, self.id = machine.user_home / ".copilot", str(uuid.uuid4())
        self.server = Connection.in_process(self.stack, machine, self.folder / "afterword", self.name)

    def send(self, event, **fields):
        hooks = json.loads((self.folder / "afterword" / "hooks" / "hooks.json").read_text())["hooks"][event]
        handlers = [(f"^(?:{hook.get('matcher', '.*')})$", hook["bash"]) for hook in hooks]
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.machine.project), **fields}
        return run_hooks(self.machine, handlers, payload, fields.get("tool_name", ""))

    def submit(self, line, *, by_a_person=True):
        history = {"commandHistory": [line] if by_a_person else ["/exit"]}
        (self.folder / "command-history-state.json").write_text(json.dumps(history))
        if line.startswith("/"):
            name, _, words = line.partition(" ")
            file = self.folder / "afterword" / "commands" / f"{name.removeprefix('/afterword:')}.md"
            body = file.read_text().split("---\n")[2].replace("$ARGUMENTS", words)
            line = f'The user explicitly invoked the "{name}" skill.\n\n<skill-context>\n{body}\n</skill-context>'
        return self.send("UserPromptSubmit", prompt=line)

    def start(self):
        return self.prompt("Hello")

    def call(self, tool, /, **arguments):
        before = self.send("PreToolUse", tool_name=f"afterword-{tool}", tool_input=arguments)
        return before.get("permissionDecisionReason") or self.server.text(tool, before["modifiedArgs"])

    def prompt(self, text):
        return self.submit(text).get("additionalContext", "")

    def edit(self, path):
        self.send("PostToolUse", tool_name="Edit", tool_input={"path": str(self.machine.project / path)})

    def stop(self, text="Done.", continued=False):
        reason = self.send("Stop", stop_hook_active=continued).get("reason")
        return reason and self.send("UserPromptSubmit", prompt=reason)["additionalContext"]

    def may_run(self, command):
        return not self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def before(self, tool, arguments):
        return decision(self.send("PreToolUse", tool_name=tool, tool_input=arguments))

    def read_call(self, path):
        return "Read", {"path": path}

    def edit_call(self, path, old, new):
        return "Edit", {"path": path, "old_str": old, "new_str": new}

    def finish(self):
        reason = self.send("Stop").get("reason")
        assert not (reason and self.send("UserPromptSubmit", prompt=reason))
        return reason

    def ask_preview(self):
        return self.prompt("/afterword:preview")

    def command(self, line, *, by_a_person=True):
        return self.submit(line, by_a_person=by_a_person)["reason"]

    def compact(self):
        (file := self.folder / "session-state" / self.id / "events.jsonl").parent.mkdir(parents=True)
        file.write_text('{"type":"session.compaction_complete","data":{"success":true}}\n')
        return self.prompt("Go on")

    def end(self):
        self.send("SessionEnd", reason="user_exit")


DRIVER = Copilot
