"""What the rest of the model needs from a CLIP-family encoder, whichever library loads it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from mirage.backbones.vision.pixels import Preprocessing
from mirage.backbones.vision.pooling_head import PoolingHead
from mirage.backbones.weights import Derived, Snapshot, fingerprint
from mirage.errors import InputError

OPEN_CLIP = "open_clip:"
_REMEMBERED_PHRASES = 16_384  # room for the vocabulary of a training run
_GPU_PHRASES = 256


class VisionTower(nn.Module, ABC):
    """A frozen vision transformer, with the way in which pictures are prepared for it."""

    vision: Any
    fast = False
    """Whether to compute in 8-bit integers, where the processor and the tower allow it."""

    def __init__(
        self,
        *,
        vision: nn.Module,
        preprocessing: Preprocessing,
        grid: int,
        class_tokens: int,
        folder: Path | None,
        identity: str | None = None,
    ) -> None:
        """``identity`` stands in for the fingerprint of weights that are not worth reading, such as random ones."""
        super().__init__()
        self.vision = vision
        self.preprocessing = preprocessing
        self.grid = grid  # patches along each side
        self.class_tokens = class_tokens  # positions in front of the patches
        self.folder = folder
        # Taken before any cast, so that an index built in half precision on a GPU opens on a laptop.
        self._loaded = identity or self._digest()
        self._snapshot = Snapshot(())

    def frozen(self) -> Self:
        """Called once all of its weights are in place."""
        self._snapshot = Snapshot(self.named_parameters())
        return self.eval().requires_grad_(False)

    @property
    def changed(self) -> bool:
        """Whether its weights, the text tower's too, are no longer those of its files."""
        return self._snapshot.differs(self.named_parameters())

    @property
    def fingerprint(self) -> str:
        return self._digest() if self._snapshot.differs(self.vision.named_parameters("vision")) else self._loaded

    def forget_phrases(self) -> None:
        """Drop what it remembers of its text tower's results, if it has one."""

    def _digest(self) -> str:
        return fingerprint(self.vision.parameters(), astuple(self.preprocessing))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """[images, side, side, 3] bytes -> [images, class tokens + grid², width]"""
        return self._features(self.preprocessing.normalise(pixels, like=self._weight))

    @property
    def device(self) -> torch.device:
        return self._weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self._weight.dtype

    @abstractmethod
    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor: ...

    @property
    def _weight(self) -> torch.Tensor:
        return next(self.vision.parameters())


class Encoder(VisionTower):
    """A vision tower stopped short of its pooling head, and the text tower that shares its space."""

    def __init__(self, *, text_width: int, text_window: int, **tower: Any) -> None:
        super().__init__(**tower)
        self.text_width = text_width
        self.text_window = text_window
        self.forget_phrases()

    @torch.no_grad()
    def embed_text(self, phrases: Sequence[str]) -> torch.Tensor:
        """Unit vectors, [phrases, text width]. A phrase is read whole or refused."""
        # These models are trained on lower case, and not all of their tokenizers apply it.
        keys = [" ".join(phrase.lower().split()) for phrase in phrases]
        reading = (one for part in self.children() if part is not self.vision for one in part.parameters())
        remembered = self._remembered[self.fast].get(chain(self.parameters(recurse=False), reading), dict)
        new = {key: self.token_ids(key) for key in keys if key not in remembered}
        size = self._phrases_at_once
        for start in range(0, len(new), size):
            some = list(new)[start : start + size]
            vectors = self._text_features(torch.stack([new[key] for key in some]).to(self.device))
            remembered.update(zip(some, nn.functional.normalize(vectors.float(), dim=-1), strict=True))
        for key in keys:
            remembered[key] = remembered.pop(key)  # last, as the most recently used
        vectors = torch.stack([remembered[key] for key in keys])
        for key in list(islice(remembered, max(0, len(remembered) - _REMEMBERED_PHRASES))):
            del remembered[key]
        return vectors

    def forget_phrases(self) -> None:
        self._remembered: dict[bool, Derived[dict[str, torch.Tensor]]] = {False: Derived(), True: Derived()}  # by fast

    @property
    def _phrases_at_once(self) -> int:
        """On a CPU a phrase gets the very same vector whatever is asked with it, which in float32 means alone."""
        return 1 if self.device.type == "cpu" else _GPU_PHRASES

    @abstractmethod
    def pooling_head(self) -> PoolingHead: ...

    @abstractmethod
    def token_ids(self, phrase: str) -> torch.Tensor:
        """[text window]"""

    @abstractmethod
    def _text_features(self, ids: torch.Tensor) -> torch.Tensor: ...

    def _too_long(self, phrase: str) -> InputError:
        return InputError(
            f"What to look for ({phrase[:40]!r}...) is longer than the text encoder's limit of {self.text_window} "
            "tokens. Shorten it or, with a question, say what to look for in `find` (--find)."
        )
