"""Give a model its counter, from the boxes of the training photos and people's questions about them.

python -m train.small.counter --coco COCO --model runs/small/model --out runs/small/counting
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch

from mirage import MirageModel
from mirage.backbones.small.backbone import SmallBackbone
from mirage.model import save
from mirage.training.counting import cases_of, fit_counter
from mirage.training.data.names import Names
from mirage.training.data.views import read_photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--coco", "--model", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--index", type=Path, default=Path("runs/small/index"), help="where the tokens are kept")
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()

    labels, asked = args.coco / "annotations" / "instances_train2017.json", args.coco / "questions" / "train2017.jsonl"
    photos, classes = read_photos(labels, args.coco / "train2017", said=[asked])
    model, paths = MirageModel.from_pretrained(args.model), [photo.path.absolute() for photo in photos]
    index = model.index(paths, args.index, ocr=False).subset(paths)
    cases = cases_of(photos, Names(classes, Path(__file__).with_name("names.yaml")))
    assert isinstance(model.backbone, SmallBackbone)
    fit_counter(model.backbone, torch.stack([index.stored(row) for row in range(len(index))]), cases, args.steps)
    save(model, args.out, whole=False, dtype=torch.float16)


if __name__ == "__main__":
    main()
