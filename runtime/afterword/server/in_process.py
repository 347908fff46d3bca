"""Our tools as an in-process server for the Claude Agent SDK."""

import asyncio
from collections.abc import Collection
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, SdkMcpTool, create_sdk_mcp_server
from mcp.types import ToolAnnotations

from afterword import __version__
from afterword.server import tools
from afterword.server.toolbox import Toolbox
from afterword.server.tools import ToolSpec
from afterword.sessions.guard import SESSION_ARGUMENT


def sdk_server(
    toolbox: Toolbox, only: Collection[str] | None = None, *, session: str = "", span: str = ""
) -> McpSdkServerConfig:
    """With a `session` and a `span`, every save is for those, whatever the model passes."""

    def wrap(spec: ToolSpec) -> SdkMcpTool[Any]:
        fixed = {SESSION_ARGUMENT: session} if session else {}
        if span and spec.name == "memory_save":
            fixed["span"] = span

        async def handler(arguments: dict[str, Any]) -> dict[str, Any]:
            reply = await asyncio.to_thread(toolbox.call, spec.name, arguments | fixed)
            return {"content": [{"type": "text", "text": reply.text}], "is_error": reply.is_error}

        annotations = ToolAnnotations.model_validate(spec.hints)
        return SdkMcpTool(spec.name, spec.description, spec.schema, handler, annotations)

    chosen = [wrap(spec) for spec in tools.tools() if only is None or spec.name in only]
    return create_sdk_mcp_server("memory", __version__, chosen)
