"""Make the default checkpoint: centre the retriever, then fit its scores and its sense of "nothing was found".

    python -m train.calibrate --coco DIR --work DIR --out checkpoints/mirage-small

It sees train2017 and the development part of val2017, never the test part. Encoding and the reader's looks are kept
in the work folder, so a stopped run resumes.
"""

from __future__ import annotations

import argparse
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from eval.coco import Photos, add_arguments, draw_haystack, load_photos
from mirage import MirageModel, checkpoint, reading
from mirage.config import MirageConfig, Presence
from mirage.console import progress
from mirage.modules.encoder import load_encoder
from mirage.ranking import presence_logit

BASE = MirageConfig(encoder="google/siglip2-base-patch16-224", llm="HuggingFaceTB/SmolVLM-500M-Instruct", llm_width=960)
SIZES = (1, 3, 10, 30, 100, 300, 1000, 2000)
ROUNDS = 10
# Model-chosen things that everyday photos almost never show. An "absent" COCO class is often there but unlabelled,
# so on their own the classes would set the bar too high in a large collection.
RARE_THINGS = """
    penguin, dinosaur, volcano, saxophone, kangaroo, igloo, submarine, lobster, tornado, windmill, accordion, crocodile,
    octopus, pyramid, telescope, hedgehog, cactus, chessboard, astronaut, gorilla, wolf in the snow,
    camel in the desert, boy playing the trumpet, frog on a leaf, woman riding a dolphin, yellow forklift,
    tiger in the kitchen, snake on the road, red canoe, man with a chainsaw
"""


@dataclass(frozen=True)
class Trial:
    """One haystack, as the presence model sees it."""

    phrase: str
    size: int
    best: int
    logit: float
    right: bool
    """Whether the best match shows the thing."""


def logistic(features: ArrayLike, truth: ArrayLike) -> list[float]:
    """The bias, then a weight per feature."""
    fit = LogisticRegression(C=1e4, max_iter=1000).fit(features, truth)
    return [round(float(value), 4) for value in (*fit.intercept_, *fit.coef_[0])]


def fit_scores(model: MirageModel, similarity: np.ndarray, truth: np.ndarray) -> None:
    spread = similarity.std()
    bias, weight = logistic(similarity.reshape(-1, 1) / spread, truth.ravel())
    model.retriever.bias.fill_(bias)
    model.retriever.scale.fill_(weight / spread)


def draw_trials(phrases: list[str], logits: np.ndarray, area: np.ndarray, rng: np.random.Generator) -> list[Trial]:
    """For a class: haystacks without it, with one needle, and with a needle among photos drawn freely."""
    trials = []
    for column, phrase in enumerate(phrases):
        for size in SIZES * ROUNDS:
            absent, single = (draw_haystack(area[:, column], size, needle, rng) for needle in (False, True))
            natural = None if single is None else np.append(single[0], rng.choice(len(area), size - 1, replace=False))
            for rows in (absent, single, natural):
                if rows is not None:
                    best = int(rows[logits[rows, column].argmax()])
                    trials.append(Trial(phrase, size, best, float(logits[best, column]), bool(area[best, column])))
    return trials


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
    photos = load_photos(model, args.coco, args.work, "dev")
    photos += load_photos(model, args.coco, args.work, "train", args.train_photos)
    rare = [" ".join(thing.split()) for thing in RARE_THINGS.split(",")]
    phrases = photos.classes + rare
    similarity = photos.similarity(model, model.encoder.embed_text(phrases))
    fit_scores(model, similarity[:, : len(photos.classes)], photos.area > 0)

    logits = similarity * float(model.retriever.scale) + float(model.retriever.bias)
    trials = draw_trials(phrases, logits, np.pad(photos.area, ((0, 0), (0, len(rare)))), rng)
    presence = Presence(*logistic([(t.logit, math.log(t.size)) for t in trials], [t.right for t in trials]))

    # A look costs seconds, so it is fitted as a correction, on a sample of the haystacks where one would be taken.
    unsure = [t for t in trials if abs(presence_logit(presence, t.logit, t.size)) < BASE.sure_logit]
    sample = [unsure[number] for number in rng.permutation(len(unsure))[: args.looks]]
    before = [presence_logit(presence, t.logit, t.size) for t in sample]
    looks = take_looks(model, photos, sample, args.work / "looks.json")
    bias, trust, look = logistic(np.column_stack([before, looks]), [t.right for t in sample])
    weights = (bias + trust * presence.bias, trust * presence.best, trust * presence.size, look)

    after_look = Presence(*(round(weight, 4) for weight in weights))
    config = replace(model.config, calibrated=True, presence=presence, presence_after_look=after_look)
    checkpoint.save(args.out, config, checkpoint.own_tensors(model, config), bundle={})
    print(f"Fitted on {len(photos.index):,} photos, {len(trials):,} haystacks and {len(sample)} looks.")
    print(presence, after_look, sep="\n")


if __name__ == "__main__":
    main()
