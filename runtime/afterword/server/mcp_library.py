"""Loads as little of the MCP library as a server on standard input needs, since each session pays for it."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import cast

from pydantic import BaseModel

_PACKAGES = ("mcp", "mcp.server")  # their `__init__` files import an HTTP client and a web framework
_NEEDED = ("mcp.server.lowlevel", "mcp.server.stdio")


def preload() -> None:
    """Import the modules that we use without running their packages. A later `import mcp` runs those as usual."""
    if "mcp" in sys.modules:
        return
    BaseModel.model_config["defer_build"] = True  # it defines 500 models, and a session uses a few
    try:
        for name in _PACKAGES:
            sys.modules[name] = module_from_spec(cast(ModuleSpec, find_spec(name)))
        with suppress(ImportError):  # a release of it that does need its packages is then imported whole
            for name in _NEEDED:
                import_module(name)
    finally:
        del BaseModel.model_config["defer_build"]
        for name in _PACKAGES:
            sys.modules.pop(name, None)
