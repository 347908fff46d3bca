"""A program in a pseudo-terminal, with the screen that a person would see."""

import contextlib
import threading
import time

import pexpect
import pyte


def wait_for(condition, timeout=60):
    """The condition's value once it is true, else its last one."""
    deadline = time.monotonic() + timeout
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attributes, **private):
        """Colours do not matter here, and pyte rejects some private forms."""

    def report_device_status(self, *mode, **private):
        pass


class Terminal:
    def __init__(self, argv, env, cwd, ready="❯"):
        self._screen = _Screen(150, 200)
        self._lock = threading.Lock()
        self._child = pexpect.spawn(
            str(argv[0]),
            [str(argument) for argument in argv[1:]],
            env={**env, "TERM": "xterm-256color"},
            cwd=str(cwd),
            dimensions=(200, 150),
        )
        self.pid = self._child.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        try:
            self.expect(ready)
            self.settle(0.5)
        except BaseException:
            self.kill()
            raise

    def _read(self):
        stream = pyte.ByteStream(self._screen)
        with contextlib.suppress(OSError, ValueError), open(self._child.child_fd, "rb", 0, closefd=False) as output:
            while data := output.read(65536):
                with self._lock:
                    stream.feed(data)

    @property
    def screen(self):
        with self._lock:
            rows = [[row[x].data for x in range(150)] for row in (self._screen.buffer[y] for y in range(200))]
        return "\n".join(filter(None, ("".join(row).replace("\xa0", " ").rstrip() for row in rows)))

    def press(self, keys):
        self._child.send(keys)

    def submit(self, text):
        before = self.screen
        self.press(text)
        wait_for(lambda: self.screen != before, 10)
        self.settle(0.3, timeout=2)
        self.press("\r")

    def accept(self):
        """Say yes to the host's permission dialog, which ignores keys for a time after it opens."""
        question = "Do you want to proceed?"
        self.expect(question)
        for _ in range(20):
            self.press("\r")
            if wait_for(lambda: question not in self.screen, 2):
                return
        raise AssertionError(self.screen)

    def expect(self, text, timeout=60):
        assert wait_for(lambda: text in self.screen, timeout), f"{text!r} never appeared on:\n{self.screen}"

    def settle(self, quiet=1.0, timeout=30):
        """The screen, once it has stopped changing."""
        deadline, last, since = time.monotonic() + timeout, None, time.monotonic()
        while time.monotonic() < deadline and time.monotonic() - since < quiet:
            if (now := self.screen) != last:
                last, since = now, time.monotonic()
            time.sleep(0.05)
        return last

    def ended(self, timeout=20):
        return wait_for(lambda: not self._child.isalive(), timeout)

    def kill(self):
        if self._child.isalive():
            self._child.kill(9)
        self.ended()

    def __enter__(self):
        return self

    def __exit__(self, failure, *rest):
        if failure is None and self._child.isalive():
            self.submit("/exit")
            self.ended()
        self.kill()
        self._reader.join(2)
        self._child.close()
