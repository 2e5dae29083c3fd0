"""Make the default checkpoint: centre the retriever, then fit its scores and its sense of "nothing was found".

    python -m train.calibrate --coco DIR --work DIR --out checkpoints/mirage-small

It sees train2017 and the development part of val2017, never the test part. Encoding and the reader's looks are kept
in the work folder, so a stopped run resumes.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from eval.coco import NEEDLE_AREA, Photos, add_arguments, load_photos
from eval.phrases import caption_phrases
from mirage import MirageModel, checkpoint, reading
from mirage.config import MirageConfig
from mirage.console import progress
from mirage.modules.encoder import load_encoder
from mirage.presence import Presence, summary

BASE = MirageConfig(encoder="google/siglip2-base-patch16-224", llm="HuggingFaceTB/SmolVLM-500M-Instruct", llm_width=960)
SIZES = (1, 3, 10, 30, 100, 300, 1000, 2000)
ROUNDS = 4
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


def logistic(features: ArrayLike, truth: ArrayLike, *, balanced: bool = False) -> list[float]:
    """The bias, then a weight per feature."""
    fit = LogisticRegression(C=1e4, max_iter=1000, class_weight="balanced" if balanced else None).fit(features, truth)
    return [round(float(value), 4) for value in (*fit.intercept_, *fit.coef_[0])]


def fit_scores(model: MirageModel, similarity: np.ndarray, truth: np.ndarray) -> None:
    spread = similarity.std()
    bias, weight = logistic(similarity.reshape(-1, 1) / spread, truth.ravel())
    model.retriever.bias.fill_(bias)
    model.retriever.scale.fill_(weight / spread)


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
        if len(needles):
            drawn["common"] = np.append(rng.choice(needles), rng.choice(len(area), size - 1, replace=False))
        for kind, rows in drawn.items():
            # A lone needle that is outranked is lost whatever is decided, so it teaches nothing.
            if rows is not None and (kind != "single" or logits[rows].argmax() == 0):
                yield Trial(phrase, kind, logits[rows], int(rows[logits[rows].argmax()]))


def fit_presence(trials: list[Trial]) -> Presence:
    features = np.array([summary(trial.logits) for trial in trials])  # [trials, 3]
    kinds = np.array([trial.kind for trial in trials])
    single = logistic(features[kinds != "common", :2], kinds[kinds != "common"] == "single", balanced=True)
    common = logistic(features[kinds != "single", 2:], kinds[kinds != "single"] == "common", balanced=True)
    return Presence(*single, *common)


def take_looks(model: MirageModel, photos: Photos, trials: list[Trial], file: Path) -> list[float]:
    reader = model._load_reader()
    assert reader.detail is not None
    views = reading.DetailViews(photos.index, reader, reader.detail)
    known = json.loads(file.read_bytes()) if file.exists() else {}
    looks = []
    with progress("Looking", len(trials)) as bar:
        for trial in trials:
            key = f"{photos.index.paths[trial.best]} {reading.LOOK_PROMPT.format(trial.phrase)}"
            if key not in known:
                known[key] = reading.look_for(reader, views.show(trial.best) or [], trial.phrase)
                file.write_text(json.dumps(known))
            looks.append(known[key])
            bar.update()
    return looks


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--looks", type=int, default=160, help="haystacks on which to fit the second look")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    rng = np.random.default_rng(0)

    model = MirageModel._untrained(BASE, load_encoder(BASE.encoder), "calibration").eval()
    development = load_photos(model, args.coco, args.work, "dev")
    photos = development + load_photos(model, args.coco, args.work, "train", args.train_photos)
    classes, nowhere = len(photos.classes), np.zeros(len(photos.index))
    rare = [" ".join(thing.split()) for thing in RARE_THINGS.split(",")]
    areas = dict(zip(photos.classes, photos.area.T, strict=True)) | dict.fromkeys(rare, nowhere)
    for number, (phrase, name, row) in enumerate(caption_phrases(args.coco, development, CAPTIONS)):
        areas.setdefault(phrase, np.where(np.arange(len(nowhere)) == row, 1.0, np.nan))  # other photos may fit too
        if number % 2:  # a near miss: "man riding on a kangaroo"
            areas.setdefault(phrase.replace(name, rng.choice([thing for thing in rare if " " not in thing])), nowhere)
    similarity = photos.similarity(model, model.encoder.embed_text(list(areas)))
    fit_scores(model, similarity[:, :classes], photos.area > 0)

    logits = similarity * float(model.retriever.scale) + float(model.retriever.bias)
    trials = [
        trial
        for column, (phrase, area) in enumerate(areas.items())
        for trial in draw_trials(phrase, logits[:, column], area, rng)
    ]
    presence = fit_presence(trials)
    print(presence, flush=True)

    # A look costs seconds, so it is fitted on a sample of the haystacks where one would be taken.
    unsure = [trial for trial in trials if abs(presence.by_retriever(trial.logits)) < presence.sure]
    sample = [unsure[number] for number in rng.permutation(len(unsure))[: args.looks]]
    before = [presence.by_retriever(trial.logits) for trial in sample]
    looks = take_looks(model, photos, sample, args.work / "looks.json")
    there = [trial.kind != "absent" for trial in sample]
    bias, retriever, reader = logistic(np.column_stack([before, looks]), there, balanced=True)
    presence = replace(presence, look_bias=bias, look_retriever=retriever, look_reader=reader)

    config = replace(model.config, calibrated=True, presence=presence)
    checkpoint.save(args.out, config, checkpoint.own_tensors(model, config), bundle={})
    print(f"Fitted on {len(photos.index):,} photos, {len(trials):,} haystacks and {len(sample)} looks: {presence}")


if __name__ == "__main__":
    main()
