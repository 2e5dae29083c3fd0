"""One thing in one photo, as the counter and the locator learn from it."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from mirage.backbones import packing
from mirage.backbones.small.backbone import SmallBackbone
from mirage.training.data.views import Area

_COMMON = 200  # cases of one thing, from which each is drawn less often


class Case(NamedTuple):
    photo: int
    names: Sequence[str]
    number: int
    boxes: Sequence[Area] = ()


def batches(
    backbone: SmallBackbone, stored: torch.Tensor, cases: Sequence[Case], size: int, weights: Sequence[float]
) -> Iterator[tuple[list[int], tuple[torch.Tensor, ...]]]:
    """Without end: the places of some cases, and a head's inputs for them. ``stored`` holds each photo's tokens."""
    draw, words = random.Random(0), sorted({name for case in cases for name in case.names})
    embedded = dict(zip(words, backbone.embed(words), strict=True))
    of_thing = Counter(case.names[0] for case in cases)  # most boxes are of people
    evened = [one / max(of_thing[case.names[0]], _COMMON) ** 0.5 for one, case in zip(weights, cases, strict=True)]
    while True:
        places = draw.choices(range(len(cases)), evened, k=size)
        tokens = packing.unpack(stored[[cases[place].photo for place in places]].to(backbone.device)).float()
        with torch.no_grad():
            texts = torch.stack([embedded[draw.choice(cases[place].names)] for place in places])
            inputs = backbone.head_inputs(tokens, texts)
        yield places, (tokens, *inputs)
