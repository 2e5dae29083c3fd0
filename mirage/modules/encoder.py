"""What the rest of the model needs from a CLIP-family encoder, whichever library loads it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mirage.errors import InputError
from mirage.modules.fingerprint import fingerprint
from mirage.modules.pixels import Preprocessing
from mirage.modules.pooling_head import PoolingHead

OPEN_CLIP = "open_clip:"
_REMEMBERED_PHRASES = 4096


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
        self.fingerprint = identity or fingerprint(vision.parameters(), astuple(preprocessing))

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
        self._remembered: dict[tuple[str, torch.device, torch.dtype], torch.Tensor] = {}

    def embed_text(self, phrases: Sequence[str]) -> torch.Tensor:
        """Unit vectors, [phrases, text width]. A phrase is read whole or refused."""
        # These models are trained on lower case, and not all of their tokenizers apply it.
        keys = [(" ".join(phrase.lower().split()), self.device, self.dtype) for phrase in phrases]
        known = {key: self._remembered.pop(key) for key in dict.fromkeys(keys) if key in self._remembered}
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            ids = torch.stack([self._token_ids(phrase) for phrase, *_ in new])
            vectors = nn.functional.normalize(self._text_features(ids.to(self.device)).float(), dim=-1)
            known |= zip(new, vectors, strict=True)
        self._remembered |= known  # last, as the most recently used
        for key in list(islice(self._remembered, max(0, len(self._remembered) - _REMEMBERED_PHRASES))):
            del self._remembered[key]
        return torch.stack([known[key] for key in keys])

    @abstractmethod
    def pooling_head(self) -> PoolingHead: ...

    @abstractmethod
    def _token_ids(self, phrase: str) -> torch.Tensor: ...

    @abstractmethod
    def _text_features(self, ids: torch.Tensor) -> torch.Tensor: ...

    def _too_long(self, phrase: str) -> InputError:
        return InputError(
            f"What to look for ({phrase[:40]!r}...) is longer than the text encoder's limit of {self.text_window} "
            "tokens. Shorten it or, with a question, say what to look for in `find` (--find)."
        )


def load_encoder(name: str) -> Encoder:
    """Load in float32 on the CPU."""
    if name.startswith(OPEN_CLIP) or Path(name).expanduser().joinpath("open_clip_config.json").is_file():
        from mirage.modules.encoder_open_clip import load

        encoder = load(name.removeprefix(OPEN_CLIP))
    else:
        from mirage.modules.encoder_transformers import load

        encoder = load(name)
    return encoder.eval().requires_grad_(False)
