"""Fitting the counter. It reads stored tokens, so they stay as they are, and so do indexes."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.small.counter import MOST
from mirage.training import optimising
from mirage.training.data.names import Names, plural
from mirage.training.data.views import Area, Photo

_VISIBLE = 0.001  # of the photo. Nobody would count a smaller box
_COMMON = 200  # cases of one thing, from which each is drawn less often
_BATCH, _RATE, _DECAY, _DENSITY_WEIGHT = 128, 2e-3, 0.1, 8.0
_HOW_MANY = re.compile(
    r"how many ([a-z]+(?: [a-z]+)?)(?: are there| can you see| are in the (?:photo|picture|image))?\?"
)


class Case(NamedTuple):
    photo: int
    names: Sequence[str]
    number: int
    boxes: Sequence[Area] = ()


def cases_of(photos: Sequence[Photo], names: Names) -> list[Case]:
    """Each class and group in each photo, and people's plain questions, which name other things."""
    draw, cases = random.Random(0), []
    called = {name: sorted({plural(names.word(name, draw)) for _ in range(20)} | {name}) for name in names.members}
    for place, photo in enumerate(photos):
        for name, members in names.members.items():
            boxes = [box for one, box in photo.boxes if one in members and _area(box) > _VISIBLE]
            if boxes:
                cases.append(Case(place, called[name], len(boxes), boxes))
        cases += [Case(place, [thing], number) for thing, number in asked_counts(photo)]
    return cases


def asked_counts(photo: Photo) -> list[tuple[str, int]]:
    """Each thing that someone asked the number of, and that is there."""
    numbers = ((_HOW_MANY.fullmatch(question.lower()), answer) for question, answer in photo.asked)
    return [(asked[1], int(answer)) for asked, answer in numbers if asked and answer.isdecimal() and int(answer)]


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


def fit_counter(backbone: SmallBackbone, stored: torch.Tensor, cases: Sequence[Case], steps: int) -> None:
    """``stored`` holds each photo's tokens, as an index does."""
    torch.manual_seed(0)
    backbone.configure(replace(backbone.config, counter=True))
    counter, cells = backbone.counter, backbone.config.grids[-1]
    assert counter is not None
    densities = torch.stack([_density(case.boxes, cells) for case in cases])
    # Most things come alone, which is not what someone who counts is asking about.
    drawn = batches(backbone, stored, cases, _BATCH, [min(case.number, 3) ** 0.5 for case in cases])

    def loss() -> torch.Tensor:
        places, inputs = next(drawn)
        logs, density = counter(*inputs)
        numbers = torch.tensor([min(cases[place].number, MOST) - 1 for place in places], device=logs.device)
        wanted = densities[places].to(logs.device)
        where = nn.functional.poisson_nll_loss(density[:, -(cells**2) :], wanted, reduction="none")
        return nn.functional.nll_loss(logs, numbers) + _DENSITY_WEIGHT * (where * wanted.any(1, keepdim=True)).mean()

    optimising.fit(counter, loss, steps, rate=_RATE, decay=_DECAY, doing="Fitting the counter")


def _density(boxes: Sequence[Area], cells: int) -> torch.Tensor:
    """[cells²]: each box adds one, spread over the middle half of it."""
    edges, density = torch.linspace(0, 1, cells + 1), torch.zeros(cells, cells)
    for left, top, right, bottom in boxes:
        down, across = (
            ((edges - (3 * start + end) / 4) / ((end - start) / 2)).clamp(0, 1).diff()
            for start, end in ((top, bottom), (left, right))
        )
        density += down[:, None] * across
    return density.flatten()


def _area(box: Area) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
