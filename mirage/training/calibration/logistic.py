"""Logistic regression on a few features."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from mirage.answering.inference.logits import sigmoid

_STEPS = 25


def logistic(features: ArrayLike, truth: ArrayLike, *, balanced: bool = False) -> list[float]:
    """The bias, then a weight per feature, by Newton's method. The penalty matters only on a few dozen cases."""
    there = np.asarray(truth, dtype=bool)
    inputs = np.column_stack([np.ones(len(there)), features])
    counts = 0.5 / np.where(there, there.mean(), 1 - there.mean()) if balanced else np.ones(len(there))
    weights, penalty = np.zeros(inputs.shape[1]), np.diag([1e-6, *[1.0] * (inputs.shape[1] - 1)])
    for _ in range(_STEPS):
        probs = sigmoid(inputs @ weights)
        curvature = (inputs.T * (counts * probs * (1 - probs))) @ inputs + penalty
        weights -= np.linalg.solve(curvature, inputs.T @ (counts * (probs - there)) + penalty @ weights)
    return weights.round(4).tolist()


def shifts_to_count(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """logits [cases, columns] -> [columns]: what to add to each, so that its probabilities sum to its count."""
    shifts = np.zeros(len(counts))
    for _ in range(_STEPS):
        probs = sigmoid(logits + shifts)
        shifts += ((counts - probs.sum(axis=0)) / ((probs * (1 - probs)).sum(axis=0) + 1e-6)).clip(-1, 1)
    return shifts


def log_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(truth, -logits, logits)).mean())
