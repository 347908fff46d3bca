import html
import http.client
import re
import shutil
import threading
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import sync_playwright

from afterword.viewer.app import Viewer
from rig.browser import QUIET


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.html)).split())

    @property
    def listed(self):
        assert self.status == 200
        return [html.unescape(text) for text in re.findall(r'<a class="whole[^>]*>([^<]*)', self.html)]

    @property
    def links(self):
        return [html.unescape(link) for link in re.findall(r'(?:href|src)="([^"#]+)"', self.html)]


class Client:
    def __init__(self, url):
        self.url, self.host = url, urlsplit(url).netloc
        self.token = parse_qs(urlsplit(url).query)["token"][0]

    def address(self, path, **query):
        return f"{path}?{urlencode({'token': self.token} | query, doseq=True)}"

    def send(self, method, address, body=None, **headers):
        connection = http.client.HTTPConnection(self.host, timeout=60)
        try:
            connection.request(method, address, body, {name.replace("_", "-"): text for name, text in headers.items()})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def get(self, path, **query):
        return self.send("GET", self.address(path, **query))

    def post(self, path, project="", **form):
        """As one of the viewer's own forms would. Returns the page that it leads to."""
        headers = {"Origin": f"http://{self.host}", "Content_Type": "application/x-www-form-urlencoded"}
        reply = self.send("POST", self.address(path, project=project), urlencode(form, doseq=True), **headers)
        return self.send("GET", reply.headers["location"]) if reply.status == 303 else reply

    def press(self, page, label, **typed):
        """Send the first form of a loaded page that has this button, with the hidden fields that it came with."""
        form = next(form for form in re.findall(r"(?s)<form .*?</form>", page.html) if f">{label}</button>" in form)
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
        action = re.search(rf'formaction="([^"?]+)[^>]*>{label}<', form) or re.search('action="([^"?]+)', form)
        return self.post(action[1], **{name: html.unescape(value) for name, value in hidden} | typed)

    def crawl(self):
        """Every page that links lead to, by its address."""
        pages, waiting = {}, [self.address("/")]
        while waiting:
            if (address := waiting.pop()) not in pages:
                pages[address] = self.send("GET", address)
                waiting += pages[address].links
        return pages


@pytest.fixture
def viewer(memory):
    server = Viewer(memory.workspace)
    threading.Thread(target=server.run, daemon=True).start()
    yield Client(server.url)
    server.stop()  # it takes a fifth of a second to notice, which the next test need not wait for


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, viewer):
    """A test fails if its page breaks the content policy, throws, or asks any other server for anything."""
    opened, faults = browser.new_page(base_url=f"http://{viewer.host}", color_scheme="light"), []
    opened.on("console", lambda message: faults.append(message.text))
    opened.on("pageerror", faults.append)
    opened.on("request", lambda request: viewer.host in request.url or faults.append(request.url))
    yield opened
    opened.close()
    assert not faults


@pytest.fixture
def skill():
    return {
        "name": "rotate-secret",
        "description": "Rotates the webhook secret. Use when it leaks.",
        "steps": ["Create the new secret", "Deploy with both accepted:\nmake deploy", "Revoke the old one"],
    }
