"""The real server behind a reverse proxy, and at a first start, with a hub that the test runs."""

import hashlib
import http.client
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.server.conftest import TOKEN

COUNT = "How many photos show a dog?"
COMMIT = "c" * 40


class Handler(BaseHTTPRequestHandler):
    def send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in (dict(headers) | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def listen():
    """Runs ``respond(handler)`` for each request to a free port of this machine. Returns the address."""
    with ExitStack() as stack:

        def listen(respond):
            handler = type("Own", (Handler,), dict.fromkeys(("do_GET", "do_HEAD", "do_POST"), respond))
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield listen


def proxy_to(client, name_in, **more):
    """It serves below /photos/, and passes the browser's Host on as the header ``name_in``."""

    def respond(request):
        if not request.path.startswith("/photos/"):
            return request.send(404, b"")
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection(client.base_url.host, client.base_url.port)) as upstream:
            path = request.path.removeprefix("/photos")
            upstream.request(request.command, path, body, headers | {name_in: request.headers["Host"]} | more)
            reply = upstream.getresponse()
            return request.send(reply.status, reply.read(), reply.getheaders())

    return respond


@pytest.mark.parametrize("name_in", ["Host", "X-Forwarded-Host"])
def test_behind_a_proxy_the_token_is_needed_and_the_page_works(serve, listen, browser, photos, name_in):
    home = listen(proxy_to(serve(photos, host=None), name_in)) + "/photos/"
    with browser.new_context() as context:
        assert context.request.get(f"{home}api/status").status == 401
        (page := context.new_page()).goto(f"{home}?q={COUNT}")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_contain_text("Read as")
        page.locator(".card").first.click()
        expect(page.locator("#stage img")).not_to_have_js_property("naturalWidth", 0)
        assert (page.url.startswith(f"{home}?q="), TOKEN in page.url) == (True, False)
        assert [cookie["path"] for cookie in context.cookies()] == ["/photos"]
        assert context.request.get(f"{home}api/status", headers={"Origin": "http://example.test"}).status == 403


def test_a_proxy_that_hides_the_name_is_told_so_and_one_with_tls_gets_a_secure_cookie(serve, listen, photos):
    home = listen(proxy_to(serve(photos, host=None), "X-Unused", **{"X-Forwarded-Proto": "https"}))
    with httpx.Client(base_url=f"{home}/photos/", trust_env=False) as client:
        assert "Secure" in client.get(f"?token={TOKEN}").headers["Set-Cookie"]
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        assert client.get("api/status").status_code == 200
        assert "X-Forwarded-Host" in client.get("api/status", headers={"Origin": home}).json()["error"]


class Hub:
    """One repository. Its weights are refused while it is ``broken``, and otherwise wait until it is ``open``."""

    def __init__(self, folder):
        self.files = {file.name: file.read_bytes() for file in folder.iterdir()}
        self.broken, self.open = True, threading.Event()

    def respond(self, request):
        path = request.path.partition("?")[0]
        if "/tree/" in path:
            listing = [
                {"type": "file", "path": name, "size": len(one), "oid": name} for name, one in self.files.items()
            ]
            return request.send(200, json.dumps(listing).encode())
        if path.startswith("/api/"):
            siblings = [{"rfilename": name, "size": len(one)} for name, one in self.files.items()]
            return request.send(200, json.dumps({"id": "own/encoder", "sha": COMMIT, "siblings": siblings}).encode())
        if path.endswith(".safetensors") and request.command == "GET" and (self.broken or not self.open.wait(60)):
            return request.send(403, b"")
        content = self.files[path.rpartition("/")[2]]
        return request.send(200, content, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()})


def test_a_first_start_says_that_its_download_failed_and_then_that_it_is_under_way(
    listen, browser, tiny_folder, photos, tmp_path
):
    hub = Hub(tiny_folder.with_name("siglip"))
    settings = {"HF_ENDPOINT": listen(lambda request: hub.respond(request)), "HF_HOME": str(tmp_path / "hub")}
    env = {name: one for name, one in os.environ.items() if not name.startswith("HF_") and "proxy" not in name.lower()}
    flags = ["--port", "0", "--model", tiny_folder, "--encoder", "own/encoder"]
    command = [sys.executable, "-m", "mirage", "serve", photos, *flags]
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env | settings))
        stack.callback(server.terminate)
        page = stack.enter_context(browser.new_context()).new_page()
        page.goto(re.search(r"http\S+", server.stdout.readline())[0] + f"&q={COUNT}")
        expect(page.locator("h1")).to_have_text("The model could not be loaded", timeout=120_000)
        expect(page.locator("#answer")).to_contain_text("Could not download own/encoder")

        hub.broken = False
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#status")).to_contain_text("Downloading the encoder own/encoder (")
        expect(page.locator("h1")).to_have_text("Getting ready…")
        hub.open.set()
        expect(page.locator("#answer")).to_contain_text("Read as", timeout=120_000)
        expect(page.locator("#status")).to_have_text("6 photos")
