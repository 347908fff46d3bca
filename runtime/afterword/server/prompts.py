"""Capture prompts from the server: as MCP prompts where no hook runs, and by key where a hook cannot hide one."""

import os
import re
from functools import cache
from typing import Any

import yaml

from afterword.errors import NotFound
from afterword.rendering import PLUGIN_ROOT
from afterword.server import captures
from afterword.workspace import Workspace


@cache
def words() -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.safe_load((PLUGIN_ROOT / "templates/hosts/mcp.yaml").read_text(encoding="utf-8"))
    return loaded


def span_named(tool: str, arguments: dict[str, Any]) -> str:
    """The token in the call that `templates/hosts/offer.md` asks for, or that the server's instructions do."""
    argument = {"memory_get_state": "key", "memory_search": "query"}.get(tool, "")
    found = re.fullmatch(r"brief:(\w+)", str(arguments.get(argument)).strip())
    return found[1] if found else ""


class Prompts:
    """With no hooks there is no session to go by, so the first prompt starts one that lasts as long as the server."""

    def __init__(self) -> None:
        self.session = self._folder = ""

    def session_for(self, folder: str) -> str:
        """Nothing, once the client's roots have moved to another project."""
        return self.session if folder in ("", self._folder) else ""

    def begin(self, workspace: Workspace, name: str) -> str:
        if name not in words()["prompts"]:
            raise NotFound(f"There is no prompt {name[:60]!r}.")
        self.session = self.session or f"mcp-{os.urandom(8).hex()}"
        self._folder = str(workspace.checkout.folder)
        text = captures.begin(
            workspace, self.session, "manual" if name == "capture" else "save", preview=name == "preview"
        )
        return text.replace("`/save run`", "the `save` prompt").replace("`/afterword:setup`", "`afterword setup`")
