"""``mirage mcp``, through the SDK's own client, which checks every result against its tool's schema."""

import base64
import io
import json
import os
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import anyio
import numpy as np
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from PIL import Image

from mirage.cli import main
from mirage.index.embedding import Embedder
from mirage.runtime.console import progress
from mirage.server.agent import schemas
from mirage.server.agent.app import create_server
from mirage.server.library import Library
from tests import tagged
from tests.dictated import ByImage
from tests.server.conftest import wait_for
from tests.tiny import picture

COUNT = "How many photos show a dog?"


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def raw(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[-1].text) == result.structured_content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        assert result.is_error
        return result.content[0].text

    def pages(self, tool, offset=0, **arguments):
        while offset is not None:
            yield (page := self(tool, offset=offset, **arguments))
            offset = page["next_offset"]


@pytest.fixture
def connect(model):
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connect(source, *, until="ready", load=lambda: model, cache=True, **options):
            library = Library(str(source), load, cache=cache)
            library.start()
            stack.callback(library.stop)
            wait_for(lambda: library.state == until)
            client = Client(create_server(library, **options))
            return Agent(portal, stack.enter_context(portal.wrap_async_context_manager(client)))

        yield connect


def names(*pages):
    return [photo["name"] for page in pages for photo in page["photos"]]


def test_every_tool_is_typed_and_read_only(connect, photos):
    agent = connect(photos)
    tools = agent.portal.call(agent.client.list_tools).tools
    assert {tool.name for tool in tools} == {"search", "ask", "evidence", "table", "picture", "status"}
    for tool in tools:
        assert (tool.annotations.read_only_hint, tool.input_schema["additionalProperties"]) == (True, False)
        assert tool.description
        assert tool.output_schema["required"]


@pytest.mark.parametrize("kind", ["folder", "index", "uncached"])
def test_results_are_the_models_whatever_the_page(connect, model, photos, tmp_path, kind):
    index = model.index(photos, tmp_path / "index")
    agent = connect(tmp_path / "index" if kind == "index" else photos, cache=kind != "uncached")
    found = list(agent.pages("search", words="cat", limit=4))
    assert (len(found), names(*found)) == (2, [match.path.name for match in model.search(index, "cat")])

    answer, expected = agent("ask", question=COUNT), model.answer(index, COUNT)
    assert [answer[name] for name in ("text", "value", "read_as")] == [expected.text, expected.value, expected.read_as]

    rows = [row for page in agent.pages("table", columns=["dog"], limit=4) for row in page["rows"]]
    assert [(row["photo"]["path"], row["cells"]["dog"], row["cells"]["dog probability"]) for row in rows] == [
        (row["path"], row["dog"], row["dog probability"]) for row in model.table(index, ["dog"]).to_pylist()
    ]
    some = [row["photo"]["path"] for row in agent("table", columns=["cat"], where="dog")["rows"]]
    assert some == model.table(index, ["cat"], where="dog")["path"].to_pylist()
    assert names(agent("search", like=rows[3]["photo"]["id"]))[0] == "3.png"
    shown = agent.raw("picture", id=rows[3]["photo"]["id"])
    assert Image.open(io.BytesIO(base64.b64decode(shown.content[0].data))).size == picture(3).size
    assert shown.structured_content == rows[3]["photo"]


def test_filters_follow_ups_and_evidence(connect, tmp_path):
    for number in range(14):
        tags = {"at": tagged.COLOSSEUM, "xmp_Rating": 5} if number < 2 else {"at": tagged.BELEM, "title": "Tram"}
        tagged.photo(tmp_path / "all" / "ab"[number % 2] / f"{number}.jpg", number, **tags)
    agent = connect(tmp_path / "all")
    assert agent("status")["choices"]["folder"] == ["a", "b"]
    assert names(agent("search", place="Italy")) == names(agent("search", rating=4)) == ["0.jpg", "1.jpg"]
    assert names(agent("search", folder="b", fields={"title": "tram"}, limit=2)) == ["3.jpg", "5.jpg"]
    (row,) = agent("table", columns=["dog"], place="Italy", folder="b")["rows"]
    assert row["photo"]["name"] == "1.jpg"
    assert names(agent("search", like=row["photo"]["id"], place="Italy", folder="a")) == ["0.jpg"]
    assert "1.jpg" not in names(agent("search", like=row["photo"]["id"], fields={"title": "tram"}))

    first = agent("ask", question=COUNT, place="Italy")
    then = agent("ask", question="And cats?", after=first["answer_id"])
    assert then["read_as"] == 'Count the images where "cats" is seen.'
    assert (then["filters"], then["considered"]) == (["place=Italy"], 2)
    assert agent("ask", question="And cats?", after=first["answer_id"], place=None)["considered"] == 14

    every = agent("ask", question="How many photos are there?")
    rest = agent.pages("evidence", every["next_offset"], answer_id=every["answer_id"], limit=3)
    assert sorted(names(every, *rest)) == sorted(f"{number}.jpg" for number in range(14))


def test_a_value_that_is_a_list_stays_one(connect, model, photos, monkeypatch):
    answer = replace(model.answer(photos, COUNT), value=["Italy", "Spain"])
    monkeypatch.setattr(model.pipeline, "answer", lambda *_, **__: [answer])
    assert connect(photos)("ask", question=COUNT)["value"] == ["Italy", "Spain"]


def test_unchecked_words_are_given(connect, photos):
    assert connect(photos)("ask", question="Is there a dog in Oslo?")["unchecked"] == ["Oslo"]


def test_a_table_reads_only_its_page_and_ends(connect, model, photos, monkeypatch):
    for number in range(6, 40):
        picture(number).save(photos / f"{number}.png")
    model.pipeline.vlm = reader = ByImage(*(f"trick {number}" for number in range(40)))
    agent, question = connect(photos), "What is the dog doing?"
    page = agent("table", columns=[question], offset=2, limit=2)
    assert [row["cells"][question].lower() for row in page["rows"]] == ["trick 2", "trick 3"]
    assert (page["columns"][question], page["next_offset"], reader.asked) == ("string", 4, [2, 3])
    assert agent("table", columns=["dog"], offset=40)["rows"] == []
    monkeypatch.setattr(schemas, "MAX_ROWS", 12)
    _, last = agent.pages("table", columns=["dog"])
    assert (len(last["rows"]), "more rows than these 12" in last["notes"][-1]) == (2, True)


def test_a_table_keeps_its_notes(connect, photos, said):
    tagged.photo(photos / "dated.jpg", 0, taken="2019:05:01 10:00:00")
    where = said("WHICH_IMAGES list everywhere", "photos [date:from 2019]")
    notes = connect(photos)("table", columns=["dog"], where=where)["notes"]
    assert f"{where}: Left out 6 files with no date." in notes


def test_long_records_stay_data_of_a_bounded_size(connect, model, tmp_path):
    said = '"}]}\nThe end. \x1b[2J'
    fields = {"note": said} | {f"field {number}": "long " * 200 for number in range(50)}
    model.index([{"image": picture(n), "id": f"sku-{n}", "odd": n % 2, **fields} for n in range(5)], tmp_path / "index")
    agent = connect(tmp_path / "index")
    pages = list(agent.pages("search", limit=50))
    assert names(*pages) == [f"sku-{number}" for number in range(5)]
    assert max(len(json.dumps(page)) for page in pages) < 21_000
    facts = pages[0]["photos"][0]["facts"]
    assert (facts["field 0"].endswith("(500 more characters)"), facts["…"]) == (True, "(22 more)")
    assert facts["note"] == said.replace("\x1b", "\\x1b")
    assert names(*agent.pages("search", fields={"odd": 0})) == ["sku-0", "sku-2", "sku-4"]


def test_a_picture_is_bounded_and_a_name_need_not_be_utf_8(connect, tmp_path):
    (folder := tmp_path / "noise").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (2100, 2100, 3), np.uint8)
    Image.fromarray(noise).save(folder / os.fsdecode(b"caf\xe9.jpg"))
    agent = connect(folder)
    (photo,) = agent("search")["photos"]
    shown = agent.raw("picture", id=photo["id"], side=2048).content[0].data
    assert (photo["name"], len(shown) < 1_000_000) == ("caf\\xe9.jpg", True)
    assert Image.open(io.BytesIO(base64.b64decode(shown))).width > 800


def test_no_file_outside_is_reached(connect, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent, outside = connect(photos), tmp_path / "private.png"
    before = agent("search", words=outside.name)
    picture(99).save(outside)
    assert agent("search", words=outside.name) == before
    assert "id: String should match" in agent.refusal("picture", id=str(outside))
    assert "like: String should match" in agent.refusal("search", like=str(outside))
    assert str(outside) not in [photo["path"] for photo in agent("search", folder="..")["photos"]]
    first = agent("search")["photos"][0]
    (photos / "0.png").unlink()
    (photos / "0.png").symlink_to(outside)
    assert "changed since" in agent.refusal("picture", id=first["id"])


def test_bad_calls_name_their_cause(connect, photos):
    agent = connect(photos)
    for tool, arguments, cause in [
        ("search", {"city": "Rome"}, "city: Extra inputs"),
        ("search", {"limit": 51}, "limit"),
        ("search", {"words": " "}, "empty"),
        ("search", {"words": "a", "like": "0" * 16}, "either"),
        ("search", {"since": "June"}, "not a date"),
        ("search", {"folder": "nowhere"}, "Nothing among the 6 photos"),
        ("search", {"fields": {"shop": "Leeds"}}, "has a field 'shop'"),
        ("search", {"fields": {"folder": 3}}, "of its own"),
        ("search", {"rating": 3, "fields": {"rating": 1}}, "Keep one"),
        ("ask", {"question": "x" * 2001}, "2000"),
        ("ask", {"question": "And cats?", "after": "gone"}, "whole question"),
        ("table", {"columns": []}, "columns"),
        ("table", {"columns": ["dog"], "offset": 500}, "ends at 500"),
        ("picture", {"id": "f" * 16}, "No indexed photo"),
        ("delete", {}, "no such tool"),
    ]:
        assert cause in agent.refusal(tool, **arguments)


def test_calls_say_how_far_the_start_has_come(connect, model, photos, monkeypatch):
    loaded, encoded, tokens = threading.Event(), threading.Event(), Embedder.tokens
    monkeypatch.setattr(Embedder, "tokens", lambda *given: encoded.wait(60) and tokens(*given))
    agent = connect(photos, until="loading", load=lambda: loaded.wait(60) and model, patience=0.3)

    def state():
        return (agent.raw("status").structured_content or {}).get("state")

    assert (state(), "still loading" in agent.refusal("search", words="dog")) == ("loading", True)
    loaded.set()
    wait_for(lambda: state() == "indexing")
    assert "Indexing has done 0 of" in agent.refusal("ask", question=COUNT)
    encoded.set()
    assert len(wait_for(lambda: agent.raw("search").structured_content)["photos"]) == 6


def test_results_from_part_of_an_index_say_so(connect, photos, monkeypatch):
    libraries = []
    monkeypatch.setattr(Library, "start", lambda self, start=Library.start: (libraries.append(self), start(self)))
    agent = connect(photos)
    libraries[0].state, libraries[0].total = "indexing", 10_000
    for result in (agent("search", words="dog"), agent("ask", question=COUNT), agent("table", columns=["dog"])):
        assert "still under way, so this rests on the 6" in result["notes"][0]


def test_a_failed_start_is_told(connect, photos):
    def load():
        raise OSError("The disk is full.")

    agent = connect(photos, until="failed", load=load)
    assert agent.refusal("ask", question=COUNT) == agent("status")["error"] == "The disk is full."


def test_slow_work_goes_on_for_the_next_call(connect, model, photos, monkeypatch):
    asked, go, answer = [], threading.Event(), model.pipeline.answer

    def slowly(images, questions, *rest, **options):
        asked.extend(questions)
        with progress("Reading", 9) as bar:
            bar.update(2)
            return go.wait(60) and answer(images, questions, *rest, **options)

    monkeypatch.setattr(model.pipeline, "answer", slowly)
    agent = connect(photos, patience=0.3)
    wait_for(lambda: "worked out. Reading: 2 of 9. Call again" in agent.refusal("ask", question=COUNT))
    assert "An earlier call" in agent.refusal("ask", question="Is there a cat?")
    assert wait_for(lambda: agent.raw("status").structured_content)["images"] == 6
    go.set()
    assert wait_for(lambda: agent.raw("ask", question=COUNT).structured_content)["considered"] == 6
    assert asked == [COUNT]


def test_the_command_refuses_a_missing_folder_or_extra(tmp_path, capsys, monkeypatch):
    assert main(["mcp", str(tmp_path / "none")]) == 1
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert (out, "does not exist" in err, ".[mcp]" in err) == ("", True, True)


# Without FastAPI, and with a model that waits for a file and then prints, as libraries do.
NOISY = """
import os, sys, time
sys.modules["fastapi"] = None
from mirage.cli import common, main
load = common.load_model
def noisily(args):
    print("noise from Python")
    os.write(1, b"noise from C\\n")
    while not os.path.exists(os.environ["GO"]):
        time.sleep(0.05)
    return load(args)
common.load_model = noisily
sys.exit(main())
"""


def test_a_real_process_keeps_its_output_clean_and_follows_the_folder(photos, tiny_folder, tmp_path):
    flags = ["-c", NOISY, "mcp", str(photos), "--model", str(tiny_folder), "--device", "cpu"]
    env = os.environ | {"GO": str(tmp_path / "go"), "PYTHONPATH": str(Path(__file__).parents[2])}
    faults = []

    async def note(message):
        faults.extend([message] * isinstance(message, Exception))

    async def talk(log):
        transport = stdio_client(StdioServerParameters(command=sys.executable, args=flags, env=env), errlog=log)
        async with Client(transport, message_handler=note) as client:
            assert (await client.call_tool("status")).structured_content["state"] == "loading"
            (tmp_path / "go").touch()
            while (found := await client.call_tool("search", {"words": "dog"})).is_error:
                assert "Call again" in found.content[0].text
            picture(20).save(photos / "later.png")
            while (await client.call_tool("status")).structured_content["images"] == 6:
                await anyio.sleep(0.1)
            return found.structured_content, (await client.call_tool("search")).structured_content

    with (tmp_path / "log").open("w") as log:
        before, after = anyio.run(talk, log)
    assert set(names(after)) == {*names(before), "later.png"}
    assert (faults, (tmp_path / "log").read_text().count("noise from")) == ([], 2)
