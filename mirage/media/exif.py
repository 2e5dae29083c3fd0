"""The facts that we take from EXIF: which way is up, and when and where the photo was taken."""

from __future__ import annotations

import math
import re
from datetime import datetime

from PIL import ExifTags, Image

ORIENTATION = ExifTags.Base.Orientation
# `ImageOps.exif_transpose` would turn the full-size picture; we turn it after it is reduced.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_EARTH = 6371.0  # its radius, in kilometres
_DATE_TAGS = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized, ExifTags.Base.DateTime)


class Position(str):
    """A place on Earth, which is text to a caller: "59.9139 N, 10.7522 E"."""

    radians: tuple[float, float]

    @classmethod
    def of(cls, north: float, east: float) -> Position:
        position = cls(f"{abs(north):.4f} {'NS'[north < 0]}, {abs(east):.4f} {'EW'[east < 0]}")
        position.radians = math.radians(north), math.radians(east)
        return position

    def kilometres_to(self, other: Position) -> float:
        (north, east), (its_north, its_east) = self.radians, other.radians
        across = math.cos(north) * math.cos(its_north) * math.sin((east - its_east) / 2) ** 2
        return 2 * _EARTH * math.asin(min(1, math.sqrt(math.sin((north - its_north) / 2) ** 2 + across)))


def position(image: Image.Image) -> Position | None:
    """A camera with no fix writes 0, 0."""
    try:
        tags, gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
        north, east = (
            sum(float(part) / 60**at for at, part in enumerate(tags[angle])) * (-1 if tags[side][0] in "SW" else 1)
            for angle, side in ((gps.GPSLatitude, gps.GPSLatitudeRef), (gps.GPSLongitude, gps.GPSLongitudeRef))
        )
    except Exception:  # there is none, or it is broken
        return None
    return Position.of(north, east) if (north or east) and abs(north) <= 90 and abs(east) <= 180 else None


def read(image: Image.Image) -> tuple[Image.Transpose | None, datetime | None]:
    """The turn that makes ``image`` upright, and its date. Broken metadata counts as none."""
    turn = None
    try:
        main = image.getexif()
        turn = _TURNS.get(main.get(ORIENTATION, 1))
        tags = {**main, **main.get_ifd(ExifTags.IFD.Exif)}
    except Exception:  # a viewer still shows the picture
        return turn, None
    return turn, next(filter(None, (as_date(tags.get(tag)) for tag in _DATE_TAGS)), None)


def as_date(value: object) -> datetime | None:
    # The standard says "2024:06:30 18:05:00"; software also writes dashes, a "T", a zone, or no time.
    text = value.decode("ascii", "ignore") if isinstance(value, bytes) else str(value)
    parts = re.match(r"\s*(\d{4})\D(\d\d?)\D(\d\d?)(?:\D(\d\d?)\D(\d\d)(?::(\d\d))?)?", text)
    if parts is None:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in parts.groups())
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:  # cameras whose clock was never set write zeros
        return None
