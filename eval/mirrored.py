"""Enlarge a COCO folder with mirrored copies of its training photos, so that haystacks can reach N = 10,000.

    python -m eval.mirrored --coco COCO --out LARGER

LARGER links to COCO's two splits and adds a third, `mirrored`. Accuracy measured with these distractors must say so:
the model was trained on their originals.
"""

import json
import random
import shutil
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageOps

SPLITS = ("train2017", "val2017")


def enlarge(coco: Path, out: Path, total: int) -> int:
    """Returns how many copies it made."""
    labels = {split: json.loads((coco / "annotations" / f"instances_{split}.json").read_bytes()) for split in SPLITS}
    train, originals = labels["train2017"], sum(len(split["images"]) for split in labels.values())
    if not originals <= total <= originals + len(train["images"]):
        raise SystemExit(f"--total must be from {originals:,} to {originals + len(train['images']):,} for {coco}.")
    if out.resolve() == coco.resolve():
        raise SystemExit("--out must be another folder than --coco, which is left as it is.")
    for folder in ("annotations", "mirrored"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        shutil.copyfile(
            coco / "annotations" / f"instances_{split}.json", out / "annotations" / f"instances_{split}.json"
        )
        if not (out / split).exists():
            (out / split).symlink_to((coco / split).resolve(), target_is_directory=True)

    def mirror(name: str) -> None:
        with Image.open(coco / "train2017" / name) as photo:
            ImageOps.mirror(photo.convert("RGB")).save(out / "mirrored" / name, quality=90)

    chosen = random.Random(0).sample(sorted(train["images"], key=lambda image: image["id"]), total - originals)
    with ThreadPoolExecutor() as pool:
        list(pool.map(mirror, [image["file_name"] for image in chosen]))
    widths = {image["id"]: image["width"] for image in chosen}
    boxes = [
        {key: box[key] for key in ("id", "image_id", "category_id", "area", "iscrowd")}
        | {"bbox": [round(widths[box["image_id"]] - box["bbox"][0] - box["bbox"][2], 2), *box["bbox"][1:]]}
        for box in train["annotations"]
        if box["image_id"] in widths
    ]
    (out / "annotations" / "instances_mirrored.json").write_text(
        json.dumps(train | {"images": chosen, "annotations": boxes})
    )
    return len(chosen)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--coco", type=Path, required=True, help="holds train2017, val2017 and annotations")
    parser.add_argument("--out", type=Path, required=True, help="the larger folder")
    parser.add_argument("--total", type=int, default=12_000, help="files in all (default: %(default)s)")
    args = parser.parse_args()
    print(f"Wrote {enlarge(args.coco, args.out, args.total):,} mirrored copies to {args.out / 'mirrored'}.")
