"""The counter: how many of a thing an image shows, from its stored tokens."""

import torch
from torch import nn

from mirage.backbones.small.marking import WIDTH, MarkingHead

MOST = 20  # a crowd is counted as this many
_LAYERS, _HEADS = 2, 4
_DROPOUT = 0.3


class Counter(MarkingHead):
    """A small transformer over an image's marked tokens."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__(width, _DROPOUT)
        self.places = nn.Parameter(torch.randn(tokens, WIDTH) * 0.3)
        layer = nn.TransformerEncoderLayer(WIDTH, _HEADS, 2 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, _LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        self.density = nn.Linear(WIDTH, 1)
        self.shape = nn.Linear(2 * WIDTH, 2)
        self.prior = nn.Parameter(torch.zeros(MOST))

    def forward(
        self, tokens: torch.Tensor, text: torch.Tensor, matches: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """-> the log-probabilities of 1 to ``MOST``, given that there is one, [images, MOST]; and the logarithm of how
        many are centred in each token's region, [images, tokens], which only training reads.
        """
        hidden = self.layers(self.marked(tokens, text, matches) + self.places)
        # A bell over the logarithm of the number, since errors grow with it.
        centre, sharpness = self.shape(torch.cat([hidden[:, 0], hidden.mean(dim=1)], dim=-1)).chunk(2, dim=-1)
        distances = torch.arange(1, MOST + 1, device=tokens.device).log() - centre
        logits = self.prior - distances.square() * sharpness.exp()
        return logits.log_softmax(dim=-1), self.density(hidden)[..., 0]
