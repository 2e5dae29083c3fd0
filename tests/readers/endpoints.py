"""A scripted server of chat completions."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mirage.evaluation.solvers.chat_model import ChatSolver
from mirage.readers.endpoint import EndpointReader

KEY = "sk-made-up-for-this-test"
YES = (200, {"choices": [{"message": {"content": "Yes", "reasoning_content": "hm"}, "finish_reason": "length"}]})


def says(text):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        self.server.headers.append(self.headers)
        status, reply = self.server.script.pop(0) if self.server.script else YES
        if status is None:  # hangs until the client gives up
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        if self.server.location:
            self.send_header("Location", self.server.location)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.headers, server.location = [], [], [], None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.solver = lambda **options: ChatSolver(EndpointReader(server.url, "m", **options))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
