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
