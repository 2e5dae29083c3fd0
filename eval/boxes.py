"""Measure `match.box` against COCO's boxes: how often its centre is in a box of the class that was asked for.

    python -m eval.boxes --coco DIR --work DIR

Only matches that hold the class count.

listed    every match of "Show me photos with X", for each class
searched  the ten best of a search for each class
alone     "Which photos show X?" among ten, of which one has X, however small. Its box may be drawn from a crop
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from eval.coco import load_photos, measuring, share, with_article
from mirage import Match, MirageModel
from mirage.training.data.views import Area, read_photos


def is_within(match: Match, boxes: list[Area]) -> bool:
    if match.box is None:
        return False
    across, down = np.add(match.box[:2], match.box[2:]) / 2
    return any(left <= across <= right and top <= down <= bottom for left, top, right, bottom in boxes)


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--alone", type=int, default=300, help="questions")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos, boxes = load_photos(model, args.coco, args.work, args.part), defaultdict(list)
    for photo in read_photos(args.coco / "annotations" / "instances_val2017.json", args.coco / "val2017")[0]:
        for name, box in photo.boxes:
            boxes[photo.path.name, name].append(box)

    def hits(matches: list[Match], name: str) -> list[bool]:
        return [is_within(one, own) for one in matches if one.path and (own := boxes[one.path.name, name])]

    each = [
        hits(model.answer(photos.index, f"Show me photos with {with_article(name)}").evidence, name)
        for name in photos.classes
    ]
    print(f"listed: {share([hit for own in each for hit in own])}")
    print(f"  the mean over classes: {np.mean([np.mean(own) for own in each if own]):.1%}", flush=True)
    best = [hit for name in photos.classes for hit in hits(model.search(photos.index, name), name)]
    print(f"searched: {share(best)}", flush=True)
    alone = []
    for row, column in rng.permutation(np.argwhere(photos.area > 0))[: args.alone]:
        view = photos.index.subset([row, *rng.choice(np.flatnonzero(photos.area[:, column] == 0), 9, replace=False)])
        answer = model.answer(view, f"Which photos show {with_article(photos.classes[column])}?")
        alone += hits(answer.evidence, photos.classes[column]) if answer.value else []
    print(f"alone: {share(alone)}")


if __name__ == "__main__":
    main()
