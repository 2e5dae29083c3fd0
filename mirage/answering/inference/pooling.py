"""Among very many images, those with nearly the same logit are worked on as one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_MANY = 20_000
_STEPS = 128  # in a logit, which is far finer than the retriever's errors


class Pooled(NamedTuple):
    logits: np.ndarray
    times: np.ndarray
    """How many images have each."""
    places: np.ndarray | slice
    """Gives each image its own from values that go with ``logits``."""


def pool(logits: np.ndarray) -> Pooled:
    if len(logits) <= _MANY:
        return Pooled(logits, np.ones(len(logits), int), slice(None))
    least = logits.min()
    places = ((logits - least) * _STEPS + 0.5).astype(int)
    times = np.bincount(places)
    return Pooled(least + np.arange(len(times)) / _STEPS, times, places)
