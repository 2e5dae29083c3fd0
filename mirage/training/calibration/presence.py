"""Fitting the model's sense of "nothing was found", on haystacks drawn from the labelled images."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mirage.answering.inference.beliefs import background
from mirage.answering.inference.needles import Needles
from mirage.config.calibration import ScanSettings
from mirage.retrieval.scoring import Scores
from mirage.training.calibration.logistic import logistic

_SIZES = (1, 3, 10, 30, 100, 300, 500)
_ROUNDS = 6
_CERTAIN = 15
# Model-chosen things that everyday photos almost never show. A class is often there but unlabelled, so the classes
# alone would set the bar too high.
_RARE = """
    penguin, dinosaur, volcano, saxophone, kangaroo, igloo, submarine, lobster, tornado, windmill, accordion, crocodile,
    octopus, pyramid, telescope, hedgehog, cactus, chessboard, astronaut, gorilla, wolf in the snow,
    camel in the desert, boy playing the trumpet, frog on a leaf, woman riding a dolphin, yellow forklift,
    tiger in the kitchen, snake on the road, red canoe, man with a chainsaw
"""
RARE_THINGS = [" ".join(thing.split()) for thing in _RARE.split(",")]


def fit_presence(scores: Scores, classes: list[str], truth: np.ndarray, settings: ScanSettings) -> ScanSettings:
    """A logistic model over a phrase's Bayes factor and its background."""
    rng = np.random.default_rng(0)
    shown = dict.fromkeys(RARE_THINGS, np.zeros(len(truth), bool)) | dict(zip(classes, truth.T, strict=True))
    phrases, features, labels = list(shown), [], []
    for holds, logits, base in zip(shown.values(), scores.logits(phrases).T, scores.base_logits(phrases), strict=True):
        for rows in _haystacks(holds, rng):
            evidence = Needles(logits[rows].astype(float) - base, settings).evidence
            features.append((np.clip(evidence, -_CERTAIN, _CERTAIN), background(logits[rows]) - base))
            labels.append(holds[rows].any())
    bias, scale, weight = logistic(features, labels, balanced=True)
    if scale <= 0 or weight >= 0 or bias >= 0:  # too few labels to tell
        return settings
    fitted = {"presence_weight": scale, "background": -weight / scale, "usual_gap": bias / weight}
    return replace(settings, **{name: max(0.01, round(value, 2)) for name, value in fitted.items()})  # type: ignore[arg-type]


def _haystacks(holds: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Rows among which the thing is in none, in one, or as often as it comes."""
    needles, others = np.flatnonzero(holds), np.flatnonzero(~holds)
    for size in _SIZES * _ROUNDS:
        if size <= len(others):
            yield rng.choice(others, size, replace=False)
        for pool in (others, np.arange(len(holds))) if len(needles) else ():
            if size <= len(pool):
                yield np.append(rng.choice(needles), rng.choice(pool, size - 1, replace=False))
