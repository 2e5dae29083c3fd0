"""The two facts we take from EXIF: which way is up, and when the photo was taken."""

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
_DATE_TAGS = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized, ExifTags.Base.DateTime)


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
