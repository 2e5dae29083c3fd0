"""What the counter and the locator share: tokens, each marked with how well it matches a phrase."""

import torch
from torch import nn

WIDTH = 64
_TEXT_RANK = 16


class MarkingHead(nn.Module):
    """It sees little of the phrase itself, and so serves for things that it was never taught."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.look = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, WIDTH))
        self.kind = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, _TEXT_RANK), nn.Linear(_TEXT_RANK, WIDTH))
        self.match = nn.Sequential(nn.Linear(4, WIDTH), nn.GELU(), nn.Linear(WIDTH, 2 * WIDTH))

    def marked(self, tokens: torch.Tensor, text: torch.Tensor, matches: torch.Tensor) -> torch.Tensor:
        """tokens [images, tokens, width], text [images, width], and matches [images, tokens] as logits

        -> [images, tokens, WIDTH]
        """
        below = matches - matches.amax(dim=1, keepdim=True)
        marks = self.match(torch.stack([matches / 4, matches.sigmoid(), below / 4, (below / 2).exp()], dim=-1))
        gain, mark = marks.chunk(2, dim=-1)
        scale = tokens.shape[-1] ** 0.5 / 2  # of unit vectors
        return self.look(tokens * scale) * gain.sigmoid() + mark + self.kind(text * scale / 2)[:, None]
