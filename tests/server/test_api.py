import http.client
import io
import mimetypes
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import date

import httpx
import pytest
import torch
from PIL import Image

from mirage.cli import main
from mirage.index import writer
from mirage.index.embedding import Embedder
from mirage.plans.filters import Taken
from mirage.plans.language import List, Shows
from mirage.query.query import Query
from mirage.server import app, asking, close, guards, library
from tests.server.conftest import TOKEN, wait_for
from tests.tiny import picture


def ask(client, question="How many photos show a dog?", **filters):
    return client.post("/api/ask", json={"question": question, **filters})


def names(response):
    return [photo["name"] for photo in response.json()["photos"]]


@pytest.mark.parametrize("kind", ["folder", "index", "uncached"])
def test_answers_and_searches_are_the_models(serve, model, photos, tmp_path, kind):
    index = model.index(photos, tmp_path / "index")
    client = serve(tmp_path / "index" if kind == "index" else photos, cache=kind != "uncached")
    reply, expected = ask(client).json(), model.answer(index, "How many photos show a dog?")
    assert (reply["text"], reply["read_as"], reply["subject"]) == (expected.text, expected.read_as, "dog")
    assert [photo["path"] for photo in reply["evidence"]] == [str(match.path) for match in expected.evidence]
    pages = [client.get("/api/search", params={"q": "cat", "offset": at, "limit": 4}) for at in (0, 4, 8)]
    assert [name for page in pages for name in names(page)] == [m.path.name for m in model.search(index, "cat")]
    assert [page.json()["more"] for page in pages] == [True, False, False]
    assert {page.json()["total"] for page in pages} == {6}

    third = client.get("/api/search").json()["photos"][3]
    assert names(client.get("/api/search", params={"like": third["id"]}))[0] == "3.png"
    assert names(client.post("/api/search/image", content=(photos / "4.png").read_bytes()))[0] == "4.png"
    assert client.get(f"/api/photos/{third['id']}").json() == third
    assert Image.open(io.BytesIO(client.get(f"/api/photos/{third['id']}/image").content)).size == picture(3).size


def test_an_answer_is_typed_and_can_be_followed_up(serve, model, photos):
    client = serve(photos)
    first, expected = ask(client).json(), model.answer(photos, "How many photos show a dog?")
    assert (first["value"], first["interval"], first["unchecked"]) == (expected.value, list(expected.interval), [])
    assert ask(client, "And cats?", after=first).json()["read_as"] == 'Count the images where "cats" is seen.'
    assert ask(client, "Is there a dog in Oslo?").json()["unchecked"] == ["Oslo"]
    refused = ask(client, "And cats?", after=first | {"query": first["query"] | {"filters": [{"type": "eval"}]}})
    assert (refused.status_code, "`after` must be" in refused.json()["error"]) == (400, True)


def test_filters_and_odd_names(serve, photos):
    (photos / "trip" / "day").mkdir(parents=True)
    (exif := Image.Exif()).update({0x8769: {36867: "2024:06:30 12:00:00"}})
    picture(9).save(photos / "trip" / "day" / os.fsdecode(b"caf\xe9.jpg"), exif=exif)
    client = serve(photos)
    assert client.get("/api/folders").json() == ["trip", "trip/day"]
    for filters in ({"folder": "trip"}, {"since": "2024-06", "until": "2024"}):
        (photo,) = client.get("/api/search", params=filters).json()["photos"]
        assert (photo["name"], photo["taken"]) == ("caf\\xe9.jpg", "2024-06-30T12:00:00")
        assert ask(client, **filters).json()["considered"] == 1


def test_bad_requests_name_their_cause(serve, photos):
    client, json = serve(photos), {"Content-Type": "application/json"}
    cases = [
        (ask(client, " "), 400, "empty"),
        (ask(client, "x" * 20_001), 422, "question.*20000"),
        (ask(client, since="June"), 400, "not a date"),
        (ask(client, folder=".."), 200, None),
        (ask(client, folder="/nowhere"), 400, "passes the filters"),
        (ask(client, folder="a\0"), 422, "folder"),
        (ask(client, colour="red"), 422, "colour"),
        (client.post("/api/ask", content=b"{", headers=json), 422, "JSON"),
        (client.post("/api/ask", content=b'{"question": "\\ud800"}', headers=json), 422, "question"),
        (client.post("/api/ask", content=b" " * (guards.MAX_JSON_BYTES + 1), headers=json), 413, "limit"),
        (client.post("/api/ask", content=iter([b" " * 2**16] * 5), headers=json), 413, "limit"),
        (client.post("/api/search/image", content=b"no image"), 400, "cannot be read"),
        (client.get("/api/search", params={"q": "a", "like": "0" * 16}), 400, "either"),
        (client.get("/api/search", params={"limit": 10**6}), 422, "limit"),
    ]
    for response, status, message in cases:
        assert response.status_code == status, response.text
        assert message is None or re.search(message, response.json()["error"])


def test_only_indexed_images_are_served(serve, photos, tmp_path):
    client = serve(photos)
    first = client.get("/api/search").json()["photos"][0]
    picture(99).save(tmp_path / "private.png")
    (photos / "0.png").unlink()
    (photos / "0.png").symlink_to(tmp_path / "private.png")
    assert "changed since" in client.get(f"/api/photos/{first['id']}/image").json()["error"]
    for path in (f"api/photos/{'f' * 16}/image", "api/photos/1.png/image", "%2e%2e/app.py", photos / "1.png"):
        assert client.get(f"/{path}").status_code in (404, 422)


def test_other_hosts_and_sites_are_refused(serve, photos):
    client = serve(photos)
    foreign = [{"Host": "example.test"}, {"Host": "localhost.example.test:80"}, {"Sec-Fetch-Site": "cross-site"}]
    foreign += [{"Origin": origin} for origin in ("http://example.test", "null", "http://127.0.0.1:1")]
    assert {client.get("/api/status", headers=headers).status_code for headers in foreign} == {403}
    own = [{"Host": "localhost:1"}, {"Host": "[::1]"}, {"Origin": str(client.base_url)}]
    assert {client.get("/api/status", headers=headers).status_code for headers in own} == {200}
    assert "/api/ask" in client.get("/openapi.json").json()["paths"]


def test_every_request_needs_the_token(serve, photos):
    client = serve(photos, host=None)
    del client.headers["Authorization"]
    for path in ("/", "/openapi.json", "/api/status", "/?token=wrong", "/?token=é", f"/api/status?token={TOKEN}"):
        assert client.get(path).status_code == 401
    assert "These photos are private" in client.get("/").text
    assert client.get("/api/status", headers={"Authorization": f"bearer {TOKEN}", "Host": "nas"}).status_code == 200
    assert client.get(f"/?q=dog&token={TOKEN}", follow_redirects=True).url.query == b"q=dog"
    assert client.get("/api/status").status_code == 200


def test_the_page_runs_whatever_the_system_takes_javascript_for(serve, photos):
    mimetypes.add_type("text/plain", ".js")
    assert serve(photos).get("/app.js").headers["content-type"].startswith("text/javascript")


def test_a_question_never_uses_the_model_while_indexing_does(serve, model, photos, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(library, "_REOPEN_SECONDS", 0)
    for number in range(100, 140):
        picture(number).save(photos / f"{number}.png")
    encoding, overlaps, tokens, search = [], [], Embedder.tokens, model.search

    def slowly(self, pixels):
        encoding.append(1)
        time.sleep(0.05)
        try:
            return tokens(self, pixels)
        finally:
            encoding.pop()

    monkeypatch.setattr(Embedder, "tokens", slowly)
    monkeypatch.setattr(model, "search", lambda *args: overlaps.append(len(encoding)) or search(*args))
    client = serve(photos, until="indexing")
    wait_for(lambda: client.get("/api/search", params={"q": "cat"}).json().get("notes") == [])
    assert set(overlaps) == {0}


def test_twenty_clients_get_their_own_answers(serve, model, photos):
    client = serve(photos)
    words = [
        f"{colour} {thing}" for colour in ("red", "blue", "big", "old") for thing in ("dog", "cat", "bus", "car", "cup")
    ]
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda thing: ask(client, f"Is there a {thing}?").json(), words))
    expected = model.answer(photos, [f"Is there a {thing}?" for thing in words])
    assert [(one["question"], one["confidence"]) for one in replies] == [(a.question, a.confidence) for a in expected]
    assert len({one["confidence"] for one in replies}) > 1


def test_a_full_queue_refuses_while_the_rest_wait(serve, photos, monkeypatch):
    monkeypatch.setattr(app, "MAX_WAITING", 3)
    client, gate, real = serve(photos), threading.Event(), asking.ask
    monkeypatch.setattr(asking, "ask", lambda *args: gate.wait(60) and real(*args))
    with ThreadPoolExecutor(5) as pool:
        replies = as_completed([pool.submit(ask, client) for _ in range(5)])
        refused = [next(replies).result() for _ in range(2)]
        assert client.get("/api/status").status_code == 200
        gate.set()
        assert [reply.result().status_code for reply in replies] == [200] * 3
    assert [(reply.status_code, reply.headers["Retry-After"]) for reply in refused] == [(503, "2")] * 2


def test_it_answers_from_what_is_indexed_so_far_and_says_so(serve, photos, gate):
    client = serve(photos, until="indexing")
    wait_for(lambda: client.get("/api/status").json()["done"] == 4)
    reply = ask(client).json()
    gate.set()
    assert (reply["considered"], "the 4 photos indexed so far" in reply["notes"][0]) == (4, True)
    wait_for(lambda: client.get("/api/status").json()["state"] == "ready")
    assert (ask(client).json()["considered"], ask(client).json()["notes"]) == (6, [])


def test_a_folder_without_photos_says_so(serve, tmp_path):
    client = serve(tmp_path, until="failed")
    assert "No readable image" in client.get("/api/status").json()["error"]
    assert ask(client).status_code == 503


def test_the_command(tiny_folder, photos, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(photos), "--port", str(taken.getsockname()[1])]) == 1
    assert main(["serve", str(photos / "none")]) == 1
    assert re.search("another --port.*does not exist", capsys.readouterr().err, re.DOTALL)
    command = [sys.executable, "-m", "mirage", "serve", photos, "--port", "0", "--model", tiny_folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, query = re.search(r"(http://127\.0\.0\.1:\d+/)(\S*)", server.stdout.readline()).groups()
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.get("/api/search").status_code == 401
                assert "Ask about your photos" in client.get(f"/{query}", follow_redirects=True).text
                assert client.get("/api/status", headers={"Host": "example.test"}).status_code == 403
                wait_for(lambda: client.get("/api/status").json()["images"] == 6)
        finally:
            server.terminate()


def test_each_copy_has_its_own_id_and_outlives_the_other(serve, photos):
    shutil.copy(photos / "0.png", photos / "copy.png")
    client = serve(photos, watch=True)
    first, *_, copy = client.get("/api/search").json()["photos"]
    assert [client.get(f"/api/photos/{one['id']}").json()["name"] for one in (first, copy)] == ["0.png", "copy.png"]
    (photos / "copy.png").unlink()
    wait_for(lambda: client.get(f"/api/photos/{copy['id']}").json()["name"] == "0.png")


@pytest.mark.parametrize("absent", [False, True])
def test_close_matches_fit_the_whole_question_and_end(model, tmp_path, absent):
    for number in range(30):
        (exif := Image.Exif()).update({0x8769: {36867: f"{2019 + number % 2}:06:30 12:00:00"}})
        picture(number).save(tmp_path / f"{number}.jpg", exif=exif)
    index = model.index(tmp_path)
    in_2019 = Taken(((date(2019, 1, 1), date(2019, 12, 31)),))
    query = Query("Which?", List(~Shows("dog") if absent else Shows("dog")), (in_2019,))
    scores = {one.path: 1 - one.score if absent else one.score for one in model.search(index, "dog", 30)}
    near = sorted((path for path in scores if int(path.stem) % 2 == 0), key=scores.get, reverse=True)
    cited = index.matches([index.paths.index(near[0])], [1.0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(close, "LEAST_SCORE", (scores[near[5]] + scores[near[6]]) / 2)
        found = [close.close_matches(model.pipeline, index, query, {}, cited, most) for most in (3, 30)]
    assert [[match.path for match in some] for some in found] == [near[1:4], near[1:6]]


def test_marks_teach_as_the_models_examples_do(serve, model, photos):
    client = serve(photos)
    ids = [photo["id"] for photo in client.get("/api/search").json()["photos"]]
    reply = ask(client, examples={"dog": {ids[0]: True, ids[1]: False, "f" * 16: True}}).json()
    marks = {"dog": {photos / "0.png": True, photos / "1.png": False}}
    expected = model.answer(photos, "How many photos show a dog?", examples=marks)
    assert [photo["path"] for photo in reply["evidence"]] == [str(match.path) for match in expected.evidence]
    assert (reply["teachable"], reply["taught"], "1 marked photo" in reply["notes"][0]) == ("dog", ["dog"], True)


def test_a_dropped_question_ends_and_one_that_waits_never_starts(serve, model, photos, monkeypatch):
    client, begun, real = serve(photos), [], model.pipeline.answer

    def answer(view, questions, *rest, **options):
        begun.extend(questions)
        while questions == ["endless"]:
            torch.nn.Identity()(time.sleep(0.01))
        return real(view, questions, *rest, **options)

    def send(question):
        connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        connection.request("POST", "/api/ask", f'{{"question": "{question}"}}', headers)
        return connection

    ended, run = [], guards.Queue.run

    async def noting(self, request, work):
        try:
            return await run(self, request, work)
        finally:
            ended.append(request)

    monkeypatch.setattr(model.pipeline, "answer", answer)
    monkeypatch.setattr(guards.Queue, "run", noting)
    running = send("endless")
    wait_for(lambda: begun)
    send("waiting").close()
    wait_for(lambda: ended)
    running.close()
    assert ask(client, "Is there a dog?").status_code == 200
    assert begun == ["endless", "Is there a dog?"]


def test_an_aborted_upload_leaves_no_traceback(serve, photos, monkeypatch):
    explained, real = [], app._explain
    monkeypatch.setattr(app, "_explain", lambda request, error: explained.append(error) or real(request, error))
    home = serve(photos).base_url
    connection = http.client.HTTPConnection(home.host, home.port)
    connection.request("POST", guards.UPLOAD_PATH, b"half", {"Authorization": f"Bearer {TOKEN}", "Content-Length": "9"})
    connection.close()
    assert type(wait_for(lambda: explained)[0]).__name__ == "ClientDisconnect"


def test_pages_are_not_called_photos(serve, photos):
    picture(7).save(photos / "two.pdf", save_all=True, append_images=[picture(8)])
    assert serve(photos).get("/api/status").json()["holds"] == "6 photos and 2 pages"
