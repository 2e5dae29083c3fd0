"""A RAW file's picture: the camera's own preview, or else one developed at half size."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from mirage.media import exif
from mirage.media.part import Part
from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reading

SUFFIXES = frozenset(
    ("dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "sr2", "raf", "orf", "rw2", "pef", "srw", "x3f", "raw", "kdc")
)
_LEAST_PREVIEW = 400  # pixels on the short side
_TURNS = {3: 180, 5: 90, 6: -90}  # degrees anticlockwise, by LibRaw's flip


def check(path: str) -> None:
    with _opened(path):
        pass


def tags(path: str) -> dict[str, str]:
    """rawpy gives LibRaw's date only after it has unpacked the sensor's data, so the file's EXIF is tried first."""
    with _opened(path) as raw:
        taken = _exif_date(path)
        with suppress(Exception):  # LibRaw lacks this compression
            taken = taken or raw.other.timestamp
    return {"created": taken.isoformat()} if taken and taken.year > 1970 else {}


def parts(path: str) -> Iterator[Part]:
    yield Part(path, taken=exif.as_date(tags(path).get("created")))


def render(part: Part, min_side: int) -> Image.Image:
    with _opened(part.path) as raw:
        preview = _preview(raw, min_side, _LEAST_PREVIEW)
        if preview is not None:
            return preview
        small = _preview(raw, min_side, 1)  # now, since LibRaw forgets a file that it fails to develop
        try:
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True).squeeze())
        except codec("rawpy", "RAW", "raw").LibRawFileUnsupportedError as error:
            if small is None:
                raise UnreadableImage("a RAW file with no preview, in a compression that LibRaw lacks") from error
            return small


def _preview(raw: Any, min_side: int, least: int) -> Image.Image | None:
    with suppress(Exception):  # it has none, or none that Pillow reads
        data = raw.extract_thumb().data
        preview = Image.open(io.BytesIO(data), formats=["JPEG"]) if isinstance(data, bytes) else Image.fromarray(data)
        if min(preview.size) >= least:
            preview.draft(None, (min_side, min_side))
            bare = Image.frombytes("RGB", preview.size, preview.convert("RGB").tobytes())  # or it might turn twice
            return bare.rotate(_TURNS.get(raw.sizes.flip, 0), expand=True)
    return None


def _exif_date(path: str) -> datetime | None:
    """Most RAW formats are TIFFs."""
    with suppress(Exception), open(path, "rb") as file:
        main = Image.Exif()
        main.load_from_fp(file)
        found = {**main, **main.get_ifd(ExifTags.IFD.Exif)}
        return exif.as_date(found.get(ExifTags.Base.DateTimeOriginal) or found.get(ExifTags.Base.DateTime))
    return None


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    rawpy = codec("rawpy", "RAW", "raw")
    with reading("RAW file"):
        check_not_empty(path)
        with open(path, "rb") as file, rawpy.imread(file) as raw:
            yield raw
