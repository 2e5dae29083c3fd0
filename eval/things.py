"""Count the things in single photos: by the counter, by the reader, and by both, as an answer does.

    python -m eval.things --coco COCO --work WORK

"boxes" are classes with 1 to 6 boxes of at least 1% of the photo, with each number as common as can be.
"others" are people's plain "How many ...?" questions about things that are none of COCO's classes.
"""

from __future__ import annotations

import random
import re
from collections import defaultdict
from pathlib import Path

import torch

from eval.coco import load_photos, measuring, share
from mirage import MirageModel
from mirage.answering.inference.cells import Cell
from mirage.answering.request import Request
from mirage.query.query import passed_on
from mirage.training.counting import asked_counts
from mirage.training.data.names import Names, plural
from mirage.training.data.views import WHOLE, Photo, read_photos
from mirage.training.data.views import share as covered

_PEOPLE = re.compile(r"(?:wo)?m[ae]n|person|boy|girl|kid|child|player|guy|lad(?:y|ies)|adult|er$|ers$|animal|vehicle")
Case = tuple[Photo, str, int]


def cases(coco: Path, part: str, most: int) -> dict[str, list[Case]]:
    labels, said = coco / "annotations" / "instances_val2017.json", [coco / "questions" / "val2017.jsonl"]
    photos, classes = read_photos(labels, coco.absolute() / "val2017", said=said)
    photos = [photo for photo in photos if (int(photo.path.stem) % 3 == 0) == (part == "dev")]
    draw, by_number = random.Random(0), defaultdict(list)
    for photo in draw.sample(photos, len(photos)):
        for name in sorted({name for name, _ in photo.boxes} - {"person"}):
            areas = [covered(WHOLE, box) for one, box in photo.boxes if one == name]
            if min(areas) >= 0.01 and len(areas) <= 6:
                by_number[len(areas)].append((photo, plural(name), len(areas)))
    names = Names(classes, Path(__file__).parents[1] / "train" / "small" / "names.yaml")
    taught = {plural(names.word(name, draw)).split()[-1] for name in names.members for _ in range(50)}
    asked = [(photo, thing, number) for photo in photos for thing, number in asked_counts(photo)]
    others = [case for case in asked if case[1].split()[-1] not in taught and not _PEOPLE.search(case[1])]
    return {"boxes": [case for each in by_number.values() for case in each[: most // 6]], "others": others[:most]}


@torch.no_grad()
def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--most", type=int, default=120, help="cases of each kind")
    args = parser.parse_args()
    model, found = MirageModel.from_pretrained(args.model), cases(args.coco, args.part, args.most)
    index = load_photos(model, args.coco, args.work, args.part).index
    for kind, each in found.items():
        errors = defaultdict(list)
        for photo, thing, number in each:
            one = model.pipeline.collection(index.subset([photo.path]), Request(passed_on(thing)), {}, renumbered=False)
            counts = one.counts(thing)
            said = one.questioner.ask([0], counts.question, lambda: None)[0]
            if said and said.probs:  # it too is told that there is one
                said = Cell.likeliest({value: prob for value, prob in said.probs.items() if value})
            cells = {"counter": counts.cells([0], ())[0], "reader": said, "both": counts.cells([0], [0]).get(0)}
            for name, cell in cells.items():
                errors[name].append(abs((cell.value if cell else 0) - number))
        for name, own in errors.items():
            print(f"{kind:7} {name:8} exact {share([not e for e in own])}; within one {share([e <= 1 for e in own])}")


if __name__ == "__main__":
    main()
