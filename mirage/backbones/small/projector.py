"""The projector: from the Q-Former's tokens to Llama's embeddings."""

import torch
from torch import nn


class Projector(nn.Module):
    def __init__(self, token_width: int, llm_width: int) -> None:
        super().__init__()
        self.input_scale = token_width**0.5  # tokens are unit vectors; the layers expect values of about 1
        self.mlp = nn.Sequential(nn.Linear(token_width, llm_width), nn.GELU(), nn.Linear(llm_width, llm_width))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """[images, tokens, token width] -> [images, tokens, Llama's width]"""
        return self.mlp(tokens.to(next(self.parameters())) * self.input_scale)
