"""Where a key and the photos go. Every server here is one that the test has started."""

import os

import pytest

from mirage import MirageError
from mirage.cli import main
from mirage.evaluation import Query
from mirage.readers import connection
from mirage.readers.vlm import load_vlm
from tests.readers.endpoints import KEY, serving

AMBIENT = {"OPENAI_ORG_ID": "org-private", "OPENAI_PROJECT_ID": "proj-private", "OPENAI_ADMIN_KEY": "admin-private"}
AMBIENT |= {"OPENAI_CUSTOM_HEADERS": "X-Gateway: gate-private\nAuthorization: Bearer custom-private"}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def sent_to(server):
    load_vlm(f"{server.url}#m").generate([], "?", 1)
    return str(server.headers[-1])


@pytest.mark.parametrize("home", [None, "http://127.0.0.1:1/v1"])
def test_another_server_gets_nothing_of_openais(server, monkeypatch, home):
    for name, value in (AMBIENT | ({"OPENAI_BASE_URL": home} if home else {})).items():
        monkeypatch.setenv(name, value)
    headers = sent_to(server)
    assert KEY not in headers
    assert "private" not in headers


def test_the_key_goes_to_the_server_that_it_is_paired_with(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    assert f"Bearer {KEY}" in sent_to(server)
    assert "org-private" in sent_to(server)


@pytest.mark.parametrize(
    ("url", "meant"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example.test/v1", False),
        ("https://example.test/api.openai.com", False),
    ],
)
def test_by_default_the_key_is_openais(url, meant):
    assert (connection.Connection(url).without_key(KEY) == "[key]") == meant


def test_a_refusal_says_how_to_give_a_key(server):
    server.script = [(401, {})]
    with pytest.raises(MirageError, match=f"No key was sent.*OPENAI_BASE_URL={server.url}"):
        sent_to(server)


@pytest.mark.parametrize("solver", ["endpoint", "mirage"])
def test_a_named_variable_goes_to_a_benchmarks_endpoint(server, monkeypatch, tiny_folder, photos, tmp_path, solver):
    (questions := tmp_path / "q.jsonl").write_text('{"question_id": 1, "image": "0.png", "text": "What is this?"}')
    flags = {"endpoint": f"--url {server.url} --model m", "mirage": f"--vlm {server.url}#m --model {tiny_folder}"}
    line = f"eval vqa vizwiz {questions} --images {photos} --out {tmp_path / 'run'} --solver {solver} {flags[solver]}"
    assert main([*line.split(), "--key-variable", "MY_KEY"]) == 1
    monkeypatch.setenv("MY_KEY", "a-key-of-my-own")
    assert main([*line.split(), "--key-variable", "MY_KEY"]) == 0
    assert [authorization for _, authorization, _ in server.requests] == ["Bearer a-key-of-my-own"]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0.0.0.0", "127.1"])
def test_this_machine_is_reached_directly(server, monkeypatch, variable, host):
    with serving() as proxy:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        server.url = server.url.replace("127.0.0.1", host)
        sent_to(server)
        assert (len(server.requests), proxy.requests) == (1, [])


def test_another_machine_is_reached_through_the_proxy(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url.removesuffix("/v1"))
    load_vlm("http://192.0.2.1/v1#m").generate([], "?", 1)
    assert server.requests[0][0] == "http://192.0.2.1/v1/chat/completions"


def test_photos_follow_no_redirect(server):
    with serving() as other:
        server.script, server.location = [(307, {})], f"{other.url}/chat/completions"
        with pytest.raises(MirageError, match=f"redirects to {other.url}"):
            server.solver().solve(Query("?"))
        assert not other.requests


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:1", "socks://127.0.0.1:1"])
def test_this_machine_needs_no_working_proxy(server, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    assert sent_to(server)
