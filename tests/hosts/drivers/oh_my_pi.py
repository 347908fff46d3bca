from rig.bridge_driver import BridgeDriver
from rig.driver import FEATURES


class OhMyPi(BridgeDriver):
    name = "oh-my-pi"
    features = FEATURES | {"compaction"}

    def call(self, tool, /, **arguments):
        gate = self.send("before_tool", tool=tool, ours=True, arguments=arguments)
        if gate["verdict"] != "allow":
            return gate["reason"]
        return str(self.send("call", tool=tool, arguments=gate["arguments"])["result"])

    def edit(self, path):
        self.send("after_tool", tool="edit", arguments={"paths": [path]})


DRIVER = OhMyPi
