"""The `afterword` command.

Listing the commands must be quick, so each imports what is slow to load only when it runs.
"""

import atexit
import gc
import sys

if sys.platform == "win32":  # the commands would fail on importing fcntl
    sys.exit("Error: Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', and install inside it.")

# Looking for garbage among what imports make, and again at the exit, would be a fifth of a command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

# Importing one of these modules adds its commands.
from afterword.cli import (  # noqa: E402, F401
    import_export,
    install,
    preferences,
    projects,
    reading,
    review,
    rules,
    serving,
    settings,
    status,
    sync,
    upkeep,
    writing,
)
from afterword.cli.frame import main  # noqa: E402

__all__ = ["main"]
