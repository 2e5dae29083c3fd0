"""The locator: where in an image a thing lies, from its stored tokens."""

import torch
from torch import nn

from mirage.backbones.small.marking import WIDTH, MarkingHead

FINER = 4  # places along each side of a cell
_BLOCKS = 3
_DROPOUT = 0.2


class Locator(MarkingHead):
    """A small convolutional detector over the grid's marked tokens.

    Neighbouring cells see some of the same thing, so together they place it more finely than one can.
    """

    def __init__(self, cells: int, width: int) -> None:
        super().__init__(width, _DROPOUT)
        self.cells = cells
        self.places = nn.Parameter(torch.randn(WIDTH, cells, cells) * 0.1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.GroupNorm(1, WIDTH),
                nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
                nn.GELU(),
                nn.Conv2d(WIDTH, WIDTH, 1),
            )
            for _ in range(_BLOCKS)
        )
        self.out = nn.Sequential(nn.Conv2d(WIDTH, 5 * FINER**2, 3, padding=1), nn.PixelShuffle(FINER))

    def forward(
        self, tokens: torch.Tensor, text: torch.Tensor, matches: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """-> each place's log-probability of being on the thing, [images, places]; and its box, [images, places, 4]"""
        tokens, matches = tokens[:, -(self.cells**2) :], matches[:, -(self.cells**2) :]
        hidden = self.marked(tokens - tokens.mean(dim=1, keepdim=True), text, matches)
        hidden = hidden.mT.unflatten(-1, (self.cells, self.cells)) + self.places
        for block in self.blocks:
            hidden = hidden + block(hidden)
        heat, reach = self.out(hidden).flatten(2).mT.tensor_split([1], dim=-1)
        centres, (before, after) = place_centres(self.cells).to(reach), (reach - 2).sigmoid().chunk(2, dim=-1)
        return heat[..., 0].log_softmax(dim=1), torch.cat([centres - before, centres + after], dim=-1)

    def best(self, heat: torch.Tensor, boxes: torch.Tensor, favoured: torch.Tensor) -> torch.Tensor:
        """-> [images, 4]: the mean of the boxes around the likeliest place. ``favoured`` is each cell's log weight."""
        grid = favoured.unflatten(1, (1, self.cells, self.cells))
        heat = (heat + nn.functional.interpolate(grid, scale_factor=FINER, mode="bilinear").flatten(1)).log_softmax(1)
        centres = place_centres(self.cells).to(heat)
        near = (torch.cdist(centres, centres, p=torch.inf) < 1.5 / (self.cells * FINER)).to(heat)
        weights = near[(heat.exp() @ near).argmax(dim=1)] * heat.exp()
        return ((weights[..., None] * boxes).sum(dim=1) / weights.sum(dim=1, keepdim=True)).clamp(0, 1)


def place_centres(cells: int) -> torch.Tensor:
    """[places, across and down], row by row, in shares of the image."""
    along = (torch.arange(cells * FINER) + 0.5) / (cells * FINER)
    return torch.cartesian_prod(along, along).flip(1)
