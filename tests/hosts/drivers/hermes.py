import json

import pytest

from afterword.setup.installers.hermes import INSTALLER
from rig import hermes
from rig.driver import FEATURES, Driver


class Hermes(Driver):
    name = "hermes"
    features = FEATURES - {"switch"}  # with that variable there is no provider to drive
    marks = (pytest.mark.slow,)
    hands_over = False
    asked = ""

    def start(self):
        INSTALLER.install(self.machine.plugin, dry_run=False)
        self.hermes = hermes.Hermes(self.machine, hermes.fetch())
        self.stack.callback(self.hermes.close)
        block = self.hermes.start()
        self.hermes.hook("pre_llm_call", turn_id="first")
        self.hermes("manager.on_turn_start(1, '')")
        self.hermes.turn_id = "first"
        return block

    def call(self, tool, /, **arguments):
        return self.hermes.blocks(tool) or json.dumps(self.hermes.call(tool, **arguments), ensure_ascii=False)

    def prompt(self, text):
        self.asked = text
        return self.hermes.prompt(text)

    def edit(self, path):
        self.hermes.used(("write_file", {"path": path, "content": ""}))

    def stop(self, text="Done.", continued=False):
        if not (brief := self.hermes.stop(text)) and self.asked:
            self.hermes.sync(self.asked, text)
        return brief

    def may_run(self, command):
        return not self.hermes.blocks("terminal", command=command)

    def before(self, tool, arguments):
        reason = self.hermes.blocks(tool, **arguments)
        return reason and "deny", reason

    def shell_call(self, command):
        return "terminal", {"command": command}

    def read_call(self, path):
        return "read_file", {"path": path}

    def edit_call(self, path, old, new):
        return "patch", {"path": path, "old_string": old, "new_string": new}

    def finish(self):
        return self.hermes.stop("Done.")

    def ask_preview(self):
        return self.prompt("$afterword:preview")

    def end(self):
        self.hermes.end()


DRIVER = Hermes
