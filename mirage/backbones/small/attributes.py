"""Which colour, material or posture a thing has. Matched as a phrase, "purple bus" scores well on any bus."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import nn

from mirage.backbones import packing


class Attributes(nn.Module):
    """A linear classifier for each family, which reads the tokens that show the thing, and no others."""

    def __init__(self, families: Sequence[Sequence[str]], width: int) -> None:
        super().__init__()
        self.families = families
        self.words = [word for family in families for word in family]
        self.look = nn.Linear(width, len(self.words))
        self.usual = nn.Linear(width, len(self.words), bias=False)  # from the thing alone: grass is green
        self.requires_grad_(False)

    def forward(self, tokens: torch.Tensor, text: torch.Tensor, matches: torch.Tensor) -> torch.Tensor:
        """Stored tokens, and the thing's text [images, width] and matches [images, tokens]

        -> [images, words]: the log-probability of each within its family.
        """
        return self.of_looks(packing.dot(tokens, self.look.weight), range(len(self.words)), text, matches)

    def kin(self, named: Sequence[Sequence[str]]) -> list[int]:
        """The words of the families that are named."""
        families = (family for family in self.families if any(set(family) & set(words) for words in named))
        return [self.words.index(word) for family in families for word in family]

    def of_looks(
        self, looks: torch.Tensor, words: Sequence[int], text: torch.Tensor, matches: torch.Tensor
    ) -> torch.Tensor:
        """``looks`` are the tokens times ``look.weight[words]``. Only those words' families get a true result."""
        pooled = looks.new_zeros(len(looks), len(self.words))
        pooled[:, list(words)] = (matches.softmax(dim=1)[:, None] @ looks)[:, 0]
        return self._within_families(pooled + self.look.bias + self.usual(text))

    def of_tokens(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """The same for each token alone, [images, tokens, words]."""
        return self._within_families(packing.dot(tokens, self.look.weight) + self.look.bias + self.usual(text)[:, None])

    def shares(self, logs: torch.Tensor, named: Sequence[Sequence[str]]) -> torch.Tensor:
        """[..., words] -> [..., named]: the probability of some word of each group."""
        each = [torch.stack([logs[..., self.words.index(word)] for word in sorted(set(words))]) for words in named]
        return torch.stack([one.exp().sum(dim=0) for one in each], dim=-1)

    def _within_families(self, logits: torch.Tensor) -> torch.Tensor:
        return torch.cat([one.log_softmax(dim=-1) for one in logits.split([*map(len, self.families)], dim=-1)], dim=-1)
