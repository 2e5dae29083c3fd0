"""The tags of a video, a PDF or a RAW file."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from mirage.media.facts import embedded, xmp
from mirage.media.facts.dates import as_date
from mirage.media.facts.found import Found, camera, keywords
from mirage.media.places import Position
from mirage.media.sources import raw, source_of

_WORDS = {"title": "title", "description": "caption", "subject": "caption", "comment": "caption"}
_DATES = {"creationdate": "taken", "created": "digitised"}  # Apple's, on the camera's clock; and a source's own
_VENDOR = re.compile(r"com\.(apple\.quicktime|android)\.")


def read(path: str) -> Found:
    source = source_of(path)
    assert source is not None
    if source is raw and (found := _of_tiff(path)):
        yield from found
        return
    written = source.tags(path)
    tags = {_VENDOR.sub("", key.lower()): value for key, value in written.items()}
    with suppress(Exception):
        yield from xmp.read(tags.get("xmp", ""))
    yield from ((name, tags.get(key)) for key, name in _WORDS.items())
    yield from ((name, as_date(tags.get(key))) for key, name in _DATES.items())
    yield "recorded" if any(map(_VENDOR.match, written)) else "unsure", as_date(tags.get("creation_time"))
    yield "camera", camera(tags.get("make") or tags.get("manufacturer", ""), tags.get("model", ""))
    yield from keywords(tags.get("keywords", ""))
    if place := re.match(
        r"([-+]\d\d?(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)", tags.get("location.iso6709") or tags.get("location", "")
    ):
        yield "position", Position.of(float(place[1]), float(place[2]))


def _of_tiff(path: str) -> list[tuple[str, Any]]:
    """Most RAW formats are TIFFs. Nothing, unless it gives a date."""
    found: list[tuple[str, Any]] = []
    with suppress(Exception), open(path, "rb") as file:
        exif = Image.Exif()
        exif.load_from_fp(file)
        found += embedded.of_exif(exif)
        found += xmp.read(bytes(exif.get(ExifTags.Base.XMLPacket) or b"").rstrip(b"\0 "))
    return found if any(isinstance(value, datetime) for _, value in found) else []
