"""What the page makes of an answer: its layout, its parts, its progress and its table."""

import csv
import io
import threading
from decimal import Decimal

import numpy as np
import pytest
from playwright.sync_api import expect

from mirage import Match
from mirage.answering.boxes import boxes_of
from mirage.answering.request import Request
from mirage.cli import main
from mirage.plans import language as lang
from mirage.plans.aggregates import Sum, Tally
from mirage.plans.filters import Selected
from mirage.query.query import Query
from mirage.server import schemas, tables
from mirage.server.parts import edited, parts_of
from tests import tagged
from tests.dictated import OPEN, ByImage
from tests.server.conftest import wait_for

SCORES = {"dog": [9, 9, -9, 9, -9, -9], "cat": [-9, 9, 9, -9, -9, -9], "salt and pepper": [-9, -9, -9, -9, 9, -9]}
DOG, CAT = lang.Shows("dog"), lang.Shows("cat")


@pytest.fixture
def planned(model, ask, monkeypatch):
    """Every question is read as the plan that is given, and every phrase scores as in ``SCORES``."""
    ask(SCORES, "dog")

    def planned(plan):
        monkeypatch.setattr(model.pipeline, "parse", lambda text, **_: Query(text, plan))
        return "?q=Anything"

    return planned


def post(client, question, **more):
    return client.post("/api/ask", json={"question": question, **more}).json()


def saved(page):
    with page.expect_download() as download:
        page.get_by_text("Save as CSV").click()
    return download.value.path().read_bytes()


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_a_tally_is_bars_that_open_their_photos(serve, visit, photos, planned):
    page = visit(serve(photos), planned(lang.Rank(("cat", "dog", "salt and pepper"))))
    expect(page.locator(".bars button")).to_have_text(["dog3", "cat2", "salt and pepper1"])
    page.locator(".bars button").nth(1).press("Enter")
    expect(page.locator(".card .caption")).to_contain_text(["1.png", "2.png"])
    expect(page.locator(".card")).to_have_count(2)


def test_a_tallied_value_may_hold_commas(serve, model, photos, planned):
    model.pipeline.vlm = ByImage("Red, and round.", "Flat.", "", "Red, and round.")
    planned(Tally(DOG, lang.Read("What is it like?")))
    groups = post(serve(photos), "Anything")["groups"]
    assert [(one["name"], one["value"], len(one["photos"])) for one in groups] == [
        ("Red, and round", 2, 2),
        ("Flat", 1, 1),
    ]


def test_a_sum_is_lines_that_open_their_photos_and_can_be_saved(serve, visit, model, photos, planned):
    model.pipeline.vlm = ByImage("12", "3", "", "5")
    page = visit(serve(photos), planned(Sum(DOG, lang.Read("How old is it?", "number"))))
    expect(page.locator(".line")).to_have_text(["0.png12", "1.png3", "3.png5"])
    assert [(row["path"], row["reply"]) for row in rows_of(saved(page))][1] == (str(photos / "1.png"), "3")
    page.locator(".line").last.click()
    expect(page.locator("#viewer-name")).to_have_text("3.png")


@pytest.mark.parametrize(
    ("replies", "written"),
    [
        ([Decimal("-3.50"), Decimal("12.00")], ["-3.50", "12.00"]),
        (["=1+1", "-2"], ["'=1+1", "'-2"]),
        (["007"], ["007"]),
    ],
)
def test_saved_amounts_stay_numbers_and_words_stay_text(replies, written):
    evidence = [Match(None, at, 1.0, reply=str(reply), id="@sku") for at, reply in enumerate(replies)]
    rows = rows_of(tables.matches_as_csv(evidence))
    assert ([row["reply"] for row in rows], rows[0]["id"]) == (written, "'@sku")


def test_a_comparison_is_side_by_side_at_a_phones_width(serve, visit, model, photos, planned):
    model.pipeline.vlm = ByImage("4", "4", "", "", "9")
    sides = DOG, lang.Shows("salt and pepper")
    page = visit(serve(photos), planned(lang.SideBySide(sides, lang.Read("How old is it?", "number"), "more")))
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".sides h2")).to_have_text(["dog: 4", "salt and pepper: 9"])
    expect(page.locator(".sides .card")).to_have_count(2)
    left, right = (one.bounding_box() for one in page.locator(".sides .card").all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)


def test_parts_are_changed_and_removed_by_keyboard_and_kept_in_the_address(serve, visit, photos, planned):
    page = visit(serve(photos), planned(lang.Count(DOG & ~CAT)))
    expect(page.locator("h1")).to_have_text("2")
    page.get_by_label("Remove no cat").press("Enter")
    expect(page.locator("h1")).to_have_text("3")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Change dog")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("salt and pepper\n")
    for then in (page.reload, page.get_by_text("Undo the last change").click):
        expect(page.locator("h1")).to_have_text("1")
        expect(page.locator("#answer")).to_contain_text('with your changes: Count the images where "salt and pepper"')
        then()
    expect(page.locator("h1")).to_have_text("3")


def test_a_filter_that_is_edited_is_not_found_again_in_the_question(serve, tmp_path, said):
    for number, (person, year) in enumerate([("Anna", 2019), ("Anna", 2020), ("Ben", 2019), ("Ben", 2019)]):
        tagged.photo(tmp_path / f"{number}.jpg", number, people=[person], taken=f"{year}:05:01 10:00:00")
    client = serve(tmp_path)
    question = said("COUNT_IMAGES count everywhere", "How many photos of [name:Anna] [date:in 2019]?")
    first = post(client, question)
    by_words = {part["words"]: {"kind": part["kind"], "label": part["label"]} for part in first["parts"]}
    anna, year = by_words["Anna"], by_words["in 2019"]
    cases = [[], [anna], [year], [anna | {"to": "Ben"}], [anna, year | {"to": "2020"}], [anna, year]]
    assert [post(client, question, edits=edits)["value"] for edits in cases] == [1, 3, 2, 2, 1, 4]
    assert "not understood as a time" in post(client, question, edits=[year | {"to": "soonish"}])["error"]
    assert "has no part" in post(client, question, edits=[anna, anna])["error"]


def test_a_person_who_is_known_by_a_tag_gets_no_box(model, tmp_path, monkeypatch):
    for number in range(2):
        tagged.photo(tmp_path / f"{number}.jpg", number, people=["Anna"])
    index = model.index(tmp_path)
    monkeypatch.setattr(model.backbone, "has_a_place", lambda _: True)
    by_tag = Selected("Anna", "tagged", np.ones(2, bool), is_all=True)
    for where, boxed in ((DOG, {"dog"}), (lang.Shows("Anna"), set())):
        query = Query("Which?", lang.List(where), tagged=(by_tag,))
        collection = model.pipeline.collection(index, Request(query), {}, renumbered=False)
        assert {thing for _, thing in boxes_of(query.plan, [0, 1], collection, crops=False).values()} == boxed


def test_unchecked_words_can_be_given_up(serve, photos):
    client = serve(photos)
    (_, oslo) = post(client, "Is there a dog in Oslo?")["parts"]
    reply = post(client, "Is there a dog in Oslo?", edits=[{"kind": "filter", "label": oslo["label"]}])
    assert (oslo["checked"], reply["unchecked"], reply["text"]) == (False, [], post(client, "Is there a dog?")["text"])


@pytest.mark.parametrize(
    ("plan", "changed", "removed"),
    [
        (lang.List(DOG | CAT), lang.List(lang.Shows("word") | CAT), lang.List(CAT)),
        (lang.Any(DOG), lang.Any(lang.Shows("word")), lang.Any()),
        (lang.Count(lang.Counted("dog", least=2)), lang.Count(lang.Counted("word", least=2)), lang.Count()),
        (lang.Rank(("dog", "cat")), lang.Rank(("word", "cat")), None),
        (lang.Rank(("dog", "cat", "cow")), lang.Rank(("word", "cat", "cow")), lang.Rank(("cat", "cow"))),
        (Sum(DOG, lang.Number("dog")), Sum(lang.Shows("word"), lang.Number("word")), None),
        (lang.Best(DOG, lang.Read("Dog or dogma?")), lang.Best(lang.Shows("word"), lang.Read("word or dogma?")), None),
    ],
)
def test_a_phrase_is_edited_wherever_it_stands(plan, changed, removed):
    query = Query("Dog?", plan)
    part = next(one for one in parts_of(query, []) if one.words == "dog")
    edit = schemas.Edit(kind="phrase", label=part.label)
    assert edited(query, [edit.model_copy(update={"to": "word"})], []).plan == changed
    assert (edited(query, [edit], []).plan if part.removable else None) == removed


@pytest.mark.parametrize(
    ("heading", "line", "follows"),
    [
        ("SAME", "And [cats]?", True),
        ("NARROW", "Only those with a [cat]", True),
        ("COUNT_IMAGES count _", "How many of [those:those] show a [cat]?", True),
        ("COUNT_IMAGES count _", "How many photos show a [dog]?", False),
    ],
)
def test_a_follow_up_is_known_as_one_from_a_single_reading(serve, model, photos, said, heading, line, follows):
    client, read, parse = serve(photos), [], model.pipeline.parse
    first = post(client, "How many photos show a dog?")
    model.pipeline.parse = lambda text, **options: read.append(text) or parse(text, **options)
    assert (post(client, said(heading, line), after=first)["follows"], len(read)) == (follows, 1)


def test_a_long_question_shows_how_much_is_read_and_cancel_ends_it(serve, visit, model, photos, planned):
    go_on = threading.Event()
    model.pipeline.vlm = reader = ByImage("1", lambda _: go_on.wait(60) and "2", "", "3")
    client = serve(photos)
    page = visit(client, planned(Sum(DOG, lang.Read("How old is it?", "number"))))
    expect(page.locator(".notice")).to_contain_text("Reading: 1 of 3")
    other = visit(client, "?q=Another")
    expect(other.locator(".notice")).to_contain_text("Waiting for its turn")
    other.close()
    watching = page.wait_for_event("request", lambda request: "/progress/" in request.url)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1")).to_have_text("Cancelled")
    wait_for(lambda: client.get(watching.url).status_code == 404)
    go_on.set()
    assert client.get("/api/search?q=dog").is_success  # which waits for the model
    assert reader.asked == [0, 1]
    page.get_by_text("Ask again").click()
    expect(page.locator("h1")).to_contain_text("6")
    assert reader.asked == [0, 1, 3]


def test_a_table_is_shown_and_saved_as_the_command_writes_it(serve, visit, model, photos, tmp_path, monkeypatch):
    model.pipeline.vlm = ByImage("=SUM(A1)", "<b>Sitting</b>", *["Running."] * 4)
    page = visit(serve(photos))
    page.get_by_role("button", name="Table").press("Enter")
    page.keyboard.type(f"cat\n{OPEN}")
    page.get_by_text("Fill it").press("Enter")
    expect(page.locator("h1")).to_have_text("A table of 6 rows")
    expect(page.get_by_role("columnheader")).to_have_text(["File", "cat", OPEN])
    expect(page.get_by_role("row").nth(2)).to_contain_text("<b>Sitting</b>")
    monkeypatch.setattr("mirage.cli.common.load_model", lambda _: model)
    content = saved(page)
    assert main(["table", str(photos), "cat", OPEN, "--out", str(tmp_path / "table.csv")]) == 0
    assert (content, rows_of(content)[0][OPEN]) == ((tmp_path / "table.csv").read_bytes(), "'=SUM(A1)")
