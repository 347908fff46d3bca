"""Access checks for every request, and security headers for every response.

The token rides in each address and not in a cookie, because a browser sends a host's cookies to all of its ports,
and so to any development server on this machine.
"""

import secrets

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword import limits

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
