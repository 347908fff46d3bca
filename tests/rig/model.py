"""A scripted mock of the Anthropic Messages API, the OpenAI Responses API and the Gemini API."""

import json
import threading
import time
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

_MODEL_CALLS = ("/messages", "/responses", ":generateContent", ":streamGenerateContent")
_ASKS_FOR_A_SUMMARY = (
    "create a detailed summary of the conversation",
    "generate the updated <state_snapshot>",
    "evaluate the <state_snapshot>",
)


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def say(text):
    return {"type": "text", "text": text}


def call(tool, /, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


@dataclass
class Reply:
    """One model response. Script steps may also be a str, a block, a list or a callable."""

    blocks: list = field(default_factory=list)
    delay: float = 0
    input_tokens: int = 100
    status: int = 200
    cached_tokens: int = 0


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict
    kind: str = "other"  # main | fork | subagent | compact | side | other
    at: float = field(default_factory=time.time)

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []

    @property
    def tools(self):
        declared = (tool for entry in self.body.get("tools", []) for tool in entry.get("functionDeclarations", [entry]))
        return [tool.get("name") or tool.get("type") for tool in declared]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def fresh(self):
        """The messages that follow the model's last reply."""
        last = max((i for i, m in enumerate(self.messages) if m.get("role") in ("assistant", "model")), default=-1)
        return self.messages[last + 1 :]

    @property
    def fresh_text(self):
        return json.dumps(self.fresh, ensure_ascii=False)

    def continues(self, earlier):
        """Say whether this request begins as an earlier one to Anthropic's API did, as the prompt cache requires."""

        def prefix(request):
            system = [part for part in request.body["system"] if not part["text"].startswith("x-anthropic-billing")]
            messages = request.messages[: len(earlier.messages)]
            return _unmarked([request.body["model"], request.body["tools"], system, messages])

        return prefix(self) == prefix(earlier)


def _unmarked(value):
    """Take out the marks for the cache, which move with each request. A text becomes a block when it is marked."""
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "role" in value and isinstance(value["content"], str):
        return {**value, "content": [say(value["content"])]}
    return {key: _unmarked(item) for key, item in value.items() if key != "cache_control"}


def _classify(request):
    if request.method != "POST" or not request.path.split("?")[0].endswith(_MODEL_CALLS):
        return "other"
    if any(words in json.dumps(request.fresh) for words in _ASKS_FOR_A_SUMMARY):
        return "compact"
    if "This runs in the background, and nobody reads it" in json.dumps(request.fresh):
        return "fork"
    if "x-claude-code-agent-id" in request.headers:
        return "subagent"
    if "single-line task title" in json.dumps(request.fresh):  # Codex naming the thread
        return "side"
    return "main" if request.tools or request.path.endswith("/responses") else "side"


def _messages_events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "usage": message["usage"],
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
    }
    yield {"type": "message_stop"}


def _responses_events(reply):
    response_id = _id("resp")
    yield {"type": "response.created", "response": {"id": response_id}}
    for block in reply.blocks:
        if block["type"] == "text":
            item = {
                "type": "message",
                "role": "assistant",
                "id": _id("msg"),
                "content": [{"type": "output_text", "text": block["text"]}],
            }
        else:
            namespace, _, name = block["name"].rpartition("/")  # "mcp__server/tool"
            item = {
                "type": "function_call",
                "call_id": _id("call"),
                "name": name,
                "arguments": json.dumps(block["input"]),
                **({"namespace": namespace} if namespace else {}),
            }
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 5, "total_tokens": reply.input_tokens + 5}
    yield {"type": "response.completed", "response": {"id": response_id, "usage": usage}}


def _gemini_response(reply):
    parts = [
        {"text": block["text"]}
        if block["type"] == "text"
        else {"functionCall": {"name": block["name"], "args": block["input"]}}
        for block in reply.blocks
    ]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": 5,
            "totalTokenCount": reply.input_tokens + 5,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def _send(self, status, payload, content_type="application/json"):
        data = payload.encode()
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)
        except ConnectionError:  # the host hung up, as it does on an interrupt
            pass

    def _stream(self, events):
        self._send(200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), "text/event-stream")

    def _serve(self):
        api = self.server.api
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        request = Request(
            self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(raw) if raw else {}
        )
        request.kind = _classify(request)
        api.requests.append(request)
        if request.kind == "other":
            route = api.routes.get(self.path.split("?")[0])
            return self._send(200, json.dumps(route(request))) if route else self._send(404, "{}")
        reply = api.next_reply(request)
        time.sleep(reply.delay)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": "scripted"}}
            return self._send(reply.status, json.dumps(error))
        if self.path.endswith("/responses"):
            return self._stream(_responses_events(reply))
        if ":streamGenerateContent" in self.path:
            return self._send(200, f"data: {json.dumps(_gemini_response(reply))}\n\n", "text/event-stream")
        if ":generateContent" in self.path:
            return self._send(200, json.dumps(_gemini_response(reply)))
        content = [{"id": _id("toolu"), **b} if b["type"] == "tool_use" else b for b in reply.blocks]
        message = {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.body.get("model"),
            "content": content,
            "stop_sequence": None,
            "stop_reason": "tool_use" if any(b["type"] == "tool_use" for b in content) else "end_turn",
            "usage": {
                "input_tokens": reply.input_tokens,
                "cache_read_input_tokens": reply.cached_tokens,
                "output_tokens": 5,
            },
        }
        if request.body.get("stream"):
            return self._stream(_messages_events(message))
        return self._send(200, json.dumps(message))

    do_GET = do_POST = do_HEAD = _serve


class MockAPI:
    """Answers each kind of request from its own queue, then with a default."""

    DEFAULTS: ClassVar = {
        "main": "UNSCRIPTED",
        "fork": "UNSCRIPTED",
        "subagent": "Subagent done.",
        "side": '{"title": "Mock session"}',
        "compact": "<summary>Mock summary of the conversation.</summary>",
    }

    def __init__(self):
        self.requests = []
        self.routes = {"/v1/messages/count_tokens": lambda request: {"input_tokens": 100}}
        self._queues = {kind: deque() for kind in self.DEFAULTS}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, *steps, kind="main"):
        """Replace the queue of replies for one kind of request."""
        self._queues[kind] = deque(steps)

    def next_reply(self, request):
        queue = self._queues[request.kind]
        step = queue.popleft() if queue else self.DEFAULTS[request.kind]
        if callable(step):
            step = step(request)
        if isinstance(step, str):
            step = say(step)
        if isinstance(step, dict):
            step = [step]
        return step if isinstance(step, Reply) else Reply(step)

    def of(self, kind="main"):
        return [r for r in self.requests if r.kind == kind]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
