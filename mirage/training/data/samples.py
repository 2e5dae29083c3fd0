"""What a source of training data gives."""

from __future__ import annotations

import io
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import xxhash
from PIL import Image

from mirage.losses.batch import Sample
from mirage.media.decode import ImageInput


class Corpus(ABC):
    """Numbered samples over numbered pictures. Both are functions of their arguments alone, so a run can resume."""

    shuffled = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        """``batch_seed`` serves choices that a whole batch should share."""

    @abstractmethod
    def picture(self, number: int) -> ImageInput: ...

    @abstractmethod
    def picture_keys(self) -> Sequence[str]:
        """For each picture, text that changes whenever it does. Names the feature cache."""


def as_input(image: Path | bytes) -> ImageInput:
    return Image.open(io.BytesIO(image)) if isinstance(image, bytes) else str(image)


def file_keys(images: Iterable[Path | bytes]) -> list[str]:
    return [
        xxhash.xxh3_64_hexdigest(one) if isinstance(one, bytes) else f"{one.absolute()} {one.stat()[6:9:2]}"
        for one in images  # the slice is the size and the time of modification
    ]
