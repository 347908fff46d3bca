"""The `afterword` command. Only the module of the command that is run gets imported."""

import atexit
import gc
import os
import sys

if sys.platform == "win32":  # the commands would fail on importing fcntl
    sys.exit("Error: Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', and install inside it.")

# Looking for garbage among what imports make, and again at the exit, would be a fifth of a command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would open every installed package to look for them

from afterword.cli.menu import main  # noqa: E402

__all__ = ["main"]
