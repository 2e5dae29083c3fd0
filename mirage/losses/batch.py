"""What a training pass is given."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import torch

UNKNOWN = -1  # a label that the loss leaves out


@dataclass(frozen=True)
class Sample:
    """Some pictures, and what is known of them. It counts toward each loss that it has the fields for."""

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
    unanswered: tuple[str, ...] = ()
    """Further packed questions about the first picture, which a teacher may answer."""
    ordered: bool = False
    """Whether the pictures' order carries meaning, so that they must not be shuffled."""
    caption: str | None = None
    """Of the first picture. Used if there are no turns."""
    shown: tuple[int, ...] | None = None
    """The pictures that Llama reads, in order. By default, the relevant ones."""
    boxes: tuple[tuple[int, tuple[float, float, float, float]], ...] | None = None
    """Of the first picture: each thing's query, and its left, top, right and bottom in shares of the picture."""


@dataclass
class Batch:
    images: torch.Tensor
    """Pixels [images, side, side, 3] as bytes, or the encoder's cached features [images, positions, width]."""
    samples: list[Sample]
    seeds: list[int] = field(default_factory=list)
    """One for each sample, the same however the batch is split over processes."""
    positive_weight: float = 5.0
    """Of relevant images in the retriever's loss."""
    max_tokens: int | None = None
    """Where a sequence is cut. By default, at Llama's context."""

    def to(self, device: torch.device, **_: object) -> Batch:
        # Only pinned memory is safe to copy from without waiting. On MPS the batch could be freed first.
        return replace(self, images=self.images.to(device, non_blocking=torch.device(device).type == "cuda"))

    def pin_memory(self) -> Batch:
        return replace(self, images=self.images.pin_memory())
