"""Measure the retriever on the test part of val2017: its mAP, and how well it knows when nothing is there.

    python -m eval.retrieval --coco DIR --work DIR

Haystacks larger than the test part take further distractors from train2017.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from eval.coco import Photos, add_arguments, draw_haystack, load_photos
from mirage import MirageModel
from mirage.ranking import presence_logit

SIZES = (10, 100, 1000, 3000)
ROUNDS = 20
# Model-chosen, and none of them used in calibration.
RARE_THINGS = (
    *("walrus", "lighthouse on a cliff", "harp", "rhinoceros", "space shuttle", "jellyfish", "typewriter", "peacock"),
    *("panda", "man riding a unicycle", "iceberg", "koala in a tree", "bagpipes", "sloth", "hot air balloon", "shark"),
    *("ostrich", "sewing machine", "raccoon in the kitchen", "lion on the beach"),
)


def haystacks(area: np.ndarray, size: int, needle: bool, rounds: int) -> Iterator[tuple[int, np.ndarray]]:
    """(column, rows) for each thing that allows such a haystack."""
    rng = np.random.default_rng([size, needle])
    for column in list(range(area.shape[1])) * rounds:
        if (rows := draw_haystack(area[:, column], size, needle, rng)) is not None:
            yield column, rows


def measure(
    model: MirageModel, photos: Photos, things: list[str], logits: np.ndarray, area: np.ndarray, size: int, asked: int
) -> list[str]:
    """The share of right outcomes by the retriever alone and then, on ``asked`` haystacks, by ``answer`` itself."""
    cells = []
    classes = len(photos.classes)
    for columns, needle in ((slice(classes, None), False), (slice(classes), False), (slice(classes), True)):
        drawn = [
            (column + (columns.start or 0), rows) for column, rows in haystacks(area[:, columns], size, needle, ROUNDS)
        ]
        right = []
        for column, rows in drawn:
            scores = logits[rows, column]
            found = presence_logit(model.config.presence, float(scores.max()), size) > 0
            right.append(found and scores.argmax() == 0 if needle else not found)
        cells.append(f"{np.mean(right):.0%}")
        if asked:
            hits = 0
            for number in np.random.default_rng(size).permutation(len(drawn))[:asked]:
                column, rows = drawn[number]
                answer = model.answer(photos.index.subset(rows), "Which photos show it?", find=things[column], k=1)
                hits += [match.position for match in answer.evidence] == ([0] if needle else [])
            cells[-1] += f" ({hits}/{asked})"
    return cells


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--asked", type=int, default=20, help="haystacks per cell that also go through `answer`")
    args = parser.parse_args()

    model = MirageModel.from_pretrained(args.model)
    test = load_photos(model, args.coco, args.work, "test")
    both = test + load_photos(model, args.coco, args.work, "train", args.train_photos)
    things = [*test.classes, *RARE_THINGS]
    similarity = both.similarity(model, model.encoder.embed_text(things))
    logits = similarity * float(model.retriever.scale) + float(model.retriever.bias)
    count = len(test.index)
    mean_ap = average_precision_score(test.area > 0, logits[:count, : len(test.classes)])
    print(f"mAP over {len(test.classes)} classes and {count:,} photos: {100 * mean_ap:.1f}", flush=True)

    area = np.pad(both.area, ((0, 0), (0, len(RARE_THINGS))))
    area[count:][area[count:] > 0] = 1e-9  # a training photo is never the needle
    print("images | rare thing absent: refused | class absent: refused | one needle: found and first")
    for size in SIZES:
        cells = measure(model, both, things, logits, area[:count] if size < count else area, size, args.asked)
        print(f"{size:,} | " + " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
