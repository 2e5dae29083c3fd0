"""The page over a longer visit, in a real Chromium: files change, lists are long, and questions follow one another."""

import re
import shutil
import threading

import pytest
from playwright.sync_api import expect

from mirage.errors import NotFoundError
from mirage.plans.language import Rank
from mirage.server import layouts, service
from mirage.server.schemas import Photo, Search
from tests.server.conftest import TOKEN, wait_for
from tests.tiny import picture

COUNT = "How many photos show a dog?"


@pytest.fixture
def many(photos):
    for number in range(6, 110):
        picture(number).save(photos / f"{number}.png")
    return photos


def ask(page, question):
    page.locator("#q").fill(question)
    page.locator("#q").press("Enter")


def step(page, key, name):
    expect(page.locator("#viewer")).to_be_visible()
    page.keyboard.press(key)
    expect(page.locator("#viewer-name")).to_have_text(name)


def answering(monkeypatch, **fields):
    """The real answer, citing the first four photos, with these fields. Each of ``each`` is a photo's own."""
    real, each = service.ask, fields.pop("each", [{}] * 4)

    def ask(library, asked):
        photos = service.search(library, Search()).photos
        cited = [photo.model_copy(update=own) for photo, own in zip(photos, each, strict=False)]
        return real(library, asked).model_copy(update={"evidence": cited, "cited": len(cited), "close": [], **fields})

    monkeypatch.setattr(service, "ask", ask)


def test_the_list_and_the_answer_follow_the_folder(serve, visit, photos):
    page = visit(serve(photos, watch=True))
    expect(page.locator(".card")).to_have_count(6)
    page.locator("#q").fill("half a thou")
    (photos / "0.png").rename(photos / "renamed.png")
    expect(page.locator(".card").last).to_contain_text("renamed.png")
    expect(page.locator("#q")).to_have_value("half a thou")
    ask(page, COUNT)
    expect(page.locator("#answer")).to_contain_text("Read as")
    with page.expect_response(lambda got: got.url.endswith("/ask") and got.json()["considered"] == 7):
        picture(20).save(photos / "added.png")
    expect(page.locator("#status")).to_have_text("7 photos")


def test_the_viewer_reaches_every_photo(serve, visit, many):
    shutil.copy(many / "47.png", many / "47b.png")
    page = visit(serve(many))
    page.locator(".card", has_text="46.png").evaluate("card => card.click()")  # without scrolling, which loads more
    expect(page.locator("#viewer-name")).to_have_text("46.png")
    for name in ("47.png", "47b.png"):
        step(page, "ArrowRight", name)
    page.reload()
    expect(page.locator("#viewer-name")).to_have_text("47b.png")
    step(page, "ArrowRight", "48.png")
    page.get_by_text("More like this").click()
    expect(page.locator("h1")).to_have_text("Photos like this one")
    page.go_back()
    expect(page.locator("#viewer-name")).to_have_text("48.png")
    step(page, "ArrowLeft", "47b.png")
    for _ in range(61):
        page.keyboard.press("ArrowRight")
    step(page, "ArrowRight", "109.png")
    expect(page.locator("#next")).to_be_disabled()
    page.keyboard.press("Escape")
    expect(page.locator(".card").last).to_be_focused()


def test_the_viewer_goes_on_after_indexing_ends(serve, visit, photos, gate):
    client = serve(photos, until="indexing")
    wait_for(lambda: client.get("/api/status").json()["images"] == 4)
    expect(visit(client, "?folder=later").locator("#answer")).to_contain_text("Indexing is still under way")
    page = visit(client)
    page.locator(".card").first.click()
    gate.set()
    expect(page.locator(".card")).to_have_count(6)
    for number in range(1, 6):
        step(page, "ArrowRight", f"{number}.png")


def test_the_viewer_outlines_the_match(serve, visit, photos, monkeypatch):
    picture(0).resize((400, 200)).save(photos / "0.png")
    answering(monkeypatch, each=[{"box": (0.25, 0.5, 0.75, 1.0)}, {}])
    page = visit(serve(photos), f"?q={COUNT}")
    page.locator(".card").first.click()
    expect(page.locator("#outline")).to_be_visible()
    stage, box = (page.locator(one).evaluate("one => one.getBoundingClientRect()") for one in ("#stage", "rect"))
    high = stage["height"]  # and the picture is twice as wide, in the middle
    expected = [stage["x"] + stage["width"] / 2 - high / 2, stage["y"] + high / 2, high, high / 2]
    assert [box[edge] for edge in ("x", "y", "width", "height")] == pytest.approx(expected, abs=4)
    step(page, "ArrowRight", "1.png")
    expect(page.locator("#outline")).to_be_hidden()


def test_a_conversation_outlives_a_reload_and_unchecked_words_stand_out(serve, visit, photos):
    page = visit(serve(photos), f"?q={COUNT}")
    expect(page.locator("#answer")).to_contain_text("Read as")
    ask(page, "And cats?")
    for then in (page.reload, lambda: ask(page, "Is there a dog in Oslo?")):
        expect(page.locator("#answer")).to_contain_text(f"Follows “{COUNT}”")
        expect(page.locator("#answer")).to_contain_text('Count the images where "cats" is seen.')
        then()
    expect(page.locator("mark")).to_have_text("Oslo")
    page.wait_for_url(lambda url: "after=" not in url)
    page.go_back()
    expect(page.locator("#q")).to_have_value("And cats?")


def test_a_mark_moves_the_count_and_leaves_with_the_question(serve, visit, model, photos):
    page, first = visit(serve(photos), f"?q={COUNT}"), model.answer(photos, COUNT).evidence[0].path
    expected = model.answer(photos, COUNT, examples={"dog": {first: False}})
    page.locator(".card").first.click()
    page.get_by_text("This is not").click()
    expect(page.locator("#no")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#marked")).to_have_text(f"“dog”: {expected.text}")
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator("#answer")).to_contain_text("taught by 1 mark")
    expect(page.locator(".cited .card", has_text=first.name)).to_have_count(0)
    ask(page, "Is there a cat?")
    page.wait_for_url(lambda url: "cat" in url and "phrase=" not in url)
    expect(page.locator("#answer")).to_contain_text("Read as")
    expect(page.locator("#answer")).not_to_contain_text("examples")


def test_a_question_can_be_cancelled(serve, visit, photos, monkeypatch):
    gate, real = threading.Event(), service.ask
    monkeypatch.setattr(service, "ask", lambda *args: gate.wait(60) and real(*args))
    page = visit(serve(photos))
    expect(page.locator(".card")).to_have_count(6)
    with page.expect_event("requestfailed"):
        ask(page, COUNT)
        page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1")).to_have_text("Cancelled")
    gate.set()
    page.get_by_text("Ask again").click()
    expect(page.locator("#answer")).to_contain_text("Read as")


def test_every_damaged_file_and_every_folder_is_offered(serve, visit, photos, monkeypatch):
    for number in range(15):
        (photos / f"broken{number}.jpg").write_text("no image")
    for number in range(1010):
        (photos / f"day{number}").mkdir()
        shutil.copy(photos / "0.png", photos / f"day{number}")
    page = visit(serve(photos), "?folder=nowhere")
    expect(page.locator("h1")).to_have_text("Nothing passes these filters")
    page.get_by_label("Folder").focus()
    expect(page.locator("#folders option")).to_have_count(1010)
    page.get_by_text("15 files could not be read").click()
    expect(page.locator("#left-out li")).to_have_text([re.compile(rf"broken{number}\.jpg") for number in range(15)])
    page.keyboard.press("Escape")
    page.get_by_text("Clear the filters").click()
    expect(page.locator(".card").first).to_contain_text("0.png")


def test_without_a_cache_no_early_answer_is_promised(serve, visit, model, photos):
    gate = threading.Event()
    page = visit(serve(photos, until="loading", cache=False, load=lambda: gate.wait(60) and model))
    expect(page.locator("#answer")).to_contain_text("once every photo is indexed")
    gate.set()
    expect(page.locator(".card")).to_have_count(6)


def test_a_model_that_cannot_be_loaded_is_explained(serve, visit, photos):
    def load():
        raise NotFoundError("The model could not be downloaded.")

    page = visit(serve(photos, until="failed", load=load, watch=True), f"?q={COUNT}")
    expect(page.locator("#answer")).to_contain_text("The model could not be downloaded.")


def test_on_a_phone_the_place_is_kept_and_the_box_is_at_hand(serve, visit, many):
    page = visit(serve(many))
    page.set_viewport_size({"width": 390, "height": 700})
    expect(page.locator(".card")).to_have_count(48)
    page.locator(".card").last.scroll_into_view_if_needed()
    (deep := page.locator(".card", has_text="70.png")).scroll_into_view_if_needed()
    wait_for(lambda: page.evaluate("history.state?.top === scrollY"))
    page.reload()
    for one in (deep, page.locator("#q"), page.get_by_role("link", name="mirage")):
        expect(one).to_be_in_viewport()
    page.locator("#q").fill("old")
    deep.focus()
    page.keyboard.type("/new")
    expect(page.locator("#q")).to_have_value("new")


def test_a_server_that_does_not_answer_is_named_and_tried_again(serve, visit, many):
    page = visit(serve(many))
    expect(page.locator(".card")).to_have_count(48)
    page.route("**/api/**", lambda route: route.abort("connectionrefused"))
    page.locator(".card").last.scroll_into_view_if_needed()
    for place in (".foot", "#status"):
        expect(page.locator(place)).to_contain_text("Is mirage serve still running?")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.locator(".card")).to_have_count(96)
    expect(page.locator(".missing")).to_have_count(0)


def test_a_link_without_the_token_asks_for_it_and_keeps_its_question(serve, browser, photos):
    home, question = serve(photos).base_url, 'Is there a "><b>dog?'
    with browser.new_context() as context:
        (page := context.new_page()).goto(f"{home}/?q={question}&folder=.")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#q")).to_have_value(question)
        expect(page.get_by_label("Folder")).to_have_value(".")
        assert TOKEN not in page.url


def test_a_tally_is_bars_that_open_their_photos(serve, visit, photos, monkeypatch):
    client, replies = serve(photos), ["dogs", "cats and dogs", "salt and pepper", "dogs"]
    listed = [Photo(**one) for one in client.get("/api/search").json()["photos"]]
    cited = [photo.model_copy(update={"reply": reply}) for photo, reply in zip(listed, replies, strict=False)]
    answering(monkeypatch, **layouts.of(Rank(("cats", "dogs", "salt", "salt and pepper")), cited))
    page = visit(client, f"?q={COUNT}")
    expect(page.locator(".bars button")).to_have_text(["dogs3 cited", "cats1 cited", "salt and pepper1 cited"])
    page.locator(".bars button").first.click()
    expect(page.locator(".card")).to_contain_text(["0.png", "1.png", "3.png"])
    expect(page.locator(".card")).to_have_count(3)


def test_a_sum_is_lines_that_open_their_photos(serve, visit, photos, monkeypatch):
    answering(monkeypatch, layout="lines", each=[{"reply": "12.50"}, {"reply": "3.00"}])
    page = visit(serve(photos), f"?q={COUNT}")
    expect(page.locator(".line")).to_have_text(["0.png12.50", "1.png3.00"])
    page.locator(".line").last.click()
    expect(page.locator("#viewer-name")).to_have_text("1.png")
