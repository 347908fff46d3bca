"""The real hub client, against a hub and a SOCKS proxy on loopback."""

import hashlib
import select
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterword.model_files import DEFAULT_REVISION
from rig.embedding import MODEL

FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
PROGRAM = "from afterword.home import Home; from afterword.index import maintenance; maintenance.fetch_model(Home())"


class Hub(BaseHTTPRequestHandler):
    """Each file holds the revision that was asked for."""

    def do_GET(self):
        self.server.asked.append(self.path)
        revision, _, name = self.path.removeprefix(f"/{MODEL}/resolve/").partition("/")
        body = f"{name} at {revision}".encode()
        self.send_response(200 if name in FILES else 404)
        self.send_header("X-Repo-Commit", "f" * 40 if revision == "main" else revision)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Socks(socketserver.BaseRequestHandler):
    """SOCKS5 with no password. Whatever is asked for, it connects only to the hub."""

    def handle(self):
        client = self.request
        client.recv(256)
        client.sendall(b"\x05\x00")
        self.server.asked.append(int.from_bytes(client.recv(512)[-2:]))
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.hub) as hub:
            while data := (ready := select.select([client, hub], [], [])[0][0]).recv(65536):
                (hub if ready is client else client).sendall(data)


@pytest.fixture
def serve():
    started = []

    def serve(handler):
        started.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server

    yield serve
    for server in started:
        server.shutdown()
        server.server_close()


def fetch(machine, hub, **env):
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "AFTERWORD_RECALL_MODEL": MODEL}
    done = machine.run(sys.executable, "-c", PROGRAM, PYTHONPATH=str(machine.plugin / "runtime"), **env)
    assert done.returncode == 0, done.stderr
    return sorted(file.read_text() for file in machine.user_home.glob(".cache/**/snapshots/**/*.*"))


def test_the_default_model_comes_at_its_pinned_revision_and_only_once(machine, serve):
    hub = serve(Hub)
    assert fetch(machine, hub) == [f"{name} at {DEFAULT_REVISION}" for name in FILES]
    hub.asked.clear()
    fetch(machine, hub)
    assert hub.asked == []


@pytest.mark.parametrize(
    ("variable", "scheme"), [("ALL_PROXY", "socks5"), ("http_proxy", "socks5h"), ("all_proxy", "socks")]
)
def test_the_model_comes_through_a_socks_proxy(machine, serve, variable, scheme):
    hub, proxy = serve(Hub), serve(Socks)
    proxy.hub = hub.server_address
    assert len(fetch(machine, hub, **{variable: f"{scheme}://127.0.0.1:{proxy.server_port}/"})) == 2
    assert proxy.asked == [hub.server_port] * len(hub.asked)  # the hub closes each connection after one answer
