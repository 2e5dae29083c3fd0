"""Fitting the model's sense of "nothing was found" on haystacks of the development photos."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eval.coco import NEEDLE_AREA, Photos
from mirage import MirageModel
from mirage.presence import Presence, summary
from mirage.verdict import Blend
from train.small.fitting import Opinions, logistic
from train.small.phrases import opening

SIZES = (1, 3, 10, 30, 100, 300, 500)
ROUNDS = 6
CAPTIONS = 100
# Model-chosen things that everyday photos almost never show. An "absent" COCO class is often there but unlabelled,
# so the classes alone would set the bar too high.
RARE_THINGS = """
    penguin, dinosaur, volcano, saxophone, kangaroo, igloo, submarine, lobster, tornado, windmill, accordion, crocodile,
    octopus, pyramid, telescope, hedgehog, cactus, chessboard, astronaut, gorilla, wolf in the snow,
    camel in the desert, boy playing the trumpet, frog on a leaf, woman riding a dolphin, yellow forklift,
    tiger in the kitchen, snake on the road, red canoe, man with a chainsaw
"""


@dataclass(frozen=True)
class Trial:
    """One haystack, as the retriever scored it."""

    phrase: str
    kind: str
    """One of "absent", "single" or "common"."""
    logits: np.ndarray
    best: int
    """The photo that scored highest."""


def draw_haystack(area: np.ndarray, size: int, needle: bool, rng: np.random.Generator) -> np.ndarray | None:
    """Rows of ``size`` photos, of which only the first shows the thing, or none does. None if there are too few."""
    needles, distractors = np.flatnonzero(area >= NEEDLE_AREA), np.flatnonzero(area == 0)
    if len(distractors) < size or (needle and not len(needles)):
        return None
    rows = rng.choice(distractors, size, replace=False)
    if needle:
        rows[0] = rng.choice(needles)
    return rows


def draw_trials(phrase: str, logits: np.ndarray, area: np.ndarray, rng: np.random.Generator) -> Iterator[Trial]:
    """Haystacks without the thing, with it in one photo, and with it as often as it comes. NaN marks "unknown"."""
    needles = np.flatnonzero(area >= NEEDLE_AREA)
    for size in SIZES * ROUNDS:
        drawn = {"absent": draw_haystack(area, size, False, rng), "single": draw_haystack(area, size, True, rng)}
        if len(needles) and size <= len(area):
            drawn["common"] = np.append(rng.choice(needles), rng.choice(len(area), size - 1, replace=False))
        for kind, rows in drawn.items():
            # A lone needle that is outranked is lost whatever is decided, so it teaches nothing.
            if rows is not None and (kind != "single" or logits[rows].argmax() == 0):
                yield Trial(phrase, kind, logits[rows], int(rows[logits[rows].argmax()]))


def by_retriever(trials: list[Trial]) -> Presence:
    features = np.array([summary(trial.logits) for trial in trials])  # [trials, 4]
    kinds = np.array([trial.kind for trial in trials])
    single = logistic(features[kinds != "common", :3], kinds[kinds != "common"] == "single", balanced=True)
    common = logistic(features[kinds != "single", 2:], kinds[kinds != "single"] == "common", balanced=True)
    return Presence(
        single[0],
        single[1],
        single[2],
        single[3],
        common_bias=common[0],
        common_background=common[1],
        common_odds=common[2],
    )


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


def fit_presence(model: MirageModel, photos: Photos, opinions: Opinions, looks: int) -> Presence:
    rng = np.random.default_rng(0)
    areas = phrases_and_areas(photos, rng)
    logits = photos.logits(model, list(areas))
    trials = [
        trial
        for column, (phrase, area) in enumerate(areas.items())
        for trial in draw_trials(phrase, logits[:, column], area, rng)
    ]
    presence = by_retriever(trials)
    # Opinions are costly, so they are fitted on a sample of the haystacks where one would be asked for.
    unsure = [trial for trial in trials if abs(presence.by_retriever(trial.logits)) < presence.sure]
    sample = [unsure[number] for number in rng.permutation(len(unsure))[:looks]]
    before = [presence.by_retriever(trial.logits) for trial in sample]
    there = [trial.kind != "absent" for trial in sample]

    def blend(*, compressed: bool) -> Blend:
        said = opinions([(trial.best, trial.phrase) for trial in sample], compressed=compressed)
        return Blend(*logistic(np.column_stack([before, said]), there, balanced=True))

    return replace(presence, glance=blend(compressed=True), look=blend(compressed=False))
