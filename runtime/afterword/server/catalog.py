"""The tools' names, words and schemas, from `templates/tools.yaml`."""

from functools import cache
from typing import Any, NamedTuple

import yaml

from afterword.rendering import PLUGIN_ROOT
from afterword.sessions.guard import TOOL_ROLES


class ToolSpec(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    always_loaded: bool
    destructive: bool = False
    idempotent: bool = True

    @property
    def hints(self) -> dict[str, bool]:
        """MCP's annotations. No tool reaches beyond the store and its settings."""
        return {
            "readOnlyHint": self.read_only,
            "destructiveHint": self.destructive,
            "idempotentHint": self.idempotent,
            "openWorldHint": False,
        }


@cache
def words() -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.safe_load((PLUGIN_ROOT / "templates" / "tools.yaml").read_text(encoding="utf-8"))
    return loaded


def tools() -> list[ToolSpec]:
    return [
        ToolSpec(
            name,
            entry["description"],
            {"type": "object", **{part: entry[part] for part in ("properties", "required") if part in entry}},
            TOOL_ROLES[name] == "ours_read",
            entry.get("always", False),
            entry.get("destructive", False),
            entry.get("idempotent", True),
        )
        for name, entry in words()["tools"].items()
    ]
