"""`afterword mcp`: the server that a host starts and ends."""

import os
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from afterword import __version__
from afterword.home import Home
from afterword.server import catalog, warm
from afterword.server.toolbox import Reply, Toolbox, bare
from afterword.sessions import consent
from afterword.sessions.guard import PROOF_ARGUMENT
from afterword.sleep import scheduler

Context = ServerRequestContext[Any]
_NO_FIELDS = {"type": "object", "properties": {}}


def serve(home: Home, folder: str, host: str = "") -> None:
    async def run(server: Server[Any]) -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    toolbox = Toolbox(home, folder, host)
    with closing(toolbox), warm.serving(home), scheduler.running(home, lambda: toolbox.folders):
        anyio.run(run, build(toolbox))


def build(toolbox: Toolbox) -> Server[Any]:
    return Server(
        "memory",
        version=__version__,
        instructions=catalog.words()["instructions"],
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, toolbox),
    )


async def _list_tools(context: Context, parameters: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=spec.name,
            description=spec.description,
            input_schema=spec.schema,
            annotations=types.ToolAnnotations(read_only_hint=spec.read_only),
            _meta={"anthropic/alwaysLoad": True} if spec.always_loaded else None,
        )
        for spec in catalog.tools()
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    toolbox: Toolbox, context: Context, call: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    arguments = call.arguments or {}
    session, folder = _caller(context.meta or {})

    async def run(proof: str | None) -> Reply:
        given = arguments | {PROOF_ARGUMENT: proof} if proof else arguments
        return await anyio.to_thread.run_sync(partial(toolbox.call, call.name, given, session=session, folder=folder))

    answer = (call.input_responses or {}).get("consent")
    reply = await run(call.request_state if getattr(answer, "action", None) == "accept" else None)
    capabilities = context.session.client_capabilities
    if reply.question and answer is None and capabilities and capabilities.elicitation:
        proof = consent.issue(toolbox.workspace(session, folder).db, call.name, bare(arguments))
        if not context.session.can_send_request:  # from protocol 2026-07-28, the client asks and then calls again
            form = types.ElicitRequestFormParams(message=reply.question, requested_schema=_NO_FIELDS)
            return types.InputRequiredResult(
                input_requests={"consent": types.ElicitRequest(params=form)}, request_state=proof
            )
        if (await context.session.elicit_form(reply.question, _NO_FIELDS, context.request_id)).action == "accept":
            reply = await run(proof)
    return types.CallToolResult(
        content=[types.TextContent(text=reply.text)],
        structured_content=reply.result if isinstance(reply.result, dict) and not reply.is_error else None,
        is_error=reply.is_error,
    )


def _caller(meta: Mapping[str, Any]) -> tuple[str, str]:
    """The session and the project's folder, as far as the call tells. Our hook's argument goes before both."""
    return str(meta.get("sessionId") or os.environ.get("CLAUDE_CODE_SESSION_ID", "")), ""
