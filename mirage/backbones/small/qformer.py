"""The Q-Former: an image's patches in, 32 tokens out. It never sees the question, so its output can be stored."""

from collections.abc import Sequence

import torch
from torch import nn

from mirage.backbones.small.adapter import adapter
from mirage.backbones.vision.encoder import Encoder

# How much less a query attends outside its region, in logits. Finite, so that training can widen the region.
_OUTSIDE_PENALTY = 8.0
_ADAPTER_WIDTH = 128
_DROPOUT = 0.2
_TOKEN_STEP = 0.3  # the token adapter's effect, against a token's own size


class QFormer(nn.Module):
    """The encoder's own pooling head, asked once per region of the image, between two trained adapters.

    Each token therefore starts in the encoder's text space, and retrieves before any training. The region tokens
    keep the small objects that one vector for the whole image loses. The first token is that one vector, and is
    never trained: whatever the encoder knows stays within reach.
    """

    def __init__(self, encoder: Encoder, grids: Sequence[int]) -> None:
        super().__init__()
        self.head = encoder.pooling_head()
        bias = torch.cat([_coverage(cells, encoder.grid) for cells in grids])[1:].log().clamp(min=-_OUTSIDE_PENALTY)
        self.region_bias = nn.Parameter(nn.functional.pad(bias, (encoder.class_tokens, 0)))  # [regions, positions]
        self.query_offsets = nn.Parameter(torch.zeros(len(bias), self.head.width))
        self.patch_adapter = adapter(self.head.width, _ADAPTER_WIDTH, self.head.width, _DROPOUT)
        self.token_adapter = adapter(encoder.text_width, _ADAPTER_WIDTH, encoder.text_width, _DROPOUT)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[images, positions, width] -> unit vectors [images, tokens, text width]"""
        features = features.to(self.region_bias.dtype)
        whole = self.head(features, features.new_zeros(1, self.head.width), features.new_zeros(1, features.shape[1]))
        regions = self.head(features + self.patch_adapter(features), self.query_offsets, self.region_bias)
        regions = nn.functional.normalize(regions.float(), dim=-1)
        regions = (
            regions + self.token_adapter(regions * regions.shape[-1] ** 0.5) * _TOKEN_STEP / regions.shape[-1] ** 0.5
        )
        return nn.functional.normalize(torch.cat([whole.float(), regions], dim=1), dim=-1)


def _coverage(cells: int, patches: int) -> torch.Tensor:
    """The share of each patch that lies in each cell of a square grid: [cells², patches²], both row by row."""
    # In whole units of 1 / (cells * patches), so that every machine computes the same overlaps.
    cell, patch = torch.arange(cells)[:, None] * patches, torch.arange(patches) * cells
    overlap = (torch.minimum(cell + patches, patch + cells) - torch.maximum(cell, patch)).clamp(min=0)
    return torch.kron(overlap, overlap) / cells**2
