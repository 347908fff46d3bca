"""The viewer's routes, the checks on every request, and the server that runs them on loopback.

The token rides in each address and not in a cookie, because a browser sends a host's cookies to all of its ports,
and so to any development server on this machine.
"""

import hashlib
import os
import secrets
import socket
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword import limits
from afterword.errors import AfterwordError, InvalidInput, NotFound, Refused
from afterword.rendering import PLUGIN_ROOT
from afterword.viewer import actions, pages
from afterword.viewer.request import PageRequest, Site, keep
from afterword.workspace import Workspace

_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",  # under no-referrer, a browser posts our own forms with `Origin: null`
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Gate:
    """Refuses any request that is not from the viewer's own pages, and adds the security headers."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *((n.encode(), v.encode()) for n, v in _HEADERS.items())]
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        writes = request.scope["method"] not in ("GET", "HEAD")
        if host not in self._hosts:
            return PlainTextResponse("The viewer answers only at the address that `afterword ui` printed.", 403)
        if (writes or origin is not None) and origin != f"http://{host}":
            return PlainTextResponse("The viewer takes requests only from its own pages.", 403)
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token):
            return PlainTextResponse("Open the whole address that `afterword ui` printed. Each run has a new one.", 403)
        if "transfer-encoding" in request.headers:
            return PlainTextResponse("A form must state its length.", 411)
        if int(request.headers.get("content-length", 0)) > limits.TEXT_BYTES:
            return PlainTextResponse("The form is over the limit of 1 MiB. Nothing was written.", 413)
        return None


Handler = Callable[[PageRequest], Response]

_ASSETS = {
    "viewer.css": "text/css",
    "viewer.js": "text/javascript",
    "clicks.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_STATUSES: dict[type[Exception], int] = {InvalidInput: 400, Refused: 403, NotFound: 404}
_PAGES: dict[str, Handler] = {
    "/": pages.overview,
    "/inbox": pages.inbox_page,
    "/preferences": pages.preference_list,
    "/memory": pages.search,
    "/add": actions.new,
    "/erase": actions.preview,
    "/records/{id}": pages.record,
    "/records/{id}/edit": actions.form,
    "/sessions": pages.session_list,
    "/sessions/{id}": pages.session,
    "/changes": pages.change_list,
    "/changes/{id}": pages.change,
    "/briefing": pages.briefing,
}


class Viewer:
    """It holds its port from the time it is made, so `url` may be handed out before `run`."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InvalidInput(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{port}/?token={token}"
        app = Gate(Starlette(routes=_routes(Site(workspace, token))), token, port)
        # The access log would hold the token.
        options = uvicorn.Config(
            app, ws="none", lifespan="off", log_level="error", access_log=False, timeout_graceful_shutdown=2
        )
        self._server = uvicorn.Server(options)

    def run(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _routes(site: Site) -> list[Route]:
    acts = {f"/records/{{id}}/{action.__name__}": action for action in actions.ON_A_RECORD}
    acts |= {f"/selection/{action.__name__}": action for action in actions.ON_A_SELECTION}
    acts |= {"/changes/{id}/undo": actions.undo, "/branches/keep": actions.keep_branch}
    acts |= {"/branches/drop": actions.drop_branch}
    posts = {path: _with_a_notice(action) for path, action in acts.items()}
    posts |= {"/add": actions.add, "/records/{id}/edit": actions.submit}
    posts |= {"/selection/erase": actions.ask, "/erase": actions.erase}
    return [
        *(Route(f"/{name}", _asset) for name in _ASSETS),
        *(Route(path, _endpoint(site, _once(handler)), methods=["POST"]) for path, handler in posts.items()),
        *(Route(path, _endpoint(site, handler)) for path, handler in _PAGES.items()),
        Route("/{rest:path}", _endpoint(site, _nowhere)),
    ]


def _asset(http: Request) -> Response:
    name = http.url.path.lstrip("/")
    return FileResponse(PLUGIN_ROOT / "templates" / "viewer" / name, media_type=_ASSETS[name])


def _nowhere(request: PageRequest) -> Response:
    raise NotFound("There is no such page.")


def _with_a_notice(action: actions.Action) -> Handler:
    return lambda request: request.tell(actions.attempt(action, request))


def _once(write: Handler) -> Handler:
    """Act once on a form that is sent twice, as by a double click, and give both the same answer."""

    def handler(request: PageRequest) -> Response:
        site, sent = request.site, hashlib.sha256(f"{request.http.url} {request.form}".encode()).hexdigest()
        with site.writing:
            if sent in site.answered:
                return RedirectResponse(site.answered[sent], 303)
            response = write(request)
            if "load" in request.form and "location" in response.headers:
                keep(site.answered, sent, response.headers["location"])
            return response

    return handler


def _endpoint(site: Site, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    def answer(request: PageRequest) -> Response:
        try:
            return handler(request)
        except (AfterwordError, OSError) as error:
            status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
            return request.bare_page("error", status, message=str(error), code=status)
        except Exception as error:
            line = site.workspace.home.log_failure("A page of the viewer", error)  # the person has seen it
            return request.bare_page("error", 500, message=line, code=500)

    async def endpoint(http: Request) -> Response:
        async with http.form(max_files=0) as form:
            fields = QueryParams([(name, str(value)) for name, value in form.multi_items()])
        return await run_in_threadpool(answer, PageRequest(site, http, fields))

    return endpoint
