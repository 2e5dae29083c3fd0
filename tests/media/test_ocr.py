"""The text in a picture, by the real engine."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from mirage.media import ocr
from tests.documents import printed

RED = Image.new("RGB", (64, 48), "red")


@pytest.mark.parametrize("tilt", [0, 3])
def test_ocr_keeps_a_label_on_the_line_of_its_amount(tilt):
    image = printed(["Harbour Bakery", ("Rye loaf", "4.20"), ("Coffee", "3.10"), ("Total", "7.30")], width=700)
    text = ocr.read_text(image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white"), 1)
    assert text.splitlines() == ["Harbour Bakery", "Rye loaf 4.20", "Coffee 3.10", "Total 7.30"]
    assert ocr.read_text(RED, 1) == ""


def test_a_long_screenshot_gives_each_line_once():
    lines = [f"Parcel number {1000 + 7 * number}" if number % 3 == 0 else "" for number in range(130)]
    assert ocr.read_text(printed(lines, width=300), 1).splitlines() == list(filter(None, lines))


def test_a_line_is_read_across_tiles():
    line = (
        "The ferry leaves Whitby harbour at dawn and calls at seven islands before it reaches the northern lighthouse "
        "where passengers change for the mail boat which runs only when the weather allows and never after October "
        "so travellers should book early and bring warm clothes because the cabins have no heating of any kind"
    )
    strip = Image.new("RGB", (2400, 20), "white")
    ImageDraw.Draw(strip).text((5, 0), line, "black", ImageFont.load_default(16))
    assert ocr.read_text(strip, 1) == line


@pytest.mark.parametrize("size", [(4100, 15), (15, 4100), (1, 1), (9000, 2), (6, 6), (7, 1300)])
def test_no_shape_is_an_error(size):
    assert ocr.read_text(Image.new("RGB", size, "grey"), 1) == ""


def test_the_scripts_that_are_not_read_are_those_that_the_recogniser_lacks():
    ocr.read_text(printed(["Rye loaf"]), 1)
    known = np.array(ocr._engine(1).text_rec.postprocess_op.character)
    lacking = {
        "Москва": "Cyrillic",
        "서울": "Korean",
        "قطر": "Arabic",
        "חיפה": "Hebrew",
        "ไทย": "Thai",
        "भारत": "Devanagari",
    }
    for word in [*lacking, "Zürich", "Łódź", "ΑΘΗΝΑ", "東京", "スーパー", "すし"]:
        assert ocr.unreadable_scripts(f"at {word}, 12") == ([lacking[word]] if word in lacking else [])
        assert np.isin(list(word), known).all() == (word not in lacking)
