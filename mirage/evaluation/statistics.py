"""Summaries that every benchmark's report needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

Item = TypeVar("Item")
_RESAMPLES = 2000
_LOPSIDED = 1.5  # points by which an interval's two sides may differ and still be written with ±


class Estimate(NamedTuple):
    """In percent, with a 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        if abs(self.high + self.low - 2 * self.mean) > _LOPSIDED or self.mean in (0, 100):
            return f"{self.mean:.1f} ({self.low:.0f} to {self.high:.0f})"
        return f"{self.mean:.1f} ±{(self.high - self.low) / 2:.1f}"


def bootstrap(scores: Sequence[float]) -> Estimate:
    """The mean of scores from 0 to 1. Seeded, and indifferent to their order."""
    values, counts = np.unique(np.asarray(scores, dtype=float), return_counts=True)
    if values.tolist() in ([0], [1]):  # every resample would be alike, so the exact binomial bound stands in
        bound = 100 * 0.025 ** (1 / len(scores))
        return Estimate(100.0, bound, 100.0) if values[0] else Estimate(0.0, 0.0, 100 - bound)
    # A resample is settled by how often it draws each distinct value: [resamples, values].
    draws = np.random.default_rng(0).multinomial(len(scores), counts / len(scores), size=_RESAMPLES)
    low, high = np.percentile(draws @ values / len(scores), [2.5, 97.5])
    return Estimate(100 * float(np.mean(scores)), 100 * float(low), 100 * float(high))


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """Items by key, with the keys sorted."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return {name: groups[name] for name in sorted(groups)}
