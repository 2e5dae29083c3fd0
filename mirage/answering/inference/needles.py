"""Things that a question singles out, in a collection where nobody knows how common they are.

If the thing is there, one image, any one, is sure to show it, and each other image shows it at some rate. The rate is
summed over a grid, so the collection itself says whether the thing is a needle or a commonplace. ``ratios`` are
likelihood ratios, [images]: how much likelier an image's scores are if it fits than if it does not.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mirage.answering.inference.logits import log_sum, sigmoid, softmax
from mirage.answering.inference.pooling import pool
from mirage.config.calibration import ScanSettings

_STEP = 0.75  # between rates, in log odds
_NEGLIGIBLE = 1e-12


def rate_prior(size: int, rarity: float) -> tuple[np.ndarray, np.ndarray]:
    """Rates from under one image in the collection to nearly all of them, and the logarithms of their probabilities."""
    rates = sigmoid(np.arange(-math.log(2 * size), 4, _STEP))
    logs = np.log1p(-rates) - rarity * np.log(rates)  # a power law in the rate, on a grid that is even in log odds
    return rates, logs - log_sum(logs)


class Needles:
    """Which images fit a condition, given that some do."""

    def __init__(self, logs: np.ndarray, settings: ScanSettings, discount: float = 0.0, weight: float = 1.0) -> None:
        """``logs`` are the logarithms of the ratios."""
        pooled, self._times, self._places = pool(logs)
        self._size, self._ratios = len(logs), np.exp(pooled)
        self._rates, logs = rate_prior(self._size, settings.rarity)
        logs = logs + [_log_likelihood(rate, self._ratios, self._ratios, times=self._times) for rate in self._rates]
        self._weights = softmax(logs)
        self.evidence = (log_sum(logs) - discount) * weight
        """The logarithm of the Bayes factor for "some image fits" against "none does"."""

    def probs(self) -> np.ndarray:
        """[images]: that it fits."""
        each = (weight * (sure + (1 - sure) * other) for weight, sure, other in self._by_rate())
        return sum(each, np.zeros(()))[self._places]

    def among(self, rows: np.ndarray) -> float:
        """The probability that one of these images fits."""
        places = np.arange(len(self._ratios))[self._places][rows]
        missed = (w * (1 - sure[places].sum()) * (1 - other[places]).prod() for w, sure, other in self._by_rate())
        return 1 - float(sum(missed))

    def first(self) -> np.ndarray:
        """[images]: that it is the first to fit."""
        total = np.zeros(self._size)
        for weight, *pooled in self._by_rate():
            sure, other = (values[self._places] for values in pooled)
            none_before = np.append(1, np.cumprod(1 - other[:-1]))
            total += weight * none_before * (sure + other * _sum_after(sure))
        return total

    def _by_rate(self) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """Each rate's probability, and for each image that it is the sure one, and that it fits if it is not."""
        for rate, weight in zip(self._rates, self._weights, strict=True):
            if weight > _NEGLIGIBLE:
                other = rate * self._ratios / (1 - rate + rate * self._ratios)
                yield weight, other / (other @ self._times), other


def witness_evidence(plain: np.ndarray, witness: np.ndarray, settings: ScanSettings, *, alone: bool = False) -> float:
    """The log Bayes factor for "some picked image is a witness" against "none is", given that some are picked.

    A witness settles the question: an example for "any", an exception for "all". ``plain`` and ``witness`` are the
    ratios for being picked and no witness, and for being picked and a witness, both against not being picked.
    The case weighed is the hardest, of a single witness; each further one adds to the evidence.
    With ``alone``, exactly one image is picked.
    """
    rates, prior = (np.zeros(1), np.zeros(1)) if alone else rate_prior(len(plain), settings.rarity)
    lone = 1.0 if alone else settings.lone
    some, none = (
        log_sum(prior + [_log_likelihood(rate, sure, plain, lone) for rate in rates]) for sure in (witness, plain)
    )
    return some - none


def _log_likelihood(
    rate: float, sure: np.ndarray, others: np.ndarray, lone: float = 1.0, times: np.ndarray | None = None
) -> float:
    """One image is of the kind ``sure``. Of ``others`` are a second, unless it is ``lone``, and more at ``rate``."""
    either = 1 - rate + rate * others
    placed = sure / either
    if lone < 1 and len(sure) > 1:
        second = others / either
        elsewhere = _sum_after(second) + _sum_after(second[::-1])[::-1]  # subtracting from the total would cancel
        placed *= lone + (1 - lone) * elsewhere / (len(sure) - 1)
    times = np.ones(len(sure)) if times is None else times
    return float(np.log(either) @ times + np.log(placed @ times / times.sum()))


def _sum_after(values: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)
