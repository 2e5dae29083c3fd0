"""The page, in a real Chromium."""

import threading

from playwright.sync_api import expect

from mirage.cli.serve import _open_browser
from mirage.server import asking
from tests.server.conftest import TOKEN
from tests.tagged import COLOSSEUM, photo
from tests.tiny import picture

MARKUP = "<img src=x onerror=alert(1)>"
COUNT = "How many photos show a dog?"


def test_asking_and_looking_by_keyboard_with_back_and_reload(serve, visit, model, photos):
    page, expected = visit(serve(photos)), model.answer(photos, COUNT)
    expect(page.locator(".card")).to_have_count(6)
    page.keyboard.type(f"{COUNT}\n")
    expect(page.locator("h1")).to_have_text(expected.text)
    expect(page.locator("#answer")).to_contain_text(f"Read as: {expected.read_as}")
    expect(page.locator(".cited .card")).to_have_count(len(expected.evidence))

    for _ in range(8):  # past Ask, the three tools, the part's two buttons and Save
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("dialog dl")).to_contain_text(str(photos))
    first = page.locator("#viewer-name").inner_text()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer-name")).not_to_have_text(first)
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "photo=" not in url)

    page.locator(".card").first.click()
    page.get_by_text("More like this").click()
    expect(page.locator("h1")).to_have_text("Photos like this one")
    expect(page.locator(".card").first).to_contain_text(first)
    for step in (page.go_back, page.reload):
        step()
        expect(page.locator("h1")).to_have_text(expected.text)
        expect(page.locator("#q")).to_have_value(COUNT)


def test_names_and_questions_stay_text_at_a_phones_width(serve, visit, photos):
    picture(9).save(photos / f"{MARKUP}{'long' * 30}.png")
    page = visit(serve(photos), f"?q=Is there a {MARKUP}?")
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#answer")).to_contain_text("Read as")
    assert page.locator("img[src=x]").count() == 0
    page.get_by_role("link", name="mirage").click()
    page.locator(".card", has_text=MARKUP).click()
    expect(page.locator("dialog dl")).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("Math.max(document.documentElement.scrollWidth, viewer.scrollWidth)") <= 340


def test_scrolling_filtering_and_dropping_an_image(serve, visit, photos):
    (photos / "trip").mkdir()
    for number in range(100, 200):
        picture(number).save(photos / "trip" / f"{number}.png")
    page = visit(serve(photos))
    expect(page.locator(".card").first).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator(".card", has_text="199.png")).to_be_in_viewport()

    page.get_by_text("Filters").click()
    page.get_by_label("From").fill("soon")
    page.get_by_text("Apply").click()
    expect(page.locator("#answer")).to_contain_text("Write the year first")
    page.get_by_label("From").fill("")
    page.get_by_label("Folder").fill("trip")
    page.keyboard.press("Enter")
    expect(page.locator(".card").first).to_contain_text("100.png")

    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "example.png"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, list((photos / "trip" / "150.png").read_bytes()))
    expect(page.locator(".card").first).to_contain_text("150.png")


def test_a_question_waits_for_the_model_and_failures_say_what_to_do(serve, visit, model, photos, tmp_path, monkeypatch):
    gate = threading.Event()
    page = visit(serve(photos, until="loading", load=lambda: gate.wait(60) and model), f"?q={COUNT}")
    expect(page.locator("#status")).to_contain_text("Loading the model")
    gate.set()
    expect(page.locator("#answer")).to_contain_text("Read as")

    monkeypatch.setattr(asking, "ask", lambda *_: 1 / 0)
    page.locator("#q").press("Enter")
    expect(page.locator("#answer")).to_contain_text("The server failed")
    (tmp_path / "empty").mkdir()
    expect(visit(serve(tmp_path / "empty", until="failed")).locator("#answer")).to_contain_text("No readable image")


def test_the_browser_is_let_in_by_a_file_and_not_by_its_command_line(serve, browser, photos, monkeypatch):
    opened, home = [], serve(photos).base_url
    monkeypatch.setattr("webbrowser.open", opened.append)
    _open_browser(f"{home}/?token={TOKEN}")
    assert TOKEN not in opened[0]
    with browser.new_context() as context:
        (page := context.new_page()).goto(opened[0])
        expect(page.locator("img")).to_have_count(6)
        assert page.url == f"{home}/"


def test_the_viewer_shows_what_a_file_says_and_the_filters_offer_it(serve, visit, photos):
    photo(photos / "rome.jpg", at=COLOSSEUM, people=[MARKUP], keywords=["ruins"], xmp_Rating=4)
    page = visit(serve(photos))
    page.locator("#filters summary").click()
    expect(page.locator("#place-choices option")).to_have_count(3)
    expect(page.locator("#person-choices option")).to_have_attribute("value", MARKUP)
    page.locator("[name=place]").fill("Italia")
    page.locator("[name=rating]").fill("3")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    for words in ("Rome, Lazio, Italy", "41.8902 N, 12.4922 E", f"People{MARKUP}", "ruins", "Stars4"):
        expect(page.locator("dialog dl")).to_contain_text(words)
