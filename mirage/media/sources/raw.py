"""A RAW file's picture: the camera's own preview, or else one developed at half size."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from PIL import Image

from mirage.media.part import Part
from mirage.media.unreadable import check_not_empty, codec, reading

SUFFIXES = frozenset(
    ("dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "sr2", "raf", "orf", "rw2", "pef", "srw", "x3f", "raw", "kdc")
)
_LEAST_PREVIEW = 400  # pixels on the short side
_TURNS = {3: 180, 5: 90, 6: -90}  # degrees anticlockwise, by LibRaw's flip


def check(path: str) -> None:
    with _opened(path):
        pass


def parts(path: str) -> Iterator[Part]:
    with _opened(path) as raw:
        taken = raw.other.timestamp
    yield Part(path, taken=taken if taken and taken.year > 1970 else None)


def render(part: Part, min_side: int) -> Image.Image:
    with _opened(part.path) as raw:
        with suppress(Exception):  # it has none, or none that Pillow reads
            data = raw.extract_thumb().data
            preview = (
                Image.open(io.BytesIO(data), formats=["JPEG"]) if isinstance(data, bytes) else Image.fromarray(data)
            )
            if min(preview.size) >= _LEAST_PREVIEW:
                preview.draft(None, (min_side, min_side))
                bare = Image.frombytes("RGB", preview.size, preview.convert("RGB").tobytes())  # or it might turn twice
                return bare.rotate(_TURNS.get(raw.sizes.flip, 0), expand=True)
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True).squeeze())


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    rawpy = codec("rawpy", "RAW", "raw")
    with reading("RAW file"):
        check_not_empty(path)
        with open(path, "rb") as file, rawpy.imread(file) as raw:
            yield raw
