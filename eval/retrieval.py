"""Measure the retriever on the test part of val2017: its mAP, and how well it knows when nothing is there.

    python -m eval.retrieval --coco DIR --work DIR

Haystacks larger than the test part take further distractors from train2017, and past those they repeat photos.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from eval.coco import NEEDLE_AREA, add_arguments, load_photos
from mirage import MirageModel

SIZES = (10, 1000, 10_000)
ROUNDS = 20
# Model-chosen, and none of them used in calibration.
RARE_THINGS = (
    *("walrus", "lighthouse on a cliff", "harp", "rhinoceros", "space shuttle", "jellyfish", "typewriter", "peacock"),
    *("panda", "man riding a unicycle", "iceberg", "koala in a tree", "bagpipes", "sloth", "hot air balloon", "shark"),
    *("ostrich", "sewing machine", "raccoon in the kitchen", "lion on the beach"),
)
CASES = ("rare thing absent", "class absent", "class in one photo", "class as common as it comes")


def haystacks(case: str, area: np.ndarray, test_photos: int, size: int) -> Iterator[tuple[int, np.ndarray]]:
    """(thing, rows). ``area`` is [photos, classes + rare things], with the test photos first."""
    rng = np.random.default_rng([size, CASES.index(case)])
    classes = area.shape[1] - len(RARE_THINGS)
    things = range(classes, area.shape[1]) if case == "rare thing absent" else range(classes)
    for thing in list(things) * ROUNDS:
        pool = area[: test_photos if size < test_photos else None, thing]
        others = np.arange(len(pool)) if "common" in case else np.flatnonzero(pool == 0)
        rows = np.resize(rng.permutation(others), size)  # repeats only once every photo is used
        needles = np.flatnonzero(area[:test_photos, thing] >= NEEDLE_AREA)
        if "absent" in case:
            yield thing, rows
        elif len(needles):
            yield thing, np.append(rows[1:], rng.choice(needles))  # last, so that it wins no tie


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--asked", type=int, default=20, help="haystacks per cell that also go through `answer`")
    args = parser.parse_args()

    model = MirageModel.from_pretrained(args.model)
    test = load_photos(model, args.coco, args.work, "test")
    photos = test + load_photos(model, args.coco, args.work, "train", args.train_photos)
    things, count = [*test.classes, *RARE_THINGS], len(test.index)
    similarity = photos.similarity(model, model.encoder.embed_text(things))
    logits = similarity * float(model.retriever.scale) + float(model.retriever.bias)
    mean_ap = average_precision_score(test.area > 0, logits[:count, : len(test.classes)])
    print(f"mAP over {len(test.classes)} classes and {count:,} photos: {100 * mean_ap:.1f}", flush=True)

    area = np.pad(photos.area, ((0, 0), (0, len(RARE_THINGS))))
    print(f"Right means citing nothing if it is absent, else citing first a photo that has it. {len(area):,} photos.")
    for size in SIZES:
        for case in CASES:
            drawn = list(haystacks(case, area, count, size))
            alone, asked = [], []
            for thing, rows in drawn:
                found = model.config.presence.by_retriever(logits[rows, thing]) > 0
                best = rows[logits[rows, thing].argmax()]
                alone.append(area[best, thing] > 0 if found else "absent" in case)
            for number in np.random.default_rng(size).permutation(len(drawn))[: args.asked]:
                thing, rows = drawn[number]
                cited = model.answer(photos.index.subset(rows), "Which photos show it?", find=things[thing]).evidence
                asked.append(area[rows[cited[0].position], thing] > 0 if cited else "absent" in case)
            print(
                f"{size:>6,}  {case:28} retriever alone {np.mean(alone):4.0%} of {len(alone):,};  "
                f"answer {sum(asked)} of {len(asked)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
