"""A picture's EXIF, IPTC and XMP, through Pillow."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, IptcImagePlugin, PngImagePlugin

from mirage.media.decode import ImageInput, opened, rendered
from mirage.media.facts import xmp
from mirage.media.facts.dates import as_date
from mirage.media.facts.found import Found, camera, keywords, rating
from mirage.media.places import Position

_TAG, _GPS = ExifTags.Base, ExifTags.GPS
_IPTC = {25: "keyword", 5: "title", 105: "title", 120: "caption", 92: "location", 90: "town", 95: "region"}
_IPTC |= {101: "country"}  # by the number of each data set in record 2
_IPTC_DAY, _IPTC_TIME = (2, 55), (2, 60)
_PNG_METADATA = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
_MAKERS_CAPTION = re.compile(r"[A-Z ]*DIGITAL CAMERA|[A-Z]* ?DSC|default|DCIM\W.*|Exif_JPEG.*")


def read(source: ImageInput) -> Found:
    """EXIF's date goes before XMP's, and XMP's words, which are Unicode, before the others'."""
    with opened(rendered(source, 1)) as image:
        found: list[list[tuple[str, Any]]] = [[], [], []]
        with suppress(Exception):
            _read_past_the_pixels(image)
        packet = bytes(image.info.get("xmp") or b"").rstrip(b"\0 ")
        for own, each in zip(found, (xmp.read(packet), _iptc(image), _of_image(image)), strict=True):
            with suppress(Exception):  # the others may be sound
                for pair in each:
                    own.append(pair)
    yield from (pair for pair in found[2] if pair[0] in ("taken", "position"))
    for name, value in (pair for own in found for pair in own):
        if name != "caption" or not _MAKERS_CAPTION.fullmatch(value.strip()):
            yield name, value


def of_exif(exif: Image.Exif) -> Found:
    tags = dict(exif)
    with suppress(Exception):
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    for kind, tag in (
        ("taken", _TAG.DateTimeOriginal),
        ("digitised", _TAG.DateTimeDigitized),
        ("edited", _TAG.DateTime),
    ):
        yield kind, as_date(tags.get(tag))
    yield "camera", camera(_text(tags.get(_TAG.Make)), _text(tags.get(_TAG.Model)))
    yield "lens", _text(tags.get(_TAG.LensModel))
    yield "rating", rating(tags.get(_TAG.Rating))
    yield "title", _as_windows_writes(tags.get(_TAG.XPTitle))
    yield "caption", _text(tags.get(_TAG.ImageDescription))
    yield "caption", _as_windows_writes(tags.get(_TAG.XPComment))
    yield from keywords(_as_windows_writes(tags.get(_TAG.XPKeywords)))
    yield from _gps(exif.get_ifd(ExifTags.IFD.GPSInfo))


def _of_image(image: Image.Image) -> Found:
    # Not a PNG's own method, which decodes the picture in search of more.
    yield from of_exif(Image.Image.getexif(image) if image.format == "PNG" else image.getexif())


def _gps(tags: Mapping[int, Any]) -> Found:
    if _GPS.GPSDateStamp in tags and _GPS.GPSTimeStamp in tags:
        clock = ":".join(f"{float(part):02.0f}" for part in tags[_GPS.GPSTimeStamp])
        yield "recorded", as_date(f"{tags[_GPS.GPSDateStamp]} {clock}")
    if _GPS.GPSLatitude in tags:
        north, east = (
            sum(float(part) / 60**at for at, part in enumerate(tags[angle])) * (-1 if tags[side][0] in "SW" else 1)
            for angle, side in ((_GPS.GPSLatitude, _GPS.GPSLatitudeRef), (_GPS.GPSLongitude, _GPS.GPSLongitudeRef))
        )
        yield "position", Position.of(north, east)


def _iptc(image: Any) -> Found:
    sets = IptcImagePlugin.getiptcinfo(image) or {}
    for number, name in _IPTC.items():
        held = sets.get((2, number)) or []
        yield from ((name, _text(one)) for one in (held if isinstance(held, list) else [held]))
    day, clock = _text(sets.get(_IPTC_DAY)), _text(sets.get(_IPTC_TIME)).ljust(6, "0")
    yield "taken", as_date(f"{day[:4]}:{day[4:6]}:{day[6:8]} {clock[:2]}:{clock[2:4]}:{clock[4:6]}")


def _read_past_the_pixels(image: Any) -> None:
    """A PNG may have its metadata after them."""
    if image.format == "PNG" and (file := image.fp):
        stream = PngImagePlugin.PngStream(file)
        file.seek(8)
        while (chunk := stream.read())[0] != b"IEND":
            if chunk[0] in _PNG_METADATA:
                stream.call(*chunk)
            file.seek(chunk[1] + chunk[2] + 4)
            image.info |= stream.im_info


def _text(value: object) -> str:
    """Both standards say ASCII or Latin-1, which is how Pillow reads EXIF. Software has long written UTF-8."""
    raw = value.encode("latin-1", "replace") if isinstance(value, str) else value if isinstance(value, bytes) else b""
    try:
        return raw.decode().strip("\0 ")
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace").strip("\0 ")


def _as_windows_writes(value: Any) -> str:
    return bytes(value).decode("utf-16-le", "ignore") if isinstance(value, bytes | tuple) else ""
