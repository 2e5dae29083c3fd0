"""Measure phrases that are more than a noun, on photos of val2017.

    python -m eval.descriptions --coco DIR --work DIR

six         "How many photos show a COLOUR THING?" in six colours, added up, over the count of the thing itself
sugarcrepe  `model.score` for a person's caption of a photo, and for its hard negative. One passes above 0
colour      "Is there a COLOUR THING?" of one photo: in the colour that people gave, and in another
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from eval.coco import Photos, load_photos, measuring, share, with_article
from mirage import MirageModel
from mirage.formats.files import read_records
from mirage.query.phrases import COLOURS

SIX = ("red", "yellow", "blue", "green", "purple", "white")
THINGS = ("bus", "car", "train", "truck", "motorcycle", "umbrella", "fire hydrant", "kite", "couch", "suitcase")


def peoples_colours(coco: Path, photos: Photos) -> Iterator[tuple[int, str, str]]:
    """A photo's row, a thing in it, and the colour that people gave."""
    for one in read_records(coco / "questions" / "val2017.jsonl"):
        asked = re.fullmatch(r"what colou?r is (?:the|this) ([a-z]+(?: [a-z]+)?)\?", one["question"].lower())
        colour = one["answers"][0].replace("gray", "grey")
        if asked and one["image_id"] in photos.rows and colour in COLOURS:
            yield photos.rows[one["image_id"]], asked[1], colour


def six_colours(model: MirageModel, photos: Photos) -> None:
    ratios = []
    for thing in THINGS:
        phrases = [thing, *(f"{colour} {thing}" for colour in SIX)]
        answers = model.answer(photos.index, [f"How many photos show {with_article(one)}?" for one in phrases])
        plain, *coloured = (int(str(answer.value)) for answer in answers)
        ratios.append(sum(coloured) / max(plain, 1))
        print(f"  {thing}: {plain}, and {dict(zip(SIX, coloured, strict=True))}")
    print(f"six colours over the thing: median {np.median(ratios):.2f}, at most {max(ratios):.2f}", flush=True)


@torch.no_grad()
def sugarcrepe(model: MirageModel, photos: Photos, file: Path, every: int) -> None:
    kinds = defaultdict(list)
    for one in [one for one in read_records(file) if one["image_id"] in photos.rows][::every]:
        tokens = photos.index.tokens(photos.rows[one["image_id"]])[None]
        kinds[one["kind"]].append(model.score(tokens, [one["caption"], one["negative"]])[0].tolist())
    true, false = np.concatenate(list(kinds.values())).T
    print(f"sugarcrepe\n  true ones pass: {share(list(true > 0))}\n  false ones pass: {share(list(false > 0))}")
    print(f"  the true one is higher: {share(list(true > false))}")
    for kind, pairs in sorted(kinds.items()):
        print(f"    {kind}: {share([true > false for true, false in pairs])}", flush=True)


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--only", nargs="+", default=["six", "sugarcrepe", "colour"])
    parser.add_argument("--colours", type=int, default=150, help="how many of people's colour questions")
    parser.add_argument("--every", type=int, default=1, help="take one of SugarCrepe's pairs in so many")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos = load_photos(model, args.coco, args.work, args.part)
    if "six" in args.only:
        six_colours(model, photos)
    if "sugarcrepe" in args.only:
        sugarcrepe(model, photos, args.coco / "labels" / "sugarcrepe.jsonl", args.every)
    if "colour" in args.only:
        said = []
        for row, thing, colour in islice(peoples_colours(args.coco, photos), args.colours):
            colours = colour, rng.choice([each for each in COLOURS if each != colour])
            questions = [f"Is there {with_article(f'{each} {thing}')}?" for each in colours]
            said.append([answer.value is True for answer in model.answer(photos.index.subset([row]), questions)])
        right, wrong = zip(*said, strict=True)
        print(f"colour\n  a Yes to people's: {share(right)}\n  a Yes to another: {share(wrong)}")


if __name__ == "__main__":
    main()
