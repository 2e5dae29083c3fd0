"""The best few of many scores. Needs no torch."""

from __future__ import annotations

import numpy as np


def top(scores: np.ndarray, count: int | None = None) -> np.ndarray:
    """The best ``count`` rows, best first. Ties keep their order."""
    if count == 0:
        return np.arange(0)
    if count is None or count >= len(scores):
        return np.argsort(-scores, kind="stable")
    rows = np.flatnonzero(~(scores < np.partition(scores, -count)[-count]))  # sorting all would cost more than scoring
    return rows[np.argsort(-scores[rows], kind="stable")][:count]
