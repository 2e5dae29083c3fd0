"""Reranking by a crop. A small thing gets few of the encoder's patches in the whole image, and many in a crop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from mirage.backbones.backbone import Backbone
from mirage.config.calibration import Blend
from mirage.index.view import Index

_SIDE = 0.42  # of each of the image's. A wider crop tells less, and a second one adds little


def crop_logit(backbone: Backbone, image: Image.Image, centre: tuple[float, float], phrase: str) -> float:
    """The logit for the crop around ``centre``, which is in shares of the width and the height."""
    left, top = (min(max(at - _SIDE / 2, 0), 1 - _SIDE) * size for at, size in zip(centre, image.size, strict=True))
    right, bottom = math.ceil(left + _SIDE * image.width), math.ceil(top + _SIDE * image.height)
    pixels = backbone.encoder.preprocessing.resize(image.crop((int(left), int(top), right, bottom)))
    return float(backbone.score_crops(backbone.features(pixels[None]), backbone.embed([phrase])))


@dataclass
class Zoom:
    """A ``Reranker`` for one question. It encodes at most ``budget`` crops, and none twice."""

    backbone: Backbone
    index: Index
    show: Callable[[int], Image.Image | None]
    """A row's original, or None if it cannot be opened. Its logit then stays as the tokens gave it."""
    blend: Blend
    budget: int
    revised: dict[tuple[int, str], float] = field(default_factory=dict)

    def rerank(self, rows: Sequence[int], phrase: str, logits: np.ndarray) -> np.ndarray:
        return np.array([self._revise(row, phrase, float(logit)) for row, logit in zip(rows, logits, strict=True)])

    def _revise(self, row: int, phrase: str, logit: float) -> float:
        if (row, phrase) in self.revised or len(self.revised) >= self.budget:
            return math.nan
        centre = self.backbone.locate(self.index.tokens(row), self.backbone.embed([phrase])[0])
        if centre is None or (image := self.show(row)) is None:
            return math.nan
        self.revised[row, phrase] = self.blend(logit, crop_logit(self.backbone, image, centre, phrase))
        return self.revised[row, phrase]
