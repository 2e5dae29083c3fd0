import json
import os
import random
import time
from datetime import datetime

import pytest
from PIL import Image, PngImagePlugin

from mirage.media.facts import MAX_LENGTH, read_facts
from mirage.media.facts.sidecars import Sidecars
from mirage.media.names import folded
from tests.conftest import SHARED
from tests.documents import write_pdf, write_video
from tests.tagged import COLOSSEUM, OPERA_HOUSE, photo, xmp
from tests.tiny import picture

BOMB = b'<!DOCTYPE x [<!ENTITY a0 "ha">%b]><x>&a9;</x>' % b"".join(
    b'<!ENTITY a%d "%b">' % (n, b"&a%d;" % (n - 1) * 10) for n in range(1, 10)
)


def facts(path):
    return read_facts(str(path), Sidecars().of(str(path)))


def takeout(path, taken, uploaded=1_700_000_000, **rest):
    times = {"photoTakenTime": {"timestamp": str(taken)}, "creationTime": {"timestamp": str(uploaded)}}
    path.write_text(json.dumps(times | rest))


@pytest.fixture
def in_chicago(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("needs to set the time zone")
    monkeypatch.setenv("TZ", "America/Chicago")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_real_files_are_read_as_exiftool_reads_them():
    if not (labels := SHARED / "data" / "media" / "tagged.jsonl").exists():
        pytest.skip("needs the tagged photos, which are not distributed with the code")
    for row in map(json.loads, labels.read_text().splitlines()):
        own = facts(labels.parent / row["image"])
        if written := row.get("DateTimeOriginal"):
            assert f"{own.taken:%Y:%m:%d %H:%M:%S}" == written[:19], row
        position = (row["GPSLatitude"], row["GPSLongitude"]) if "GPSLatitude" in row else None
        assert own.position == (position and pytest.approx(position, abs=1e-5)), row
        words = [row.get(key, []) for key in ("Keywords", "Subject")]
        keywords = {one for each in words for one in ([each] if isinstance(each, str) else each)}
        assert keywords <= set(own.tags.get("keyword", ())), row
        assert own.tags.get("person", []) == row.get("RegionName", []), row
        assert own.tags.get("rating", 0) == row.get("Rating", 0), row
        assert "Title" not in row or own.tags["title"] == row["Title"], row
        assert row.get("Model", "") in own.tags.get("camera", ""), row
        if row.get("Description", "SONY DSC") != "SONY DSC":
            assert folded(own.tags.get("caption", "")) == folded(row["Description"]), row


@pytest.mark.parametrize(
    ("name", "written", "taken"),
    [
        ("a.jpg", "2024:06:30 18:05:09", "2024-06-30T18:05:09"),
        ("a.jpg", "2024-06-30T18:05:09+02:00", "2024-06-30T18:05:09"),
        ("IMG-20210314-WA0003.jpg", "2024:06:30", "2024-06-30"),
        ("a.jpg", "0000:00:00 00:00:00", "2025-01-01"),
        ("a.jpg", "    :  :     :  :  ", "2025-01-01"),
        ("a.jpg", "1970:01:01 00:00:00", "2025-01-01"),
        ("a.jpg", "2106:02:07 06:28:15", "2025-01-01"),
        ("IMG-20210314-WA0003.jpg", "1970:01:01 01:00:00", "2021-03-14"),
        ("20190304_101112.jpg", "", "2019-03-04T10:11:12"),
        ("Screenshot 2022-11-05 at 3.07.45\u202fPM.jpg", "", "2022-11-05T15:07:45"),
        ("Screenshot_2022-11-05-15-07-45-123_com.app.jpg", "", "2022-11-05T15:07:45"),
        ("signal-2020-02-29-120000.jpg", "", "2020-02-29T12:00:00"),
        ("000020190304.jpg", "", "2025-01-01"),
        ("20191304.jpg", "", "2025-01-01"),
        ("20190304-73D5-4921-AC1B-FE76F279133F.jpg", "", "2025-01-01"),
    ],
)
def test_the_day_of_the_last_edit_counts_only_if_there_is_no_other(tmp_path, name, written, taken):
    (exif := Image.Exif()).update({306: "2025:01:01 00:00:00", 0x8769: {36867: written}})
    picture(0).save(tmp_path / name, exif=exif)
    assert facts(tmp_path / name).taken == datetime.fromisoformat(taken)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif"])
def test_each_format_gives_its_position_and_tags(tmp_path, suffix):
    tags = {"keywords": ["Zürich", "zurich", "a & b"], "people": ["Anna"], "title": "Up", "xmp_Rating": 4}
    own = facts(photo(tmp_path / f"a.{suffix}", at=OPERA_HOUSE, camera=("NIKON CORPORATION", "NIKON D750"), **tags))
    assert own.position == pytest.approx(OPERA_HOUSE)
    wanted = {"keyword": ["Zürich", "a & b"], "person": ["Anna"], "title": "Up", "rating": 4, "camera": "NIKON D750"}
    assert own.tags.items() >= (wanted | {"town": "Sydney", "country": "Australia"}).items()


def test_a_png_is_read_past_its_pixels_without_decoding_them(tmp_path, monkeypatch):
    (info := PngImagePlugin.PngInfo()).add(
        b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp(photoshop_DateCreated="1985-06")
    )
    picture(0).save(file := tmp_path / "a.png", pnginfo=info)
    content = file.read_bytes()
    start, end = content.index(b"iTXt") - 4, content.index(b"IDAT") - 4
    file.write_bytes(content[:start] + content[end:-12] + content[start:end] + content[-12:])
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", None)
    assert facts(file).taken == datetime(1985, 6, 1)


@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp", "A.XMP"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_goes_before_what_is_embedded(tmp_path, name, encoding):
    file = photo(tmp_path / "a.jpg", at=OPERA_HOUSE, taken="2001:01:02 03:04:05", keywords=["old"], xmp_Rating=1)
    place = {"exif_GPSLatitude": "41,53.412N", "exif_GPSLongitude": "12,29,32E"}
    packet = xmp(["né"], xmp_Rating=5, exif_DateTimeOriginal="1999-12-31T23:00:00+01:00", **place)
    (tmp_path / name).write_text("\r\n" + packet.decode(), encoding)
    own = facts(file)
    assert (own.taken, own.position) == (datetime(1999, 12, 31, 23), pytest.approx(COLOSSEUM, abs=1e-4))
    assert (own.tags["rating"], own.tags["keyword"], own.tags["town"]) == (5, ["né", "old"], "Rome")


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("IMG_1.jpg", "IMG_1.jpg.json"),
        ("IMG_1.jpg", "IMG_1.json"),
        ("IMG_1.jpg", "IMG_1.jpg.supplemental-metadata.json"),
        ("IMG_1(2).jpg", "IMG_1.jpg(2).json"),
        ("IMG_1(2).jpg", "IMG_1.jpg.supplemental-metadata(2).json"),
        ("IMG_1-edited.jpg", "IMG_1.jpg.supplemental-metadata.json"),
        ("a" * 30 + ".jpg", "a" * 30 + ".jpg.supplementa.json"),
        ("a" * 60 + ".jpg", "a" * 46 + ".json"),
    ],
)
def test_takeouts_sidecar_is_found_under_each_of_its_names(tmp_path, name, sidecar):
    said = {"people": [{"name": "Anna"}], "description": "Late", "favorited": True}
    north, east = OPERA_HOUSE
    takeout(tmp_path / sidecar, 1_577_800_800, geoData={"latitude": north, "longitude": east}, **said)
    own = facts(photo(tmp_path / name))
    assert own.taken == datetime(2020, 1, 1, 1)  # 14:00 in UTC, and Sydney is 11 hours ahead in summer
    assert own.tags.items() >= {"person": ["Anna"], "caption": "Late", "favourite": True, "town": "Sydney"}.items()
    assert facts(photo(tmp_path / "IMG_1(3).jpg")).tags == {}


def test_takeouts_date_wins_only_where_its_user_has_corrected_one(tmp_path, in_chicago):
    noon = 1_507_464_000  # 2017-10-08 12:00 in UTC
    cases = [("2017:10:08 21:00:00", noon, 0), ("2003:01:01 10:00:00", noon, 0), ("2003:01:01 10:00:00", noon, noon)]
    taken = []
    for written, *times in cases:
        takeout(tmp_path / "a.jpg.json", *times, geoData={"latitude": 0.0, "longitude": 0.0})
        taken.append(facts(photo(tmp_path / "a.jpg", taken=written)).taken)
    assert taken == [datetime(2017, 10, 8, 21), datetime(2017, 10, 8, 7), datetime(2003, 1, 1, 10)]


@pytest.mark.parametrize(
    ("name", "tags", "taken"),
    [
        ("20231231_203000.mp4", {}, "2023-12-31T20:30"),
        ("clip.mp4", {"location": "+37.7749-122.4194/"}, "2023-12-31T20:30"),
        ("PXL_20240101_043000123.mp4", {"location": "-33.8568+151.2153/"}, "2024-01-01T15:30"),
        ("clip.mp4", {"com.android.version": "14"}, "2023-12-31T22:30"),
        ("clip.mov", {"com.apple.quicktime.creationdate": "2023-12-31T20:30:00-0800"}, "2023-12-31T20:30"),
        ("GOPR0001.mp4", {}, "2024-01-01T04:30"),
    ],
)
def test_a_video_is_dated_on_the_local_clock(tmp_path, in_chicago, name, tags, taken):
    options = {"movflags": "use_metadata_tags"}
    write_video(tmp_path / name, [(picture(0), 1)], options=options, creation_time="2024-01-01T04:30:00Z", **tags)
    assert facts(tmp_path / name).taken == datetime.fromisoformat(taken)


def test_a_pdf_gives_its_title_and_keywords(tmp_path):
    info = "/CreationDate (D:201603) /Title (Lease) /Keywords (flat; Leeds)"
    own = facts(write_pdf(tmp_path / "a.pdf", ["x"], info=info))
    assert (own.taken, own.tags) == (datetime(2016, 3, 1), {"title": "Lease", "keyword": ["flat", "Leeds"]})


def test_a_place_that_is_only_written_gets_the_gazetteers_names(tmp_path):
    tags = facts(photo(tmp_path / "a.jpg", photoshop_City="Firenze", photoshop_Country="Italia")).tags
    assert tags == {"location": ["Firenze", "Italia"], "town": "Florence", "region": "Tuscany", "country": "Italy"}


@pytest.mark.parametrize(
    "packet", [BOMB, b"<x><unclosed", b"\xff\xfe\0", b'<!DOCTYPE x [<!ENTITY e SYSTEM "other.txt">]><x>&e;</x>']
)
@pytest.mark.parametrize("at", [(0, 0), (91, 10), (10, 200)])
def test_an_absurd_tag_costs_only_itself(tmp_path, packet, at):
    file = photo(tmp_path / "a.jpg", at=at, taken="2020:01:02 03:04:05", camera=("Apple", "iPhone 6"), packet=packet)
    (tmp_path / "a.xmp").write_bytes(packet)
    (tmp_path / "a.jpg.json").write_text("[" * 100_000)
    own = facts(file)
    assert (own.taken, own.position, own.tags) == (datetime(2020, 1, 2, 3, 4, 5), None, {"camera": "Apple iPhone 6"})


def test_a_sidecar_can_clear_a_rating_and_only_a_makers_own_caption_is_dropped(tmp_path):
    (tmp_path / "a.xmp").write_bytes(xmp(xmp_Rating=0))
    assert facts(photo(tmp_path / "a.jpg", caption="My digital camera", xmp_Rating=5)).tags == {
        "caption": "My digital camera"
    }
    assert facts(photo(tmp_path / "b.jpg", caption="OLYMPUS DIGITAL CAMERA")).tags == {}


def test_a_sidecar_that_is_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.xmp")
    assert facts(photo(tmp_path / "a.jpg", title="x" * 50_000)).tags == {"title": "x" * MAX_LENGTH}


def test_no_damage_to_a_file_raises_or_gives_what_json_cannot_hold(tmp_path):
    content = photo(tmp_path / "a.jpg", at=COLOSSEUM, taken="2020:01:02 03:04:05", keywords=["a"]).read_bytes()
    rng, placed = random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(content)
        for _ in range(3):
            damaged[rng.randrange(content.index(b"\xff\xdb"))] = rng.randrange(256)
        own = read_facts(bytes(damaged))
        json.dumps([own.tags, own.position], allow_nan=False, ensure_ascii=False).encode()
        placed += own.position is not None
    assert 50 < placed < 300
