"""The paper's projector. Its output feeds the retriever as well as Llama."""

import torch
from torch import nn


class MlpProjector(nn.Sequential):
    def __init__(self, token_width: int, llm_width: int) -> None:
        super().__init__(nn.Linear(token_width, llm_width), nn.GELU(), nn.Linear(llm_width, llm_width))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """[images, tokens, token width] -> [images, tokens, Llama's width]"""
        weight = next(self.parameters())
        return super().forward(tokens.to(weight.device).to(weight.dtype))  # widened there, so that less travels
