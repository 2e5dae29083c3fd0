import base64
import io
from html.parser import HTMLParser

import pytest
from PIL import Image

from mirage import Answer, Match, Skipped
from tests.tiny import picture

MARKUP = '<script src="x">{{ 7 * 7 }}</script> & "'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("render", [Answer.to_html, Answer._repr_html_])
def test_a_page_is_self_contained_and_text_stays_text(tmp_path, render):
    file = tmp_path / '<b> "猫"\n\udcff.png'
    picture(0, (1200, 900)).save(file)
    skipped = [Skipped(tmp_path / "<i>.jpg", MARKUP)]
    answer = Answer(
        question=MARKUP, text=MARKUP, found=True, evidence=[Match(file, 0, 0.93)], skipped=skipped, notes=[MARKUP]
    )
    page = Page(render(answer))
    assert not page.tags & {"script", "b", "i", "link"}
    assert page.text.count(MARKUP) >= 4
    assert '<b> "猫"\n\\xff.png score 0.93' in page.text
    (source,) = page.sources
    assert Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/jpeg;base64,")))).size == (480, 360)


def test_a_box_is_outlined_in_the_pictures_own_shape(tmp_path):
    picture(0, (1200, 600)).save(file := tmp_path / "wide.png")
    evidence = [Match(file, 0, 0.9, box=(0.25, 0.5, 0.5, 1.0)), Match(file, 1, 0.8)]
    html = " ".join(Answer(question="Dog?", text="Yes.", found=True, evidence=evidence).to_html().split())
    assert html.count("<rect") == html.count('viewBox="0 0 480 240"') == 1
    assert '<rect x="120.0" y="120.0" rx="4" width="120.0" height="120.0"/>' in html
