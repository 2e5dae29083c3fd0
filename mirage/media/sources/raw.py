"""A RAW file's picture: the camera's own preview, or else one developed at half size."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from PIL import Image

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
    """LibRaw's date. It unpacks the sensor's data, so this is for a file that is no TIFF, whose EXIF cannot be read."""
    with _opened(path) as raw:
        return {"created": taken.isoformat()} if (taken := raw.other.timestamp) else {}


def parts(path: str) -> Iterator[Part]:
    check(path)
    yield Part(path)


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


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    rawpy = codec("rawpy", "RAW", "raw")
    with reading("RAW file"):
        check_not_empty(path)
        with open(path, "rb") as file, rawpy.imread(file) as raw:
            yield raw
