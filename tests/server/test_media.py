"""A PDF's pages and a video's moments."""

import pytest
from playwright.sync_api import expect

from tests.documents import write_video
from tests.tiny import picture

SCENES = [(picture(1), 3), (picture(2).rotate(90).point(lambda level: 255 - level), 3)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "media").mkdir()
    return tmp_path / "media"


def listed(client):
    return client.get("/api/search").json()["photos"]


def test_a_page_is_wide_and_can_be_zoomed_and_turned(serve, visit, folder):
    picture(1).resize((300, 400)).save(folder / "a.pdf", save_all=True, append_images=[picture(2), picture(3)])
    picture(4).save(folder / "b.png")
    page = visit(serve(folder))
    page.locator(".card").first.click()
    expect(page.locator("#page-number")).to_have_text("Page 1 of 3")
    expect(page.get_by_label("Previous page")).to_be_disabled()
    width = page.locator("#sheet").bounding_box()["width"]
    page.keyboard.type("+++")
    assert (width > 800, page.locator("#sheet").bounding_box()["width"]) == (True, pytest.approx(3 * width, rel=0.03))
    page.wait_for_function("() => document.querySelector('#sheet img').naturalHeight === 4096")
    for _ in range(3):
        page.keyboard.press("PageDown")
    for then in (page.reload, lambda: page.keyboard.press("PageUp")):
        expect(page.locator("#page-number")).to_have_text("Page 3 of 3")
        expect(page.get_by_label("Next page")).to_be_disabled()
        then()
    expect(page.locator("#viewer-name")).to_have_text("a.pdf, page 2")
    page.keyboard.press("Escape")
    expect(page.locator(".card").first).to_be_focused()


def test_a_moment_plays_from_there(serve, visit, folder):
    write_video(folder / "clip.webm", SCENES, codec="libvpx")
    page = visit(serve(folder))
    page.locator(".card", has_text="at 0:03").click()
    page.get_by_text("Play from 0:03").press("Enter")
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert page.locator("video").evaluate("video => video.played.start(0)") == pytest.approx(3, abs=0.2)
    page.keyboard.press("Escape")
    expect(page.locator("video")).to_have_count(0)


def test_a_video_that_cannot_play_says_why(serve, visit, folder):
    write_video(folder / "old.avi", SCENES, codec="mpeg4")
    page = visit(serve(folder))
    page.locator(".card", has_text="at 0:03").click()
    expect(page.locator("#stage img")).not_to_have_js_property("naturalWidth", 0)
    page.locator("#play").click()
    expect(page.locator("#unplayable")).to_contain_text("This browser cannot play this file")
    expect(page.locator("#stage img")).to_be_visible()
    (folder / "old.avi").unlink()
    page.route("**/video", lambda route: route.continue_())  # which turns the browser's cache off
    page.locator("#play").click()
    expect(page.locator("#unplayable")).to_contain_text("Its file cannot be opened")


@pytest.mark.parametrize("cache", [True, False])
def test_only_an_indexed_video_is_sent_in_ranges_and_only_with_the_token(serve, folder, tmp_path, cache):
    content = write_video(folder / "clip.mp4", SCENES).read_bytes()
    picture(1).save(folder / "still.png")
    client = serve(folder, cache=cache)
    frame, *_, still = (f"/api/photos/{photo['id']}/video" for photo in listed(client))
    part = client.get(frame, headers={"Range": "bytes=10-99"})
    assert (part.status_code, part.headers["Content-Type"], part.content) == (206, "video/mp4", content[10:100])
    assert client.get(frame, headers={"Authorization": ""}).status_code == 401
    assert "not a frame" in client.get(still).json()["error"]
    (tmp_path / "private.txt").write_text("private")
    (folder / "clip.mp4").unlink()
    (folder / "clip.mp4").symlink_to(tmp_path / "private.txt")
    assert client.get(frame).status_code == 404
