"""Write a task for train/finetune.yaml that no pretrained model can do, or score a model on its test photos.

    python -m eval.made_up_names --coco DIR --work .                    # writes train.csv, validation.csv and test.csv
    python -m eval.made_up_names --coco DIR --work . --score runs/finetune/model

Five of COCO's classes get made-up names. Each photo shows one of them, large, and none of the others.
"""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from pathlib import Path

from eval.coco import measuring, share
from mirage import MirageModel
from mirage.formats.labels import read_table

NAMES = {"giraffe": "Blicket", "pizza": "Dax", "bus": "Wug", "cat": "Toma", "airplane": "Fep"}
QUESTION = "Which kind is this?"
LARGE = 0.05  # of the photo
PARTS = {"train": ("train2017", (0, 1, 2), 24), "validation": ("val2017", (0,), 4), "test": ("val2017", (1, 2), 12)}


def write(coco: Path, file: Path, split: str, remainders: tuple[int, ...], each: int) -> None:
    labels = json.loads((coco / "annotations" / f"instances_{split}.json").read_bytes())
    classes = {one["id"]: one["name"] for one in labels["categories"] if one["name"] in NAMES}
    areas, rows = defaultdict[int, dict[str, float]](dict), defaultdict(list)
    for box in labels["annotations"]:
        if name := classes.get(box["category_id"]):
            areas[box["image_id"]][name] = max(box["area"], areas[box["image_id"]].get(name, 0))
    for image in labels["images"]:
        if image["id"] % 3 in remainders and len(areas[image["id"]]) == 1:
            [(name, area)] = areas[image["id"]].items()
            if area > LARGE * image["width"] * image["height"]:
                rows[name].append((coco.absolute() / split / image["file_name"], QUESTION, NAMES[name]))
    with file.open("w", newline="", encoding="utf-8") as opened:
        csv.writer(opened).writerows(
            [("image", "question", "answer"), *(r for one in rows.values() for r in one[:each])]
        )


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--score", metavar="MODEL")
    args = parser.parse_args()
    if args.score is None:
        for part, settings in PARTS.items():
            write(args.coco, args.work / f"{part}.csv", *settings)
        return
    model, rows = MirageModel.from_pretrained(args.score), read_table(args.work / "test.csv", ("image", "answer"))
    print(share([name in model.answer(image, QUESTION, max_new_tokens=6).text for image, name in rows]))


if __name__ == "__main__":
    main()
