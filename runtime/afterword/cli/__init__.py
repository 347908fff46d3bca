"""The `afterword` command. Each module here adds its own commands."""

import pkgutil
import sys
from importlib import import_module

from afterword.cli.frame import main

if sys.platform == "win32":  # the commands would fail on importing fcntl
    sys.exit("Error: Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', and install inside it.")

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["main"]
