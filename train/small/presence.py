"""Fitting the model's sense of "nothing was found" on haystacks of the development photos."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eval.coco import NEEDLE_AREA, Photos
from mirage import MirageModel
from mirage.answering.executor.beliefs import background
from mirage.answering.executor.needles import Needles
from mirage.config.calibration import ScanSettings
from mirage.retrieval.scoring import Scores
from train.small.fitting import logistic
from train.small.phrases import opening

SIZES = (1, 3, 10, 30, 100, 300, 500)
ROUNDS = 6
CERTAIN = 15
CAPTIONS = 100
# Model-chosen things that everyday photos almost never show. An "absent" COCO class is often there but unlabelled,
# so the classes alone would set the bar too high.
RARE_THINGS = """
    penguin, dinosaur, volcano, saxophone, kangaroo, igloo, submarine, lobster, tornado, windmill, accordion, crocodile,
    octopus, pyramid, telescope, hedgehog, cactus, chessboard, astronaut, gorilla, wolf in the snow,
    camel in the desert, boy playing the trumpet, frog on a leaf, woman riding a dolphin, yellow forklift,
    tiger in the kitchen, snake on the road, red canoe, man with a chainsaw
"""


def draw_haystack(area: np.ndarray, size: int, needle: bool, rng: np.random.Generator) -> np.ndarray | None:
    """Rows of ``size`` photos, of which only the first shows the thing, or none does. None if there are too few."""
    needles, distractors = np.flatnonzero(area >= NEEDLE_AREA), np.flatnonzero(area == 0)
    if len(distractors) < size or (needle and not len(needles)):
        return None
    rows = rng.choice(distractors, size, replace=False)
    if needle:
        rows[0] = rng.choice(needles)
    return rows


def draw_trials(area: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, bool]]:
    """(rows, whether the thing is there): in none, in one, or as often as it comes. NaN marks "unknown"."""
    needles = np.flatnonzero(area >= NEEDLE_AREA)
    for size in SIZES * ROUNDS:
        for needle in (False, True):
            if (rows := draw_haystack(area, size, needle, rng)) is not None:
                yield rows, needle
        if len(needles) and size <= len(area):
            yield np.append(rng.choice(needles), rng.choice(len(area), size - 1, replace=False)), True


def phrases_and_areas(photos: Photos, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The classes, rare things, captions' openings, and near misses such as "man riding on a kangaroo"."""
    nowhere = np.zeros(len(photos.index))
    rare = [" ".join(thing.split()) for thing in RARE_THINGS.split(",")]
    areas = dict(zip(photos.classes, photos.area.T, strict=True)) | dict.fromkeys(rare, nowhere)
    openings = [(photos.captions[n][0], opening(photos.captions[n][1])) for n in rng.permutation(len(photos.captions))]
    named = [(row, text, name) for row, text in openings for name in photos.classes if f" {name} " in f" {text} "]
    for number, (row, phrase, name) in enumerate(named[:CAPTIONS]):
        areas.setdefault(phrase, np.where(np.arange(len(nowhere)) == row, 1.0, np.nan))  # other photos may fit too
        if number % 2:
            areas.setdefault(phrase.replace(name, rng.choice([thing for thing in rare if " " not in thing])), nowhere)
    return areas


def fit_presence(model: MirageModel, photos: Photos) -> ScanSettings:
    """The discount on a phrase's Bayes factor: a logistic model over that factor and the phrase's background."""
    rng, settings, scores = np.random.default_rng(0), model.config.scan, Scores(model.backbone, photos.index)
    areas = phrases_and_areas(photos, rng)
    features, truth = [], []
    for area, logits, base in zip(
        areas.values(), scores.logits(list(areas)).T, scores.base_logits(list(areas)), strict=True
    ):
        for rows, there in draw_trials(area, rng):
            evidence = Needles(np.exp(logits[rows].astype(float) - base), settings).evidence
            features.append((np.clip(evidence, -CERTAIN, CERTAIN), background(logits[rows]) - base))
            truth.append(there)
    bias, scale, weight = logistic(features, truth, balanced=True)
    return replace(settings, background=round(-weight / scale, 2), usual_gap=round(bias / weight, 2))
