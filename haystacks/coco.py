"""Which photos hold which classes, from annotations in COCO's format."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haystacks.errors import HaystackError
from haystacks.files import read_json


@dataclass(frozen=True)
class Photos:
    paths: list[str]
    """Relative to the COCO folder."""
    classes: list[str]
    holds: np.ndarray
    """[photos, classes] of bool. A crowd region counts."""


def load_coco(folder: str | os.PathLike[str], split: str, keep: Callable[[int], bool] | None = None) -> Photos:
    """Read ``annotations/instances_<split>.json``, whose photos are in ``<split>/``. ``keep`` picks photos by id."""
    from pycocotools.coco import COCO  # a compiled package that reading and scoring do without

    path = Path(folder).expanduser() / "annotations" / f"instances_{split}.json"
    if not path.is_file():
        splits = sorted(file.stem.removeprefix("instances_") for file in path.parent.glob("instances_*.json"))
        fix = f"The splits there: {', '.join(splits)}." if splits else "Give the folder that holds annotations/."
        raise HaystackError(f"{path} does not exist. {fix}")
    coco = COCO()
    coco.dataset = read_json(path)
    try:
        with redirect_stdout(io.StringIO()):
            coco.createIndex()
        # Sorted, so that the order of the file does not shape the questions.
        ids = sorted(number for number in coco.imgs if keep is None or keep(number))
        rows = {number: row for row, number in enumerate(ids)}
        classes = sorted({category["name"] for category in coco.dataset["categories"]})
        holds = np.zeros((len(ids), len(classes)), dtype=bool)
        for category, images in coco.catToImgs.items():
            holds[[rows[image] for image in images if image in rows], classes.index(coco.cats[category]["name"])] = True
        paths = [f"{split}/{coco.imgs[number]['file_name']}".replace("\\", "/") for number in ids]
    except (KeyError, TypeError) as error:
        raise HaystackError(
            f"{path} is not in COCO's format ({error!r}). It needs images, categories, and annotations that name both."
        ) from error
    if len(set(paths)) < len(paths):
        raise HaystackError(f"{path} lists a file under two ids, so its labels are in doubt. Merge the two.")
    return Photos(paths, classes, holds)
