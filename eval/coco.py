"""COCO photos with their labels and tokens, for the scripts that calibrate and measure the retriever."""

from __future__ import annotations

import json
import random
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from mirage import Index, MirageModel
from mirage.index.view import Store
from mirage.ranking import score_all

# The least share of a photo that an object must cover to serve as a needle: about four of the encoder's patches.
NEEDLE_AREA = 0.02


@dataclass
class Photos:
    index: Index
    classes: list[str]
    area: np.ndarray
    """[photos, classes]: the share of the photo covered by the class's largest box; 0 where it is absent."""

    def __add__(self, other: Photos) -> Photos:
        ours, theirs = self.index._store, other.index._store
        store = Store(ours.fingerprint, {**ours.blocks, **theirs.blocks})  # shard ids are random, so they do not clash
        index = Index(store, self.index._entries + other.index._entries)
        return Photos(index, self.classes, np.concatenate([self.area, other.area]))

    def similarity(self, model: MirageModel, text: torch.Tensor) -> np.ndarray:
        """[photos, phrases]"""
        return score_all(self.index, lambda tokens: model.retriever.similarity(tokens, text), text.device).numpy()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--coco", type=Path, required=True, help="holds train2017, val2017 and annotations")
    parser.add_argument("--work", type=Path, required=True, help="where indexes are kept between runs")
    parser.add_argument("--train-photos", type=int, default=2000, help="how many training photos to use")


def load_photos(model: MirageModel, coco: Path, work: Path, part: str, limit: int | None = None) -> Photos:
    """``part`` is "train" (a seeded sample), "dev" (val2017 ids that divide by 3) or "test" (the other ids)."""
    split = "train2017" if part == "train" else "val2017"
    labels = json.loads((coco / "annotations" / f"instances_{split}.json").read_bytes())
    images = sorted(labels["images"], key=lambda image: image["file_name"])
    if part == "train":
        random.Random(0).shuffle(images)
    else:
        images = [image for image in images if (image["id"] % 3 == 0) == (part == "dev")]
    images = images[:limit]
    rows = {image["id"]: row for row, image in enumerate(images)}
    columns = {category["id"]: column for column, category in enumerate(labels["categories"])}
    area = np.zeros((len(images), len(columns)))
    for box in labels["annotations"]:
        if (row := rows.get(box["image_id"])) is not None:
            share = max(box["area"], 1) / (images[row]["width"] * images[row]["height"])
            area[row, columns[box["category_id"]]] = max(share, area[row, columns[box["category_id"]]])
    paths = [coco / split / image["file_name"] for image in images]
    index = model.index(paths, work / f"{part}{limit or ''}").subset(paths)
    return Photos(index, [category["name"] for category in labels["categories"]], area)
