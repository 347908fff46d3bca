"""The server's standard streams. The MCP library passes over a line that is no message, and JSON-RPC wants an error."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage


@asynccontextmanager
async def streams() -> AsyncIterator[tuple[Any, Any]]:
    """What a server reads and what it writes. Standard input is moved aside, so that no child can read from it."""
    requests = anyio.wrap_file(os.fdopen(os.dup(0), encoding="utf-8-sig", errors="replace", closefd=False))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    is_open = anyio.Event()

    async def messages() -> AsyncIterator[str]:
        await is_open.wait()
        async for line in requests:
            if line.isspace():
                continue
            if error := _error_for(line):
                await outgoing.send(SessionMessage(error))
            else:
                yield line

    async with stdio_server(cast(Any, messages())) as (incoming, outgoing):
        is_open.set()
        yield incoming, outgoing


def _error_for(line: str) -> types.JSONRPCError | None:
    """None for whatever has the outline of a message. The library checks the rest."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, types.PARSE_ERROR, "Parse error")
    match message:
        case {"id": _, "method": _} | {"method": str()} | {"result": _} | {"error": _}:
            return None
        case {"id": id} if type(id) is int or (isinstance(id, str) and id.isprintable()):
            return _error(id, types.INVALID_REQUEST, "Invalid request")
    return _error(None, types.INVALID_REQUEST, "Invalid request")


def _error(id: int | str | None, code: int, message: str) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=code, message=message))
