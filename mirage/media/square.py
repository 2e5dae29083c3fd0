"""From a file to the square of bytes that a vision tower is given. No torch, so that a decoding process starts fast."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from mirage.media.decode import ImageInput, read_image, read_plainly

# Longer pictures are shrunk before they are padded, or a thin panorama's square would take gigabytes.
_MAX_PADDED_SIDE = 8192


class Square(NamedTuple):
    side: int
    resample: int
    padding: list[int] | None = None
    """With a colour, the paper's steps: plain RGB, padded. Without, the picture as a viewer shows it, stretched."""

    def read(self, source: ImageInput) -> Image.Image:
        if self.padding is not None:
            return read_plainly(source, max_side=_MAX_PADDED_SIDE)
        return read_image(source, min_side=2 * self.side)  # which leaves the resampling filter enough to work with

    def resize(self, image: Image.Image) -> np.ndarray:
        """[side, side, 3]"""
        if self.padding is not None:
            longer = max(image.size)
            padded = Image.new("RGB", (longer, longer), tuple(self.padding))
            padded.paste(image, ((longer - image.width) // 2, (longer - image.height) // 2))
            image = padded
        return np.array(image.resize((self.side, self.side), self.resample))

    def digest_of(self, source: ImageInput) -> int:
        return digest(self.resize(self.read(source)))


def digest(square: np.ndarray) -> int:
    """Equal digests mean equal tokens, whatever else of the file has changed. Never 0, and fit for SQLite."""
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(square).data) >> 1 or 1
