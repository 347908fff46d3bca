"""The `afterword` command.

Listing the commands must be quick, so each imports what is slow to load only when it runs.
"""

import sys

if sys.platform == "win32":  # the commands would fail on importing fcntl
    sys.exit("Error: Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', and install inside it.")

# Importing one of these modules adds its commands.
from afterword.cli import (  # noqa: F401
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
from afterword.cli.frame import main

__all__ = ["main"]
