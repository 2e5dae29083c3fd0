"""Probabilities and log odds, safe at their extremes."""

from __future__ import annotations

import numpy as np

SURE = 30.0
"""Logits are held within this: beyond it, one minus a probability is lost to rounding."""


def sigmoid(logits: float | np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -700, 700)))


def logit(probs: float | np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(probs) - np.log1p(-np.asarray(probs)), -SURE, SURE)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_sum(logs: np.ndarray | list[float]) -> float:
    return float(np.logaddexp.reduce(logs))
