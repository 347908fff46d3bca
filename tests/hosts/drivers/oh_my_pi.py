from rig.bridge_driver import BridgeDriver
from rig.driver import FEATURES


class OhMyPi(BridgeDriver):
    name = "oh-my-pi"
    asks = True
    features = FEATURES | {"compaction"}

    def call(self, tool, /, **arguments):
        gate = self.send("before_tool", tool=tool, ours=True, arguments=arguments)
        if gate["verdict"] != "allow":
            return gate["reason"]
        return str(self.send("call", tool=tool, arguments=gate["arguments"])["result"])

    def read_call(self, path):
        return "read", {"path": f"{path}:1-5"}

    def edit_call(self, path, old, new):
        return "edit", {"path": path, "edits": [{"old_text": old, "new_text": new}]}

    def edit(self, path):
        self.send("after_tool", tool="edit", arguments={"paths": [path]})


DRIVER = OhMyPi
