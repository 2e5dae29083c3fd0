"""The last step of the default model: turn its scores into probabilities, and weigh its readers as rerankers.

    python -m train.small.calibrate --coco DIR --work DIR --start runs/small/3-cotrain --out checkpoints/mirage-small

It fits some fifteen numbers on the development part of val2017, which training never saw. None is particular to a
class. Encoding and the readers' logits are kept in the work folder, so a stopped run resumes.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from eval.coco import Photos, add_arguments, load_photos
from mirage import MirageModel
from mirage.config.calibration import Blend, Verdict
from mirage.model import save
from mirage.retrieval.scoring import Scores
from train.small.fitting import ReaderLogits, logistic
from train.small.presence import fit_presence

DOUBTFUL = 4.0  # no look is taken at an image whose logit is farther than this from zero


def fit_scores(model: MirageModel, photos: Photos) -> None:
    retriever: Any = model.backbone.retriever
    truth = (photos.area > 0).ravel()
    bias, weight = logistic(photos.logits(model, photos.classes).reshape(-1, 1), truth)
    retriever.scale.mul_(weight)
    retriever.bias.mul_(weight).add_(bias)
    # Mosaics hold more things than photos do, so the rates that training saw are all too high.
    rates = torch.from_numpy(Scores(model.backbone, photos.index).base_logits(photos.classes)).sigmoid().mean()
    retriever.rate_head[-1].bias.add_(float(np.log(truth.mean())) - rates.log())


def paired_questions(truth: np.ndarray, rng: np.random.Generator) -> list[tuple[int, int]]:
    """(photo, class asked about). For any two classes: a photo with the first and the second, and one without."""
    cases = []
    for anchor, target in rng.permutation(np.argwhere(~np.eye(truth.shape[1], dtype=bool))):
        both = [np.flatnonzero(truth[:, anchor] & (truth[:, target] == there)) for there in (True, False)]
        if all(map(len, both)):
            cases += [(int(rng.choice(rows)), int(target)) for rows in both]
    return cases


def fit_verdict(model: MirageModel, photos: Photos, readers: ReaderLogits, glances: int, looks: int) -> Verdict:
    truth, rng = photos.area > 0, np.random.default_rng(0)
    logits = photos.logits(model, photos.classes)
    rates = Scores(model.backbone, photos.index).base_logits(photos.classes)
    rows, columns = np.array(paired_questions(truth, rng)).T
    bias, score, base_rate = logistic(np.column_stack([logits[rows, columns], rates[columns]]), truth[rows, columns])
    verdict = Verdict(bias, score, base_rate)

    def blend(before: np.ndarray, rows: np.ndarray, columns: np.ndarray, *, compressed: bool) -> Blend:
        cases = [(row, photos.classes[column]) for row, column in zip(rows, columns, strict=True)]
        said, there = readers(cases, compressed=compressed), truth[rows, columns]
        fitted = Blend(*logistic(np.column_stack([before, said]), there))
        both = fitted.bias + fitted.before * before + fitted.reader * said
        shares = ", ".join(f"{np.mean((one > 0) == there):.1%}" for one in (before, said, both))
        print(
            f"Right of {len(cases)} by the retriever, by the {'tokens' if compressed else 'detail'}, by both: {shares}"
        )
        return fitted

    rows, columns = rows[:glances], columns[:glances]
    glance = blend(verdict.at_even_odds(logits[rows, columns], rates[columns]), rows, columns, compressed=True)
    rows, columns = rng.permutation(np.argwhere((logits > -DOUBTFUL / 2) & (logits < DOUBTFUL)))[:looks].T
    return replace(verdict, glance=glance, look=blend(logits[rows, columns], rows, columns, compressed=False))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--start", required=True, help="the trained model")
    parser.add_argument("--glances", type=int, default=240, help="questions on which to weigh the compressed reader")
    parser.add_argument("--looks", type=int, default=60, help="cases on which to weigh the detail reader")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    model = MirageModel.from_pretrained(args.start)
    photos = load_photos(model, args.coco, args.work, "dev")
    readers = ReaderLogits(model, photos.index, args.work / "readers.json")
    fit_scores(model, photos)
    verdict = fit_verdict(model, photos, readers, args.glances, args.looks)
    scan = fit_presence(model, photos)
    model.config = replace(model.config, calibrated=True, verdict=verdict, scan=scan)
    save(model, args.out, whole=False, dtype=torch.float16)
    print(verdict, scan, sep="\n")


if __name__ == "__main__":
    main()
