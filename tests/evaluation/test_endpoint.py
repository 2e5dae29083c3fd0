import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mirage import MirageError
from mirage.evaluation import ContextOverflow, Query
from mirage.evaluation.solvers.endpoint import EndpointSolver
from tests import tiny

KEY = "sk-made-up-for-this-test"
YES = (200, {"choices": [{"message": {"content": "Yes", "reasoning_content": "hm"}, "finish_reason": "length"}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.script.pop(0) if self.server.script else YES
        if status is None:  # hangs until the client gives up
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [], []
        server.solver = lambda **options: EndpointSolver(f"http://127.0.0.1:{server.server_port}/v1", "m", **options)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_request_holds_the_images_the_prompts_and_the_schema(server, photos):
    query = Query(
        "Where?", [str(photos / "0.png"), tiny.picture(1)], system="Be brief.", choices=["a", "b"], json_key="answer"
    )
    reply = server.solver(options={"temperature": None, "top_k": 20}).solve(query)
    assert (reply.text, reply.details) == ("Yes", {"truncated": True, "reasoning": "hm"})
    [(path, authorization, body)] = server.requests
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert set(body) == {"model", "messages", "max_tokens", "top_k", "response_format"}
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert [part["type"] for part in body["messages"][1]["content"]] == ["image_url", "image_url", "text"]
    assert body["response_format"]["json_schema"]["schema"]["properties"]["answer"]["enum"] == ["a", "b"]


def test_rate_limits_and_server_errors_are_retried_up_to_a_limit(server):
    server.script = [(429, {}), (503, {})]
    assert server.solver(retries=2).solve(Query("?")).text == "Yes"
    server.script = [(429, {})] * 3
    with pytest.raises(MirageError, match="429"):
        server.solver(retries=2).solve(Query("?"))
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("response", "error", "message"),
    [
        ((401, {"error": {"message": f"Incorrect key: {KEY}"}}), MirageError, r"Incorrect key: \[key\]"),
        ((400, {"error": {"code": "context_length_exceeded"}}), ContextOverflow, "400"),
        ((413, {}), ContextOverflow, "413"),
        ((200, {"hello": 1}), MirageError, "not a chat completion"),
        ((None, None), MirageError, "Timeout"),
    ],
)
def test_failures_are_told_apart_and_never_quote_the_key(server, response, error, message):
    server.script = [response]
    with pytest.raises(error, match=message):
        server.solver(retries=0, timeout=0.1 if response[0] is None else 60).solve(Query("?"))


def test_one_failure_spares_the_rest_of_a_batch(server):
    server.script = [(400, {})]
    results = server.solver(batch_size=3).solve_batch([Query("?")] * 3)
    assert (sum(isinstance(result, Exception) for result in results), len(server.requests)) == (1, 3)
