"""SmolVLM's own vision tower, through which the detail reader sees the kept originals."""

import math
from itertools import product
from typing import Any

import torch
from PIL import Image
from torch import nn

from mirage.backbones.vision.int8 import Int8Blocks
from mirage.backbones.vision.pixels import Preprocessing

# A photo only this much larger than one view gains too little from close-ups to pay for them.
_TILE_SLACK = 1.5
_MAX_TILES_PER_SIDE = 6  # SmolVLM has row and column markers up to here


class DetailTower(nn.Module):
    fast = False
    """Whether to compute in 8-bit integers, where the processor allows it."""

    def __init__(self, model: Any, image_settings: dict[str, Any]) -> None:
        super().__init__()
        self.vision = model.vision_model
        self._int8 = Int8Blocks(self.vision.encoder.layers)
        self.connector = model.connector
        self.tokens_per_view: int = model.image_seq_len
        self.preprocessing = Preprocessing.from_transformers(image_settings, model.config.vision_config.image_size)

    def forward(self, image: Image.Image) -> torch.Tensor:
        """One view of ``image``, as Llama embeddings: [tokens per view, Llama's width]."""
        return self.embed(self.preprocessing.resize(image)[None])[0]

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        """[views, side, side, 3] from 0 to 255 -> [views, tokens per view, Llama's width]"""
        pixels = self.preprocessing.normalise(pixels, like=next(self.parameters()))
        if not (self.fast and self._int8.usable):
            return self.connector(self.vision(pixel_values=pixels).last_hidden_state)
        grid = self.preprocessing.side // self.vision.patch_size
        everywhere = torch.ones(len(pixels), grid, grid, dtype=torch.bool)
        patches = self.vision.embeddings(pixels, patch_attention_mask=everywhere)
        return self.connector(self.vision.post_layernorm(self._int8(patches)))

    def close_ups(self, image: Image.Image, budget: int) -> list[list[torch.Tensor]]:
        """Rows of views that tile ``image``, at most ``budget`` in all. None if one view shows it well enough."""
        side = self.preprocessing.side
        columns, rows = tile_grid(image.size, side, budget)
        if columns * rows == 1:
            return []
        sheet = image.resize((columns * side, rows * side), self.preprocessing.resample)
        return [
            [self(sheet.crop((x, y, x + side, y + side))) for x in range(0, sheet.width, side)]
            for y in range(0, sheet.height, side)
        ]


def tile_grid(size: tuple[int, int], side: int, budget: int) -> tuple[int, int]:
    """The (columns, rows) within ``budget`` that shrink the picture least along its worse axis."""
    counts = [range(1, min(math.ceil(length / (side * _TILE_SLACK)), _MAX_TILES_PER_SIDE) + 1) for length in size]
    grids = [(columns, rows) for columns, rows in product(*counts) if columns * rows <= max(budget, 1)]
    return min(grids, key=lambda grid: sorted((size[0] / grid[0], size[1] / grid[1]), reverse=True))
