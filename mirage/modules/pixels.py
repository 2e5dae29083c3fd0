"""From a decoded picture to a vision tower's input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from mirage.images.decode import ImageInput, Picture, read_image


@dataclass(frozen=True)
class Preprocessing:
    """Stretch to a square and normalise. Nothing is cropped, so a subject at the edge stays in view."""

    side: int
    resample: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_transformers(cls, settings: dict[str, Any], side: int) -> Preprocessing:
        resample = settings.get("resample", Image.Resampling.BICUBIC.value)
        return cls(side, resample, tuple(settings["image_mean"]), tuple(settings["image_std"]))

    def read(self, source: ImageInput) -> Picture:
        return read_image(source, min_side=2 * self.side)  # which leaves the resampling filter enough to work with

    def resize(self, image: Image.Image) -> torch.Tensor:
        """[side, side, 3] bytes: a quarter the size of floats on their way to the device."""
        return torch.from_numpy(np.array(image.resize((self.side, self.side), self.resample)))

    def normalise(self, pixels: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """[images, side, side, 3] bytes -> [images, 3, side, side], on the device and in the dtype of ``like``."""
        values = pixels.to(like.device).float() / 255
        values = (values - values.new_tensor(self.mean)) / values.new_tensor(self.std)
        return values.permute(0, 3, 1, 2).contiguous().to(like.dtype)
