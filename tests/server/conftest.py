import os
import shutil
import socket
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from mirage.index.embedding import Embedder
from mirage.server.app import create_app
from mirage.server.library import Library

TOKEN = "right-token"


def wait_for(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.01)
    pytest.fail("It never happened.")


@pytest.fixture
def serve(model):
    """Starts a real server on a free port of this machine, and returns a client of it."""
    with ExitStack() as stack:

        def serve(source, *, until="ready", host="localhost", load=lambda: model, **options):
            library, listener = Library(str(source), load, **options), socket.create_server(("127.0.0.1", 0))
            config = uvicorn.Config(create_app(library, token=TOKEN, host=host), log_level="error", ws="none")
            server = uvicorn.Server(config)
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            stack.callback(lambda: (setattr(server, "should_exit", True), library.stop(), thread.join()))
            library.start()
            wait_for(lambda: server.started and library.state == until)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(
                httpx.Client(base_url=url, timeout=120, trust_env=False, headers={"Authorization": f"Bearer {TOKEN}"})
            )

        yield serve


@pytest.fixture
def gate(monkeypatch):
    """Indexing stalls after four photos, until this is set."""
    monkeypatch.setattr("mirage.index.writer.COMMIT_SECONDS", 0)
    monkeypatch.setattr("mirage.server.library._REOPEN_SECONDS", 0)
    gate, real = threading.Event(), Embedder.__call__

    def stalling(self, jobs):
        for number, result in enumerate(real(self, jobs)):
            assert number < 4 or gate.wait(60)
            yield result

    monkeypatch.setattr(Embedder, "__call__", stalling)
    return gate


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a server's page, and afterwards sees that it raised no error and loaded nothing from elsewhere."""
    problems, context = [], browser.new_context()

    def visit(client, path=""):
        page, home = context.new_page(), str(client.base_url)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda request: home in request.url or problems.append(request.url))
        context.request.get(f"{home}/?token={TOKEN}")
        page.goto(f"{home}/{path}")
        return page

    yield visit
    context.close()
    assert not problems
