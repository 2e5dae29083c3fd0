"""COCO photos with their labels and tokens, for the scripts that measure the model."""

from __future__ import annotations

import json
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mirage import Index, MirageModel
from mirage.evaluation.statistics import bootstrap
from mirage.retrieval.scoring import Scores

# The least share of a photo that an object must cover to serve as a needle: about four of the encoder's patches.
NEEDLE_AREA = 0.02


@dataclass
class Photos:
    index: Index
    classes: list[str]
    area: np.ndarray
    """[photos, classes]: the share of the photo covered by the class's largest box; 0 where it is absent."""
    captions: list[tuple[int, str]]
    """Each with its photo's row."""
    rows: dict[int, int] = field(default_factory=dict)
    """By COCO's id."""

    def logits(self, model: MirageModel, phrases: Sequence[str]) -> np.ndarray:
        """[photos, phrases]"""
        return Scores(model.pipeline.judges(), self.index).logits(phrases)


def with_article(name: str) -> str:
    return name if name in ("skis", "scissors", "broccoli") else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def share(right: Sequence[object]) -> str:
    return f"{sum(map(bool, right))} of {len(right)}" + (f", {bootstrap(list(map(bool, right)))}%" if right else "")


def measuring(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    return parser


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--coco", type=Path, required=True, help="holds train2017, val2017 and annotations")
    parser.add_argument("--work", type=Path, required=True, help="where indexes are kept between runs")


def load_photos(model: MirageModel, coco: Path, work: Path, part: str, limit: int | None = None) -> Photos:
    """``part`` is "dev", the photos of val2017 whose id divides by 3, or "test", the others."""
    labels = json.loads((coco / "annotations" / "instances_val2017.json").read_bytes())
    images = sorted(labels["images"], key=lambda image: image["file_name"])
    images = [image for image in images if (image["id"] % 3 == 0) == (part == "dev")][:limit]
    rows = {image["id"]: row for row, image in enumerate(images)}
    columns = {category["id"]: column for column, category in enumerate(labels["categories"])}
    area = np.zeros((len(images), len(columns)))
    for box in labels["annotations"]:
        if (row := rows.get(box["image_id"])) is not None:
            share = max(box["area"], 1) / (images[row]["width"] * images[row]["height"])
            area[row, columns[box["category_id"]]] = max(share, area[row, columns[box["category_id"]]])
    written = json.loads((coco / "annotations" / "captions_val2017.json").read_bytes())["annotations"]
    captions = [(rows[one["image_id"]], one["caption"]) for one in written if one["image_id"] in rows]
    paths = [coco.absolute() / "val2017" / image["file_name"] for image in images]
    index = model.index(paths, work / f"{part}{limit or ''}-{model.backbone.fingerprint[:8]}", ocr=False).subset(paths)
    return Photos(index, [category["name"] for category in labels["categories"]], area, captions, rows)
