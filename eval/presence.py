"""Measure how well the model knows whether a thing is in a collection at all, on val2017.

python -m eval.presence --coco DIR --work DIR
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np

from eval.coco import NEEDLE_AREA, add_arguments, load_photos
from mirage import MirageModel

SIZES = (10, 100, 1000)
ROUNDS = 20
# Model-chosen, and none of them used in calibration.
RARE_THINGS = (
    *("walrus", "lighthouse on a cliff", "harp", "rhinoceros", "space shuttle", "jellyfish", "typewriter", "peacock"),
    *("panda", "man riding a unicycle", "iceberg", "koala in a tree", "bagpipes", "sloth", "hot air balloon", "shark"),
    *("ostrich", "sewing machine", "raccoon in the kitchen", "lion on the beach"),
)
CASES = ("rare thing absent", "class absent", "class in one photo", "class as common as it comes")


def haystacks(case: str, area: np.ndarray, size: int) -> Iterator[tuple[int, np.ndarray]]:
    """(thing, rows). ``area`` is [photos, classes + rare things]."""
    rng = np.random.default_rng([size, CASES.index(case)])
    classes = area.shape[1] - len(RARE_THINGS)
    things = range(classes, area.shape[1]) if case == "rare thing absent" else range(classes)
    for thing in list(things) * ROUNDS:
        others = np.arange(len(area)) if "common" in case else np.flatnonzero(area[:, thing] == 0)
        rows, needles = rng.permutation(others)[:size], np.flatnonzero(area[:, thing] >= NEEDLE_AREA)
        if len(rows) == size and "absent" in case:
            yield thing, rows
        elif len(rows) == size and len(needles):
            yield thing, np.append(rows[1:], rng.choice(needles))  # last, so that it wins no tie


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--asked", type=int, default=100, help="haystacks per cell")
    args = parser.parse_args()

    model = MirageModel.from_pretrained(args.model)
    photos = load_photos(model, args.coco, args.work, args.part)
    things = [*photos.classes, *RARE_THINGS]
    area = np.pad(photos.area, ((0, 0), (0, len(RARE_THINGS))))
    print("Right means citing nothing if it is absent, else citing first a photo that has it.")
    for size in SIZES:
        for case in CASES:
            drawn = list(haystacks(case, area, size))
            right = []
            for number in np.random.default_rng(size).permutation(len(drawn))[: args.asked]:
                thing, rows = drawn[number]
                cited = model.answer(photos.index.subset(rows), f"Is there a {things[thing]}?").evidence
                right.append(area[rows[cited[0].position], thing] > 0 if cited else "absent" in case)
            if right:
                print(f"{size:>6,}  {case:28} {sum(right)} of {len(right)}", flush=True)


if __name__ == "__main__":
    main()
