"""From a decoded picture to a vision tower's input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image

from mirage.media.decode import ImageInput
from mirage.media.square import Square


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

    @property
    def square(self) -> Square:
        return Square(self.side, self.resample)

    @property
    def pads(self) -> bool:
        """As the paper's architecture does."""
        return self.square.padding is not None

    def read(self, source: ImageInput) -> Image.Image:
        return self.square.read(source)

    def resize(self, image: Image.Image) -> torch.Tensor:
        """[side, side, 3] bytes: a quarter the size of floats on their way to the device."""
        return torch.from_numpy(self.square.resize(image))

    def normalise(self, pixels: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """[images, side, side, 3] bytes -> [images, 3, side, side], on the device and in the dtype of ``like``."""
        values = pixels.to(like.device).float() / 255
        values = (values - values.new_tensor(self.mean)) / values.new_tensor(self.std)
        return values.permute(0, 3, 1, 2).contiguous().to(like.dtype)
