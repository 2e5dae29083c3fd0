"""The fixed ways of shortening an image that the paper compares its Q-Former with."""

import math

import torch
from torch import nn

from mirage.backbones.vision.encoder import VisionTower
from mirage.backbones.vision.pooling_head import PoolingHead

_WINDOW = 3


class FixedCompressor(nn.Module):
    """Stands in for the Q-Former: ``"max_pool"`` over 3 x 3 patches, their ``"average"``, or ``"none"``.

    With a ``head``, each token then passes through it alone, into the text space where the default retriever matches.
    """

    def __init__(self, method: str, encoder: VisionTower, head: PoolingHead | None = None) -> None:
        super().__init__()
        self.method, self.grid, self.class_tokens = method, encoder.grid, encoder.class_tokens
        self.head = head

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[images, positions, width] -> [images, tokens, width]"""
        tokens = features[:, self.class_tokens :].float()
        if self.method == "average":
            tokens = tokens.mean(dim=1, keepdim=True)
        elif self.method == "max_pool":
            square = tokens.mT.unflatten(2, (self.grid, self.grid))  # [images, width, rows, columns]
            tokens = nn.functional.max_pool2d(square, _WINDOW, ceil_mode=True).flatten(2).mT
        if self.head is None:
            return tokens
        alone = tokens.reshape(-1, 1, self.head.width)
        placed = self.head(alone, alone.new_zeros(1, self.head.width), alone.new_zeros(1, 1))
        return nn.functional.normalize(placed.reshape(*tokens.shape[:2], -1), dim=-1)


def token_count(method: str, grid: int) -> int:
    return {"average": 1, "max_pool": math.ceil(grid / _WINDOW), "none": grid}[method] ** 2
