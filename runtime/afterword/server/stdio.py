"""The MCP server on standard input and output."""

import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast
from urllib.parse import unquote, urlsplit

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

from afterword import __version__
from afterword.api import Memory
from afterword.errors import AfterwordError, NotFound
from afterword.home import Home
from afterword.hooks.events import Host
from afterword.limits import dig
from afterword.server import hook_socket, prompts
from afterword.server import tools as catalog
from afterword.server.prompts import Prompts
from afterword.server.toolbox import Reply, Toolbox, bare, failure
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT, TOOL_ROLES
from afterword.workspace import Workspace


@asynccontextmanager
async def streams() -> AsyncIterator[tuple[Any, Any]]:
    """Open the server's two streams. Standard input is moved aside, so that no child can read from it."""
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
    """Return the error for a line that lacks even the outline of a message. The library checks the rest."""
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


ASK_ROOTS = {"roots": types.ListRootsRequest()}
_CODEX = "x-codex-turn-metadata"


class Caller(NamedTuple):
    session: str = ""
    folder: str = ""
    is_codex: bool = False


async def identify(
    toolbox: Toolbox, context: ServerRequestContext[Any], answers: types.InputResponses | None, named: str = ""
) -> Caller | None:
    """Work out who is calling, or return None if the client must first list its roots.

    `named` is the session that our hook put in the call.
    """
    meta = dict(context.meta or {})
    session = named or dig(meta, "sessionId") or os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    workspaces = list(dig(meta, _CODEX, "workspaces", kind=dict))
    caller = Caller(session, workspaces[0] if workspaces else "", _CODEX in meta)
    capabilities = context.session.client_capabilities
    # An explicit --project goes before roots.
    if session or toolbox.folder != Path() or not capabilities or capabilities.roots is None:
        return caller
    if context.session.can_send_request:
        try:
            listed: Any = await context.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
        except MCPError:
            return caller
    else:
        listed = (answers or {}).get("roots")
        if listed is None:  # from protocol 2026-07-28, it answers and calls again
            return None
    return caller._replace(folder=_folder_among(getattr(listed, "roots", ())))


def _folder_among(roots: Sequence[types.Root]) -> str:
    """Choose the root that the server was started in, or else the first that is a folder."""
    addresses = (urlsplit(str(root.uri)) for root in roots)
    paths = [Path(unquote(address.path)) for address in addresses if address.scheme == "file"]
    folders = [path.resolve() for path in paths if path.is_dir()]
    for folder in folders:
        if Path.cwd().is_relative_to(folder):
            return str(folder)
    return str(folders[0]) if folders else ""


def require_project(toolbox: Toolbox, caller: Caller) -> None:
    """Refuse a call with no project. An Agent Plugins host starts the server in the plugin's own folder."""
    plugin = os.environ.get("PLUGIN_ROOT")
    if caller.folder or not plugin or toolbox.folder.resolve() != Path(plugin).resolve():
        return
    if not toolbox.knows_session(caller.session):
        raise NotFound("The host did not say which project this is. Afterword's hooks would: trust them in /hooks.")


Context = ServerRequestContext[Any]
Page = types.PaginatedRequestParams | None
BRIEFING = "afterword://briefing"
_NO_SUCH_RESOURCE = -32002  # until protocol 2026-07-28, which uses INVALID_PARAMS
_NO_FIELDS = {"type": "object", "properties": {}}
# With full access, Codex accepts a form that has no fields and shows it to nobody.
_YES_OR_NO = {
    "type": "object",
    "properties": {"answer": {"type": "string", "title": "Go ahead?", "enum": ["Yes", "No"]}},
    "required": ["answer"],
}


def serve(home: Home, folder: str, host: str, find_host: Callable[[str], Host]) -> None:
    async def run(server: Server[Any]) -> None:
        async with streams() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with closing(Toolbox(home, folder, host, spawned=True)) as toolbox, ExitStack() as background:
        if not toolbox.is_disabled:
            background.enter_context(hook_socket.serving(home, find_host))
            background.enter_context(toolbox.sleep_cycle())
        anyio.run(run, build(toolbox))


def build(toolbox: Toolbox) -> Server[Any]:
    service = _Service(toolbox)
    return Server(
        "memory",
        version=__version__,
        instructions=catalog.words()["instructions"],
        on_list_tools=service.list_tools,
        on_call_tool=service.call_tool,
        on_list_resources=service.list_resources,
        on_list_resource_templates=service.list_resource_templates,
        on_read_resource=service.read_resource,
        on_list_prompts=service.list_prompts,
        on_get_prompt=service.get_prompt,
    )


def _schema(spec: catalog.ToolSpec, host: str) -> dict[str, Any]:
    """Return a tool's schema. Claude Code gets a short one where there is one, since it pays in every session."""
    short: dict[str, Any] | None = catalog.words()["tools"][spec.name].get("short_schema")
    return short if short and host == "claude-code" else spec.schema


class _Service:
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox, self.prompts = toolbox, Prompts()

    async def list_tools(self, context: Context, page: Page) -> types.ListToolsResult:
        _require_first(page)
        tools = [
            types.Tool(
                name=spec.name,
                description=spec.description,
                input_schema=_schema(spec, self.toolbox.host),
                annotations=types.ToolAnnotations.model_validate(spec.hints),
                _meta={"anthropic/alwaysLoad": True} if spec.always_loaded else None,
            )
            for spec in catalog.tools()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if call.name not in TOOL_ROLES:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {call.name[:60]!r}.")
        arguments, answers = call.arguments or {}, call.input_responses or {}
        if SESSION_ARGUMENT not in arguments and (id := dig(dict(context.meta or {}), "claudecode/toolUseId")):
            arguments = arguments | await anyio.to_thread.run_sync(self.toolbox.added_to, id)
        caller = await identify(self.toolbox, context, answers, dig(arguments, SESSION_ARGUMENT))
        if caller is None:
            return types.InputRequiredResult(input_requests={**ASK_ROOTS})

        async def run(proof: str | None) -> Reply:
            given = arguments | {PROOF_ARGUMENT: proof} if proof else arguments
            return await anyio.to_thread.run_sync(self._call, call.name, given, caller)

        schema, answer = _YES_OR_NO if caller.is_codex else _NO_FIELDS, answers.get("consent")
        reply = await run(call.request_state if _agrees(answer, schema) else None)
        capabilities = context.session.client_capabilities
        if reply.question and answer is None and capabilities and capabilities.elicitation:
            proof = self.toolbox.issue_proof(call.name, bare(arguments), caller.session, caller.folder)
            if not context.session.can_send_request:  # from protocol 2026-07-28, the client asks and then calls again
                form = types.ElicitRequestFormParams(message=reply.question, requested_schema=schema)
                again = ASK_ROOTS if "roots" in answers else {}
                return types.InputRequiredResult(
                    input_requests={"consent": types.ElicitRequest(params=form), **again}, request_state=proof
                )
            if _agrees(await context.session.elicit_form(reply.question, schema, context.request_id), schema):
                reply = await run(proof)
        return types.CallToolResult(
            content=[types.TextContent(text=reply.text)],
            structured_content=reply.result if isinstance(reply.result, dict) and not reply.is_error else None,
            is_error=reply.is_error,
        )

    async def list_resources(self, context: Context, page: Page) -> types.ListResourcesResult:
        _require_first(page)
        about = prompts.words()["briefing"]
        briefing = types.Resource(uri=BRIEFING, name="briefing", description=about, mime_type="text/markdown")
        return types.ListResourcesResult(resources=[briefing])

    async def list_resource_templates(self, context: Context, page: Page) -> types.ListResourceTemplatesResult:
        _require_first(page)
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        self, context: Context, read: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        if str(read.uri) != BRIEFING:
            code = _NO_SUCH_RESOURCE if context.protocol_version < "2026-07-28" else types.INVALID_PARAMS
            raise MCPError(code, f"There is no such resource. The only one is {BRIEFING}.")
        text = await self._text(context, read.input_responses, lambda workspace: Memory(workspace).briefing())
        if text is None:
            return types.InputRequiredResult(input_requests={**ASK_ROOTS})
        text = text or prompts.words()["empty"]
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=BRIEFING, mime_type="text/markdown", text=text)]
        )

    async def list_prompts(self, context: Context, page: Page) -> types.ListPromptsResult:
        """List none for a host that has our hooks. It has commands or skills for these, and would list each twice."""
        _require_first(page)
        listed = {} if self.toolbox.host else prompts.words()["prompts"]
        return types.ListPromptsResult(prompts=[types.Prompt(name=name, description=listed[name]) for name in listed])

    async def get_prompt(
        self, context: Context, get: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        text = await self._text(context, get.input_responses, partial(self.prompts.begin, name=get.name))
        if text is None:
            return types.InputRequiredResult(input_requests={**ASK_ROOTS})
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=types.TextContent(text=text))])

    async def _text(
        self, context: Context, answers: types.InputResponses | None, make: Callable[[Workspace], str]
    ) -> str | None:
        caller = await identify(self.toolbox, context, answers)
        if caller is None:
            return None

        def work() -> str:
            require_project(self.toolbox, caller)
            return make(self.toolbox.workspace(caller.session, caller.folder))

        try:
            return await anyio.to_thread.run_sync(work)
        except AfterwordError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from error

    def _call(self, name: str, arguments: dict[str, Any], caller: Caller) -> Reply:
        session, folder = self.prompts.session_for(caller.folder) or caller.session, caller.folder
        try:
            require_project(self.toolbox, caller)
            token = prompts.span_named(name, arguments)
            # With no such span, the key may still be a document's.
            if token and (prompt := prompts.offered(self.toolbox.workspace(caller.session, folder), token)):
                return Reply(prompt)
        except AfterwordError as error:
            return failure(error)
        reply = self.toolbox.call(name, arguments, session=session, folder=folder)
        if name == "memory_save" and not reply.is_error and session and session == self.prompts.session:
            prompts.end_preview(self.toolbox.workspace(session, folder), session)
        return reply


def _require_first(page: Page) -> None:
    if page and page.cursor:
        raise MCPError(types.INVALID_PARAMS, "There is no such cursor. Every list fits on one page.")


def _agrees(answer: object, schema: dict[str, Any]) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    return schema is _NO_FIELDS or dig(answer.content, "answer") == "Yes"
