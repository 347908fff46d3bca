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
        time.sleep(0.02)
    return value


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attributes, **private):
        """Colours do not matter here, and pyte rejects some private forms."""

    def report_device_status(self, *mode, **private):
        pass


class Terminal:
    """`unhurried` is for a program that drops early keys, or takes an Enter right after text as part of a paste."""

    def __init__(self, argv, env, cwd, ready="❯", unhurried=False):
        self._screen, self._text = _Screen(150, 200), ""
        self._unhurried = unhurried
        self._lock = threading.Lock()
        self._child = pexpect.spawn(
            str(argv[0]),
            [str(argument) for argument in argv[1:]],
            env={**env, "TERM": "xterm-256color"},
            cwd=str(cwd),
            dimensions=(200, 150),
        )
        self._child.delaybeforesend = None
        self.pid = self._child.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        try:
            self.expect(ready)
            if unhurried:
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
                    self._text = None

    @property
    def screen(self):
        with self._lock:
            if self._text is None:
                rows = [row for _, row in sorted(self._screen.buffer.items()) if row]
                lines = ("".join(row[x].data for x in range(150)).replace("\xa0", " ").rstrip() for row in rows)
                self._text = "\n".join(filter(None, lines))
            return self._text

    @property
    def title(self):
        return self._screen.title

    def press(self, keys):
        self._child.send(keys)

    def submit(self, text):
        before = self.screen
        self.press(text)
        if self._unhurried:
            wait_for(lambda: self.screen != before, 10)
            self.settle(0.3, timeout=2)
        else:
            assert wait_for(lambda: self._before_the_cursor().endswith(text.split()[-1][-100:])), self.screen
        self.press("\r")

    def _before_the_cursor(self):
        with self._lock:
            cursor = self._screen.cursor
            return "".join(self._screen.buffer[cursor.y][x].data for x in range(cursor.x)).rstrip()

    def accept(self):
        """Say yes to the host's permission dialog, which ignores keys for a time after it opens."""
        question = "Do you want to proceed?"
        self.expect(question)
        for _ in range(80):
            self.press("\r")
            if wait_for(lambda: question not in self.screen, 0.5):
                return
        raise AssertionError(self.screen)

    def expect(self, text, timeout=60):
        assert wait_for(lambda: text in self.screen, timeout), f"{text!r} never appeared on:\n{self.screen}"

    def settle(self, quiet=1.0, timeout=30):
        """The screen, once it has stopped changing. It always costs `quiet`, so wait on an event if there is one."""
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
