"""Whose request this is, and for which project. Each host tells the server in its own way."""

import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from afterword.errors import NotFound
from afterword.server.toolbox import Toolbox
from afterword.sessions.transcripts import dig

ASK_ROOTS = {"roots": types.ListRootsRequest()}
_CODEX = "x-codex-turn-metadata"


class Caller(NamedTuple):
    session: str = ""
    folder: str = ""
    is_codex: bool = False


async def identify(
    toolbox: Toolbox, context: ServerRequestContext[Any], answers: types.InputResponses | None, named: str = ""
) -> Caller | None:
    """`named` is the session that our hook put in the call. None means that the client must first list its roots."""
    meta = dict(context.meta or {})
    session = named or dig(meta, "sessionId") or os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    caller = Caller(session, next(iter(dig(meta, _CODEX, "workspaces", kind=dict)), ""), _CODEX in meta)
    capabilities = context.session.client_capabilities
    # An explicit --project goes before roots.
    if session or toolbox.folder != Path() or not capabilities or capabilities.roots is None:
        return caller
    if context.session.can_send_request:
        try:
            listed: Any = await context.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
        except MCPError:
            return caller
    elif (listed := (answers or {}).get("roots")) is None:  # from protocol 2026-07-28, it answers and calls again
        return None
    addresses = (urlsplit(str(root.uri)) for root in getattr(listed, "roots", ()))
    folders = [Path(unquote(address.path)) for address in addresses if address.scheme == "file"]
    folders = [folder.resolve() for folder in folders if folder.is_dir()]
    chosen = next((folder for folder in folders if Path.cwd().is_relative_to(folder)), next(iter(folders), ""))
    return caller._replace(folder=str(chosen))


def require_project(toolbox: Toolbox, caller: Caller) -> None:
    """An Agent Plugins host starts the server in the plugin's folder, which is nobody's project."""
    plugin = os.environ.get("PLUGIN_ROOT")
    if caller.folder or not plugin or toolbox.folder.resolve() != Path(plugin).resolve():
        return
    if not toolbox.knows_session(caller.session):
        raise NotFound("The host did not say which project this is. Afterword's hooks would: trust them in /hooks.")
