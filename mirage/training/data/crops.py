"""Photos and crops of them, each with its boxes, for the crop scorer."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from mirage.errors import InputError
from mirage.losses.batch import UNKNOWN, Sample
from mirage.media.decode import ImageInput
from mirage.training.data.loading import StageData
from mirage.training.data.names import Names, wordings
from mirage.training.data.objects import PhotoSet
from mirage.training.data.samples import Corpus, file_keys
from mirage.training.data.views import ENOUGH_IN_VIEW, WHOLE, Area, Photo, cropped, share

_SIDES = 0.4, 0.55  # about those of the crops that are reranked


class CropData(StageData):
    def __init__(self, train: PhotoSet, crops: int = 1, names: Path | None = None, **loading: Any) -> None:
        """
        Args:
            train: the photos.
            crops: of each photo, beside the whole of it.
            names: a YAML file of other names for the classes.
        """
        super().__init__(**loading)
        if crops < 0:
            raise InputError(f"crops must be 0 or more, not {crops}.")
        self._train, self._crops, self._names = train, crops, names

    def corpora(self) -> tuple[Corpus, None]:
        photos, classes = self._train.read()
        return Crops(photos, Names(classes, self._names), self._crops), None


class Crops(Corpus):
    def __init__(self, photos: Sequence[Photo], names: Names, crops: int) -> None:
        self._photos, self._names, self._views = photos, names, 1 + crops
        self._boxes_of = Counter(name for photo in photos for name, _ in photo.boxes)

    def __len__(self) -> int:
        return len(self._photos) * self._views

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        photo, window = self._view(number)
        labels, boxes = torch.zeros(1, len(self._names.members), dtype=torch.int8), []
        for name, box in photo.boxes:
            if seen := max(share(box, window), share(window, box)):  # a thing may be larger than the crop
                for column in self._names.columns(name):
                    labels[0, column] = 1 if seen > ENOUGH_IN_VIEW or labels[0, column] == 1 else UNKNOWN
                    boxes.append((column, _within(box, window)))
        return Sample((number,), wordings(self._names, batch_seed), labels, relevant=(True,), boxes=tuple(boxes))

    def picture(self, number: int) -> ImageInput:
        return cropped(*self._view(number))

    def picture_keys(self) -> Sequence[str]:
        files = file_keys(photo.path for photo in self._photos)
        return [f"{files[number % len(files)]} {self._view(number)[1]}" for number in range(len(self))]

    def _view(self, number: int) -> tuple[Photo, Area]:
        """A crop lies around one of the photo's things, and more often around a rare one."""
        view, place = divmod(number, len(self._photos))
        photo, window = self._photos[place], WHOLE
        draw = random.Random(photo.path.name)
        for _ in range(view):
            side, centre = draw.uniform(*_SIDES), (0.5, 0.5)
            if photo.boxes:
                [(_, box)] = draw.choices(photo.boxes, [1 / self._boxes_of[name] for name, _ in photo.boxes])
                centre = draw.uniform(box[0], box[2]), draw.uniform(box[1], box[3])
            left, top = (min(max(at - side * draw.uniform(0.2, 0.8), 0), 1 - side) for at in centre)
            window = left, top, left + side, top + side
        return photo, window


def _within(box: Area, window: Area) -> Area:
    left, top, width, height = *window[:2], window[2] - window[0], window[3] - window[1]
    return (box[0] - left) / width, (box[1] - top) / height, (box[2] - left) / width, (box[3] - top) / height
