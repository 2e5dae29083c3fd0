"""The retriever: how likely each image is to show what a phrase describes."""

import torch
from torch import nn

from mirage.modules.encoder import Encoder

# A specific phrase lies farther from the centre than a common noun. Made unit vectors (1), phrases score too low for
# one threshold to serve both; left as they are (0), common nouns do.
_LENGTH_POWER = 0.25
# Their mean stands for "any phrase at all". Everyday nouns, picked for breadth.
_ORDINARY_WORDS = """
    man woman child baby crowd face hand animal fish insect tree flower grass leaf forest mountain river lake sea beach
    sky cloud snow rock field garden road street bridge building house tower church shop station kitchen bedroom office
    restaurant room wall floor window door stairs roof fence sign lamp box bag basket shelf desk mirror curtain pillow
    towel plate pot food bread meat fruit vegetable drink toy game tool machine wheel engine ship tractor shirt dress
    hat shoe coat glasses ring paper painting map screen camera guitar flag statue candle rope ladder fire party wedding
    sport
"""


class Retriever(nn.Module):
    """A soft maximum, over an image's tokens, of their match with the phrase. Each image is scored alone."""

    text_centre: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("text_centre", torch.zeros(width))
        self.sharpness = nn.Parameter(torch.tensor(160.0))
        self.scale = nn.Parameter(torch.tensor(100.0))
        self.bias = nn.Parameter(torch.tensor(-8.0))

    @torch.no_grad()
    def centre_on(self, encoder: Encoder) -> None:
        """Text embeddings share one large direction, which says how caption-like an image is, not what it shows."""
        self.text_centre.copy_(encoder.embed_text(_ORDINARY_WORDS.split()).mean(dim=0))

    def similarity(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """tokens [images, tokens, width], text [phrases, width] -> [images, phrases]"""
        return (self._matches(tokens, text) * self.sharpness).logsumexp(dim=1) / self.sharpness

    def by_token(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """The logits that each token would give alone, [images, tokens, phrases]."""
        return self._matches(tokens, text) * self.scale + self.bias

    def _matches(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        direction = text - self.text_centre
        direction = direction / direction.norm(dim=-1, keepdim=True).clamp(min=1e-6) ** _LENGTH_POWER
        return (tokens.to(direction.device).to(direction.dtype) @ direction.T).float()

    def forward(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """Logits of relevance, [images, phrases]."""
        return self.similarity(tokens, text) * self.scale + self.bias
