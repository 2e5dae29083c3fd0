"""Labelled photos, and fixed variations of them. They are fixed so that their features can be cached."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mirage.formats.files import as_text, check_folder, located, read_json, read_records
from mirage.media.decode import read_image

_SMALLEST_CROP = 0.55  # of each side
ENOUGH_IN_VIEW = 0.4  # of a box's area. With less, the thing may or may not be recognisable

Area = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture
Turn = tuple[str, str]
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Photo:
    path: Path
    boxes: tuple[tuple[str, Area], ...]
    """Each thing's class, and where it is."""
    captions: tuple[str, ...] = ()
    asked: tuple[Turn, ...] = ()
    """People's questions, each with its commonest answer."""


def read_photos(
    annotations: Path, images: Path, *, id_multiple: int = 1, said: Sequence[Path] = ()
) -> tuple[list[Photo], list[str]]:
    """From COCO's format: the photos whose id divides by ``id_multiple``, and the names of the classes."""
    check_folder(images)
    captions, asked = _read_said(said)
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
                told = tuple(captions[image["id"]]), tuple(asked[image["id"]])
                photos.append(Photo(images / image["file_name"], tuple(areas), *told))
    return photos, list(names.values())


def _read_said(files: Sequence[Path]) -> tuple[dict[int, list[str]], dict[int, list[Turn]]]:
    """Captions and questions, by their photo's id."""
    captions: dict[int, list[str]] = defaultdict(list)
    asked: dict[int, list[Turn]] = defaultdict(list)
    for file in files:
        for record in read_records(file):
            with located(file, "read as questions or captions"):
                if "captions" in record:
                    captions[record["image_id"]] += map(as_text, record["captions"])
                else:
                    [(answer, _)] = Counter(map(as_text, record["answers"])).most_common(1)
                    asked[record["image_id"]].append((as_text(record["question"]), answer[:1].upper() + answer[1:]))
    return captions, asked


class View:
    """View 0 of a photo is the photo, and view 1 its mirror image. Then come crops and mosaics in turn.

    A mosaic is crops of it and of three others, two by two. Everything in it is small, and among unrelated things.
    """

    def __init__(self, photos: Sequence[Photo], place: int, number: int) -> None:
        self.photo = photos[place]
        self.is_original, self.is_whole, self.is_mosaic = number == 0, number < 2, number >= 2 and number % 2 == 1
        draw = random.Random(f"{self.photo.path.name}/{number}")
        self._mirrored = number == 1 if self.is_whole else draw.random() < 0.5
        parts = [self.photo, *draw.choices(photos, k=3 * self.is_mosaic)]
        draw.shuffle(parts)
        self._parts = [(photo, WHOLE if self.is_whole else _window(draw)) for photo in parts]
        in_view = [(name, share(area, window)) for photo, window in self._parts for name, area in photo.boxes]
        self.counts = Counter(name for name, seen in in_view if seen > ENOUGH_IN_VIEW or self.is_whole)
        self.shown = set(self.counts)
        self.doubtful = {name for name, seen in in_view if seen > 0} - self.shown

    def picture(self) -> Image.Image:
        image, *others = (cropped(photo, window) for photo, window in self._parts)
        if others:
            tiles, side = [image, *others], min(image.size)
            image = Image.new("RGB", (2 * side, 2 * side))
            for number, tile in enumerate(tiles):
                image.paste(tile.resize((side, side)), (number % 2 * side, number // 2 * side))
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self._mirrored else image


def _window(draw: random.Random) -> Area:
    width, height = draw.uniform(_SMALLEST_CROP, 1), draw.uniform(_SMALLEST_CROP, 1)
    left, top = draw.uniform(0, 1 - width), draw.uniform(0, 1 - height)
    return left, top, left + width, top + height


def share(box: Area, window: Area) -> float:
    """Of the box, in the window."""
    across = max(0.0, min(box[2], window[2]) - max(box[0], window[0]))
    down = max(0.0, min(box[3], window[3]) - max(box[1], window[1]))
    return across * down / max((box[2] - box[0]) * (box[3] - box[1]), 1e-12)


def cropped(photo: Photo, window: Area) -> Image.Image:
    image = read_image(str(photo.path), min_side=1024)
    left, top, right, bottom = window
    return image.crop((left * image.width, top * image.height, right * image.width, bottom * image.height))
