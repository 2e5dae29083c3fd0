"""Give a model the parts that read its stored tokens: the counter, the locator, its rivals and its attributes.

    python -m train.small.heads --coco COCO --wordnet /usr/share/wordnet --model MODEL --out OUT

They learn from the boxes of the training photos, and from people's captions and questions about them.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch

from mirage import MirageModel
from mirage.backbones.small.backbone import SmallBackbone
from mirage.formats.files import read_json
from mirage.model import save
from mirage.query.phrases import COLOURS
from mirage.training import wordnet
from mirage.training.counting import cases_of, fit_counter
from mirage.training.data.names import Names
from mirage.training.data.views import read_photos
from mirage.training.locating import fit_locator
from mirage.training.vocabulary import fit_attributes, fit_rivals

MATERIALS = (
    "wooden",
    "metal",
    "plastic",
    "glass",
    "leather",
    "stone",
    "brick",
    "concrete",
    "paper",
    "wicker",
    "ceramic",
)
POSTURES = ("sitting", "standing", "lying", "walking", "jumping", "flying", "swimming")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--coco", "--wordnet", "--model", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--index", type=Path, default=Path("runs/small/index"), help="where the tokens are kept")
    parser.add_argument("--steps", type=int, default=1000, help="of the counter. The locator takes three times as many")
    args = parser.parse_args()

    labels, said = args.coco / "annotations", args.coco / "questions"
    written = [said / "more-captions-train2017.jsonl", said / "train2017.jsonl"]
    photos, classes = read_photos(labels / "instances_train2017.json", args.coco / "train2017", said=written)
    captions = defaultdict(list)
    for one in read_json(labels / "captions_train2017.json")["annotations"]:
        captions[one["image_id"]].append(one["caption"])
    photos = [replace(photo, captions=(*photo.captions, *captions[int(photo.path.stem)])) for photo in photos]
    names, nouns = Names(classes, Path(__file__).with_name("names.yaml")), wordnet.nouns(args.wordnet)
    model, paths = MirageModel.from_pretrained(args.model), [photo.path.absolute() for photo in photos]
    index, backbone = model.index(paths, args.index, ocr=False).subset(paths), model.backbone
    stored, cases = torch.stack([index.stored(row) for row in range(len(index))]), cases_of(photos, names)
    assert isinstance(backbone, SmallBackbone)
    fit_counter(backbone, stored, cases, args.steps)
    fit_locator(backbone, stored, cases, 3 * args.steps)
    fit_attributes(backbone, stored, photos, (COLOURS, MATERIALS, POSTURES))
    fit_rivals(backbone, nouns, photos, names.every_word())
    save(model, args.out, whole=False, dtype=torch.float16)


if __name__ == "__main__":
    main()
