"""What the real hosts that run in a terminal have in common."""

from rig.model import MockAPI
from rig.terminal import wait_for


class TerminalHost:
    def __init__(self, machine):
        self.machine, self.api = machine, MockAPI()

    def turn(self, terminal, prompt, *script):
        """Type a prompt, let the model play the script out, and return the requests that it got."""
        before = len(self.api.of())
        self.api.script(*script)
        terminal.submit(prompt)
        assert wait_for(lambda: len(self.api.of()) >= before + len(script)), terminal.screen
        self.await_idle(terminal)
        return self.api.of()[before:]

    def await_idle(self, terminal):
        """Return once the turn is over, with its hooks run and its output drawn."""
        raise NotImplementedError
