"""The page over a longer visit, in a real Chromium: files change, lists are long, and questions follow one another."""

import re
import shutil
import threading

import pytest
from playwright.sync_api import expect

from mirage.server import asking, search
from mirage.server.schemas import Search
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


def citing(monkeypatch, *each):
    """The real answer, citing the first photos, each with these fields."""
    real = asking.ask

    def ask(scope, asked):
        photos = search.search(scope, Search()).photos
        cited = [photo.model_copy(update=own) for photo, own in zip(photos, each, strict=False)]
        return real(scope, asked).model_copy(update={"evidence": cited, "cited": len(cited), "close": []})

    monkeypatch.setattr(asking, "ask", ask)


def card(page, name):
    return page.get_by_role("button", name=name, exact=True)


def scroll_to(page, share):
    page.evaluate("share => scrollTo(0, share * document.body.scrollHeight)", share)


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
    expect(card(page, "0.png")).to_be_visible()
    scroll_to(page, 0.4)
    card(page, "46.png").click()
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


def test_the_viewer_outlines_the_match_and_names_it(serve, visit, photos, monkeypatch):
    picture(0).resize((400, 200)).save(photos / "0.png")
    citing(monkeypatch, {"box": (0.25, 0.5, 0.75, 1.0), "boxed": "a street"}, {})
    page = visit(serve(photos), f"?q={COUNT}")
    page.locator(".card").first.click()
    expect(page.locator("#outline")).to_be_visible()
    expect(page.locator("#outline")).to_have_text("a street")
    for _ in ("whole", "zoomed"):
        x, y, width, height = page.locator("#stage img").bounding_box().values()
        expected = {"x": x + width / 4, "y": y + height / 2, "width": width / 2, "height": width / 4}
        assert page.locator("#outline").bounding_box() == pytest.approx(expected, abs=2)
        page.keyboard.press("+")
    page.get_by_label("Next", exact=True).focus()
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


def test_on_a_phone_the_place_is_kept_and_the_box_is_at_hand(serve, visit, many):
    page = visit(serve(many))
    page.set_viewport_size({"width": 390, "height": 700})
    expect(card(page, "0.png")).to_be_visible()
    scroll_to(page, 0.64)
    (deep := card(page, "70.png")).scroll_into_view_if_needed()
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
    expect(card(page, "0.png")).to_be_visible()
    page.route("**/api/**", lambda route: route.abort("connectionrefused"))
    scroll_to(page, 1)
    for place in (".trouble", "#status"):
        expect(page.locator(place)).to_contain_text("Is mirage serve still running?")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute("**/api/**")
    expect(card(page, "109.png")).to_be_in_viewport()
    expect(page.locator(".missing, .trouble")).to_have_count(0)


def test_a_list_of_50_000_holds_only_what_is_near_and_tab_goes_through_it(serve, visit, photos, monkeypatch):
    real, asked_for = search.search, []

    def of_many(scope, asked):
        asked_for.append(asked.offset)
        page = real(scope, Search())
        own = [page.photos[0].model_copy(update={"name": f"n{at}"}) for at in range(50_000)[asked.rows]]
        return page.model_copy(update={"photos": own, "total": 50_000})

    monkeypatch.setattr(search, "search", of_many)
    page = visit(serve(photos))
    card(page, "n0").focus()
    for _ in range(70):
        page.keyboard.press("Tab")
        expect(page.locator("li:empty")).to_have_count(0)
    expect(card(page, "n70")).to_be_focused()
    scroll_to(page, 0.5)
    (middle := card(page, "n25000")).evaluate("card => card.scrollIntoView()")
    page.wait_for_function("() => history.state?.top === scrollY")
    page.set_viewport_size({"width": 390, "height": 900})
    expect(middle).to_be_in_viewport()
    scroll_to(page, 1)
    expect(card(page, "n49999")).to_be_in_viewport()
    assert (page.locator("li").count() < 100, len(asked_for) < 20) == (True, True)


def test_a_link_without_the_token_asks_for_it_and_keeps_its_question(serve, browser, photos):
    home, question = serve(photos).base_url, 'Is there a "><b>dog?'
    with browser.new_context() as context:
        (page := context.new_page()).goto(f"{home}/?q={question}&folder=.")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#q")).to_have_value(question)
        expect(page.get_by_label("Folder")).to_have_value(".")
        assert TOKEN not in page.url
