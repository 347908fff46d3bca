import json

import pytest

from afterword.hosts.hermes.installer import INSTALLER
from rig import hermes
from rig.driver import Driver


class Hermes(Driver):
    name = "hermes"
    features = frozenset({"recall", "trace"})
    marks = (pytest.mark.slow,)

    def start(self):
        INSTALLER.install(self.machine.plugin, dry_run=False)
        self.hermes, self.asked, self.calls = hermes.Hermes(self.machine, hermes.fetch()), "", []
        self.stack.callback(self.hermes.close)
        return self.hermes.start()

    def call(self, tool, /, **arguments):
        return json.dumps(self.hermes.call(tool, **arguments), ensure_ascii=False)

    def prompt(self, text):
        self.asked, self.calls = text, []
        return self.hermes.prompt(text)

    def edit(self, path):
        self.calls.append(("write_file", {"path": path, "content": ""}))

    def stop(self, text="Done.", continued=False):
        self.hermes.sync(self.asked, text, *self.calls)

    def end(self):
        self.hermes.end()


DRIVER = Hermes
