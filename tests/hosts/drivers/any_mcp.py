from rig.driver import Connection, Driver


class AnyMcpHost(Driver):
    features = frozenset({"preview"})
    hands_over = False

    def start(self):
        self.server = Connection.in_process(self.stack, self.machine)
        return self.server.read_resource("afterword://briefing").contents[0].text

    def call(self, tool, /, **arguments):
        return self.server.text(tool, arguments)

    def ask_preview(self):
        return self.server.get_prompt("preview").messages[0].content.text


DRIVER = AnyMcpHost
