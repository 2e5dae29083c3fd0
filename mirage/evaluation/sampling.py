"""Choosing the questions of a shortened run. The first will not do: the official haystacks open with 452 yeses."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def stratified(
    items: Sequence[Item], stratum: Callable[[Item], Hashable], *, shuffle: bool = False, seed: str = ""
) -> list[Item]:
    """In an order of which every beginning holds each stratum in its share, so a larger sample only adds to a smaller.

    Within a stratum they keep their order, unless ``shuffle``.
    """
    draw, strata = random.Random(seed), defaultdict(list)
    for item in draw.sample(items, len(items)) if shuffle else items:
        strata[stratum(item)].append(item)
    placed: list[tuple[float, Item]] = []
    for members in strata.values():
        offset = draw.random()  # or the strata of one member would all fall in the middle
        placed += [((rank + offset) / len(members), item) for rank, item in enumerate(members)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]
