"""Distributions of counts. Each is an array whose entry k is the probability that the count is k."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mirage.answering.inference.logits import SURE, sigmoid, softmax
from mirage.answering.inference.pooling import pool
from mirage.config.calibration import ScanSettings

SHIFTS = np.arange(-36, 37) / 12
"""The grid over which a collection's rate is summed, in standard deviations from the base rate."""

_NEGLIGIBLE, _SLIGHT = 1e-9, 1e-4
_BELL_SHAPED = 100.0  # from this variance on, a normal curve is off by under 0.01 in any cumulative probability
_REACH = 8  # standard deviations, beyond which a tail is dropped
# Among many events, the remote ones are pooled as a Poisson count, which is off by less than the largest of them.
_MANY, _REMOTE = 1000, 0.005


def count_files(
    logits: np.ndarray, base: float, settings: ScanSettings, videos: Sequence[np.ndarray], spread: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As ``count_images``, with each video's best frame standing for it. First come the logits, without the others."""
    if not videos:
        return logits, *count_images(logits, base, settings, spread)
    kept, counts, probs = np.ones(len(logits), bool), np.zeros(len(logits) + 1), np.zeros(len(logits))
    for frames in videos:
        kept[frames] = frames == frames[logits[frames].argmax()]
    counts[: kept.sum() + 1], probs[kept] = count_images(logits[kept], base, settings, spread)
    return np.where(kept, logits, -2 * SURE), counts, probs


def count_images(
    logits: np.ndarray, base: float, settings: ScanSettings, spread: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The distribution of how many images fit, and each one's probability. ``base`` is the logit of an unseen image.

    All the logits may be off together, by a ``spread`` that no number of images can narrow.
    """
    grid = SHIFTS[SHIFTS * settings.rate_spread <= settings.rate_lift]
    prior = (1 - settings.typical) * softmax(-(grid**2) / 2) + settings.typical * (grid == 0)
    size, (logits, times, places) = len(logits), pool(logits)
    shifts, odds = grid * settings.rate_spread, np.exp(logits)
    fit = np.array([(np.log1p(odds * np.exp(shift)) - np.logaddexp(0, base + shift)) @ times for shift in shifts])
    matches = size * sigmoid(base) * sigmoid(-base)  # or misses, whichever are expected to be fewer
    fit /= 1 + matches / settings.telling_matches
    weights, every = softmax(fit + np.log(prior)), SHIFTS * settings.rate_spread
    probs = sum(one * sigmoid(logits + shift) for shift, one in zip(shifts, weights, strict=True) if one > _NEGLIGIBLE)
    if spread:
        shifts, weights = every, weights @ softmax(-(((every - shifts[:, None]) / spread) ** 2) / 2)
    counts = np.zeros(size + 1)
    for shift, weight in zip(shifts, weights, strict=True):
        if weight > (_SLIGHT if spread else _NEGLIGIBLE):
            counts += weight * poisson_binomial(sigmoid(logits + shift), times)
    return counts / counts.sum(), np.asarray(probs)[places]


def poisson_binomial(probs: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
    """The distribution of how many of these independent events happen. Each may stand for several ``times``."""
    times = np.ones(len(probs), int) if times is None else times
    size, mean = int(times.sum()), probs @ times
    if (variance := (probs * (1 - probs)) @ times) > _BELL_SHAPED:
        reach = _REACH * math.sqrt(variance)
        least = max(0, int(mean - reach))
        part = np.exp(-((least + np.arange(2 * reach) - mean) ** 2) / (2 * variance))
    else:
        remote = _REMOTE if size > _MANY else _NEGLIGIBLE
        unlikely, likely = probs < remote, probs > 1 - remote
        happen, fail = _poisson(probs[unlikely] @ times[unlikely]), _poisson((1 - probs[likely]) @ times[likely])
        fail = fail[: times[likely].sum() + 1]
        least = int(times[likely].sum()) + 1 - len(fail)
        part = np.convolve(np.convolve(happen, fail[::-1]), _exactly(probs.repeat(times * ~(unlikely | likely))))
    counts = np.zeros(size + 1)
    counts[least : least + len(part)] = part[: len(counts) - least]
    return counts / counts.sum()


def _exactly(probs: np.ndarray) -> np.ndarray:
    """Multiplies the polynomials (1 - p) + p x, in pairs, until one is left."""
    factors = np.stack([np.append(1 - probs, 1), np.append(probs, 0)], axis=1)
    while len(factors) > 1:
        width = factors.shape[1]
        if len(factors) % 2:
            factors = np.vstack([factors, np.eye(1, width)])
        spectra = np.fft.rfft(factors, 2 * width)
        factors = np.fft.irfft(spectra[::2] * spectra[1::2], 2 * width)
    return factors[0, : len(probs) + 1].clip(0)


def _poisson(mean: float) -> np.ndarray:
    steps = np.arange(1, mean + _REACH * (math.sqrt(mean) + 1))
    return math.exp(-mean) * np.cumprod(np.append(1, mean / steps))


def quantile(counts: np.ndarray, share: float) -> int:
    return min(int(np.searchsorted(np.cumsum(counts), share * counts.sum())), len(counts) - 1)


def estimate(counts: np.ndarray) -> int:
    """0 unless there probably are some; and then the median, given that there are."""
    return 0 if counts[0] >= 0.5 else 1 + quantile(counts[1:], 0.5)


def likely_range(counts: np.ndarray, coverage: float) -> tuple[int, int]:
    return quantile(counts, (1 - coverage) / 2), quantile(counts, (1 + coverage) / 2)


def largest(counts: np.ndarray) -> np.ndarray:
    """From independent distributions, [values, counts], the probability that each is larger than all the others."""
    below = np.cumsum(counts, axis=1) - counts
    ones = np.ones_like(below[:1])
    before = np.cumprod(np.vstack([ones, below[:-1]]), axis=0)
    after = np.cumprod(np.vstack([ones, below[:0:-1]]), axis=0)[::-1]
    return (counts * before * after).sum(axis=1)
