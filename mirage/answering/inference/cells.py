"""Values that were read with some doubt, and what that doubt does to a step that combines them."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mirage.answering.inference.logits import sigmoid

_SHARED = 0.1  # the correlation of the errors in different images, since one model reads them all
_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 10**6, 40, 400
_NORMAL = 1.702  # the slope at which a sigmoid is nearly the normal distribution function
_MOST_CASES = 4096


class Cell(NamedTuple):
    """One image's value. None is the value of an image that turns out not to show the thing."""

    value: Any
    probs: Mapping[Any, float] | None = None
    """Of every value that it may be, where those were weighed."""
    assumed: bool = False
    """Whether the probabilities are only a rule of thumb, which will do for an interval but for no confidence."""

    @classmethod
    def likeliest(cls, probs: Mapping[Any, float]) -> Cell:
        return cls(max(probs, key=probs.__getitem__), probs)

    @property
    def probability(self) -> float | None:
        return None if self.probs is None or self.assumed else self.probs.get(self.value, 0.0)

    @property
    def outcomes(self) -> Mapping[Any, float]:
        return self.probs or {self.value: 1.0}


def draws(cells: Mapping[int, Cell], unread: Sequence[int], sample: Sequence[int]) -> Iterator[dict[int, Any]]:
    """Values that the images may truly have. The ``unread`` get the ``sample``'s, by a Bayesian bootstrap."""
    random, rows = np.random.default_rng(0), list(cells)
    outcomes = [
        sorted(cell.outcomes.items(), key=lambda pair: (pair[0] is not None, pair[0])) for cell in cells.values()
    ]
    width = max(map(len, outcomes))
    edges = np.full((len(rows), width), np.inf)
    for own, pairs in zip(edges, outcomes, strict=True):
        own[: len(pairs) - 1] = np.cumsum([prob for _, prob in pairs[:-1]])
    for _ in range(int(np.clip(_WORK // (len(rows) + len(unread)), _FEWEST_DRAWS, _MOST_DRAWS))):
        errors = math.sqrt(_SHARED) * random.normal() + math.sqrt(1 - _SHARED) * random.normal(size=len(rows))
        places = (sigmoid(_NORMAL * errors)[:, None] > edges).sum(axis=1).tolist()
        drawn = {row: pairs[place][0] for row, pairs, place in zip(rows, outcomes, places, strict=True)}
        if unread and sample:
            likes = random.choice(sample, len(unread), p=random.dirichlet(np.ones(len(sample)))).tolist()
            drawn |= {row: drawn[like] for row, like in zip(unread, likes, strict=True)}
        yield {row: value for row, value in drawn.items() if value is not None}


def related(
    cells: Sequence[Cell], relate: Callable[[tuple[Any, ...]], Any], alike: float
) -> tuple[Cell, Sequence[Any]]:
    """The reply that ``relate`` gives, and the likeliest values that lead to it, so that the two agree.

    Equal values count ``alike`` times their own probability, since things are seldom compared for no reason.
    """
    most = max(2, int(_MOST_CASES ** (1 / len(cells))))
    options = [sorted(cell.outcomes.items(), key=lambda pair: -pair[1])[:most] for cell in cells]
    cases: dict[Any, dict[tuple[Any, ...], float]] = defaultdict(dict)
    for case in itertools.product(*options):
        values, probs = zip(*case, strict=True)
        cases[relate(values)][values] = math.prod(probs) * (alike if len(set(values)) == 1 else 1)
    total = sum(sum(each.values()) for each in cases.values())
    reply = Cell.likeliest({reply: sum(each.values()) / total for reply, each in cases.items()})
    return reply, Cell.likeliest(cases[reply.value]).value
