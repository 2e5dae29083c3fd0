"""PDFs, videos and RAW files: their pictures, and the reason when they have none."""

import io
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import tifffile
from PIL import Image

from mirage.media.decode import check_header, read_image
from mirage.media.facts import read_facts
from mirage.media.part import PARTLY_READ
from mirage.media.sources import pdf, pdf_file, pictures_of, video
from mirage.media.unreadable import UnreadableImage
from tests.documents import FILLER, write_pdf, write_video

RED, GREEN, BLUE = (Image.new("RGB", (64, 48), colour) for colour in ("red", "lime", "blue"))
SCENES = [(RED, 6.6), (GREEN, 4), (BLUE, 9)]


def parts(path):
    check_header(str(path))
    return list(pictures_of(str(path)))


def colour(source):
    return int(np.asarray(read_image(source, min_side=32)).mean(axis=(0, 1)).argmax())


def test_a_pdf_gives_its_pages_with_their_text(tmp_path):
    pages = [f"Café number {number}\n{FILLER}" for number in range(40)]
    found = parts(write_pdf(tmp_path / "a.PDF", [*pages, "41"]))
    assert [part.page for part in found] == list(range(1, 42))
    assert [part.text for part in found] == [*pages, "41" + PARTLY_READ]  # a lone number may be a stamp on a scan
    first, last = (np.asarray(read_image(found[n], min_side=300)) for n in (0, -1))
    assert first.shape == (400, 300, 3)
    assert (first < 128).sum() > 5 * (last < 128).sum() > 0


@pytest.mark.parametrize(
    ("written", "created"),
    [
        ("D:20160128145745+01'00'", "2016-01-28T14:57:45"),
        ("D:2016012814Z", "2016-01-28T14:00:00"),
        ("D:201603", "2016-03-01T00:00:00"),
        ("D:2016", "2016-01-01T00:00:00"),
        ("2016-03-04T05:06:07", "2016-03-04T05:06:07"),
        ("D:20161399", None),
        ("", None),
    ],
)
def test_a_pdf_is_dated_as_far_as_it_says(tmp_path, written, created):
    file = write_pdf(tmp_path / "a.pdf", ["a"], info=f"/Title (Lease) /CreationDate ({written})")
    assert pdf.tags(str(file)) == {"title": "Lease"} | ({"created": created} if created else {})


def test_a_video_has_tags_even_if_one_is_not_utf_8(tmp_path):
    file = write_video(tmp_path / "a.mp4", SCENES, title="Cafe!", creation_time="2021-05-06T07:08:09Z")
    file.write_bytes(file.read_bytes().replace(b"Cafe!", b"Caf\xe9!"))
    found = video.tags(str(file))
    assert (found["title"], found["creation_time"][:19]) == ("Caf\ufffd!", "2021-05-06T07:08:09")
    assert found["handler_name"] == "VideoHandler"
    assert len(parts(file)) == 3


def test_a_page_of_any_size_is_drawn_within_the_limit(tmp_path):
    (strip,) = parts(write_pdf(tmp_path / "strip.pdf", ["a"], size=(14400, 30)))
    assert max(read_image(strip, min_side=1024).size) <= pdf.MAX_SIDE + 1


def test_a_bad_pdf_gives_its_reason(tmp_path, monkeypatch):
    whole = write_pdf(tmp_path / "whole.pdf", [FILLER] * 3).read_bytes()
    key = f"<{'00' * 32}>"
    locked = f"/Encrypt << /Filter /Standard /V 1 /R 2 /O {key} /U {key} /P -1 >> /ID [<00> <00>]"
    write_pdf(tmp_path / "encrypted.pdf", [FILLER], trailer=locked)
    (tmp_path / "cut off.pdf").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "damaged.pdf").write_bytes(b"Hello\n%%EOF")
    for reason in ("encrypted", "cut off", "empty", "damaged"):
        with pytest.raises(UnreadableImage, match=reason):
            parts(tmp_path / f"{reason}.pdf")
    with pytest.raises(UnreadableImage):
        parts(write_pdf(tmp_path / "no pages.pdf", []))
    monkeypatch.setattr(pdf_file, "MAX_PAGES", 2)
    with pytest.raises(UnreadableImage, match="3 pages, and the limit is 2"):
        check_header(str(tmp_path / "whole.pdf"))


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [
        ("mp4", "libx264", 5),
        ("mkv", "mpeg4", 5),
        ("avi", "mpeg4", 5),
        ("mts", "libx264", 25),
        ("mpg", "mpeg2video", 25),
    ],
)
def test_a_video_gives_one_frame_a_scene_and_each_can_be_sought(tmp_path, suffix, codec, rate):
    found = parts(write_video(tmp_path / f"a.{suffix}", SCENES, codec=codec, rate=rate))
    assert [part.time for part in found] == pytest.approx([0, 7, 11], abs=1.1)
    assert list(map(colour, found)) == [colour(replace(part, pixels=None)) for part in found] == [0, 1, 2]


def test_a_video_is_upright_and_dated(tmp_path):
    half = Image.new("RGB", (64, 48), "blue")
    half.paste("red", (0, 0, 32, 48))
    file = write_video(tmp_path / "a.mov", [(half, 3), (GREEN, 2)], rotation=-90, creation_time="2021-05-06T07:08:09Z")
    first, second = parts(file)
    assert (first.pixels.size, colour(first.pixels.crop((0, 0, 48, 20)))) == ((48, 64), 0)  # turned clockwise
    assert (read_facts(str(file)).taken, second.time) == (datetime(2021, 5, 6, 7, 8, 9), 3)


def test_a_bad_video_gives_its_reason(tmp_path, monkeypatch):
    noise = [(Image.effect_noise((64, 48), 80), 1) for _ in range(20)]
    for name, options in {"damaged.mp4": {}, "cut off.mp4": {"movflags": "faststart"}, "cut off.mkv": {}}.items():
        whole = write_video(tmp_path / name, noise, options=options).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.mov").touch()
    for file in tmp_path.iterdir():
        with pytest.raises(UnreadableImage, match=file.stem):
            check_header(str(file))
    monkeypatch.setattr(video, "MAX_HOURS", 10 / 3600)
    with pytest.raises(UnreadableImage, match="longer than the limit"):
        check_header(str(write_video(tmp_path / "long.mp4", SCENES)))


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mp4", SCENES)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnreadableImage, match="damaged video"):
        parts(tmp_path / "list.mp4")


def test_a_dng_is_developed(tmp_path):
    mosaic = np.full((120, 160), 2000, np.uint16)
    mosaic[::2, ::2] = 40000  # the red sites
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (274, "H", 1, 6)]
    tags += [(50708, "s", 0, "Test"), (306, "s", 0, "2019:02:03 04:05:06")]
    tifffile.imwrite(tmp_path / "a.dng", mosaic, photometric="cfa", extratags=tags)
    assert read_facts(str(tmp_path / "a.dng")).taken == datetime(2019, 2, 3, 4, 5, 6)
    (part,) = parts(tmp_path / "a.dng")
    assert (read_image(part, min_side=60).size, colour(part)) == ((60, 80), 0)
    (tmp_path / "b.nef").write_bytes(b"no photo")
    with pytest.raises(UnreadableImage, match="damaged RAW"):
        parts(tmp_path / "b.nef")


@pytest.mark.parametrize("side", [480, 120, 0])
def test_a_dng_in_jpeg_xl_gives_its_preview(tmp_path, side):
    main = [
        (50706, "B", 4, (1, 7, 0, 0)),
        (50708, "s", 0, "Test"),
        (274, "H", 1, 6),
        (306, "s", 0, "2024:02:03 04:05:06"),
    ]
    with tifffile.TiffWriter(file := tmp_path / "a.dng") as tiff:
        if side:
            RED.resize((side * 4 // 3, side)).save(jpeg := io.BytesIO(), "JPEG")
            shape, preview = (side, side * 4 // 3, 3), {"subfiletype": 1, "subifds": 1, "rowsperstrip": side}
            tiff.write(
                iter([jpeg.getvalue()]),
                shape=shape,
                dtype="u1",
                photometric="rgb",
                compression=8,
                extratags=main,
                **preview,
            )
        shape, tags = (600, 800, 3), [] if side else main
        tiff.write(
            iter([b"\xff\x0a" * 99]),
            shape=shape,
            dtype="u2",
            photometric=34892,
            compression=8,
            rowsperstrip=600,
            extratags=tags,
        )
    with tifffile.TiffFile(file, mode="r+") as tiff:  # which has no encoder for either
        tiff.pages[0].tags["Compression"].overwrite(7)
        (tiff.pages[0].pages[0] if side else tiff.pages[0]).tags["Compression"].overwrite(52546)
    (part,) = parts(file)
    assert read_facts(str(file)).taken == datetime(2024, 2, 3, 4, 5, 6)
    if side:
        assert (read_image(part, min_side=side).size, colour(part)) == ((side, side * 4 // 3), 0)
    else:
        with pytest.raises(UnreadableImage, match="compression that LibRaw lacks"):
            colour(part)


@pytest.mark.parametrize(("name", "module"), [("a.pdf", "pypdfium2"), ("a.video.mp4", "av"), ("a.raw", "rawpy")])
def test_without_its_extra_a_file_gets_the_install_line(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"any")
    with pytest.raises(UnreadableImage, match=rf"pip install .\.\[{name.split('.')[1]}]"):
        check_header(str(tmp_path / name))
