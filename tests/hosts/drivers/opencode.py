from rig.bridge_driver import BridgeDriver
from rig.driver import FEATURES, RARER_FEATURES


class OpenCode(BridgeDriver):
    name = "opencode"
    features = FEATURES | RARER_FEATURES

    def call(self, tool, /, **arguments):
        gate = self.send("before_tool", tool=tool, arguments=arguments)
        if gate.get("verdict") == "deny":
            return gate["reason"]
        return str(self.send("call", tool=tool, arguments=gate.get("arguments", arguments))["result"])

    def read_call(self, path):
        return "read", {"filePath": path}

    def edit_call(self, path, old, new):
        return "edit", {"filePath": path, "oldString": old, "newString": new}

    def edit(self, path):
        self.send("after_tool", tool="apply_patch", arguments={"patchText": f"*** Update File: {path}"})

    def command(self, line, *, by_a_person=True):
        name, _, words = line.removeprefix("/afterword:").partition(" ")
        return self.send("command", name=name, text=words, mode="tui" if by_a_person else "headless")["reply"]


DRIVER = OpenCode
