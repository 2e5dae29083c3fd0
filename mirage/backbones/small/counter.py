"""The counter: how many of a thing an image shows, from its stored tokens."""

import torch
from torch import nn

MOST = 20  # a crowd is counted as this many
_WIDTH, _TEXT_RANK, _LAYERS, _HEADS = 64, 16, 2, 4
_DROPOUT = 0.3


class Counter(nn.Module):
    """A small transformer over an image's tokens, each marked with how well it matches the phrase.

    It sees little of the phrase itself, and so counts things that it was never taught.
    """

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.look = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(width, _WIDTH))
        self.kind = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(width, _TEXT_RANK), nn.Linear(_TEXT_RANK, _WIDTH))
        self.match = nn.Sequential(nn.Linear(4, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 2 * _WIDTH))
        self.places = nn.Parameter(torch.randn(tokens, _WIDTH) * 0.3)
        layer = nn.TransformerEncoderLayer(_WIDTH, _HEADS, 2 * _WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, _LAYERS, nn.LayerNorm(_WIDTH), enable_nested_tensor=False)
        self.density = nn.Linear(_WIDTH, 1)
        self.shape = nn.Linear(2 * _WIDTH, 2)
        self.prior = nn.Parameter(torch.zeros(MOST))

    def forward(
        self, tokens: torch.Tensor, text: torch.Tensor, matches: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """tokens [images, tokens, width], text [images, width], and matches [images, tokens] as logits

        -> the log-probabilities of 1 to ``MOST``, given that there is one, [images, MOST]; and the logarithm of how
        many are centred in each token's region, [images, tokens], which only training reads.
        """
        below = matches - matches.amax(dim=1, keepdim=True)
        gain, mark = self.match(torch.stack([matches / 4, matches.sigmoid(), below / 4, (below / 2).exp()], -1)).chunk(
            2, dim=-1
        )
        scale = tokens.shape[-1] ** 0.5 / 2  # of unit vectors
        hidden = self.look(tokens * scale) * gain.sigmoid() + mark + self.places + self.kind(text * scale / 2)[:, None]
        hidden = self.layers(hidden)
        # A bell over the logarithm of the number, since errors grow with it.
        centre, sharpness = self.shape(torch.cat([hidden[:, 0], hidden.mean(dim=1)], dim=-1)).chunk(2, dim=-1)
        distances = torch.arange(1, MOST + 1, device=tokens.device).log() - centre
        logits = self.prior - distances.square() * sharpness.exp()
        return logits.log_softmax(dim=-1), self.density(hidden)[..., 0]
