"""What a source of training data gives, and what a stage receives."""

from __future__ import annotations

import io
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import xxhash
from PIL import Image

from mirage.images.decode import ImageInput

UNKNOWN = -1  # a label that the loss leaves out


@dataclass(frozen=True)
class Sample:
    """Some pictures, and what is known of them. A stage uses the fields that its losses need."""

    pictures: tuple[int, ...]
    """Numbers among the corpus's pictures. In a batch they are rows of its images."""
    queries: tuple[str, ...] = ()
    labels: torch.Tensor | None = None
    """[pictures, queries]: 1 if the picture is relevant to the query, 0 if not, or ``UNKNOWN``."""
    relevant: tuple[bool, ...] = ()
    """For each picture, whether the turns rest on it."""
    turns: tuple[tuple[str, str], ...] = ()
    packed: bool = False
    """Whether the turns are separate questions behind the same images, rather than one conversation."""
    ordered: bool = False
    """Whether the pictures' order carries meaning, so that they must not be shuffled."""
    caption: str | None = None


@dataclass
class Batch:
    images: torch.Tensor
    """Pixels [images, side, side, 3] as bytes, or the encoder's cached features [images, positions, width]."""
    samples: list[Sample]
    seeds: list[int]
    """One for each sample, the same however the batch is split over processes."""

    def to(self, device: torch.device, **_: object) -> Batch:
        return Batch(self.images.to(device, non_blocking=True), self.samples, self.seeds)

    def pin_memory(self) -> Batch:
        return Batch(self.images.pin_memory(), self.samples, self.seeds)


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
        xxhash.xxh3_64_hexdigest(image) if isinstance(image, bytes) else f"{image} {image.stat()[6:9:2]}"  # size, mtime
        for image in images
    ]
