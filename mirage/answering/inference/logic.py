"""The probability that a condition holds in one image, if its tests are independent. On 0 and 1 this is plain logic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from mirage.plans import language as lang

Probs = Mapping[str, np.ndarray]
"""By phrase. The arrays broadcast against one another."""
Bound = dict[str, str]


def holds(condition: lang.Condition | None, seen: Probs, bound: Bound) -> np.ndarray:
    match condition:
        case None:
            return np.ones(())
        case lang.Shows() | lang.Position():
            return seen[condition.phrase(bound)]
        case lang.Neighbour():
            there, moved = condition.moved(bound)
            return holds(there, seen, moved)
        case lang.Not(inner):
            return 1 - holds(inner, seen, bound)
        case lang.And(left, right):
            return holds(left, seen, bound) * holds(right, seen, bound)
        case lang.Or(left, right):
            return _either(holds(left, seen, bound), holds(right, seen, bound))
        case lang.Some():
            return reduce(_either, each(condition, seen, bound))
        case lang.Compare(count, sign, number):
            totals = tally(each(count, seen, bound))
            return sum((p for total, p in enumerate(totals) if lang.COMPARISONS[sign](total, number)), np.zeros(()))
    raise TypeError(f"{condition!r} is not a condition.")


def each(step: lang.Ranging, seen: Probs, bound: Bound) -> list[np.ndarray]:
    """The probability of the step's condition for each of its values."""
    return [holds(step.condition, seen, {**bound, step.over.name: value}) for value in step.values]


def tally(probs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The probability that exactly 0, 1, 2... of the events happen."""
    totals, zero = [np.ones(())], np.zeros(())
    for p in probs:
        totals = [same * (1 - p) + fewer * p for same, fewer in zip([*totals, zero], [zero, *totals], strict=True)]
    return totals


def exactly(probs: Sequence[np.ndarray], chosen: Sequence[int]) -> np.ndarray:
    """The probability that the chosen events happen, and no other."""
    return reduce(np.multiply, (p if place in chosen else 1 - p for place, p in enumerate(probs)))


def _either(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return p + q - p * q
