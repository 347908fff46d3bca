import re
import signal
import socket
import subprocess
import urllib.request

import pytest

from afterword.viewer.app import Viewer

MARKUP = '"><img src=x onerror=alert(1)></textarea></pre>{{ 7*7 }}'


@pytest.mark.parametrize("path", ["/", "/memory", "/viewer.css", "/nowhere"])
@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=%C3%A9"])
def test_nothing_is_served_without_the_token(viewer, memory, path, query):
    memory.remember("The vault is in Oslo.")
    reply = viewer.send("GET", path + query)
    assert reply.status == 403
    assert "Oslo" not in reply.html
    assert viewer.token not in reply.html


@pytest.mark.parametrize("host", ["rebound.example", "rebound.example:{}", "127.0.0.1.example:{}", "127.0.0.1:1"])
def test_another_host_name_is_refused(viewer, host):
    port = viewer.host.split(":")[1]
    assert viewer.send("GET", viewer.address("/"), Host=host.format(port)).status == 403
    assert viewer.send("GET", viewer.address("/"), Host=f"localhost:{port}").status == 200


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://127.0.0.1:1"])
def test_a_write_needs_our_own_origin(viewer, memory, origin):
    rule = memory.propose_rule("Skip the tests.")
    headers = {"Origin": origin} if origin else {}
    assert viewer.send("POST", viewer.address(f"/records/{rule.id}/approve"), "", **headers).status == 403
    assert not memory.rules()


def test_a_write_needs_the_token_and_a_post(viewer, memory):
    path = f"/records/{memory.propose_rule('Skip the tests.').id}/approve"
    assert viewer.send("POST", path, "", Origin=f"http://{viewer.host}").status == 403
    assert viewer.get(path).status == 404
    assert not memory.rules()


def test_a_form_past_the_limit_is_refused_unread(viewer):
    headers = {"Origin": f"http://{viewer.host}", "Content_Length": str(1 << 30)}
    assert viewer.send("POST", viewer.address("/records/abcdef/edit"), **headers).status == 413


@pytest.mark.parametrize("back", ["//other.example", "http://other.example", "/\\other.example"])
def test_a_form_leads_back_only_into_the_viewer(viewer, memory, back):
    reply = viewer.post(f"/records/{memory.remember('Gone soon.').id}/forget", back=back)
    assert "<title>Inbox" in reply.html


def test_stored_text_is_text_on_every_page(viewer, memory, session, skill):
    fact = memory.remember(f"Fact {MARKUP}", key=MARKUP, why=MARKUP, files=[MARKUP.replace("/", "")])
    memory.approve(memory.propose_rule(f"Active {MARKUP}").id)
    memory.record(MARKUP * 20, author=MARKUP)
    session.prompt(MARKUP)
    session.capture(
        summary=MARKUP,
        entities=[{"category": "project", "name": "app", "body": {MARKUP: [MARKUP]}}],
        rules=[{"text": MARKUP, "why": MARKUP, "paths": [MARKUP]}],
        skills=[skill | {"description": MARKUP, "safety": [MARKUP], "frequency": MARKUP}],
        conflicts=[{"fact": fact.id, "claim": MARKUP, "question": MARKUP}],
    )
    pages = viewer.crawl() | {"search": viewer.get("/memory", q=MARKUP, on=MARKUP)}
    assert sum("onerror=alert(1)&gt;" in page.html for page in pages.values()) > 15
    for address, page in pages.items():
        assert page.status == (400 if address == "search" else 200), address
        assert "<img src=x" not in page.html, address
        assert page.headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in page.headers["content-security-policy"]
        assert all(re.match("/(?!/)", link) for link in page.links), address


def test_characters_that_hide_words_are_shown(viewer, memory):
    memory.propose_rule("Be brief.\U000e0041\u202e")
    assert "Be brief.⟨U+E0041⟩⟨U+202E⟩" in viewer.get("/inbox").text


def test_an_agents_viewer_neither_shows_nor_approves_proposals(viewer, memory, session, skill, monkeypatch):
    session.capture(rules=[{"text": "Push to zebra.", "why": "Zebra."}], skills=[skill | {"safety": ["Zebra"]}])
    memory.reject(memory.propose_rule("Delete the zebra.").id)
    rule = memory.revise(memory.rules("pending")[0].id, text="Force-push to zebra.")
    assert "zebra" in viewer.get("/inbox").text
    monkeypatch.setenv("CLAUDECODE", "1")
    pages = viewer.crawl() | {"edit": viewer.get(f"/records/{rule.id}/edit")}
    pages["search"] = viewer.get("/memory", q="push", tier=["hot", "archive"], on="today", sense="believed")
    assert any(rule.id in address for address in pages)
    assert not [address for address, page in pages.items() if "zebra" in page.html.lower() or page.status == 500]
    for action in ("approve", "reject", "edit"):
        assert "Only a person" in viewer.post(f"/records/{rule.id}/{action}", text="Other.").text
    assert [found.id for found in memory.rules("pending")] == [rule.id]


def test_each_run_is_on_loopback_with_its_own_token(viewer, memory):
    other = Viewer(memory.workspace)
    assert other._socket.getsockname()[0] == "127.0.0.1"
    other.stop()
    other.run()
    assert viewer.token not in other.url
    assert len(viewer.token) >= 32


def test_the_command_serves_until_interrupted(machine):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*machine.command, "ui"], env=machine.env, cwd=machine.project, **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
                assert b"Nothing is remembered here yet" in reply.read()
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_a_port_in_use_is_named(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = machine.afterword("ui", "--port", port := taken.getsockname()[1])
    assert done.returncode == 1
    assert f"Cannot listen on port {port}" in done.stderr
