from rig.driver import FEATURES, Driver, decision
from rig.hooks import TOOL_PREFIX, HookSession


class ClaudeCode(Driver):
    name = "claude-code"
    asks = True
    features = FEATURES | {"typed_review"}

    def start(self):
        self.session = HookSession(self.machine, in_process=False)
        return self.session.start().get("additionalContext", "")

    def call(self, tool, /, **arguments):
        answer = self.session.send("PreToolUse", tool_name=TOOL_PREFIX + tool, tool_input=arguments)
        if answer["permissionDecision"] != "allow":
            return answer["permissionDecisionReason"]
        return self.session.call(tool, **arguments).text

    def prompt(self, text):
        return self.session.prompt(text)

    def edit(self, path):
        self.session.tool("Edit", file_path=str(self.machine.project / path))

    def stop(self, text="Done.", continued=False):
        span = self.session.stop(text, continued)
        return span and self.session.brief(span)

    def may_run(self, command):
        return self.session.may("Bash") == "pass"

    def before(self, tool, arguments):
        return decision(self.session.send("PreToolUse", tool_name=tool, tool_input=arguments))

    def finish(self):
        return self.session.send("Stop", last_assistant_message="Done.").get("additionalContext")

    def ask_preview(self):
        return self.session.command("preview")["additionalContext"]

    def command(self, line, *, by_a_person=True):
        if not by_a_person:
            self.session.stop(session_crons=[{"prompt": line}])
        name, _, words = line.removeprefix("/afterword:").partition(" ")
        return self.session.command(name, words)["reason"]

    def end(self):
        self.session.send("SessionEnd", reason="other")


DRIVER = ClaudeCode
