"""Crops. A small thing gets few of the encoder's patches in the whole image, and many in a crop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image

from mirage.backbones.backbone import EVERYDAY, Backbone, Subject
from mirage.config.calibration import Blend
from mirage.index.view import Index
from mirage.retrieval.judging import Judges

_SIDE = 0.42  # of each of the image's. A wider crop tells less, and a second one adds little


class Crop:
    """The part of an image around a box, encoded. A box is left, top, right and bottom, in shares of the image."""

    def __init__(self, backbone: Backbone, image: Image.Image, box: torch.Tensor) -> None:
        self._backbone, self._corner = backbone, ((box[:2] + box[2:] - _SIDE) / 2).clamp(0, 1 - _SIDE).cpu()
        left, top = (at * size for at, size in zip(self._corner.tolist(), image.size, strict=True))
        right, bottom = math.ceil(left + _SIDE * image.width), math.ceil(top + _SIDE * image.height)
        pixels = backbone.encoder.preprocessing.resize(image.crop((int(left), int(top), right, bottom)))
        self._features = backbone.features(pixels[None])

    @classmethod
    def around(
        cls, backbone: Backbone, tokens: torch.Tensor, subject: Subject, image: Callable[[], Image.Image | None]
    ) -> Crop | None:
        """None if the phrase is of no one place, or the original cannot be opened."""
        if not backbone.has_a_place(subject.embedded) or (opened := image()) is None:
            return None
        return cls(backbone, opened, backbone.locate(tokens[None], subject)[0])

    def logit(self, text: torch.Tensor) -> float:
        return float(self._backbone.score_crops(self._features, [text]))

    def box(self, subject: Subject) -> torch.Tensor:
        """In shares of the whole image."""
        (within,) = self._backbone.locate(self._backbone.compress(self._features), subject)
        return within.cpu() * _SIDE + self._corner.repeat(2)


@dataclass
class Zoom:
    """A ``Reranker`` for one question. It encodes at most ``budget`` crops, and none twice."""

    judges: Judges
    index: Index
    show: Callable[[int], Image.Image | None]
    """A row's original, or None if it cannot be opened. Its logit then stays as the tokens gave it."""
    blend: Blend
    budget: int
    revised: dict[tuple[int, str], float] = field(default_factory=dict)
    crops: dict[tuple[int, str], Crop] = field(default_factory=dict)

    def rerank(self, rows: Sequence[int], phrase: str, logits: np.ndarray) -> np.ndarray:
        return np.array([self._revise(row, phrase, float(logit)) for row, logit in zip(rows, logits, strict=True)])

    def _revise(self, row: int, phrase: str, logit: float) -> float:
        judges, backbone = self.judges, self.judges.backbone
        # The blend was fitted on familiar words. For another, a crop of a near miss would only repeat the error.
        is_fitted = judges.familiarity(phrase) >= EVERYDAY and not judges.is_taught(phrase)
        if (row, phrase) in self.revised or len(self.revised) >= self.budget or not is_fitted:
            return math.nan
        tokens, (text,) = self.index.tokens(row), backbone.embed([phrase])
        if (crop := Crop.around(backbone, tokens, Subject(text), lambda: self.show(row))) is None:
            return math.nan
        if judges.is_plain(phrase):
            revised = self.blend(logit, crop.logit(text))
        else:  # a crop tells whether the thing is there, and not its colour
            own = self.blend(backbone.score(tokens[None], [text])[:, 0], crop.logit(text))  # type: ignore[arg-type]
            revised = float(judges.revised(tokens[None], phrase, own))  # type: ignore[arg-type]
        if (subject := judges.subject(phrase)) is not None and not subject.attributes:
            self.crops[row, phrase] = crop  # or else it may be around a bus of another colour
        self.revised[row, phrase] = revised
        return revised
