"""Measure `match.box` against COCO's boxes: how often its centre is in a box of the class that was asked for.

    python -m eval.boxes --coco DIR --work DIR

Only matches that hold the class count.

listed    every match of "Show me photos with X", for each class
searched  the ten best of a search for each class
alone     "Which photos show X?" among ten, of which one has X, however small. Its box may be drawn from a crop
paired    a search for "COLOUR THING" in a picture of two, cut from photos whose captions give them different colours
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from PIL import Image, ImageOps

from eval.coco import load_photos, measuring, share, with_article
from mirage import Match, MirageModel
from mirage.query.phrases import COLOURS
from mirage.training.data.views import Area, Photo, read_photos
from mirage.training.vocabulary import described

_PAIRS = 6  # of each class


def is_within(match: Match, boxes: list[Area]) -> bool:
    if match.box is None:
        return False
    across, down = np.add(match.box[:2], match.box[2:]) / 2
    return any(left <= across <= right and top <= down <= bottom for left, top, right, bottom in boxes)


def paired(model: MirageModel, photos: Sequence[Photo], rng: np.random.Generator) -> None:
    cuts, hits = defaultdict(list), []
    for photo in photos:
        said = sorted(set(described(photo, [COLOURS])))
        for thing, colour in said:
            own = [box for name, box in photo.boxes if name == thing]
            if len(own) == sum(other == thing for other, _ in said) == 1:
                with Image.open(photo.path) as image:
                    cut = image.convert("RGB").crop(tuple(np.multiply(own[0], image.size * 2)))
                cuts[thing].append((colour, ImageOps.contain(cut, (240, 300))))
    for thing, each in cuts.items():
        pairs = [pair for pair in permutations(each, 2) if pair[0][0] != pair[1][0]]
        for place in rng.permutation(len(pairs))[:_PAIRS]:
            picture, places = Image.new("RGB", (512, 384), "grey"), {}
            for middle, (colour, cut) in zip((128, 384), pairs[place], strict=True):
                picture.paste(cut, (left := middle - cut.width // 2, top := 192 - cut.height // 2))
                places[colour] = left / 512, top / 384, (left + cut.width) / 512, (top + cut.height) / 384
            index = model.index([picture], ocr=False)
            found = ((model.search(index, f"{colour} {thing}")[0], box) for colour, box in places.items())
            hits += [is_within(match, [box]) for match, box in found if match.box]
    print(f"paired: {share(hits)}", flush=True)


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--alone", type=int, default=300, help="questions")
    parser.add_argument("--paired", action="store_true", help="measure only that")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos, boxes = load_photos(model, args.coco, args.work, args.part), defaultdict(list)
    labelled, captions = (
        read_photos(args.coco / "annotations" / "instances_val2017.json", args.coco / "val2017")[0],
        defaultdict(list),
    )
    for photo in labelled:
        for name, box in photo.boxes:
            boxes[photo.path.name, name].append(box)
    for row, caption in photos.captions:
        captions[row].append(caption)
    captioned = [replace(one, captions=tuple(captions[photos.rows.get(int(one.path.stem), -1)])) for one in labelled]
    paired(model, captioned, np.random.default_rng(0))
    if args.paired:
        return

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
