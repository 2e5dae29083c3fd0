"""The Q-Former: an image's patches in, 32 tokens out. It never sees the question, so its output can be stored."""

from collections.abc import Sequence

import torch
from torch import nn

from mirage.modules.encoder import Encoder

# How much less a query attends outside its region, in logits. Finite, so that training can widen the region.
_OUTSIDE_PENALTY = 8.0


class QFormer(nn.Module):
    """The encoder's own pooling head, asked once per region of the image.

    Each token therefore starts in the encoder's text space, and retrieves before any training. The region tokens
    keep the small objects that one vector for the whole image loses.
    """

    def __init__(self, encoder: Encoder, grids: Sequence[int]) -> None:
        super().__init__()
        self.head = encoder.pooling_head()
        bias = torch.cat([_coverage(cells, encoder.grid) for cells in grids]).log().clamp(min=-_OUTSIDE_PENALTY)
        self.region_bias = nn.Parameter(nn.functional.pad(bias, (encoder.class_tokens, 0)))  # [tokens, positions]
        self.query_offsets = nn.Parameter(torch.zeros(len(bias), self.head.width))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[images, positions, width] -> unit vectors [images, tokens, text width]"""
        tokens = self.head(features.to(self.region_bias.dtype), self.query_offsets, self.region_bias)
        return nn.functional.normalize(tokens, dim=-1)


def cells(grids: Sequence[int]) -> torch.Tensor:
    """Each token's region, [tokens, 4]: left, top, right and bottom, as fractions of the image."""
    return torch.tensor([(x / n, y / n, (x + 1) / n, (y + 1) / n) for n in grids for y in range(n) for x in range(n)])


def _coverage(cells: int, patches: int) -> torch.Tensor:
    """The share of each patch that lies in each cell of a square grid: [cells², patches²], both row by row."""
    # In whole units of 1 / (cells * patches), so that every machine computes the same overlaps.
    cell, patch = torch.arange(cells)[:, None] * patches, torch.arange(patches) * cells
    overlap = (torch.minimum(cell + patches, patch + cells) - torch.maximum(cell, patch)).clamp(min=0)
    return torch.kron(overlap, overlap) / cells**2
