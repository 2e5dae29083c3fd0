"""Labelled photos, and fixed variations of them. They are fixed so that their features can be cached."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mirage.images.decode import read_image
from mirage.training.formats.files import check_folder, located, read_json

_SMALLEST_CROP = 0.55  # of each side
_ENOUGH_IN_VIEW = 0.4  # of a box's area. With less, the thing may or may not be recognisable

Area = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture


@dataclass(frozen=True)
class Photo:
    path: Path
    boxes: tuple[tuple[str, Area], ...]
    """Each thing's class, and where it is."""
    captions: tuple[str, ...] = ()


def read_photos(annotations: Path, images: Path, *, id_multiple: int = 1) -> tuple[list[Photo], list[str]]:
    """From COCO's format: the photos whose id divides by ``id_multiple``, and the names of the classes."""
    check_folder(images)
    labels = read_json(annotations)
    with located(annotations, "read as COCO instances"):
        names = {category["id"]: category["name"] for category in labels["categories"]}
        boxes = defaultdict(list)
        for box in labels["annotations"]:
            boxes[box["image_id"]].append((names[box["category_id"]], box["bbox"]))
        photos = []
        for image in sorted(labels["images"], key=lambda image: image["file_name"]):
            if image["id"] % id_multiple == 0:
                across, down = image["width"], image["height"]
                areas = [
                    (n, (x / across, y / down, (x + w) / across, (y + h) / down))
                    for n, (x, y, w, h) in boxes[image["id"]]
                ]
                photos.append(Photo(images / image["file_name"], tuple(areas)))
    return photos, list(names.values())


class View:
    """View 0 of a photo is the photo, and view 1 its mirror image. Later ones are crops, every second one mirrored."""

    def __init__(self, photo: Photo, number: int) -> None:
        self.photo, self.is_whole, self._mirrored = photo, number < 2, number % 2 == 1
        draw = random.Random(f"{photo.path.name}/{number}")
        width, height = (1.0 if self.is_whole else draw.uniform(_SMALLEST_CROP, 1) for _ in range(2))
        left, top = draw.uniform(0, 1 - width), draw.uniform(0, 1 - height)
        self._window = (left, top, left + width, top + height)
        self.boxes: list[tuple[str, Area]] = []
        slivers = set()
        for name, (x0, y0, x1, y1) in photo.boxes:
            moved = ((x0 - left) / width, (y0 - top) / height, (x1 - left) / width, (y1 - top) / height)
            x0, y0, x1, y1 = (min(max(edge, 0.0), 1.0) for edge in moved)
            seen = _size((x0, y0, x1, y1))
            if self.is_whole or seen > _ENOUGH_IN_VIEW * _size(moved):
                self.boxes.append((name, (1 - x1, y0, 1 - x0, y1) if self._mirrored else (x0, y0, x1, y1)))
            elif seen:
                slivers.add(name)
        self.shown = {name for name, _ in self.boxes}
        self.doubtful = slivers - self.shown

    def picture(self) -> Image.Image:
        image = read_image(str(self.photo.path), min_side=1024).pixels
        left, top, right, bottom = self._window
        image = image.crop((left * image.width, top * image.height, right * image.width, bottom * image.height))
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self._mirrored else image


def _size(area: Area) -> float:
    return (area[2] - area[0]) * (area[3] - area[1])
