"""The `afterword` command. Each module here adds its own commands."""

import pkgutil
from importlib import import_module

from afterword.cli.frame import main

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["main"]
