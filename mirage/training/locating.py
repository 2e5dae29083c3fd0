"""Fitting the locator. Like the counter, it reads stored tokens, so indexes stay as they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.small.locator import FINER, place_centres
from mirage.training import optimising
from mirage.training.counting import Case, batches
from mirage.training.data.views import Area

_BATCH, _RATE, _DECAY, _BOX_WEIGHT = 96, 3e-3, 0.1, 2.0


def fit_locator(backbone: SmallBackbone, stored: torch.Tensor, cases: Sequence[Case], steps: int) -> None:
    """``stored`` holds each photo's tokens, as an index does."""
    torch.manual_seed(0)
    backbone.configure(replace(backbone.config, locator=True))
    locator, cases = backbone.locator, [case for case in cases if case.boxes]
    assert locator is not None
    drawn = batches(backbone, stored, cases, _BATCH, [1] * len(cases))

    def loss() -> torch.Tensor:
        places, inputs = next(drawn)
        heat, boxes = locator(*inputs)
        targets = zip(*(_targets(cases[place].boxes, locator.cells) for place in places), strict=True)
        shares, wanted = (torch.stack(each).to(heat.device) for each in targets)
        sizes = (wanted[..., 2:] - wanted[..., :2]).repeat(1, 1, 2)
        errors = (nn.functional.l1_loss(boxes, wanted, reduction="none") / (sizes + 0.1)).mean(dim=-1)
        return (shares * (_BOX_WEIGHT * errors - heat)).sum(dim=1).mean()

    optimising.fit(locator, loss, steps, rate=_RATE, decay=_DECAY, doing="Fitting the locator")


def _targets(areas: Sequence[Area], cells: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each place's share of the thing, [places], which is greatest in the middle of a box; and its box, [places, 4]."""
    boxes, centres, half = torch.tensor(areas)[:, None], place_centres(cells), 0.5 / (cells * FINER)
    starts, ends = boxes.chunk(2, dim=-1)  # [boxes, 1, 2]
    covered = (torch.minimum(centres + half, ends) - torch.maximum(centres - half, starts)).clamp(min=0).prod(dim=-1)
    off_centre = ((centres - (starts + ends) / 2) / (ends - starts + 2 * half)).square().sum(dim=-1)
    shares, which = (covered * (-4 * off_centre).exp()).max(dim=0)
    return shares / shares.sum().clamp(min=1e-12), boxes[which, 0]
