"""The projector: from the Q-Former's tokens to Llama's embeddings."""

from __future__ import annotations

import torch
from torch import nn

from mirage.backbones.small.lexicon import Lexicon
from mirage.config import MirageConfig

_BESIDE_WORDS = 0.002  # at full weight, the two layers drown the words within a few hundred steps


class Projector(nn.Module):
    """Two layers on each token. With a lexicon, they only add to the words that it spells."""

    def __init__(self, config: MirageConfig, tokens: int, token_width: int) -> None:
        super().__init__()
        width = config.llm_width
        self.input_scale = token_width**0.5  # tokens are unit vectors; the layers expect values of about 1
        self.mlp = nn.Sequential(nn.Linear(token_width, width), nn.GELU(), nn.Linear(width, width))
        self.lexicon = None if config.lexicon is None else Lexicon(config.lexicon, tokens, token_width, width)

    def forward(self, tokens: torch.Tensor, table: nn.Module) -> torch.Tensor:
        """[images, tokens, token width] -> [images, tokens, Llama's width]. ``table`` embeds Llama's token ids."""
        tokens = tokens.to(next(self.parameters()))
        free = self.mlp(tokens * self.input_scale)
        return free if self.lexicon is None else self.lexicon(tokens, table) + free * _BESIDE_WORDS
